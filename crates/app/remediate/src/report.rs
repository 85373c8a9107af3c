//! Builds a run's report: as a fold over its events, and then from how it ended.

use codegenie_ledger::{Event, Run, Tree};
use codegenie_types::{Approval, Attempt, Evidence, Reason, Remaining, Repair, Report, Signal, SignalKind};

use crate::fix::Fix;
use crate::nodes::{Change, Stop, Written};

pub(crate) fn fold(report: &mut Report, event: Event, run: &Run) {
    match event {
        Event::RunRequested(request) => report.requested = request.requested,
        Event::BundleBuilt { base_commit, findings, not_assessed, notes, other_findings, ignored, .. } => {
            report.ignored = ignored;
            report.base_commit = Some(base_commit.to_string());
            report.not_assessed = not_assessed;
            report.other_findings = other_findings;
            report.findings_before = Some(findings.len());
            report.remaining =
                Stop::new(Reason::Unfinished, "the run ended before it could fix this".into(), &findings).remaining;
            notes.into_iter().for_each(|it| note(report, it));
        }
        Event::Replanned { why } => {
            report.changes.clear();
            report.attempts.clear();
            report.repairs.clear();
            report.approvals.clear();
            report.baseline = None;
            report.risk = None;
            report.notes = vec![format!("an earlier plan was given up: {why}")];
        }
        Event::RecipeMatched { changes, .. } => report.changes = changes,
        Event::RecipeRejected { change, detail } => report.attempts.push(Attempt::new(change, detail)),
        Event::ChangeBlamed { change, failing } => {
            let details: Vec<_> = failing.iter().map(|signal| signal.detail.as_str()).collect();
            let mut attempt = Attempt::new(change, details.join("; "));
            attempt.failing = failing;
            report.attempts.push(attempt);
        }
        Event::ChangeCleared { change } => report.attempts.retain(|attempt| attempt.change != change),
        Event::FlakyTestsSeen => {
            report.flaky = true;
            note(
                report,
                "the tests are flaky: the same tree failed and then passed, so no change was blamed for that".into(),
            );
        }
        Event::InstallStageOutcome { tree, signal, notes } => {
            for it in notes {
                note(report, it);
            }
            note_baseline(report, tree, signal);
        }
        Event::TestStageOutcome { tree, signal, started } => {
            report.test_runs += usize::from(started);
            note_baseline(report, tree, signal);
        }
        Event::RiskAssessed(risk) => {
            let is_used = |it: &&Approval| {
                !it.beforehand || risk.concerns.iter().any(|concern| it.signals.contains(&concern.signal))
            };
            let is_own =
                |it: &&Approval| report.approvals.contains(it) || run.standing_approvals().any(|other| other == *it);
            report.approvals = run.approvals.iter().filter(is_own).filter(is_used).cloned().collect();
            report.risk = Some(risk);
        }
        Event::Granted { approval } if !approval.beforehand => report.approvals.push(approval),
        Event::ApprovalBypassed { signals } => {
            let signals = signals.iter().map(|signal| signal.as_str()).collect::<Vec<_>>().join(", ");
            note(report, format!("--approval yolo let through what nobody approved: {signals}"));
        }
        Event::LocalBranchWritten { branch, reused, .. } => {
            if reused {
                note(report, format!("{branch} already held this fix, and was left as it is"));
            }
            report.branch = Some(branch);
        }
        Event::RepairStarted { package, version } => report.repairs.push(Repair::new(package, version)),
        event => fold_repair(report, event),
    }
}

fn fold_repair(report: &mut Report, event: Event) {
    let Some(repair) = report.repairs.last_mut() else { return };
    match event {
        Event::ModelAnswered { model, tokens } => {
            repair.tokens += tokens;
            report.tokens_used += tokens;
            repair.models.push(model);
            repair.models.dedup();
        }
        Event::GateChecked { tokens, .. } => report.tokens_used += tokens,
        Event::ToolCalled(receipt) => repair.receipts.push(receipt),
        Event::RepairEnded { attempts, files, error } => {
            (repair.passed, repair.attempts, repair.files, repair.error) = (error.is_none(), attempts, files, error);
        }
        Event::InferenceTimeout { model, seconds } => note(report, format!("{model} timed out after {seconds} s")),
        Event::ProviderUnavailable { model, detail } => note(report, format!("{model} is unavailable: {detail}")),
        _ => {}
    }
}

pub(crate) fn note(report: &mut Report, note: String) {
    if !report.notes.contains(&note) {
        report.notes.push(note);
    }
}

fn note_baseline(report: &mut Report, tree: Tree, signal: Signal) {
    if tree == Tree::Baseline {
        report.baseline = Some(signal).filter(|signal| !signal.passed());
    }
}

pub(crate) fn describe(report: &mut Report, fix: &Fix) {
    report.changes = fix.steps.iter().map(|step| step.change.clone()).collect();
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
        Some(SignalKind::Tests) => Some(Evidence::Install),
        Some(_) => None,
    };
}

/// For a run that wrote a branch.
pub(crate) fn written(report: &mut Report, Written { change, tally, other_findings, stale_copies, .. }: &Written) {
    describe(report, &change.fix);
    report.findings_before = Some(tally.fixed.len() + tally.remaining.len());
    report.remaining.clone_from(&tally.remaining);
    report.stale_copies.clone_from(stale_copies);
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

/// For a run that writes no branch, with the change that it holds back.
pub(crate) fn stop(report: &mut Report, stop: Stop, change: Option<&Change>) {
    (report.reason, report.detail, report.hint) = (Some(stop.reason), Some(stop.detail), stop.hint);
    report.remaining = stop.remaining;
    if let Some(Change { fix, .. }) = change {
        describe(report, fix);
        report.would_fix.clone_from(&fix.would_fix);
    }
}
