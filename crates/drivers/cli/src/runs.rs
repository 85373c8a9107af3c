//! `runs` and `audit`.

use std::path::Path;

use codegenie::{
    AdvisoryIndex, Config, Error, EventLog, Replay, RunDetails, RunStatus, RunSummary, Validation, WorkflowId,
};
use serde_json::json;

use crate::args::{Runs, Takeover};
use crate::commands::{conclude, index, orchestrator};
use crate::output::{self, BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, counted, plain, styled};

pub(crate) async fn run(
    config: impl Fn() -> Result<Config, Error>,
    command: Runs,
    repo: &Path,
    output: Output,
) -> Result<Exit, Error> {
    let prepare = |takeover: &Takeover| -> Result<(Config, WorkflowId), Error> {
        let (mut config, run) = (config()?, takeover.run.parse()?);
        takeover.configure(&mut config).map(|()| (config, run))
    };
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
            let (config, run) = prepare(takeover)?;
            let (orchestrator, progress) = orchestrator(&config, index(&config).await?, repo);
            let report = match command {
                Runs::Approve(_) => orchestrator.approve(repo, run).await,
                _ => orchestrator.resume(repo, run).await,
            };
            progress.clear();
            return conclude(&report, repo, output);
        }
        Runs::Reject(takeover) => {
            let (config, run) = prepare(takeover)?;
            let report = orchestrator(&config, AdvisoryIndex::open(&config), repo).0.reject(repo, run)?;
            output.result(&report, || vec![format!("Rejected {run}.")])?;
        }
        Runs::Replay { takeover, skip_validation } => {
            let (config, run) = prepare(takeover)?;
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

pub(crate) fn verify(repo: &Path, output: Output) -> Result<Exit, Error> {
    let audit = EventLog::new().verify(repo)?;
    audit.running.iter().for_each(|run| output::warn(&format!("{run} is running, and was not checked")));
    audit
        .absent
        .iter()
        .for_each(|run| output::warn(&format!("a branch comes from the run {run}, which is not kept here")));
    let error = audit.damage.first().map(|first| {
        let error = Error::new("escalate.audit_chain_corrupted", format!("in .codegenie, {first}"));
        if first.torn {
            error.with_hint("a crash can do that; `codegenie runs resume` mends it, or for a bench its next run")
        } else {
            error
        }
    });
    let mut data = json!(audit);
    data["verified"] = error.is_none().into();
    let reports = counted(audit.evaluations, "report of a bench", "reports of benches");
    output.result_or_failure(&data, error.as_ref(), || match (&audit.damage[..], audit.runs, audit.evaluations) {
        ([], 0, 0) => vec!["There is no finished run to verify.".to_owned()],
        ([], 0, _) => vec![format!("{} {reports}.", styled(GOOD, &"Verified"))],
        ([], runs, evaluations) => {
            let (lines, files) =
                (counted(audit.transitions, "ledger line", "ledger lines"), counted(audit.files, "file", "files"));
            let (runs, more) = (counted(runs, "run", "runs"), (evaluations > 0).then(|| format!(", and {reports}")));
            vec![format!("{} {runs}, with {lines} and {files}{}.", styled(GOOD, &"Verified"), more.unwrap_or_default())]
        }
        ([_, others @ ..], ..) => others.iter().map(|damage| format!("Also, {}", plain(damage))).collect(),
    })?;
    Ok(if error.is_none() { Exit::Success } else { Exit::Failed })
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
