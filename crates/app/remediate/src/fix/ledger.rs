//! What goes on record between one plan and the next.

use std::collections::BTreeSet;

use codegenie_ledger::{Event, State};
use codegenie_plan::Upgrade;
use codegenie_trust::TrustOutcome;
use codegenie_types::{Recipe, Result, StateId};

use super::state::SearchState;
use crate::record::journal::Journal;

pub(super) fn matched(journal: &Journal, upgrades: &[Upgrade]) -> Result<()> {
    let recipe = upgrades.iter().map(Upgrade::recipe).max().unwrap_or(Recipe::Lockfile);
    journal.emit(Event::RecipeMatched { recipe, changes: upgrades.iter().map(Upgrade::change).collect() })
}

/// Moves the ledger to `plan_ready`, by way of a failed gate if this plan replaces another.
pub(super) fn plan_ready(journal: &Journal, state: &SearchState, upgrades: &[Upgrade]) -> Result<()> {
    let standing = || journal.state().run.state();
    if standing() == StateId::PatchApplied {
        gate_failed(journal, state.last_failure.as_ref().map(|(_, outcome)| outcome))?;
    }
    match standing() {
        StateId::PlanReady => return Ok(()),
        StateId::GateFailedRetryable => journal.enter(State::NeedsPlan {})?,
        _ => {}
    }
    let pins: BTreeSet<_> = upgrades.iter().flat_map(Upgrade::pins).map(|pin| pin.to_string()).collect();
    journal.enter(State::PlanReady { summary: Vec::from_iter(pins).join(", ") })
}

pub(super) fn gate_failed(journal: &Journal, outcome: Option<&TrustOutcome>) -> Result<()> {
    let attempt = journal.state().run.ledger.failed_attempts() + 1;
    let failing_signals = outcome.map(TrustOutcome::failing).unwrap_or_default();
    journal.enter(State::GateFailedRetryable { failing_signals, attempt })
}
