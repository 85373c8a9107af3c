//! The part of a report that follows from the run's events.

use codegenie_ledger::{Event, Run, Tree};
use codegenie_types::{Approval, Attempt, Reason, Repair, Report, Signal, SignalKind};

use crate::report::ending::Stop;

pub(crate) fn fold(report: &mut Report, event: Event, run: &Run) {
    match event {
        Event::RunRequested(request) => report.requested = request.requested,
        Event::BundleBuilt {
            base_commit,
            findings,
            not_assessed,
            notes,
            other_findings,
            ignored,
            check_plan,
            project,
            ..
        } => {
            report.projects = Vec::from_iter(project.map(|project| *project));
            report.check_plan = check_plan.map(|plan| *plan);
            report.ignored = ignored;
            report.base_commit = Some(base_commit.to_string());
            report.not_assessed = not_assessed;
            report.other_findings = other_findings;
            report.findings_before = Some(findings.len());
            report.remaining =
                Stop::new(Reason::Unfinished, "the run ended before it could fix this".into(), &findings).remaining;
            for it in notes {
                note(report, it);
            }
        }
        Event::Replanned { why } => {
            report.changes.clear();
            report.attempts.clear();
            report.repairs.clear();
            report.briefs.clear();
            report.approvals.clear();
            report.baseline = None;
            report.baseline_failures.clear();
            report.check_plan = None;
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
        Event::BuildStageOutcome { tree, signal } => note_baseline(report, tree, signal),
        Event::BaselinePartlyRed { failures, notes } => {
            (report.baseline, report.baseline_failures) = (None, failures);
            for it in notes {
                note(report, it);
            }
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
        Event::Granted { approval, .. } if !approval.beforehand => report.approvals.push(approval),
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
        Event::BriefLeft(brief) => {
            report.briefs.retain(|earlier| earlier.package != brief.package);
            report.briefs.push(brief);
        }
        Event::RepairStarted { package, version } => report.repairs.push(Repair::new(package, version)),
        event => fold_repair(report, event),
    }
}

fn fold_repair(report: &mut Report, event: Event) {
    let Some(repair) = report.repairs.last_mut() else { return };
    match event {
        Event::ModelAnswered { model, tokens, .. } => {
            repair.tokens += tokens;
            report.tokens_used += tokens;
            repair.models.push(model);
            repair.models.dedup();
        }
        Event::GateChecked { tokens, .. } => report.tokens_used += tokens,
        Event::ToolCalled(receipt) => repair.receipts.push(receipt),
        Event::RepairEnded { attempts, files, error } => {
            repair.passed = error.is_none();
            (repair.attempts, repair.files, repair.error) = (attempts, files, error);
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

/// The last failure of the latest check stands.
fn note_baseline(report: &mut Report, tree: Tree, signal: Signal) {
    if tree == Tree::Baseline && (signal.kind == SignalKind::Install || !signal.passed()) {
        report.baseline = Some(signal).filter(|signal| !signal.passed());
    }
}
