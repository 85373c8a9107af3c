use codegenie_types::{Digest, StateId, TransitionId, WorkflowId};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Illegal, State};

/// One line of `ledger.jsonl`. Whether it is built or read, it is a legal move.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Fields")]
pub struct TransitionEvent(Fields);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Fields {
    transition_id: TransitionId,
    prior_state_id: StateId,
    next_state_id: StateId,
    triggering_outcome: State,
    evidence_digest: Digest,
    /// The head before this move.
    chain_head: Digest,
    workflow_id: WorkflowId,
}

impl TryFrom<Fields> for TransitionEvent {
    type Error = Illegal;

    fn try_from(fields: Fields) -> Result<Self, Illegal> {
        let Fields { prior_state_id: prior, next_state_id: next, triggering_outcome: outcome, .. } = &fields;
        if outcome.id() != *next {
            Err(Illegal(format!("the outcome of a move to {next} is that of {}", outcome.id())))
        } else if outcome.may_follow(*prior) {
            Ok(Self(fields))
        } else {
            Err(Illegal(format!("a run cannot move from {prior} to {next}")))
        }
    }
}

impl TransitionEvent {
    /// The head after this move.
    pub fn next_head(&self) -> Digest {
        self.0.chain_head.chain(json!(self))
    }

    /// As the file has it.
    pub fn line(&self) -> String {
        format!("{}\n", json!(self))
    }
}

/// A run's moves, each chained to the one before.
#[derive(Debug, Clone)]
pub struct Ledger {
    run: WorkflowId,
    moves: Vec<TransitionEvent>,
}

impl Ledger {
    pub fn new(run: WorkflowId) -> Self {
        Self { run, moves: Vec::new() }
    }

    pub fn moves(&self) -> &[TransitionEvent] {
        &self.moves
    }

    pub fn state(&self) -> &State {
        self.moves.last().map_or(&State::NeedsPlan {}, |last| &last.0.triggering_outcome)
    }

    pub fn head(&self) -> Digest {
        self.moves.last().map_or(Digest::ZERO, TransitionEvent::next_head)
    }

    /// Whether `head` was ever the head.
    pub fn passed_through(&self, head: Digest) -> bool {
        head == self.head() || self.moves.iter().any(|it| it.0.chain_head == head)
    }

    /// How many plans have failed their gate.
    pub fn failed_attempts(&self) -> usize {
        self.moves.iter().filter(|it| it.0.next_state_id == StateId::GateFailedRetryable).count()
    }

