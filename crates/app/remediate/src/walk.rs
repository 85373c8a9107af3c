//! Walks the workflow's table from its start, and calls the node of each stage.

use std::sync::{Arc, Mutex, PoisonError};

use codegenie_ledger::{Event, NoMatch, Request};
use codegenie_ports::Checkout;
use codegenie_types::{Approval, Error, Result, RiskSignal};

use crate::context::Settings;
use crate::evidence::RecordedIndex;
use crate::journal::Journal;
use crate::nodes::{
    ApplyRecipe, Approve, Consent, Ending, Handoff, IngestCve, MatchRecipe, NodeResult, RepairSource, Stage6Validate,
    WriteBranch,
};
use crate::planning::Planning;
use crate::trial::Trials;
use crate::validator::{JailValidator, Retry};
use crate::workflow::{Cue, Stage, WORKFLOW};
use crate::workshop::Workshop;
use crate::{ApplyContext, Orchestrator, Stage6Validator};

/// One process's work on one run.
pub(crate) struct Walk<'a> {
    pub orchestrator: &'a Orchestrator,
    pub journal: &'a Arc<Journal>,
    pub checkout: Arc<dyn Checkout>,
    pub request: Request,
    pub settings: Settings,
    /// Who answers now.
    pub person: String,
    pub consent: Mutex<Consent>,
}

/// What remembers something within one pass.
pub(crate) struct Parts {
    pub index: RecordedIndex,
    pub workshop: Arc<Workshop>,
    pub trials: Arc<Trials>,
    pub validator: Retry,
}

impl Parts {
    pub(crate) fn new(
        Orchestrator { ports, wrappers, .. }: &Orchestrator,
        journal: &Arc<Journal>,
        settings: Settings,
    ) -> Self {
        let workshop = Arc::new(Workshop::new(ports.jail.clone(), settings, journal.clone()));
        let trials = Arc::new(Trials::new(workshop.clone(), journal.clone()));
        let built_in: Arc<dyn Stage6Validator> =
            Arc::new(JailValidator { trials: trials.clone(), gate: ports.gate.clone(), journal: journal.clone() });
        let validator =
            Retry { inner: wrappers.iter().fold(built_in, |inner, wrap| wrap(inner)), journal: journal.clone() };
        Self { index: RecordedIndex::new(ports.index.clone(), journal.clone()), workshop, trials, validator }
    }
}

/// How one walk through the workflow ended.
enum Pass {
    Ended(Ending),
    /// A stage was cancelled, after so many seconds.
    TimedOut(Stage, u64),
    /// The change is no fix by today's advisories, as the words say.
    Outdated(String),
}

