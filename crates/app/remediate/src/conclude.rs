//! Ends a run: completes its report, and stores that with the patch and the summary.

use std::path::PathBuf;

use codegenie_types::{Error, Event, OutcomeKind, Report, Result};

use crate::journal::Journal;
use crate::nodes::{Ending, Stop};
use crate::{
    RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Transform, Validated, render,
};

const REPORT: &str = "remediation-report.yaml";

pub(crate) fn conclude(journal: &Journal, ending: Ending) -> RemediationOutcome {
    let mut report = journal.report().clone();
    match ending {
        Ending::Written(transform, passed, branch) => {
            (report.fixed, report.also_fixed) = transform.fixed();
            report.other_findings -= report.also_fixed.len();
            let report = store(journal, report, OutcomeKind::Validated, Some(&transform));
            RemediationOutcome::Validated(Validated { verdict: Ok((passed, branch)), transform, report })
        }
        Ending::NonePassed(transform, trust, stop) => {
            report.changes = transform.changes();
            report.lock_entries_changed = transform.delta().changed().len();
            let report = store(journal, stopped(report, stop), OutcomeKind::Validated, Some(&transform));
            RemediationOutcome::Validated(Validated { verdict: Err(trust), transform, report })
        }
        Ending::Review(transform, stop) => {
            let reason = stop.reason;
            let report = store(journal, stopped(report, stop), OutcomeKind::RequiresHumanReview, transform.as_ref());
            RemediationOutcome::RequiresHumanReview(RequiresHumanReview { reason, transform, report })
        }
        Ending::NotApplicable(stop) => {
            let reason = stop.reason;
            let report = store(journal, stopped(report, stop), OutcomeKind::NotApplicable, None);
            RemediationOutcome::NotApplicable(RemediationNotApplicable { reason, report })
        }
        Ending::Failed(error) => {
            (report.passed, report.error) = (false, Some(error.clone()));
            RemediationOutcome::Failed(RemediationFailed {
                error,
                report: store(journal, report, OutcomeKind::Failed, None),
            })
        }
    }
}

fn stopped(mut report: Report, stop: Stop) -> Report {
    (report.reason, report.detail, report.hint) = (Some(stop.reason), Some(stop.detail), stop.hint);
    report.remaining = stop.remaining;
    report
}

/// A file that cannot be written becomes a note: it must not hide how the run ended, least of all a written branch.
fn store(journal: &Journal, mut report: Report, kind: OutcomeKind, transform: Option<&Transform>) -> Report {
    report.kind = kind;
    let Some(log) = journal.log.get() else { return report };
    let attach = |report: &mut Report, name: &str, contents: Result<String>| -> Option<PathBuf> {
        let written = contents.and_then(|contents| log.attach(name, &contents));
        written.map(|()| log.path(name)).map_err(|error| report.notes.push(error.to_string())).ok()
    };
    let completed = log.emit(&Event::WorkflowCompleted { kind, branch: report.branch.clone() });
    report
        .notes
        .extend(completed.err().filter(|error| Some(error) != report.error.as_ref()).map(|error| error.to_string()));

    if let Some(transform) = transform {
        report.patch_path = attach(&mut report, "change.patch", transform.bundle().checkout.diff(transform.contents()));
    }
    let summary = render::summary(&report);
    report.summary_path = attach(&mut report, "summary.md", Ok(summary));
    if kind == OutcomeKind::RequiresHumanReview {
        let handoff = render::handoff(&report);
        report.handoff_path = attach(&mut report, "handoff.md", Ok(handoff));
    }

    let point_at = |report: &mut Report, path: Option<PathBuf>| {
        report.partial_report_path = path.clone().filter(|_| kind == OutcomeKind::Failed);
        report.report_path = path;
    };
    point_at(&mut report, Some(log.path(REPORT)));
    let yaml = serde_yaml::to_string(&report).map_err(|error| Error::caused("state.unwritable", REPORT, &error));
    let written = attach(&mut report, REPORT, yaml);
    point_at(&mut report, written);
    report
}