    pub(crate) fn advance(&mut self, to: State, evidence_digest: Digest) -> Result<(), Illegal> {
        let fields = Fields {
            transition_id: TransitionId::nth(self.run, self.moves.len()),
            prior_state_id: self.state().id(),
            next_state_id: to.id(),
            triggering_outcome: to,
            evidence_digest,
            chain_head: self.head(),
            workflow_id: self.run,
        };
        self.moves.push(fields.try_into()?);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::Value;

    use super::*;
    use crate::{Unrecoverable, Wait};

    fn states() -> [State; 7] {
        [
            State::NeedsPlan {},
            State::PlanReady { summary: "lib@1.0.1".into() },
            State::PatchApplied { patch_digest: Digest::ZERO },
            State::GateFailedRetryable { failing_signals: Vec::new(), attempt: 1 },
            State::AwaitingHumanReview { reason: Wait::Risk, handoff_path: "handoff.md".into() },
            State::Completed { report_path: "report.yaml".into() },
            State::FailedUnrecoverable { reason: Unrecoverable::PolicyViolation },
        ]
    }

    fn line(prior: StateId, next: &State) -> Value {
        json!({
            "transition_id": TransitionId::nth(1.into(), 0), "prior_state_id": prior, "next_state_id": next.id(),
            "triggering_outcome": next, "evidence_digest": Digest::ZERO, "chain_head": Digest::ZERO,
            "workflow_id": WorkflowId::from(1),
        })
    }

    fn read(line: Value) -> serde_json::Result<TransitionEvent> {
        serde_json::from_value(line)
    }

    #[test]
    fn exactly_fourteen_moves_can_be_read() {
        let legal = states().map(|prior| {
            let reached = states().into_iter().filter(|next| read(line(prior.id(), next)).is_ok());
            format!("{}: {}", prior.id(), reached.map(|next| next.id().as_str()).collect::<Vec<_>>().join(" "))
        });
        let expected = [
            "needs_plan: plan_ready",
            "plan_ready: patch_applied awaiting_human_review failed_unrecoverable",
            "patch_applied: gate_failed_retryable awaiting_human_review completed failed_unrecoverable",
            "gate_failed_retryable: needs_plan awaiting_human_review failed_unrecoverable",
            "awaiting_human_review: plan_ready completed failed_unrecoverable",
            "completed: ",
            "failed_unrecoverable: ",
        ];
        assert_eq!(legal, expected);
    }

    #[test]
    fn an_illegal_move_cannot_be_built() {
        let mut ledger = Ledger::new(1.into());
        assert!(ledger.advance(states()[5].clone(), Digest::ZERO).is_err());
        assert_eq!((ledger.moves().len(), ledger.head()), (0, Digest::ZERO));
    }

    #[test]
    fn unknown_fields_and_a_foreign_outcome_are_refused() {
        for (pointer, key, value) in [
            ("", "extra", json!(1)),
            ("/triggering_outcome", "extra", json!(1)),
            ("", "next_state_id", json!("completed")),
        ] {
            let mut line = line(StateId::GateFailedRetryable, &State::NeedsPlan {});
            line.pointer_mut(pointer).unwrap()[key] = value;
            assert!(read(line).is_err(), "{pointer}/{key}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn the_head_is_stable_and_as_documented(run in any::<u128>(), steps in prop::collection::vec((0..7_usize, ".{0,8}"), 0..40)) {
            let walk = || {
                let mut ledger = Ledger::new(run.into());
                for (state, evidence) in &steps {
                    _ = ledger.advance(states()[*state].clone(), Digest::of([evidence]));
                }
                ledger
            };
            let mut head = "0".repeat(64);
            for line in walk().moves().iter().map(TransitionEvent::line) {
                let mut event: Value = serde_json::from_str(&line).unwrap();
                prop_assert_eq!(&event["chain_head"], &head);
                prop_assert_eq!(&read(event.clone()).unwrap().line(), &line);
                event.sort_all_objects();
                head = blake3::hash(format!("{head}\x1e{event}").as_bytes()).to_string();
            }
            prop_assert_eq!(walk().head().to_string(), head);
        }

        #[test]
        fn the_head_depends_on_every_field(id in 3_u128.., text in ".{1,12}") {
            let good = line(StateId::NeedsPlan, &State::PlanReady { summary: String::new() });
            let changes = [
                json!({"transition_id": WorkflowId::from(id)}),
                json!({"prior_state_id": StateId::AwaitingHumanReview}),
                json!({"triggering_outcome": State::PlanReady { summary: text.clone() }}),
                json!({"evidence_digest": Digest::of([&text])}),
                json!({"chain_head": Digest::of([&text])}),
                json!({"workflow_id": WorkflowId::from(id)}),
            ];
            let mut heads = std::collections::HashSet::from([read(good.clone()).unwrap().next_head()]);
            for change in changes {
                let mut changed = good.clone();
                changed.as_object_mut().unwrap().extend(change.as_object().unwrap().clone());
                prop_assert!(heads.insert(read(changed).unwrap().next_head()), "{}", change);
            }
            // The next state cannot change without its outcome.
            for next in &states()[3..] {
                prop_assert!(heads.insert(read(line(StateId::PatchApplied, next)).unwrap().next_head()));
            }
        }
    }
}
