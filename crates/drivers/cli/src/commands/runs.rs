//! `codegenie runs`.

use std::path::Path;

use clap::{Args, Subcommand};
use codegenie::internal::text::counted;
use codegenie::{
    AdvisoryIndex, Config, Error, EventLog, Replay, RunDetails, RunStatus, RunSummary, Validation, WorkflowId,
};
use serde_json::json;

use crate::flags::{PullRequests, variable};
use crate::ui::attended::{index, orchestrator};
use crate::ui::output::{BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, plain, styled};
use crate::ui::publishing;
use crate::ui::run_report::conclude;

#[derive(Subcommand)]
pub(crate) enum Runs {
    /// List the runs, newest first
    List,
    /// Show a run's timeline
    Show { run: String },
    /// Go on with a run that was interrupted, without repeating a finished validation
    Resume(Takeover),
    /// Say yes to a waiting run, and go on with it
    Approve(Takeover),
    /// Say no to a waiting run, which ends it
    Reject(Takeover),
    /// Push a run's fix, and open, update or close the one pull request for it
    Publish {
        /// The run's id
        run: String,
        #[command(flatten)]
        pull_requests: PullRequests,
    },
    /// Derive a run's decisions again from its evidence, without a network
    Replay {
        #[command(flatten)]
        takeover: Takeover,
        /// Take the recorded results instead of installing and testing again
        #[arg(long)]
        skip_validation: bool,
    },
}

#[derive(Args)]
pub(crate) struct Takeover {
    /// The run's id
    run: String,
    /// The name to record with an answer [default: git's user.name and user.email]
    #[arg(long, value_name = "NAME")]
    by: Option<String>,
    /// A variable that the run passes to the jail. Values are not stored
    #[arg(long, value_name = "NAME[=VALUE]")]
    env: Vec<String>,
}

impl Takeover {
    fn prepare(&self, mut config: Config) -> Result<(Config, WorkflowId), Error> {
        let run = self.run.parse()?;
        config.person.clone_from(&self.by);
        config.jail_env = self.env.iter().map(|setting| variable(setting)).collect::<Result<_, _>>()?;
        Ok((config, run))
    }
}

pub(crate) async fn run(
    config: impl Fn() -> Result<Config, Error>,
    command: Runs,
    repo: &Path,
    output: Output,
) -> Result<Exit, Error> {
    match &command {
        Runs::List => {
            let runs = EventLog::new().runs(repo)?;
            let lines = || {
                if runs.is_empty() {
                    vec!["This project has no runs.".to_owned()]
                } else {
                    runs.iter().map(line).collect()
                }
            };
            output.result(&json!({"runs": runs}), lines)?;
        }
        Runs::Show { run } => {
            let details = EventLog::new().run(repo, run.parse()?)?;
            output.result(&details, || timeline(&details))?;
        }
        Runs::Resume(takeover) | Runs::Approve(takeover) => {
            let (config, run) = takeover.prepare(config()?)?;
            let (orchestrator, progress) = orchestrator(&config, index(&config, repo).await?, repo);
            let report = match command {
                Runs::Approve(_) => orchestrator.approve(repo, run).await,
                _ => orchestrator.resume(repo, run).await,
            };
            progress.clear();
            return conclude(&report, repo, output);
        }
        Runs::Reject(takeover) => {
            let (config, run) = takeover.prepare(config()?)?;
            let report = orchestrator(&config, AdvisoryIndex::open(&config), repo).0.reject(repo, run)?;
            output.result(&report, || vec![format!("Rejected {run}.")])?;
        }
        Runs::Publish { run, pull_requests } => {
            let mut config = config()?;
            pull_requests.configure(&mut config);
            let publication = publishing::publish(&config, repo, run.parse()?).await?;
            let nothing = || "There is no pull request to open, update or close.".to_owned();
            output.result(&publication, || {
                vec![publication.pull_request.as_ref().map_or_else(nothing, publishing::line)]
            })?;
            return Ok(if publication.is_waiting { Exit::NeedsPerson } else { Exit::Success });
        }
        Runs::Replay { takeover, skip_validation } => {
            let (config, run) = takeover.prepare(config()?)?;
            let (orchestrator, progress) = orchestrator(&config, AdvisoryIndex::open(&config), repo);
            let replay = orchestrator
                .replay(repo, run, if *skip_validation { Validation::Skip } else { Validation::Repeat })
                .await;
            progress.clear();
            let replay = replay?;
            output.result(&replay, || replayed(&replay))?;
            return Ok(if replay.divergence.is_some() { Exit::NotPassed } else { Exit::Success });
        }
    }
    Ok(Exit::Success)
}

