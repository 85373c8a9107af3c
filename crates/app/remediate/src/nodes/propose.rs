//! The end of planning: what the search came to, put as a question to the approve node.

use std::collections::BTreeSet;

use codegenie_ledger::State;
use codegenie_plan::Upgrade;
use codegenie_ports::Mending;
use codegenie_trust::{Clearance, TrustOutcome, new_install_scripts, of_upgrades};
use codegenie_types::{Concern, FailureReason, Reason, Result, RiskSignal, Signal, StateId, text};

use super::explain::explain;
use super::{Change, Ending, Handoff, MatchRecipe, NodeResult, Stop, Work, failures};
use crate::Transform;
use crate::fix::Fix;
use crate::journal::Journal;

pub(crate) struct Proposal {
    pub subject: Subject,
    pub concerns: Vec<Concern>,
    /// What the report says if the run goes no further.
    pub stop: Stop,
}

pub(crate) enum Subject {
    /// A plan that has not been tried.
    Plan(Box<Work>),
    Change(Change),
    /// Nothing that a yes could write, perhaps with the last candidate.
    Stuck(Option<Change>),
}

impl From<Proposal> for NodeResult {
    fn from(proposal: Proposal) -> Self {
        Self::Advance(Handoff::Proposed(Box::new(proposal)))
    }
}

impl Proposal {
    /// If an advisory that the user named hits more than one package.
    pub(super) fn several_packages(unchanged: &Transform) -> Option<Stop> {
        let found = &unchanged.bundle().found;
        let detail = found.scope.requested.iter().find_map(|id| {
            let hit = found.targets.exposures().iter().filter(|exposure| exposure.advisory.is_known_as(id));
            let names = Vec::from_iter(hit.map(|exposure| exposure.pin.name.as_str()).collect::<BTreeSet<_>>());
            (names.len() > 1).then(|| format!("{id} affects {} packages ({})", names.len(), names.join(", ")))
        });
        Some(Stop::new(Reason::MultiPackageCve, detail?, &found.findings()))
    }
}

