//! Ends a run: completes its report, and stores that with the patch and the summary.

use std::path::PathBuf;

use codegenie_trust::TrustOutcome;
use codegenie_types::{Error, Event, OutcomeKind, Report, Result};

use crate::journal::Journal;
use crate::nodes::{Ending, Stop};
use crate::{
    Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Transform,
    Validated, render,
};

const REPORT: &str = "remediation-report.yaml";

pub(crate) fn conclude(journal: &Journal, ending: Ending) -> RemediationOutcome {
    let mut report = journal.report().clone();
    match ending {
        Ending::Written(transform, passed, branch, remaining) => {
            describe(&mut report, &transform, Some(passed.outcome()));
            ((report.fixed, report.also_fixed), report.remaining) = (transform.fixed(), remaining);
            report.other_findings -= report.also_fixed.len();
            let report = store(journal, report, OutcomeKind::Validated, Some(&transform));
            RemediationOutcome::Validated(Validated { verdict: Ok((passed, branch)), transform, report })
        }
        Ending::Planned(transform, remaining) => {
            describe(&mut report, &transform, None);
            (report.would_fix, report.remaining) = (transform.fixed().0, remaining);
            report.detail = Some("this was a dry run: nothing was installed or tested".to_owned());
            let report = store(journal, report, OutcomeKind::Planned, Some(&transform));
            RemediationOutcome::Planned(Planned { transform, report })
        }
        Ending::NonePassed(transform, trust, stop) => {
            describe(&mut report, &transform, Some(&trust));
            let report = store(journal, stopped(report, stop), OutcomeKind::Validated, Some(&transform));
            RemediationOutcome::Validated(Validated { verdict: Err(trust), transform, report })
        }
        Ending::Review(validated, stop) => {
            let (reason, (transform, trust)) = (stop.reason, validated.unzip());
            if let Some(transform) = &transform {
                describe(&mut report, transform, trust.as_ref());
            }
            let report = store(journal, stopped(report, stop), OutcomeKind::RequiresHumanReview, transform.as_ref());
            RemediationOutcome::RequiresHumanReview(RequiresHumanReview { reason, transform, report })
        }
        Ending::NotApplicable(stop) => {
            let reason = stop.reason;
            report.changes.clear();
            let report = store(journal, stopped(report, stop), OutcomeKind::NotApplicable, None);
            RemediationOutcome::NotApplicable(RemediationNotApplicable { reason, report })
        }
        Ending::Failed(error) => {
            report.error = Some(error.clone());
            RemediationOutcome::Failed(RemediationFailed {
                error,
                report: store(journal, report, OutcomeKind::Failed, None),
            })
        }
    }
}

fn describe(report: &mut Report, transform: &Transform, trust: Option<&TrustOutcome>) {
    (report.changes, report.lock_entries_changed) = (transform.changes(), transform.delta().changed().len());
    report.changed_packages.clone_from(&transform.loaded());
    if let Some(trust) = trust {
        (report.passed, report.failing, report.confidence) =
            (trust.passed(), trust.failing(), Some(trust.confidence()));
        report.signals = trust.signals().to_vec();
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
        let diff = transform.bundle().checkout.diff(transform.contents());
        report.diff = diff.clone().ok().filter(|_| kind == OutcomeKind::Planned);
        report.patch_path = attach(&mut report, "change.patch", diff);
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

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use codegenie_ports::RunLog;

    use super::*;

    mockall::mock! {
        Log {}
        impl RunLog for Log {
            fn emit(&self, event: &Event) -> Result<()>;
            fn path(&self, name: &str) -> PathBuf;
            fn attach(&self, name: &str, contents: &str) -> Result<()>;
        }
    }

    #[test]
    fn a_full_disk_neither_hides_the_ending_nor_names_a_file_that_is_not_there() {
        let full = || Err(Error::new("state.unwritable", "no space left"));
        let mut log = MockLog::new();
        log.expect_emit().returning(move |_| full());
        log.expect_attach().returning(move |_, _| full());
        log.expect_path().returning(|name| name.into());
        let journal = Journal::new(1.into(), Arc::new(|_| {}));
        journal.log.get_or_init(|| Arc::new(log));

        let outcome = conclude(&journal, Ending::Failed(Error::new("lockfile.missing", "no lockfile")));
        let report = outcome.report();
        assert_eq!(report.error.as_ref().map(Error::id), Some("lockfile.missing"));
        assert_eq!((&report.report_path, &report.summary_path), (&None, &None));
        assert!(report.notes.contains(&"no space left".to_owned()));
    }
}
