//! What a run's events add up to so far, and the recorded ones that are still ahead of it.

use std::collections::VecDeque;

use codegenie_ledger::{Event, PatchStep, Run};
use codegenie_types::{Divergence, Error, FailureReason, OutcomeKind, Report, Result, SCHEMA_VERSION, WorkflowId};
use serde_json::Value;

use super::fold;

/// What the events so far add up to.
pub(crate) struct RunState {
    pub run: Run,
    pub report: Report,
    pub has_timed_out: bool,
    pub divergence: Option<Divergence>,
    /// How many decisions have matched the tape.
    pub matched: usize,
    pub past: Vec<Event>,
    /// It starts with a decision, or is empty.
    pub(super) tape: VecDeque<Event>,
    /// How many events at its start were taken as they are.
    pub(super) settled: usize,
    /// Whether this process took the run over, and has written nothing yet.
    pub(super) is_catching_up: bool,
}

impl RunState {
    pub(super) fn new(id: WorkflowId, tape: VecDeque<Event>, is_catching_up: bool) -> Self {
        Self {
            run: Run::new(id),
            report: Report::new(SCHEMA_VERSION, id, OutcomeKind::Failed),
            settled: 0,
            has_timed_out: false,
            divergence: None,
            matched: 0,
            past: Vec::new(),
            tape,
            is_catching_up,
        }
    }

    pub(super) fn take(&mut self, event: Event) -> Result<()> {
        self.run.apply(&event)?;
        self.has_timed_out |= match &event {
            Event::StageOutcome { signals, .. } => {
                signals.iter().filter_map(|it| it.failure.as_ref()).any(|it| it.reason == FailureReason::TimedOut)
            }
            event => matches!(event, Event::StageTimedOut { .. } | Event::InferenceTimeout { .. }),
        };
        fold::fold(&mut self.report, event.clone(), &self.run);
        self.past.push(event);
        Ok(())
    }

    /// Takes so many events as they are, and any that led up to a plan which was given up.
    pub(super) fn skip(&mut self, count: usize) -> Result<()> {
        let abandoned =
            self.tape.iter().rposition(|event| matches!(event, Event::Replanned { .. })).map_or(0, |at| at + 1);
        let skipped: Vec<_> = self.tape.drain(..count.max(abandoned).min(self.tape.len())).collect();
        skipped.into_iter().try_for_each(|event| self.take(event))?;
        self.skip_asides()
    }

    /// The events that end whatever the last process left half done.
    pub(crate) fn loose_ends(&self) -> Vec<Event> {
        let open = self.run.patches.validating();
        let closed = open.map(|(patch, report)| Event::PatchMoved {
            patch,
            step: PatchStep::Rejected { report },
            synthetic: true,
        });
        let interrupted = self.run.is_building_context.then(|| Event::ContextBuildFailed {
            error: Error::new("context.interrupted", "the run was interrupted while it built this context"),
            synthetic: true,
        });
        closed.into_iter().chain(interrupted).collect()
    }

    /// Takes in what merely happened between two decisions.
    pub(super) fn skip_asides(&mut self) -> Result<()> {
        while let Some(aside) = self.tape.pop_front_if(|event| event.gist().is_none()) {
            self.take(aside)?;
        }
        Ok(())
    }

    /// The record has more decisions than were derived.
    pub(crate) fn has_tape(&self) -> bool {
        !self.tape.is_empty()
    }

    pub(crate) fn diverge(&mut self, derived: &Value) -> Error {
        let recorded = self.tape.front().and_then(Event::gist).unwrap_or_default();
        self.divergence.get_or_insert_with(|| Divergence::new(recorded.to_string(), derived.to_string()));
        Error::new(
            "run.diverged",
            format!("the run does not come out as it was recorded: {derived}, and not {recorded}"),
        )
    }
}
