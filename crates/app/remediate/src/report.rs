//! Builds a run's report: as a fold over its events, and then from how it ended.

use codegenie_ledger::{Event, Tree};
use codegenie_trust::TrustOutcome;
use codegenie_types::{Approval, Attempt, Repair, Report, Signal};

use crate::Transform;
use crate::nodes::{Change, Stop};

/// `approvals` are the run's, of which the report lists those that had a use.
pub(crate) fn fold(report: &mut Report, event: Event, approvals: &[Approval]) {
    match event {
        Event::RunRequested(request) => report.requested = request.requested,
        Event::BundleBuilt { base_commit, not_assessed, notes, other_findings, ignored, .. } => {
            report.ignored = ignored;
            report.base_commit = Some(base_commit.to_string());
            (report.not_assessed, report.other_findings) = (not_assessed, other_findings);
            report.notes.extend(notes);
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
            (report.approvals, report.risk) = (approvals.iter().filter(is_used).cloned().collect(), Some(risk));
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

pub(crate) fn describe(report: &mut Report, transform: &Transform, trust: Option<&TrustOutcome>) {
    (report.changes, report.lock_entries_changed) = (transform.changes(), transform.delta().changed().len());
    report.changed_packages.clone_from(&transform.loaded());
    if let Some(trust) = trust {
        (report.passed, report.failing, report.confidence) =
            (trust.passed(), trust.failing(), Some(trust.confidence()));
        report.signals = trust.signals().to_vec();
    }
}

/// For a run that writes no branch, with the change that it holds back.
pub(crate) fn stop(report: &mut Report, stop: Stop, change: Option<&Change>) {
    (report.reason, report.detail, report.hint) = (Some(stop.reason), Some(stop.detail), stop.hint);
    report.remaining = stop.remaining;
    if let Some(Change { transform, outcome, .. }) = change {
        describe(report, transform, Some(outcome));
        report.would_fix = transform.fixed().0;
    }
}
