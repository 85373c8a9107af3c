//! Asks the planner for the next wave of upgrades.

use codegenie_ledger::Question;
use codegenie_plan::Upgrade;
use codegenie_types::{Concern, Digest, Reason, Result, RiskSignal};

use super::context::Context;
use super::explain::explain;
use super::proposal::{Proposal, Subject};
use super::state::{Round, SearchState};
use super::step::Step;
use super::{concerns, ledger, metadata, search};
use crate::report::ending::Stop;

/// Real projects settle in two or three.
const MAX_WAVES: usize = 12;

/// Each takes seconds in a large project. A wave that has begun may go past it.
const MAX_RELOCKS: usize = 40;

/// The same, while there is no fix to test yet.
const MAX_FRUITLESS_RELOCKS: usize = 80;

pub(super) async fn next_wave(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    let is_live = !run.options().dry_run && !run.journal.is_replay() && !run.journal.state().has_tape();
    if is_live && !state.knows_baseline {
        run.checker.start_early(&state.unchanged, state.may_reuse);
    }
    let SearchState { round, catalog, tried, .. } = &mut *state;
    let left = round.head.left();
    let targets = &round.head.base().found.targets;
    let (all, planned) = (targets.by_finding().count(), targets.absent_from(&left).by_finding().count());
    run.journal.progress(&match round.waves {
        0 if planned == 0 => "Choosing versions".to_owned(),
        waves => format!("Choosing versions: wave {}, {planned} of {all} findings planned", waves + 1),
    });
    // For one advisory, a package is worth moving only if every copy of it can be.
    let is_all_or_nothing = round.head.base().only().is_some();
    let wave = metadata::deliverable(run, &round.head, catalog, |planner| {
        if is_all_or_nothing { planner.whole_fix(&left, tried) } else { planner.wave(&left, tried) }
    });
    let wave = wave.await?;
    let upgrades = Upgrade::from_candidates(&wave, round.head.graph(), tried);

    let is_granted = run.options().dry_run || run.journal.state().run.grants.contains(&RiskSignal::MultiPackageCve);
    if let Some(detail) = concerns::several_packages(&state.unchanged).filter(|_| !is_granted) {
        return propose(run, state, &upgrades, detail).await;
    }
    let is_over = upgrades.is_empty() || !may_go_on(&state);
    let has_plan = !state.round.upgrades.is_empty();
    if !state.knows_baseline && has_plan {
        let is_due = async { Ok(run.checker.early.is_due(is_over).then_some(())) };
        if run.journal.look_out(Question::EarlyBaseline, Digest::ZERO, is_due).await?.is_some() {
            return Ok(Step::BaselineDue(state));
        }
    }
    state.knows_baseline |= is_over;
    if upgrades.is_empty() {
        return Ok(Step::Planned(state));
    }
    state.tried.note(&wave);
    Ok(Step::Wave(state, upgrades))
}

/// Goes on with what is planned, though there may be more.
pub(super) async fn cut_short(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    state.was_cut_short = true;
    search::begin(run, state).await
}

/// Whether another wave may be locked.
pub(super) fn may_go_on(state: &SearchState) -> bool {
    let Round { head, waves, relocks, .. } = &state.round;
    let has_enough = head.is_enough() && (state.is_unjudgeable || *relocks >= MAX_RELOCKS);
    *waves < MAX_WAVES && *relocks < MAX_FRUITLESS_RELOCKS && !has_enough
}

/// Plans around what the search has dropped, on top of what has passed.
pub(super) async fn next_round(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    state.next_round();
    next_wave(run, state).await
}

/// After a person's yes to an untested plan.
pub(super) async fn granted(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    state.was_granted = true;
    next_wave(run, state).await
}

/// Puts the first wave for a multi-package CVE to a person, with what it cannot fix.
async fn propose(run: &Context<'_>, mut state: Box<SearchState>, upgrades: &[Upgrade], detail: String) -> Result<Step> {
    ledger::matched(run.journal, upgrades)?;
    let unchanged = state.unchanged.clone();
    let concerns = vec![Concern::new(RiskSignal::MultiPackageCve, detail.clone())];
    let is_planned =
        |package: &str| upgrades.iter().flat_map(|it| &it.goals).any(|(goal, _)| goal.pin.name.as_str() == package);
    let explained = explain(run, &mut state, &unchanged).await?.remaining;
    let mut stop = Stop::new(Reason::MultiPackageCve, detail, &unchanged.base().found.findings());
    stop.detail += if upgrades.is_empty() { "; none can be fixed" } else { "; the plan is untested" };
    stop.remaining.retain(|it| is_planned(&it.package));
    stop.remaining.extend(explained.into_iter().filter(|it| !is_planned(&it.package)));
    ledger::plan_ready(run.journal, &state, upgrades)?;
    let subject = if upgrades.is_empty() { Subject::Stuck(None) } else { Subject::Plan(state) };
    Ok(Proposal { subject, concerns, stop }.into())
}
