//! Ends a process's work on a run: completes the report, and stores it with the patch and the summary.

use std::path::PathBuf;

use codegenie_ledger::{End, Event, State, Unrecoverable};
use codegenie_ports::{RunLog, STATE_DIR};
use codegenie_types::{Contents, Error, ErrorKind, Escalation, OutcomeKind, Reason, Report, Result, StateId};

use super::ending::{CheckedChange, Ending, Stop, Written};
use super::outcome::{
    Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Validated, Waived,
};
use super::{build, openvex, summary};
use crate::candidate::transform::Transform;
use crate::record::fold;
use crate::record::journal::Journal;

pub(crate) const REPORT: &str = "remediation-report.yaml";
pub(crate) const PATCH: &str = "change.patch";
pub(crate) const HANDOFF: &str = "handoff.md";

pub(crate) fn conclude(journal: &Journal, ending: Ending) -> RemediationOutcome {
    let mut report = journal.state().report.clone();
    match ending {
        Ending::Written(written) => {
            build::written(&mut report, &written);
            let Written { change: CheckedChange { transform, .. }, clearance, branch, .. } = *written;
            let report = store(journal, report, OutcomeKind::Validated, Some(&transform));
            match clearance.passed().cloned() {
                Some(passed) => {
                    RemediationOutcome::Validated(Validated { verdict: Ok((passed, branch)), transform, report })
                }
                None => RemediationOutcome::Waived(Waived { branch, transform, report }),
            }
        }
        Ending::Planned(CheckedChange { transform, fix }) => {
            build::describe(&mut report, &fix);
            report.would_fix = fix.would_fix;
            report.remaining = fix.remaining;
            report.detail = Some("this was a dry run: nothing was installed or tested".to_owned());
            let report = store(journal, report, OutcomeKind::Planned, Some(&transform));
            RemediationOutcome::Planned(Planned { transform, report })
        }
        Ending::Review(Some(change), stop)
            if stop.reason == Reason::ValidationFailed
                && let Some(outcome) = change.fix.outcome() =>
        {
            build::stop(&mut report, stop, Some(&change));
            let transform = change.transform;
            let report = store(journal, report, OutcomeKind::Validated, Some(&transform));
            RemediationOutcome::Validated(Validated { verdict: Err(outcome), transform, report })
        }
        Ending::Review(change, stop) => {
            let reason = stop.reason;
            build::stop(&mut report, stop, change.as_ref());
            let transform = change.map(|change| change.transform);
            let report = store(journal, report, OutcomeKind::RequiresHumanReview, transform.as_ref());
            RemediationOutcome::RequiresHumanReview(RequiresHumanReview { reason, transform, report })
        }
        Ending::NotApplicable(stop) => {
            let reason = stop.reason;
            report.changes.clear();
            build::stop(&mut report, stop, None);
            abort(journal, Unrecoverable::SubgraphAborted);
            let report = store(journal, report, OutcomeKind::NotApplicable, None);
            RemediationOutcome::NotApplicable(RemediationNotApplicable { reason, report })
        }
        Ending::Refused(error, Stop { reason, remaining, .. }) => {
            (report.reason, report.remaining) = (Some(reason), remaining);
            failed(journal, report, error)
        }
        Ending::Failed(error) => {
            let fate = fate(&error);
            if let Some(reason) = fate {
                abort(journal, reason);
            }
            let is_broken = error.escalation() == Some(Escalation::AuditChainCorrupted);
            report.reason = is_broken.then_some(Reason::CheckpointIntegrity);
            report.resumable = fate.is_none() && !is_broken && can_go_on(journal);
            failed(journal, report, error)
        }
    }
}

/// The report that a run has stored, with paths to where the project is now.
pub(crate) fn stored(log: &dyn RunLog) -> Result<Report> {
    let mut report: Report = serde_yaml::from_slice(&log.attachment(REPORT)?)
        .map_err(|error| Error::caused("run.unreadable", REPORT, &error))?;
    relocate(&mut report, log);
    Ok(report)
}

