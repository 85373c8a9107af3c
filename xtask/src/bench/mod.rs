//! Benchmarks of the release binary. `docs/performance.md` has the method and the current figures.

mod fixes;
mod fleet;
mod gate;
mod managers;
mod one_fix;
mod rig;
mod scale;
mod scan;
mod speed;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, ValueEnum};

use self::rig::Rig;

#[derive(Args)]
pub(crate) struct Options {
    /// A folder of real projects, as docs/performance.md describes
    #[arg(long)]
    corpus: PathBuf,
    /// A zip of OSV records
    #[arg(long)]
    advisories: PathBuf,
    /// How often to repeat each timing. The median is shown
    #[arg(long, default_value_t = 3)]
    runs: usize,
    /// Only these parts
    #[arg(long, value_enum, value_delimiter = ',')]
    only: Vec<Part>,
    /// Only these projects, in the parts that go through them all
    #[arg(long, value_delimiter = ',')]
    projects: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Part {
    OneFix,
    Fixes,
    Majors,
    DryRun,
    WholeRun,
    /// Needs osv-scanner on PATH
    Scan,
    /// Needs osv-scanner on PATH
    Managers,
    Scale,
    Gate,
    FleetScan,
    FleetFix,
}

pub(crate) fn run(options: &Options) -> Result<()> {
    let rig = Rig::new(options)?;
    for part in Part::value_variants().iter().filter(|part| options.only.is_empty() || options.only.contains(part)) {
        match part {
            Part::OneFix => one_fix::run(&rig),
            Part::Fixes => fixes::by_default(&rig),
            Part::Majors => fixes::with_majors(&rig),
            Part::DryRun => speed::dry_run(&rig),
            Part::WholeRun => speed::whole_run(&rig),
            Part::Scan => scan::run(&rig),
            Part::Managers => managers::run(&rig),
            Part::Scale => scale::run(&rig),
            Part::Gate => gate::run(&rig),
            Part::FleetScan => fleet::scan(&rig),
            Part::FleetFix => fleet::fix(&rig),
        }?;
    }
    Ok(())
}

/// Starts a Markdown table.
fn table(title: &str, columns: &str) {
    println!("\n## {title}\n\n| {columns} |\n|{}", "---|".repeat(columns.split('|').count()));
}
