//! `proposal.json`: the change that a person is asked about. A yes writes it, whatever the planner would do by then.

use std::collections::BTreeSet;

use codegenie_ledger::{Event, PatchStep, Record, State, Wait};
use codegenie_ports::{Checkout, RunLog, SourceEdit};
use codegenie_trust::Clearance;
use codegenie_types::{
    Change, Concern, Confidence, Error, Evidence, Files, Reason, Report, Result, RiskSignal, SignalKind,
};
use serde::{Deserialize, Serialize};

use crate::candidate::fix::{Fix, FixStep};
use crate::candidate::transform::{Tested, digest};
use crate::report::ending::Stop;
use crate::report::finish::{PATCH, REPORT};

pub(crate) const PROPOSAL: &str = "proposal.json";

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredProposal {
    pub fix: Fix,
    pub concerns: Vec<Concern>,
    /// What the report says while nobody has answered.
    pub stop: Stop,
}

impl StoredProposal {
    /// The proposal of the run's current plan, and how many events came before its risk was assessed.
    pub(crate) fn find(record: &Record, log: &dyn RunLog, checkout: &dyn Checkout) -> Result<Option<(Self, usize)>> {
        let events: Vec<_> = record.events.entries.iter().map(|entry| &entry.event).collect();
        let latest = events.iter().enumerate().rev().take_while(|(_, it)| !matches!(it, Event::Replanned { .. }));
        let is_question = |event: &Event| match event {
            Event::Moved { to: State::AwaitingHumanReview { reason, .. } } => *reason != Wait::MultiPackageCve,
            _ => false,
        };
        let mut before_question = latest.skip_while(|(_, event)| !is_question(event));
        let Some((position, _)) = before_question.find(|(_, event)| matches!(event, Event::RiskAssessed(_))) else {
            return Ok(None);
        };
        if events[position..].iter().any(|event| matches!(event, Event::FileStored { name, .. } if name == PROPOSAL)) {
            let proposal = serde_json::from_slice(&log.attachment(PROPOSAL)?);
            return Ok(Some((proposal.map_err(|error| Error::caused("run.unreadable", PROPOSAL, &error))?, position)));
        }
        let was_checked = |files: &Files| {
            let digest = digest(checkout.commit(), files);
            events.iter().any(|event| match event {
                Event::PatchMoved { step: PatchStep::Created { digest: own, .. }, .. } => *own == digest,
                _ => false,
            })
        };
        let files = log.attachment(PATCH).and_then(|patch| checkout.apply(&patch)).ok().filter(was_checked);
        let report = log.attachment(REPORT).ok().and_then(|yaml| serde_yaml::from_slice(&yaml).ok());
        Ok(files.zip(report).and_then(|(files, report)| Self::of_first_release(files, report)).zip(Some(position)))
    }

    /// 0.1.0 stored only the patch and the report. `None` if they are not those of a change that a yes could write.
    fn of_first_release(mut files: Files, report: Report) -> Option<Self> {
        let mut source_edits = Vec::new();
        for repair in report.repairs.iter().filter(|repair| repair.passed) {
            let own: Files =
                files.extract_if(.., |path, _| repair.files.iter().any(|it| it == path.as_str())).collect();
            if !own.is_empty() {
                source_edits
                    .push((repair.package.parse().ok()?, SourceEdit { files: own, models: repair.models.clone() }));
            }
        }
        let is_loaded = report.changed_packages.iter().any(|package| package.loaded);
        let is_installed = !report.failing.contains(&SignalKind::Install);
        let doubt = if is_loaded {
            "the codegenie that ran the tests did not check that they can fail"
        } else {
            "no test loaded a changed package"
        };
        let fix = Fix {
            accepted: Vec::new(),
            locked: files,
            source_edits,
            steps: report.changes.into_iter().map(step).collect::<Option<_>>()?,
            lock_entries_changed: report.lock_entries_changed,
            signals: report.signals,
            confidence: Some(Confidence::Degraded),
            tested: Tested {
                changed_packages: report.changed_packages,
                evidence: if is_loaded { Some(Evidence::Tests) } else { is_installed.then_some(Evidence::Install) },
                doubt: Some(doubt.to_owned()),
                ..Tested::default()
            },
            would_fix: report.would_fix,
            remaining: Vec::new(),
        };
        // The approve stage adds these again.
        let mut concerns = report.risk?.concerns;
        concerns.retain(|concern| concern.signal != RiskSignal::RecentTimeout);
        let (reason, detail) = match report.reason? {
            Reason::NeedsMajor | Reason::NeedsApproval => (Reason::NeedsApproval, "the fix passed its checks".into()),
            reason => (reason, report.detail?),
        };
        let is_writable = !fix.would_fix.is_empty() && Clearance::is_possible(&fix.outcome()?);
        is_writable.then_some(Self {
            fix,
            concerns,
            stop: Stop { reason, detail, hint: None, remaining: report.remaining },
        })
    }
}

/// Its edits say `lock lib 1.0.0 → 1.0.1`.
fn step(change: Change) -> Option<FixStep> {
    let locks = change.edits.iter().filter(|edit| edit.starts_with("lock "));
    let versions: BTreeSet<_> = locks.filter_map(|edit| edit.rsplit(' ').next()?.parse().ok()).collect();
    Some(FixStep { moved: vec![change.package.parse().ok()?], versions: Vec::from_iter(versions), change })
}
