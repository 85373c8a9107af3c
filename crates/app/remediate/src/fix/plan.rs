//! Asks the planner for the next wave of upgrades.

use codegenie_plan::Upgrade;
use codegenie_types::{Concern, Reason, Result, RiskSignal};

use super::context::Context;
use super::explain::explain;
use super::proposal::{Proposal, Subject};
use super::state::SearchState;
use super::step::Step;
use super::{concerns, ledger, metadata};
use crate::report::ending::Stop;

pub(super) async fn next_wave(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    run.journal.progress("Choosing versions");
    let SearchState { round, catalog, tried, .. } = &mut *state;
    let left = round.head.left();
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
    if upgrades.is_empty() {
        return Ok(Step::Planned(state));
    }
    state.tried.note(&wave);
    Ok(Step::Wave(state, upgrades))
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
