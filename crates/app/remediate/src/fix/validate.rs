//! Asks the validator, and passes its verdict on to the search.

use codegenie_ledger::{Event, PatchStep, ValidationId};
use codegenie_plan::ProbeResult;
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::Result;

use super::clues;
use super::context::Context;
use super::state::{Culprit, Round, SearchState};
use super::step::Step;
use crate::candidate::transform::Transform;
use crate::check::baseline::Lesson;
use crate::options::ApplyContext;

/// Validates the search's current probe.
pub(super) async fn probe(run: &Context<'_>, mut state: Box<SearchState>, transform: Transform) -> Result<Step> {
    let (outcome, red) = run.checker.fairly(&state.unchanged, state.may_reuse, || judge(run, &transform)).await?;
    if red.is_some() {
        (state.red_baseline, state.last_failure) = (red, Some((transform, outcome)));
        return Ok(Step::Searched(state));
    }

    let verdict = Passed::try_from(outcome);
    let SearchState { round: Round { search, upgrades, .. }, culprits, .. } = &mut *state;
    let result = match &verdict {
        Ok(_) => search.record(true),
        Err(outcome) => {
            search.record_failure(&|place| clues::of_failure(&upgrades[place].1, &transform, outcome, culprits))
        }
    };
    match (result, &verdict) {
        (Some(ProbeResult::Blamed(index)), Err(outcome)) => {
            let upgrade = state.round.upgrades[index].1.clone();
            let failing = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
            run.journal.emit(Event::ChangeBlamed { change: upgrade.change(), failing: failing.cloned().collect() })?;
            state.tried.ban(upgrade.pins());
            state.tried.blame(&upgrade.package, outcome.is_retryable());
            let transform = transform.clone();
            let whole_fix = state.round.whole_fix(&upgrade);
            state.culprits.push(Culprit { upgrade, transform, outcome: outcome.clone(), whole_fix });
        }
        (Some(ProbeResult::Cleared(cleared)), _) => {
            for change in cleared.into_iter().map(|index| state.round.upgrades[index].1.change()) {
                state.culprits.retain(|culprit| culprit.upgrade.change() != change);
                run.journal.emit(Event::ChangeCleared { change })?;
            }
        }
        (Some(ProbeResult::Flaky), _) => run.journal.emit(Event::FlakyTestsSeen)?,
        _ => {}
    }
    match verdict {
        Ok(passed) => state.kept = Some((transform, passed)),
        Err(failed) => state.last_failure = Some((transform, failed)),
    }
    Ok(Step::Judged(state))
}

/// Takes in the check of the unchanged project that ran beside the planning. If that can judge nothing, a person will
/// have to, and gets what is planned so far.
pub(super) async fn unchanged(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    run.journal.progress("Checking the unchanged project in the jail");
    state.knows_baseline = true;
    let lesson = run.checker.learn(&state.unchanged, state.may_reuse).await?;
    state.is_unjudgeable = matches!(lesson, Lesson::Unjudgeable(_));
    Ok(Step::Unplanned(state))
}

/// If the lighter tree fails, the one that passed stands.
pub(super) async fn trimmed(run: &Context<'_>, mut state: Box<SearchState>, lighter: Transform) -> Result<Step> {
    state.was_trimmed = true;
    if let Ok(passed) = Passed::try_from(judge(run, &lighter).await?) {
        state.kept = Some((lighter, passed));
    }
    Ok(Step::Searched(state))
}

/// Validates from a clean install what passed on a reused one. If it fails twice, reuse misled the search, which
/// then starts again without it.
pub(super) async fn confirm(run: &Context<'_>, mut state: Box<SearchState>, transform: Transform) -> Result<Step> {
    let mut verdict = Passed::try_from(judge(run, &transform).await?);
    if verdict.is_err() {
        verdict = Passed::try_from(judge(run, &transform).await?);
        verdict.iter().try_for_each(|_| run.journal.emit(Event::FlakyTestsSeen))?;
    }
    match verdict {
        Ok(passed) => {
            state.kept = Some((transform, passed));
            state.was_confirmed = true;
            Ok(Step::Searched(state))
        }
        Err(failed) => Ok(Step::Unplanned(Box::new(SearchState {
            knows_baseline: true,
            was_confirmed: true,
            last_failure: Some((transform, failed)),
            ..SearchState::new(state.unchanged, state.retries, false)
        }))),
    }
}

/// Takes a new patch through its life. If it passes, it takes the place of the one that had passed before.
pub(super) async fn judge(run: &Context<'_>, transform: &Transform) -> Result<TrustOutcome> {
    let journal = run.journal;
    let synthetic = run.journal.is_synthetic();
    let step = |patch, step| journal.emit(Event::PatchMoved { patch, step, synthetic });
    let (patch, standing) = {
        let patches = &journal.state().run.patches;
        (patches.next_id(), patches.standing())
    };
    step(patch, PatchStep::Created { digest: transform.digest(), derived_from: standing })?;
    step(patch, PatchStep::Validating)?;

    let settings = &run.manager.settings;
    let context = ApplyContext {
        workflow_id: journal.id,
        capabilities: settings.capabilities.clone(),
        prior_attempts: [&settings.prior_attempts[..], &journal.state().report.attempts].concat(),
        now: Some(run.request.now),
    };
    let outcome = run.validator.validate_stage6(transform, &context).await;
    if let Some(error) = outcome.error() {
        return Err(error.clone());
    }
    let report = ValidationId::of(patch, transform.digest());
    let signals = outcome.signals().to_vec();
    journal.emit(Event::StageOutcome { report, signals, confidence: outcome.confidence(), synthetic })?;
    if outcome.passed() {
        step(patch, PatchStep::Validated { report })?;
        standing.into_iter().try_for_each(|earlier| step(earlier, PatchStep::Superseded { by: patch }))?;
    } else {
        step(patch, PatchStep::Rejected { report })?;
    }
    Ok(outcome)
}
