//! Builds a run's report: as a fold over its events, and then from how it ended.

use codegenie_types::{Evidence, ProjectOutcome, Reason, Remaining, Report, SignalKind};

use super::ending::{CheckedChange, Stop, Written};
use crate::candidate::fix::Fix;

pub(crate) fn describe(report: &mut Report, fix: &Fix) {
    report.changes = fix.steps.iter().map(|step| step.change.clone()).collect();
    report.accepted.clone_from(&fix.accepted);
    report.lock_entries_changed = fix.lock_entries_changed;
    report.changed_packages.clone_from(&fix.tested.changed_packages);
    let Some(outcome) = fix.outcome() else { return };
    report.passed = outcome.passed();
    report.failing = outcome.failing();
    report.confidence = Some(outcome.confidence());
    report.signals = outcome.signals().to_vec();
    report.doubt = fix.tested.doubt.clone().filter(|_| report.passed);
    // A check that fails without the change cannot judge it.
    report.evidence = match report.baseline.as_ref().map(|red| red.kind) {
        None => fix.tested.evidence,
        Some(SignalKind::Tests) if report.signals.iter().any(|it| it.kind == SignalKind::Build && it.passed()) => {
            Some(Evidence::Build)
        }
        Some(SignalKind::Build | SignalKind::Tests) => Some(Evidence::Install),
        Some(_) => None,
    };
}

/// For a run that wrote a branch.
pub(crate) fn written(
    report: &mut Report,
    Written { change, tally, other_findings, stale_copies, renewed, .. }: &Written,
) {
    describe(report, &change.fix);
    report.findings_before = Some(tally.fixed.len() + tally.remaining.len());
    report.remaining.clone_from(&tally.remaining);
    report.stale_copies.clone_from(stale_copies);
    report.renewed.clone_from(renewed);
    report.other_findings = *other_findings;
    let Some(on_disk) = report.signals.iter_mut().find(|it| it.kind == SignalKind::VulnRemoved && it.passed()) else {
        let detail = "it is gone from the lockfile, but no install showed that it is gone from the disk";
        report.remaining.extend(tally.fixed.iter().map(|it| {
            Remaining::new(
                it.id.clone(),
                it.package.clone(),
                it.from.clone(),
                it.severity,
                Reason::Unverified,
                detail.into(),
            )
        }));
        report.would_fix.clone_from(&tally.fixed);
        report.other_findings += tally.also_fixed.len();
        return;
    };
    if !stale_copies.is_empty() {
        let paths: Vec<_> = stale_copies.iter().map(|it| it.path.as_str()).collect();
        on_disk.detail = format!("gone from the lockfile and from a new install, but not from {}", paths.join(" or "));
    }
    report.fixed.clone_from(&tally.fixed);
    report.also_fixed.clone_from(&tally.also_fixed);
}

/// Completes the entry of the run's one project, and marks each finding as that project's.
pub(crate) fn attribute(report: &mut Report) {
    let mut outcome = ProjectOutcome::new(report.run_id, report.kind);
    (outcome.removed, outcome.branch, outcome.passed) = (report.fixed.len(), report.branch.clone(), report.passed);
    (outcome.confidence, outcome.evidence, outcome.reason) = (report.confidence, report.evidence, report.reason);
    (outcome.detail, outcome.hint) = (report.detail.clone(), report.hint.clone());
    let [project] = &mut report.projects[..] else { return };
    (project.findings, project.error, project.outcome) = (report.findings_before, report.error.clone(), Some(outcome));
    let owner = || (project.ecosystem.clone(), project.path.clone());
    for it in report.fixed.iter_mut().chain(&mut report.would_fix).chain(&mut report.also_fixed) {
        (it.ecosystem, it.project) = owner();
    }
    for it in &mut report.ignored {
        (it.ecosystem, it.project) = owner();
    }
    for it in &mut report.remaining {
        (it.ecosystem, it.project) = owner();
    }
}

/// For a run that writes no branch, with the change that it holds back.
pub(crate) fn stop(report: &mut Report, stop: Stop, change: Option<&CheckedChange>) {
    (report.reason, report.detail, report.hint) = (Some(stop.reason), Some(stop.detail), stop.hint);
    report.remaining = stop.remaining;
    if let Some(CheckedChange { fix, .. }) = change {
        describe(report, fix);
        report.would_fix.clone_from(&fix.would_fix);
        // What the change would not remove either stays for a reason of its own.
        for left in report.remaining.iter_mut().filter(|_| !fix.would_fix.is_empty()) {
            let is_same =
                |it: &&Remaining| (&it.id, &it.package, &it.version) == (&left.id, &left.package, &left.version);
            if let Some(own) = fix.remaining.iter().find(is_same) {
                left.clone_from(own);
            }
        }
    }
}