fn line(run: &RunSummary) -> String {
    let style = match run.status {
        RunStatus::Completed => GOOD,
        RunStatus::Failed => BAD,
        RunStatus::Replayed => FAINT,
        _ => NOTICE,
    };
    let started = run.started_at.map(|at| at.strftime("%F %R UTC").to_string()).unwrap_or_default();
    let requested = run.requested.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let goal = if requested.is_empty() { "every finding" } else { &requested };
    let about = match run {
        RunSummary { damage: Some(damage), .. } => damage.to_string(),
        RunSummary { status: RunStatus::TooNew, .. } => "a later codegenie wrote it".to_owned(),
        RunSummary { replay_of: Some(original), diverged: true, .. } => format!("diverged from {original}"),
        RunSummary { replay_of: Some(original), .. } => format!("replay of {original}"),
        RunSummary { branch: Some(branch), .. } => branch.to_string(),
        RunSummary { reason: Some(reason), .. } => format!("{goal}: {reason}"),
        _ => goal.to_owned(),
    };
    format!("{}  {}  {started}  {}", run.run_id, styled(style, &format!("{:11}", run.status)), plain(&about))
}

fn timeline(details: &RunDetails) -> Vec<String> {
    let mut lines = vec![line(&details.summary)];
    let mut day = details.summary.started_at.map(|at| at.strftime("%F").to_string());
    for moment in details.timeline.iter().filter(|moment| !moment.detail.is_empty()) {
        let today = moment.at.strftime("%F").to_string();
        lines.extend(day.replace(today.clone()).filter(|before| *before != today).map(|_| format!("  {today}")));
        let detail = if moment.event == "Moved" { styled(STRONG, &moment.detail) } else { plain(&moment.detail) };
        lines.push(format!("  {}  {detail}", styled(FAINT, &moment.at.strftime("%T"))));
    }
    let run = details.summary.run_id;
    lines.push(format!("\n{} {}", styled(STRONG, &"Ledger "), details.ledger_head));
    let next = match details.summary.status {
        RunStatus::Interrupted => Some(format!("codegenie runs resume {run}")),
        RunStatus::Waiting => Some(format!("read .codegenie/runs/{run}/handoff.md")),
        _ => None,
    };
    lines.extend(next.map(|next| format!("{} {next}", styled(STRONG, &"Next   "))));
    lines
}

fn replayed(replay: &Replay) -> Vec<String> {
    let decisions = counted(replay.decisions, "decision", "decisions");
    let mut lines = match &replay.divergence {
        None => vec![format!(
            "{}: all {decisions} of {} came out as recorded",
            styled(GOOD, &"No divergence"),
            replay.replay_of
        )],
        Some(divergence) => vec![
            format!("{} from {} after {decisions}", styled(BAD, &"Diverged"), replay.replay_of),
            format!("  recorded  {}", plain(&divergence.recorded)),
            format!("  derived   {}", plain(&divergence.derived)),
        ],
    };
    lines.extend(
        replay.synthetic.then(|| styled(NOTICE, &"  Nothing was installed or tested: the validations are synthetic")),
    );
    lines.push(format!("\n{} {}", styled(STRONG, &"Replay "), replay.run_id));
    lines
}