/// Has its paths lead to where the project is now.
fn relocate(report: &mut Report, log: &dyn RunLog) {
    let Report { report_path, summary_path, openvex_path, patch_path, handoff_path, partial_report_path, .. } = report;
    let paths = [report_path, summary_path, openvex_path, patch_path, handoff_path, partial_report_path];
    let briefs = report.briefs.iter_mut().flat_map(|brief| [&mut brief.path, &mut brief.patch_path]);
    for path in paths.into_iter().flatten().chain(briefs) {
        *path = log.path(&path.file_name().unwrap_or_default().to_string_lossy());
    }
}

fn can_go_on(journal: &Journal) -> bool {
    let state = journal.state();
    !journal.is_replay()
        && state.divergence.is_none()
        && state.run.state() != StateId::FailedUnrecoverable
        && state.run.request.as_ref().is_some_and(|it| it.base_commit.is_some())
}

fn failed(journal: &Journal, mut report: Report, error: Error) -> RemediationOutcome {
    report.error = Some(error.clone());
    RemediationOutcome::Failed(RemediationFailed { error, report: store(journal, report, OutcomeKind::Failed, None) })
}

/// Why a run that meets this error can never go on. `None` if it can.
fn fate(error: &Error) -> Option<Unrecoverable> {
    match error.kind() {
        ErrorKind::Passing => None,
        ErrorKind::Lasting => Some(Unrecoverable::SubgraphAborted),
        ErrorKind::Bug => Some(Unrecoverable::InternalInvariantViolated),
    }
}

/// A run that has no plan yet stays where it is.
fn abort(journal: &Journal, reason: Unrecoverable) {
    let to = State::FailedUnrecoverable { reason };
    let is_legal = to.may_follow(journal.state().run.state());
    if is_legal && !journal.is_behind() {
        _ = journal.append(Event::Moved { to });
    }
}

/// A file that cannot be written becomes a note: it must not hide how the run ended, least of all a written branch.
pub(crate) fn store(journal: &Journal, mut report: Report, kind: OutcomeKind, transform: Option<&Transform>) -> Report {
    report.kind = kind;
    build::attribute(&mut report);
    let Some(log) = journal.log.get().filter(|_| !journal.is_behind()) else { return report };
    relocate(&mut report, &**log);
    let mut last_words = Vec::new();
    if journal.is_replay() {
        last_words = end_replay(journal, &mut report);
    } else {
        attach_all(journal, &mut report, transform);
    }
    let end = End { kind: report.kind, reason: report.reason, resumable: report.resumable };
    let branch = report.branch.clone();
    for event in
        last_words.into_iter().chain([Event::WorkflowCompleted { kind: end.kind, branch }, Event::RunEnded(end)])
    {
        journal.append(event).unwrap_or_else(|error| note_error(&mut report, &error));
    }
    report
}

/// A replay has no report of its own, and leaves no patch waiting for a verdict and no context half built.
/// It fails only if it could not follow
/// the record to its end or to a divergence.
fn end_replay(journal: &Journal, report: &mut Report) -> Vec<Event> {
    let mut state = journal.state();
    if state.has_tape() && report.kind != OutcomeKind::Failed {
        _ = state.diverge(&"the end of the run".into());
    }
    if state.divergence.is_some() || !state.has_tape() {
        report.kind = OutcomeKind::NotApplicable;
    }
    report.reason = None;
    let diverged =
        state.divergence.clone().map(|it| Event::ReplayDiverged { recorded: it.recorded, derived: it.derived });
    state.loose_ends().into_iter().chain(diverged).collect()
}

