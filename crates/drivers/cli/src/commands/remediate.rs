//! `codegenie remediate`.

use std::path::PathBuf;

use clap::Args;
use codegenie::{AllowedHost, Config, Error, OutcomeKind, Publisher, Report};

use crate::flags::{Choices, Jail, PullRequests};
use crate::ui::attended::{index, orchestrator};
use crate::ui::interrupt::interruptible;
use crate::ui::output::{Exit, Format, Output};
use crate::ui::prompt::{ask, is_attended};
use crate::ui::publishing::publish;
use crate::ui::run_report::{conclude, render};

#[derive(Args)]
#[command(mut_group("PullRequests", |group| group.requires("open_pr")))]
pub(crate) struct Remediate {
    /// The project's folder, in a git repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// A CVE, GHSA or MAL id to fix. Without any: every finding
    #[arg(long, value_name = "ID")]
    cve: Vec<String>,
    /// An advisory that the fix may bring in, in return for those that it removes
    #[arg(long, value_name = "ID")]
    accept: Vec<String>,
    /// Show the plan and the lockfile's diff. Nothing is tested, and no branch is written
    #[arg(long, conflicts_with = "repair")]
    dry_run: bool,
    /// Push the fix, and open, update or close the one pull request for it
    #[arg(long, conflicts_with = "dry_run")]
    open_pr: bool,
    #[command(flatten)]
    choices: Choices,
    #[command(flatten)]
    jail: Jail,
    /// Copy a file that is not in git, such as .env, into the jail; the path is from REPO
    #[arg(long, value_name = "FILE")]
    copy: Vec<PathBuf>,
    #[command(flatten)]
    pull_requests: PullRequests,
}

pub(crate) async fn run(mut config: Config, args: &Remediate, output: Output) -> Result<Exit, Error> {
    let only = args.cve.iter().map(|id| id.parse()).collect::<Result<Vec<_>, _>>()?;
    config.accept = args.accept.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
    config.dry_run = args.dry_run;
    config.copy_files.clone_from(&args.copy);
    args.choices.configure(&mut config);
    args.jail.configure(&mut config)?;
    args.pull_requests.configure(&mut config);
    config.require_model()?;
    if args.open_pr {
        // A token that is missing should show before the work, and not after it.
        Publisher::open(&args.repo, &config, |_| {}).await?;
    }
    let index = index(&config, &args.repo).await?;
    loop {
        let (orchestrator, progress) = orchestrator(&config, index.clone(), &args.repo);
        let mut report = orchestrator.run_projects(&args.repo, &only, None).await;
        progress.clear();
        if args.open_pr && report.kind != OutcomeKind::Failed {
            match publish(&config, &args.repo, report.run_id).await {
                Ok(publication) => report.pull_request = publication.pull_request,
                Err(error) => {
                    output.result_or_failure(&report, Some(&error), || render(&report, &args.repo))?;
                    return Ok(Exit::from(&error));
                }
            }
        }
        let exit = conclude(&report, &args.repo, output)?;
        let mut hosts = denied_hosts(&report);
        hosts.retain(|(_, host)| !config.allow_hosts.contains(host));
        if hosts.is_empty() || output.0 != Format::Text || !is_attended() || !agrees(&hosts).await {
            return Ok(exit);
        }
        config.allow_hosts.extend(hosts.into_iter().map(|(_, host)| host));
    }
}

/// Those without which the unchanged project could judge nothing, as they are written and as they are read.
fn denied_hosts(report: &Report) -> Vec<(&str, AllowedHost)> {
    let flags = report.baseline.as_ref().and_then(|red| red.failure.as_ref()?.hint.as_deref());
    let flags = flags.filter(|it| it.starts_with("--allow-host ") && report.branch.is_none()).unwrap_or_default();
    flags.split("--allow-host ").map(str::trim).filter_map(|name| Some((name, name.parse().ok()?))).collect()
}

async fn agrees(hosts: &[(&str, AllowedHost)]) -> bool {
    let names = hosts.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ");
    let question = format!("Run again, and let the project's code reach {names}?");
    let answer = interruptible(async { Ok(ask(&question, "[y/N]").await) }).await;
    answer.is_ok_and(|answer| matches!(&*answer, "y" | "yes"))
}
