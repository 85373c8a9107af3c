//! Looks among a round's upgrades for the largest set that passes.

use codegenie_ledger::State;
use codegenie_plan::Search;
use codegenie_types::Result;

use super::context::Context;
use super::explain::explain;
use super::state::SearchState;
use super::step::Step;
use super::{clues, ledger};
use crate::candidate::fix::Fix;
use crate::report::ending::{CheckedChange, Ending};

pub(super) async fn begin(run: &Context<'_>, mut state: Box<SearchState>) -> Result<Step> {
    let head = state.round.head.clone();
    if state.round.upgrades.is_empty() || !head.is_enough() {
        return Ok(Step::Searched(state));
    }
    if run.options().dry_run {
        let fix = Fix::of(&head, None, &explain(run, &mut state, &head).await?.remaining);
        return Ok(Ending::Planned(CheckedChange { transform: head, fix }).into());
    }
    ledger::plan_ready(run.journal, &state, &head.upgrades())?;
    run.journal.enter(State::PatchApplied { patch_digest: head.digest() })?;
    state.round.search = Search::of(clues::backgrounds(&state.round));
    Ok(next(state))
}

pub(super) fn next(state: Box<SearchState>) -> Step {
    match state.round.search.probe() {
        Some(probe) => Step::Probe(state, probe),
        None if state.round.search.dropped_any() => Step::Dropped(state),
        None => Step::Searched(state),
    }
}
