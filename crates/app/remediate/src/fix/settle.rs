//! After the search: a clean install of what has passed and is needed, any repairs, and then the proposal.

use codegenie_ports::InstallMode;
use codegenie_trust::{Clearance, TrustOutcome};
use codegenie_types::{Concern, Reason, Result, RiskSignal, Signal, StateId};

use super::context::Context;
use super::explain::explain;
use super::proposal::{Proposal, Subject};
use super::state::SearchState;
use super::step::Step;
use super::{brief, concerns, ledger, trim};
use crate::candidate::fix::Fix;
use crate::candidate::transform::Transform;
use crate::check::validator::failures;
use crate::report::ending::{CheckedChange, Ending, Stop};

pub(super) async fn over_budget(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    state.is_over_budget = true;
    next(run, state).await
}

pub(super) async fn next(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    if let Some(red) = state.red_baseline.clone() {
        return red_baseline(run, &mut state, red).await;
    }
    let kept = state.kept.clone().filter(|(kept, _)| kept.is_enough());
    if let Some((kept, _)) = kept.as_ref().filter(|_| !state.was_trimmed && !state.is_over_budget) {
        if let Some(lighter) = trim::without_needless(run, &state, kept).await? {
            return Ok(Step::Trimmed(state, lighter.installed(InstallMode::Clean)));
        }
        state.was_trimmed = true;
    }
    match (kept, state.next_broken().filter(|_| run.options().repair)) {
        (Some((kept, _)), _) if kept.install_mode == InstallMode::Reused => {
            Ok(Step::Unconfirmed(state, kept.installed(InstallMode::Clean)))
        }
        (_, Some(package)) => Ok(Step::Broken(state, package)),
        (Some((kept, passed)), None) => {
            let findings = kept.base().found.findings();
            let stop = Stop::new(Reason::NeedsApproval, "the fix passed its checks".to_owned(), &findings);
            propose(run, &mut state, (kept, passed.outcome().clone()), None, stop).await
        }
        (None, None) => nothing_passed(run, &mut state).await,
    }
}

async fn red_baseline(run: &Context<'_>, state: &mut SearchState, red: Signal) -> Result<Step> {
    let stop = Stop::red_baseline(&red, &state.unchanged.base().found.findings());
    let concern = Concern::new(RiskSignal::RedBaseline, red.detail);
    match state.last_failure.clone() {
        Some(failed) => propose(run, state, failed, Some(concern), stop).await,
        None => stuck(run, state, concern, stop),
    }
}

async fn nothing_passed(run: &Context<'_>, state: &mut SearchState) -> Result<Step> {
    let unchanged = state.unchanged.clone();
    // The package manager may refuse every change because it refuses the project.
    if state.rejected.iter().any(|(_, refusal)| refusal.risk.is_none())
        && state.last_failure.is_none()
        && let Some(red) = run.checker.unchanged(&unchanged, false).await?.last_failure().cloned()
    {
        return red_baseline(run, state, red).await;
    }

    let explanation = explain(run, state, &unchanged).await?;
    let mut stop = Stop::summing_up(explanation.remaining);
    let last_culprit = state.culprits.last().map(|it| (it.transform.clone(), it.outcome.clone()));
    if let Some((transform, outcome)) = last_culprit.or(state.last_failure.clone()) {
        let why = if state.is_over_budget { "the budget of test runs was spent".into() } else { failures(&outcome) };
        stop.reason = Reason::ValidationFailed;
        stop.detail = format!("no candidate passed: {why}");
        if outcome.is_retryable() {
            ledger::gate_failed(run.journal, Some(&outcome))?;
        }
        let concern = Concern::new(RiskSignal::FailingTests, failures(&outcome));
        return propose(run, state, (transform, outcome), Some(concern), stop).await;
    }
    if let Some(fault) = explanation.registry_fault {
        // The fault is on record as an answer, and a resume must ask the registry again.
        if !run.journal.is_replay() && !run.journal.state().has_tape() {
            run.journal.replan("the registry did not deliver a fix".into())?;
        }
        return Err(fault);
    }
    let refused = state.rejected.iter().filter_map(|(_, it)| Some(Concern::new(it.risk?, it.detail.clone())));
    match refused.filter(|concern| concern.signal != RiskSignal::NewInstallScript).max_by_key(|it| it.signal) {
        Some(concern) => stuck(run, state, concern, stop),
        None => Ok(Ending::NotApplicable(stop).into()),
    }
}

async fn propose(
    run: &Context<'_>,
    state: &mut SearchState,
    (transform, outcome): (Transform, TrustOutcome),
    failure: Option<Concern>,
    stop: Stop,
) -> Result<Step> {
    brief::leave(run, state)?;
    let mut concerns = concerns::of_change(run, &state.catalog, &transform, outcome.signals());
    concerns.extend(failure);
    let subject = if transform.is_enough() && Clearance::is_possible(&outcome) {
        let fix = Fix::of(&transform, Some(&outcome), &explain(run, state, &transform).await?.remaining);
        Subject::Change(CheckedChange { transform, fix })
    } else {
        Subject::Stuck(Some(CheckedChange { fix: Fix::of(&transform, Some(&outcome), &[]), transform }))
    };
    Ok(Proposal { subject, concerns, stop }.into())
}

/// For a plan of which nothing could be locked.
fn stuck(run: &Context, state: &SearchState, concern: Concern, stop: Stop) -> Result<Step> {
    if matches!(run.journal.state().run.state(), StateId::NeedsPlan | StateId::AwaitingHumanReview) {
        let rejected: Vec<_> = state.rejected.iter().map(|(upgrade, _)| upgrade.clone()).collect();
        ledger::plan_ready(run.journal, state, &rejected)?;
    }
    Ok(Proposal { subject: Subject::Stuck(None), concerns: vec![concern], stop }.into())
}