fn attach_all(journal: &Journal, report: &mut Report, transform: Option<&Transform>) {
    let path = |name: &str| journal.log.get().map(|log| log.path(name));
    let attach = |report: &mut Report, name: &str, contents: Result<Contents>| -> Option<PathBuf> {
        contents
            .and_then(|contents| journal.attach(name, contents.as_bytes()))
            .map_err(|error| note_error(report, &error))
            .ok()?;
        path(name)
    };
    if let Some(transform) = transform {
        let diff = transform.base().checkout.diff(transform.contents());
        report.diff = diff.as_deref().ok().map(str::to_owned).filter(|_| report.kind == OutcomeKind::Planned);
        report.patch_path = attach(report, PATCH, diff);
    }
    report.summary_path = attach(report, "summary.md", Ok(summary::summary(report).into()));
    report.openvex_path = vex(journal, report).and_then(|vex| attach(report, "openvex.json", Ok(vex.into())));
    if report.kind == OutcomeKind::RequiresHumanReview || report.reason == Some(Reason::ValidationFailed) {
        report.handoff_path = attach(report, HANDOFF, Ok(summary::handoff(report).into()));
    } else if journal.state().run.files.contains_key(HANDOFF) {
        attach(
            report,
            HANDOFF,
            Ok("The run has moved on from this question. `summary.md` says what came of it.\n".into()),
        );
    }

    let point_at = |report: &mut Report, path: Option<PathBuf>| {
        report.partial_report_path = path.clone().filter(|_| report.kind == OutcomeKind::Failed);
        report.report_path = path;
    };
    point_at(report, path(REPORT));
    let yaml = serde_yaml::to_string(report).map_err(|error| Error::caused("state.unwritable", REPORT, &error));
    let written = attach(report, REPORT, yaml.map(Into::into));
    point_at(report, written);
}

fn vex(journal: &Journal, report: &Report) -> Option<String> {
    let (own_folder, state) = (journal.log.get()?.path(""), journal.state());
    let project = own_folder.ancestors().find(|it| it.ends_with(STATE_DIR))?.parent()?;
    let request = state.run.request.as_ref()?;
    let commit = state.run.tip.as_ref().or(request.base_commit.as_ref())?;
    let found = state.past.iter().rev().find_map(|event| match event {
        Event::BundleBuilt { findings, .. } => Some(findings),
        _ => None,
    });
    openvex::of_run(report, found?, project, &commit.to_string(), request.now)
}

fn note_error(report: &mut Report, error: &Error) {
    if Some(error) != report.error.as_ref() {
        fold::note(report, error.to_string());
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use codegenie_types::{Digest, WorkflowId};

    use super::*;
    use crate::record::journal::Mode;

    mockall::mock! {
        Log {}
        impl RunLog for Log {
            fn emit(&self, event: &Event) -> Result<()>;
            fn path(&self, name: &str) -> PathBuf;
            fn attach(&self, name: &str, contents: &[u8]) -> Result<()>;
            fn attachment(&self, name: &str) -> Result<Vec<u8>>;
            fn keep(&self, evidence: &[u8]) -> Result<Digest>;
            fn evidence(&self, run: WorkflowId, digest: Digest) -> Result<Vec<u8>>;
        }
    }

    #[test]
    fn a_full_disk_neither_hides_the_ending_nor_names_a_file_that_is_not_there() {
        let full = || Err(Error::new("state.unwritable", "no space left"));
        let mut log = MockLog::new();
        log.expect_emit().returning(move |_| full());
        log.expect_attach().returning(move |_, _| full());
        log.expect_path().returning(|name| name.into());
        let journal = Journal::new(1.into(), Mode::Record, Arc::new(|_| {}));
        journal.log.get_or_init(|| Arc::new(log));

        let outcome = conclude(&journal, Ending::Failed(Error::lasting("lockfile.missing", "no lockfile")));
        let report = outcome.report();
        assert_eq!(report.error.as_ref().map(Error::id), Some("lockfile.missing"));
        assert_eq!((&report.report_path, &report.summary_path), (&None, &None));
        assert_eq!(report.notes, ["no space left"]);
    }
}
