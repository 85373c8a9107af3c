//! `codegenie remediate`.

use std::path::PathBuf;

use clap::Args;
use codegenie::{Config, Error};

use crate::flags::{Choices, Jail};
use crate::ui::attended::{index, orchestrator};
use crate::ui::output::{Exit, Output};
use crate::ui::run_report::conclude;

#[derive(Args)]
pub(crate) struct Remediate {
    /// The project's folder, in a git repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// A CVE, GHSA or MAL id to fix. Without any: every finding
    #[arg(long, value_name = "ID")]
    cve: Vec<String>,
    /// Show the plan and the lockfile's diff. Nothing is tested, and no branch is written
    #[arg(long, conflicts_with = "repair")]
    dry_run: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    jail: Jail,
    /// Copy a file that is not in git, such as .env, into the jail; the path is from REPO
    #[arg(long, value_name = "FILE")]
    copy: Vec<PathBuf>,
}

pub(crate) async fn run(mut config: Config, args: &Remediate, output: Output) -> Result<Exit, Error> {
    let only = args.cve.iter().map(|id| id.parse()).collect::<Result<Vec<_>, _>>()?;
    config.dry_run = args.dry_run;
    config.copy_files.clone_from(&args.copy);
    args.choices.configure(&mut config);
    args.jail.configure(&mut config)?;
    let (orchestrator, progress) = orchestrator(&config, index(&config).await?, &args.repo);
    let outcome = orchestrator.run_all(&args.repo, &only, None).await;
    progress.clear();
    conclude(outcome.report(), &args.repo, output)
}