impl Walk<'_> {
    /// Starts from the beginning or, with a stored `proposal`, from its approval.
    ///
    /// A cancelled stage takes its input along, so it is retried the way a killed run is resumed: from the record.
    pub(crate) async fn run(self, mut proposal: Option<Handoff>) -> Result<Ending> {
        let mut timeouts = Vec::new();
        let mut was_outdated = false;
        loop {
            let pass = self.pass(proposal.take()).await;
            let (stage, seconds) = match pass {
                Ok(Pass::Outdated(why)) if !was_outdated => {
                    was_outdated = true;
                    self.replan(why)?;
                    continue;
                }
                Ok(Pass::Outdated(why)) => return Err(Error::new("fix.outdated", why)),
                _ if self.has_left_the_record(&pass) => {
                    self.replan("this codegenie decides otherwise than the one that began the run".into())?;
                    continue;
                }
                Ok(Pass::Ended(ending)) => return Ok(ending),
                Ok(Pass::TimedOut(stage, seconds)) => (stage, seconds),
                Err(error) => return Err(error),
            };
            self.journal.emit(Event::StageTimedOut { stage: stage.to_string(), seconds })?;
            timeouts.push(stage);
            if timeouts.iter().filter(|it| **it == stage).count()
                > self.orchestrator.options.stages.of(stage).max_retries
            {
                let error = Error::new("stage.timed_out", format!("the {stage} stage took more than {seconds} s"))
                    .with_hint(format!("raise stages.{stage}.timeout_seconds in config.yaml"));
                return Ok(fail(self.journal, stage.as_str(), error));
            }
            self.journal.rewind()?;
        }
    }

    /// Whether a decision was not the recorded one, or the record goes on where the pass ended.
    fn has_left_the_record(&self, pass: &Result<Pass>) -> bool {
        let has_ended = matches!(pass, Ok(Pass::Ended(ending)) if !matches!(ending, Ending::Failed(_)));
        let folds = self.journal.folds();
        !self.journal.is_replay() && (folds.divergence.is_some() || (has_ended && folds.has_tape()))
    }

    fn replan(&self, why: String) -> Result<()> {
        self.journal.fast_forward()?;
        if let Some(branch) = &self.journal.folds().run.branch {
            return Err(Error::new("run.written", format!("{branch} is written already, but {why}")));
        }
        let mut consent = self.consent.lock().unwrap_or_else(PoisonError::into_inner);
        if *consent == Consent::Given {
            *consent = Consent::ToAPlan;
        }
        self.journal.replan(why)
    }

    async fn pass(&self, mut handoff: Option<Handoff>) -> Result<Pass> {
        let journal = &**self.journal;
        let parts = Parts::new(self.orchestrator, self.journal, self.settings.clone());
        if self.settings.options.allow_major && !journal.folds().run.grants.contains(&RiskSignal::Major) {
            let approval = Approval::new(self.settings.by.clone(), self.request.now, vec![RiskSignal::Major], true);
            journal.emit(Event::Granted { approval })?;
        }
        let mut stage = if handoff.is_some() { Stage::Approve } else { WORKFLOW.start };
        loop {
            // Two stages make a result of their own timeouts, and what a replay derives has already happened in time.
            let timeout = self.orchestrator.options.stages.of(stage).timeout;
            let result =
                match timeout.filter(|_| !matches!(stage, Stage::Validate | Stage::Approve) && !journal.is_replay()) {
                    None => self.call(&parts, stage, handoff).await,
                    Some(timeout) => match tokio::time::timeout(timeout, self.call(&parts, stage, handoff)).await {
                        Ok(result) => result,
                        Err(_) => return Ok(Pass::TimedOut(stage, timeout.as_secs())),
                    },
                };
            let error = match NodeResult::from(result) {
                NodeResult::Advance(next) => match WORKFLOW.next(stage, next.cue()) {
                    Ok(following) => {
                        (stage, handoff) = (following, Some(next));
                        continue;
                    }
                    Err(no_match) => unrouted(journal, no_match),
                },
                NodeResult::ShortCircuit(Ending::Failed(error)) => error,
                NodeResult::ShortCircuit(ending) => return Ok(Pass::Ended(ending)),
                NodeResult::Outdated(why) => return Ok(Pass::Outdated(why)),
                NodeResult::Escalate(reason, error) => {
                    if !journal.is_behind() {
                        _ = journal.emit(Event::Escalated { reason, message: error.to_string() });
                    }
                    error
                }
            };
            return Ok(Pass::Ended(fail(journal, stage.as_str(), error)));
        }
    }

    async fn call(&self, parts: &Parts, stage: Stage, handoff: Option<Handoff>) -> Result<NodeResult> {
        let Self { orchestrator, checkout, request: Request { requested, now, .. }, settings, .. } = self;
        let (Parts { index, workshop, trials, validator }, journal, now) = (parts, &**self.journal, *now);
        let (options, workflow_id) = (&settings.options, journal.id);
        let context = ApplyContext {
            workflow_id,
            capabilities: settings.capabilities.clone(),
            prior_attempts: settings.prior_attempts.clone(),
            now: Some(now),
        };
        let (apply, validate) =
            (ApplyRecipe { workshop, index, journal, now }, Stage6Validate { validator, trials, journal, context });
        let Some(handoff) = handoff else {
            let plugins = &orchestrator.ports.plugins;
            return IngestCve { checkout, plugins, index, journal, workshop, requested, now }.run().await;
        };
        match (stage, handoff) {
            (
                Stage::Plan,
                Handoff::Ingested(work) | Handoff::Settled(work) | Handoff::Judged(work) | Handoff::PlanGranted(work),
            ) => MatchRecipe { planning: Planning { workshop, index, now }, trials, journal }.run(work).await,
            (Stage::Apply, Handoff::Wave(work, upgrades)) => apply.wave(work, upgrades).await,
            (Stage::Apply, Handoff::Probe(work, set)) => apply.probe(work, &set).await,
            (Stage::Validate, Handoff::Locked(work, transform)) => validate.probe(work, transform).await,
            (Stage::Validate, Handoff::Unconfirmed(work, transform)) => validate.confirm(work, transform).await,
            (Stage::Repair, Handoff::Broken(work, package)) => {
                RepairSource { repairer: &*orchestrator.ports.repairer, apply, validate }.run(work, &package).await
            }
            (Stage::Approve, Handoff::Proposed(proposal)) => {
                let Self { person, consent, .. } = self;
                let (approver, has_unbound_cycle) =
                    (orchestrator.approver.as_deref(), !WORKFLOW.unbound_cycles().is_empty());
                let (index, mode, timeout) =
                    (&*index.live, options.approval, orchestrator.options.stages.approve.timeout);
                Approve { index, journal, mode, approver, timeout, person, consent, has_unbound_cycle }
                    .run(*proposal)
                    .await
            }
            (Stage::Write, Handoff::Cleared(change, clearance)) => {
                WriteBranch { capabilities: &settings.capabilities, index: &*index.live, journal, now }
                    .run(*change, clearance)
            }
            (stage, handoff) => Err(unrouted(journal, NoMatch { stage, outcome: handoff.cue() })),
        }
    }
}

fn unrouted(journal: &Journal, no_match: NoMatch<Stage, Cue>) -> Error {
    _ = journal.emit(Event::NoMatch { stage: no_match.stage.to_string(), outcome: no_match.outcome.to_string() });
    Error::new("workflow.no_match", format!("codegenie has a bug: {no_match}"))
}

/// If the log itself is what failed, the report still says so.
pub(crate) fn fail(journal: &Journal, stage: &str, error: Error) -> Ending {
    if !journal.is_behind() && error.id() != "run.end_of_record" {
        _ = journal.emit(Event::StageFailed { stage: stage.to_owned(), error: error.clone() });
    }
    Ending::Failed(error)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::journal::Mode;

    #[test]
    fn an_outcome_without_an_edge_fails_with_an_event() {
        let journal = Journal::new(1.into(), Mode::Record, Arc::new(|_| {}));
        let error = unrouted(&journal, WORKFLOW.next(Stage::Ingest, Cue::Cleared).unwrap_err());
        assert_eq!(error.id(), "workflow.no_match");
        assert_eq!(journal.folds().past, [Event::NoMatch { stage: "ingest".into(), outcome: "cleared".into() }]);
    }
}
