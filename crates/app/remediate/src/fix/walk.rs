//! Follows the workflow graph, and starts over where a stage timed out or the plan no longer holds.

use std::sync::{Arc, PoisonError};
use std::time::Duration;

use codegenie_ledger::{Event, Request};
use codegenie_ports::Checkout;
use codegenie_types::{Approval, Error, Result, RiskSignal};

use super::context::{Consent, Context, Person};
use super::proposal::Proposal;
use super::step::Step;
use super::workflow;
use crate::check::checker::Checker;
use crate::check::validator::{self, Wrapper};
use crate::options::Settings;
use crate::ports::Ports;
use crate::record::index::RecordedIndex;
use crate::record::journal::Journal;
use crate::report::ending::{CheckedChange, Ending};
use crate::stages::{Stage, Stages};

/// One process's work on one run.
pub(crate) struct Walk<'a> {
    pub ports: &'a Ports,
    pub wrappers: &'a [Wrapper],
    /// As they are configured now, and not as they were when the run began.
    pub stages: &'a Stages,
    pub journal: &'a Arc<Journal>,
    pub start: Start,
    pub person: Person,
}

/// What a run began with.
pub(crate) struct Start {
    pub checkout: Arc<dyn Checkout>,
    pub request: Request,
    pub settings: Settings,
}

/// How one pass through the graph ended.
enum Pass {
    Ended(Box<Ending>),
    /// A stage was cancelled, after so many seconds.
    TimedOut(Stage, u64),
    /// The change is no fix by today's advisories, as the words say.
    Outdated(String),
}

impl Walk<'_> {
    /// Starts from the beginning or, with a stored `proposal`, from its approval.
    ///
    /// A cancelled stage takes its input along, so it is retried the way a killed run is resumed: from the record.
    pub(crate) async fn run(self, mut proposal: Option<Proposal<CheckedChange>>) -> Result<Ending> {
        let mut timeouts = Vec::new();
        let mut was_outdated = false;
        loop {
            let pass = self.pass(proposal.clone()).await;
            match pass {
                Ok(Pass::Outdated(why)) if was_outdated => return Err(Error::new("fix.outdated", why)),
                Ok(Pass::Outdated(why)) => {
                    was_outdated = true;
                    proposal = None;
                    self.replan(why)?;
                }
                _ if self.has_left_the_record(&pass) => {
                    proposal = None;
                    self.replan("this codegenie decides otherwise than the one that began the run".into())?;
                }
                Ok(Pass::TimedOut(stage, seconds)) => {
                    self.journal.emit(Event::StageTimedOut { stage: stage.to_string(), seconds })?;
                    timeouts.push(stage);
                    if timeouts.iter().filter(|it| **it == stage).count() > self.stages.of(stage).max_retries {
                        let error =
                            Error::new("stage.timed_out", format!("the {stage} stage took more than {seconds} s"))
                                .with_hint(format!("raise stages.{stage}.timeout_seconds in config.yaml"));
                        return Ok(fail(self.journal, stage.as_str(), error));
                    }
                    self.journal.rewind()?;
                }
                Ok(Pass::Ended(ending)) => return Ok(*ending),
                Err(error) => return Err(error),
            }
        }
    }

    /// Whether a decision was not the recorded one, or the record goes on where the pass ended.
    fn has_left_the_record(&self, pass: &Result<Pass>) -> bool {
        let has_ended = matches!(pass, Ok(Pass::Ended(ending)) if !matches!(**ending, Ending::Failed(_)));
        let state = self.journal.state();
        !self.journal.is_replay() && (state.divergence.is_some() || (has_ended && state.has_tape()))
    }

    fn replan(&self, why: String) -> Result<()> {
        self.journal.fast_forward()?;
        if let Some(branch) = &self.journal.state().run.branch {
            return Err(Error::new("run.written", format!("{branch} is written already, but {why}")));
        }
        let mut consent = self.person.consent.lock().unwrap_or_else(PoisonError::into_inner);
        if *consent == Consent::Given {
            *consent = Consent::ToAPlan;
        }
        self.journal.replan(why)
    }

    async fn pass(&self, proposal: Option<Proposal<CheckedChange>>) -> Result<Pass> {
        let journal = &**self.journal;
        if self.start.settings.options.allow_major && !journal.state().run.grants.contains(&RiskSignal::Major) {
            let approval =
                Approval::new(self.start.settings.by.clone(), self.start.request.now, vec![RiskSignal::Major], true);
            journal.emit(Event::Granted { approval, patch: None })?;
        }
        let context = self.context();
        let mut call = workflow::start(&context, proposal);
        loop {
            let stage = call.node.stage();
            // Two stages make a result of their own timeouts, and what a replay derives has already happened in time.
            let is_timed = !matches!(stage, Stage::Validate | Stage::Approve) && !journal.is_replay();
            let timeout = self.stages.of(stage).timeout.filter(|_| is_timed).unwrap_or(Duration::MAX);
            let next = match tokio::time::timeout(timeout, call.work).await {
                Err(_) => return Ok(Pass::TimedOut(stage, timeout.as_secs())),
                Ok(Ok(Step::Ended(ending))) => return Ok(Pass::Ended(ending)),
                Ok(Ok(Step::Outdated(why))) => return Ok(Pass::Outdated(why)),
                Ok(Ok(step)) => workflow::follow(&context, call.node, step).map_err(|no_edge| no_edge.record(journal)),
                Ok(Err(error)) => Err(error),
            };
            call = match next {
                Ok(call) => call,
                Err(error) => return Ok(Pass::Ended(Box::new(fail(journal, stage.as_str(), error)))),
            };
        }
    }

    /// It remembers answers, so each pass has its own.
    fn context(&self) -> Context<'_> {
        let checker = Checker::new(self.ports.jail.clone(), self.start.settings.clone(), self.journal.clone());
        Context {
            ports: self.ports,
            journal: self.journal,
            checkout: &self.start.checkout,
            request: &self.start.request,
            person: &self.person,
            index: RecordedIndex::new(self.ports.index.clone(), self.journal.clone()),
            manager: checker.manager.clone(),
            validator: validator::wrapped(checker.clone(), self.ports.gate.clone(), self.wrappers),
            checker,
        }
    }
}

/// If the log itself is what failed, the report still says so.
pub(crate) fn fail(journal: &Journal, stage: &str, error: Error) -> Ending {
    if !journal.is_behind() && error.id() != "run.end_of_record" {
        if let Some(reason) = error.escalation() {
            _ = journal.emit(Event::Escalated { reason, message: error.to_string() });
        }
        _ = journal.emit(Event::StageFailed { stage: stage.to_owned(), error: error.clone() });
    }
    Ending::Failed(error)
}
