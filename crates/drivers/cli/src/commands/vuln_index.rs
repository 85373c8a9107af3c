//! `codegenie vuln-index`.

use clap::Subcommand;
use codegenie::internal::text::counted;
use codegenie::{AdvisoryIndex, Config, Error, IndexStatus, Refresh};
use serde_json::json;

use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, Exit, Output, plain};
use crate::ui::progress::Progress;

#[derive(Subcommand)]
pub(crate) enum VulnIndex {
    /// Bring the index up to date
    Refresh {
        /// Where to read OSV records from, instead of OSV's export. Other ecosystems' indexes are kept
        #[arg(long, value_name = "ZIP|FOLDER|URL")]
        from: Option<String>,
        /// Read everything and not only what changed, even if most of the index is lost
        #[arg(long)]
        full: bool,
    },
    /// Show what the index holds, and how old it is
    Status,
}

pub(crate) async fn run(config: Config, command: VulnIndex, output: Output) -> Result<Exit, Error> {
    match command {
        VulnIndex::Refresh { from, full } => refresh(&config, from, full, output).await,
        VulnIndex::Status => status(&config, output),
    }
}

async fn refresh(config: &Config, from: Option<String>, full: bool, output: Output) -> Result<Exit, Error> {
    let progress = Progress::new();
    let extent = if full { Refresh::Full } else { Refresh::Changes };
    let bar = progress.clone();
    let show = move |it| bar.refresh(it);
    let summary = match from {
        Some(source) => interruptible(AdvisoryIndex::import(config, &source, extent, show)).await,
        None => interruptible(AdvisoryIndex::refresh(config, extent, show)).await,
    };
    progress.clear();

    let summary = summary?;
    summary.skipped_examples.iter().for_each(|skip| output::warn(&format!("skipped {skip}")));
    let imported = counted(summary.imported, "record", "records");
    let skipped = summary.skipped;
    output.result(&summary, || vec![format!("Imported {imported}, skipped {skipped}."), describe(&summary.status)])?;
    Ok(Exit::Success)
}

fn status(config: &Config, output: Output) -> Result<Exit, Error> {
    let index = AdvisoryIndex::open(config);
    let status = index.status()?;
    let warning = index.staleness();
    if let Some(warning) = &warning {
        output::warn(warning);
    }
    let mut data = json!(status);
    data["stale"] = warning.is_some().into();
    output.result(&data, || vec![describe(status)])?;
    Ok(Exit::Success)
}

fn describe(status: &IndexStatus) -> String {
    let of = |(ecosystem, count): (&String, &u64)| format!("{} for {ecosystem}", counted(*count, "record", "records"));
    let records = status.ecosystems.iter().map(of).collect::<Vec<_>>().join(" and ");
    let source = plain(&status.source);
    let refreshed = status.refreshed_at.strftime("%F %R UTC");
    let newest = status.newest_record.strftime("%F");
    format!("The index has {records}, from {source}, refreshed on {refreshed}. The newest is from {newest}.")
}