impl MatchRecipe<'_> {
    /// Puts the first wave for a multi-package CVE to a person, with what it cannot fix.
    pub(super) async fn propose_plan(
        &self,
        mut work: Box<Work>,
        upgrades: &[Upgrade],
        mut stop: Stop,
    ) -> Result<NodeResult> {
        let concerns = vec![Concern::new(RiskSignal::MultiPackageCve, stop.detail.clone())];
        let unchanged = work.unchanged.clone();
        let is_planned =
            |package: &str| upgrades.iter().flat_map(|it| &it.goals).any(|(goal, _)| goal.pin.name.as_str() == package);
        let left: Vec<_> = explain(&self.planning, &mut work, &unchanged)
            .await?
            .remaining
            .into_iter()
            .filter(|it| !is_planned(&it.package))
            .collect();
        stop.detail += if upgrades.is_empty() { "; none can be fixed" } else { "; the plan is untested" };
        stop.remaining.retain(|it| is_planned(&it.package));
        stop.remaining.extend(left);
        plan_ready(self.journal, &work, upgrades)?;
        let subject = if upgrades.is_empty() { Subject::Stuck(None) } else { Subject::Plan(work) };
        Ok(Proposal { subject, concerns, stop }.into())
    }

    pub(super) async fn finish(&self, mut work: Box<Work>) -> Result<NodeResult> {
        let unchanged = work.unchanged.clone();
        let targets = unchanged.bundle().found.findings();
        if let Some((transform, passed)) =
            work.kept.clone().filter(|(kept, _)| kept.is_enough() && work.red_baseline.is_none())
        {
            let stop = Stop::new(Reason::NeedsApproval, "the fix passed its checks".to_owned(), &targets);
            return self.change(&mut work, transform, passed.outcome().clone(), None, stop).await;
        }

        // The package manager may refuse every change because it refuses the project.
        if work.rejected.iter().any(|(_, refusal)| refusal.risk.is_none()) && work.last_failure.is_none() {
            work.red_baseline = self.trials.first_failure(&unchanged, false).await?;
        }
        if let Some(red) = work.red_baseline.clone() {
            let (stop, concern) =
                (Stop::red_baseline(&red, &targets), Concern::new(RiskSignal::RedBaseline, red.detail));
            return match work.last_failure.clone() {
                Some((transform, outcome)) => self.change(&mut work, transform, outcome, Some(concern), stop).await,
                None => self.stuck(&work, concern, stop),
            };
        }

        let explanation = explain(&self.planning, &mut work, &unchanged).await?;
        let mut stop = Stop::summing_up(explanation.remaining);
        let last =
            work.culprits.last().map(|it| (it.transform.clone(), it.outcome.clone())).or(work.last_failure.clone());
        if let Some((transform, outcome)) = last {
            let why = if work.is_over_budget { "the budget of test runs was spent".into() } else { failures(&outcome) };
            (stop.reason, stop.detail) = (Reason::ValidationFailed, format!("no candidate passed: {why}"));
            if outcome.is_retryable() {
                gate_failed(self.journal, Some(&outcome))?;
            }
            let concern = Concern::new(RiskSignal::FailingTests, failures(&outcome));
            return self.change(&mut work, transform, outcome, Some(concern), stop).await;
        }
        if let Some(fault) = explanation.registry_fault {
            // The fault is on record as an answer, and a resume must ask the registry again.
            if !self.journal.is_replay() && !self.journal.folds().has_tape() {
                self.journal.replan("the registry did not deliver a fix".into())?;
            }
            return Err(fault);
        }
        let refused = work.rejected.iter().filter_map(|(_, it)| Some(Concern::new(it.risk?, it.detail.clone())));
        match refused.filter(|concern| concern.signal != RiskSignal::NewInstallScript).max_by_key(|it| it.signal) {
            Some(concern) => self.stuck(&work, concern, stop),
            None => Ok(NodeResult::ShortCircuit(Ending::NotApplicable(stop))),
        }
    }

    async fn change(
        &self,
        work: &mut Work,
        transform: Transform,
        outcome: TrustOutcome,
        failure: Option<Concern>,
        stop: Stop,
    ) -> Result<NodeResult> {
        let mut concerns =
            of_upgrades(&transform.upgrades(), self.planning.workshop.options().stages.validate.max_retries);
        concerns.extend(new_install_scripts(&transform.delta(), &work.catalog).map(|(_, concern)| concern));
        concerns.extend(
            Proposal::several_packages(&work.unchanged).map(|it| Concern::new(RiskSignal::MultiPackageCve, it.detail)),
        );
        concerns.extend(transform.mendings().iter().map(|(package, Mending { files, models })| {
            let files = text::counted(files.len(), "file", "files");
            Concern::new(RiskSignal::ModelEdit, format!("{} edited {files} for {package}", models.join(" and ")))
        }));
        concerns.extend(crate::screening::incomplete(self.journal, &transform));
        concerns.extend(forbidden(&transform, outcome.signals()).into_iter().chain(failure));
        let subject = if transform.is_enough() && Clearance::is_possible(&outcome) {
            let fix = Fix::of(&transform, Some(&outcome), &explain(&self.planning, work, &transform).await?.remaining);
            Subject::Change(Change { transform, fix })
        } else {
            Subject::Stuck(Some(Change { fix: Fix::of(&transform, Some(&outcome), &[]), transform }))
        };
        Ok(Proposal { subject, concerns, stop }.into())
    }

    /// For a plan of which nothing could be locked.
    fn stuck(&self, work: &Work, concern: Concern, stop: Stop) -> Result<NodeResult> {
        if matches!(self.journal.folds().run.state(), StateId::NeedsPlan | StateId::AwaitingHumanReview) {
            plan_ready(
                self.journal,
                work,
                &work.rejected.iter().map(|(upgrade, _)| upgrade.clone()).collect::<Vec<_>>(),
            )?;
        }
        Ok(Proposal { subject: Subject::Stuck(None), concerns: vec![concern], stop }.into())
    }
}

/// Moves the ledger to `plan_ready`, by way of a failed gate if this plan replaces another.
pub(super) fn plan_ready(journal: &Journal, work: &Work, upgrades: &[Upgrade]) -> Result<()> {
    let state = || journal.folds().run.state();
    if state() == StateId::PatchApplied {
        gate_failed(journal, work.last_failure.as_ref().map(|(_, outcome)| outcome))?;
    }
    match state() {
        StateId::PlanReady => return Ok(()),
        StateId::GateFailedRetryable => journal.enter(State::NeedsPlan {})?,
        _ => {}
    }
    let pins: BTreeSet<_> = upgrades.iter().flat_map(Upgrade::pins).map(|pin| pin.to_string()).collect();
    journal.enter(State::PlanReady { summary: Vec::from_iter(pins).join(", ") })
}

fn gate_failed(journal: &Journal, outcome: Option<&TrustOutcome>) -> Result<()> {
    let attempt = journal.folds().run.ledger.failed_attempts() + 1;
    let failing_signals = outcome.map(TrustOutcome::failing).unwrap_or_default();
    journal.enter(State::GateFailedRetryable { failing_signals, attempt })
}

/// What nobody can approve in a tree with these signals.
pub(super) fn forbidden(transform: &Transform, signals: &[Signal]) -> Option<Concern> {
    let introduced = transform.introduced();
    let malware = introduced.exposures().iter().find(|exposure| exposure.advisory.malware);
    let malware =
        malware.map(|it| Concern::new(RiskSignal::Malware, format!("{} is malware ({})", it.pin, it.advisory.id)));
    let violates =
        |signal: &&Signal| signal.failure.as_ref().is_some_and(|it| it.reason == FailureReason::PolicyViolation);
    malware.or_else(|| {
        signals.iter().find(violates).map(|it| Concern::new(RiskSignal::PolicyViolation, it.detail.clone()))
    })
}
