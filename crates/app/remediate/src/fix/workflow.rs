//! The graph of a run: the one place that says which node follows which, and how often a cycle may be taken.

use codegenie_ledger::Event;
use codegenie_types::{Error, Result};
use futures::future::BoxFuture;

use super::context::Context;
use super::proposal::{Proposal, Subject};
use super::step::Step;
use super::{approve, commit, load, lock, plan, repair, search, settle, validate};
use crate::record::journal::Journal;
use crate::report::ending::CheckedChange;
use crate::stages::Stage;

/// Each has the file of its name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Node {
    Load,
    Plan,
    Lock,
    Search,
    Validate,
    Settle,
    Repair,
    Approve,
    Commit,
}

/// A node's work, which has yet to be awaited.
pub(crate) struct Call<'a> {
    pub node: Node,
    pub work: BoxFuture<'a, Result<Step>>,
}

/// Makes [`follow`] of a table of edges, and keeps the table for the tests.
macro_rules! graph {
    ($run:ident; $($from:ident -> $to:ident: $step:pat $(if $limit:expr)? => $work:expr,)+) => {
        /// Takes the first edge from this node that fits the step, and whose limit is not reached.
        pub(crate) fn follow<'a>($run: &'a Context<'a>, from: Node, step: Step) -> Result<Call<'a>, NoEdge> {
            use Step::{BaselineDue, Broken, Cleared, Dropped, Judged, Locked, Planned, Probe, Proposed, Searched, Trimmed, Unconfirmed, Unplanned, Wave};
            match (from, step) {
                $((Node::$from, $step) $(if $limit)? => Ok(Call { node: Node::$to, work: Box::pin(async move { $work }) }),)+
                (from, step) => Err(NoEdge { from, step: step.name() }),
            }
        }

        /// Each with its limit, or `""`.
        #[cfg(test)]
        const EDGES: &[(Node, Node, &str)] = &[$((Node::$from, Node::$to, stringify!($($limit)?)),)+];
    };
}

graph! { run;
    Load -> Plan: Unplanned(state) => plan::next_wave(run, state).await,

    Plan -> Lock: Wave(state, wave) if plan::may_go_on(&state) => lock::wave(run, state, wave).await,
    Plan -> Search: Wave(state, _) => plan::cut_short(run, state).await,
    Plan -> Search: Planned(state) => search::begin(run, state).await,
    Plan -> Validate: BaselineDue(state) if !state.knows_baseline => validate::unchanged(run, state).await,
    Plan -> Approve: Proposed(proposal) => approve::weigh(run, *proposal).await,

    Lock -> Plan: Unplanned(state) => plan::next_wave(run, state).await,
    Lock -> Validate: Locked(state, tree) => validate::probe(run, state, tree).await,
    Lock -> Search: Judged(state) => Ok(search::next(state)),

    Search -> Lock: Probe(state, set) if has_test_runs_left(run) => lock::probe(run, state, &set).await,
    Search -> Plan: Dropped(state) if has_test_runs_left(run) => plan::next_round(run, state).await,
    Search -> Settle: Probe(state, _) | Dropped(state) => settle::over_budget(run, state).await,
    Search -> Settle: Searched(state) => settle::next(run, state).await,

    Validate -> Search: Judged(state) => Ok(search::next(state)),
    Validate -> Settle: Searched(state) => settle::next(run, state).await,
    Validate -> Plan: Unplanned(state) => plan::next_wave(run, state).await,

    Settle -> Validate: Trimmed(state, tree) if !state.was_trimmed => validate::trimmed(run, state, tree).await,
    Settle -> Validate: Unconfirmed(state, tree) if !state.was_confirmed => validate::confirm(run, state, tree).await,
    Settle -> Repair: Broken(state, name) if !state.offered.contains(&name) => repair::offer(run, state, &name).await,
    Settle -> Approve: Proposed(proposal) => approve::weigh(run, *proposal).await,

    Repair -> Settle: Searched(state) => settle::next(run, state).await,

    Approve -> Plan: Unplanned(state) if !state.was_granted => plan::granted(run, state).await,
    Approve -> Commit: Cleared(change, clearance) => commit::write(run, *change, clearance).await,
}

/// Where a new run begins, or one that has a stored `proposal`.
pub(crate) fn start<'a>(run: &'a Context<'a>, proposal: Option<Proposal<CheckedChange>>) -> Call<'a> {
    match proposal {
        None => Call { node: Node::Load, work: Box::pin(load::project(run)) },
        Some(Proposal { subject, concerns, stop }) => {
            let proposal = Proposal { subject: Subject::Change(subject), concerns, stop };
            Call { node: Node::Approve, work: Box::pin(approve::weigh(run, proposal)) }
        }
    }
}

fn has_test_runs_left(run: &Context) -> bool {
    run.checker.test_runs() < run.options().max_test_runs
}

impl Node {
    /// Whose timeout and retries it has.
    pub(crate) fn stage(self) -> Stage {
        match self {
            Self::Load => Stage::Ingest,
            Self::Plan | Self::Search | Self::Settle => Stage::Plan,
            Self::Lock => Stage::Apply,
            Self::Validate => Stage::Validate,
            Self::Repair => Stage::Repair,
            Self::Approve => Stage::Approve,
            Self::Commit => Stage::Write,
        }
    }
}

/// A step that the graph has no edge for, which is a bug.
pub(crate) struct NoEdge {
    from: Node,
    step: &'static str,
}

impl NoEdge {
    pub(crate) fn record(self, journal: &Journal) -> Error {
        let Self { from, step } = self;
        _ = journal.emit(Event::NoMatch { stage: from.stage().to_string(), outcome: step.to_owned() });
        Error::bug("workflow.no_match", format!("the workflow has no edge from {from:?} for the step {step}"))
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::record::journal::Mode;

    /// What is left after taking away, again and again, each edge that no other leads to.
    fn cycles(mut edges: Vec<(Node, Node, &str)>) -> Vec<(Node, Node, &str)> {
        while let Some(first) = edges.iter().position(|(from, ..)| edges.iter().all(|(_, to, _)| to != from)) {
            edges.remove(first);
        }
        edges
    }

    #[test]
    fn every_cycle_has_a_limit() {
        assert_ne!(cycles(EDGES.to_vec()), []);
        assert_eq!(cycles(EDGES.iter().copied().filter(|(.., limit)| limit.is_empty()).collect()), []);
    }

    #[test]
    fn a_step_without_an_edge_fails_with_an_event() {
        let journal = Journal::new(1.into(), Mode::Record, Arc::new(|_| {}));
        assert_eq!(NoEdge { from: Node::Load, step: "cleared" }.record(&journal).id(), "workflow.no_match");
        assert_eq!(journal.state().past, [Event::NoMatch { stage: "ingest".into(), outcome: "cleared".into() }]);
    }
}
