use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::Arc;

use codegenie_ports::{Checkout, EventLog, Freshness, GitOps, Plugin, STATE_DIR, SubprocessJail, VulnIndex};
use codegenie_types::{AdvisoryId, Error, Event, Result};
use futures::FutureExt;
use jiff::Timestamp;

use crate::conclude::conclude;
use crate::journal::{Journal, Observer};
use crate::nodes::{
    ApplyRecipe, Ending, IngestCve, MatchRecipe, NodeResult, Purpose, Stage6Validate, Step, WriteBranch,
};
use crate::planning::Planning;
use crate::trial::Trials;
use crate::validator::JailValidator;
use crate::workshop::Workshop;
use crate::{ApplyContext, Options, RemediationOutcome, Stage6Validator, StageOutcome, Transform};

pub struct Ports {
    pub plugins: Vec<Arc<dyn Plugin>>,
    pub index: Arc<dyn VulnIndex>,
    pub events: Arc<dyn EventLog>,
    pub git: Arc<dyn GitOps>,
    pub jail: Arc<dyn SubprocessJail>,
}

pub type Wrapper = Box<dyn Fn(Arc<dyn Stage6Validator>) -> Arc<dyn Stage6Validator> + Send + Sync>;

pub struct Orchestrator {
    pub ports: Ports,
    pub options: Options,
    pub observer: Observer,
    /// The first is the innermost.
    pub wrappers: Vec<Wrapper>,
}

impl Orchestrator {
    /// Runs one workflow, for every finding if none is `requested`.
    ///
    /// It ends with a report however it ends: by an error, a panic, `interrupt`, or being dropped.
    pub async fn run(
        self,
        repo: &Path,
        mut requested: Vec<AdvisoryId>,
        context: ApplyContext,
        now: Timestamp,
        interrupt: impl Future<Output = ()>,
    ) -> RemediationOutcome {
        requested.sort();
        requested.dedup();
        let parts = self.assemble(&context);
        let mut unfinished = Unfinished(Some(&parts.journal));
        let run = Run { orchestrator: &self, parts: &parts, context, requested, now };
        let ending = tokio::select! {
            biased;
            walked = AssertUnwindSafe(run.walk(repo)).catch_unwind() => walked.unwrap_or_else(|panic| {
                let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
                let message = format!("codegenie has a bug: {}", said.unwrap_or("it panicked"));
                fail(&parts.journal, "orchestrator", Error::new("orchestrator.uncaught_exception", message))
            }),
            () = interrupt => interrupted(&parts.journal),
        };
        unfinished.0 = None;
        conclude(&parts.journal, ending)
    }

    /// Validates a change outside any run, and so without a record.
    pub async fn validate_stage6(&self, transform: &Transform, context: &ApplyContext) -> StageOutcome {
        self.assemble(context).validator.validate_stage6(&transform.installed(Freshness::Clean), context).await
    }

    fn assemble(&self, context: &ApplyContext) -> Parts {
        let journal = Arc::new(Journal::new(context.workflow_id, self.observer.clone()));
        let workshop =
            Arc::new(Workshop::new(self.ports.jail.clone(), self.options.clone(), context.capabilities.clone()));
        let trials = Arc::new(Trials::new(workshop.clone(), journal.clone()));
        let built_in: Arc<dyn Stage6Validator> =
            Arc::new(JailValidator { trials: trials.clone(), timeout: self.options.validate_timeout });
        let validator = self.wrappers.iter().fold(built_in, |inner, wrap| wrap(inner));
        Parts { journal, workshop, trials, validator }
    }
}

struct Parts {
    journal: Arc<Journal>,
    workshop: Arc<Workshop>,
    trials: Arc<Trials>,
    validator: Arc<dyn Stage6Validator>,
}

struct Run<'a> {
    orchestrator: &'a Orchestrator,
    parts: &'a Parts,
    context: ApplyContext,
    requested: Vec<AdvisoryId>,
    now: Timestamp,
}

impl Run<'_> {
    async fn walk(&self, repo: &Path) -> Ending {
        let journal = &*self.parts.journal;
        let checkout = self.begin(repo);
        let mut step = Step::IngestCve;
        loop {
            let stage = step.name();
            let result = match &checkout {
                Ok(checkout) => self.call(step, checkout).await,
                Err(error) => Err(error.clone()),
            };
            step = match NodeResult::from(result) {
                NodeResult::Advance(next) => next,
                NodeResult::ShortCircuit(Ending::Failed(error)) => return fail(journal, stage, error),
                NodeResult::ShortCircuit(ending) => return ending,
                NodeResult::Escalate(reason, error) => {
                    _ = journal.emit(Event::Escalated { reason, message: error.to_string() });
                    return fail(journal, stage, error);
                }
            };
        }
    }

    async fn call(&self, step: Step, checkout: &Arc<dyn Checkout>) -> Result<NodeResult> {
        let Self { orchestrator: Orchestrator { ports, options, .. }, parts, context, requested, now } = self;
        let Parts { journal, workshop, trials, validator } = parts;
        let (index, now) = (&*ports.index, *now);
        match step {
            Step::IngestCve => {
                IngestCve { checkout, plugins: &ports.plugins, index, journal, options, requested, now }.run()
            }
            Step::MatchRecipe(work) => {
                MatchRecipe { planning: Planning { workshop, index, now }, trials, journal }.run(work).await
            }
            Step::ApplyRecipe(work, apply) => ApplyRecipe { workshop, index, journal, now }.run(work, apply).await,
            Step::Stage6Validate(work, transform, purpose) => {
                let node =
                    Stage6Validate { validator: &**validator, trials, journal, context, retries: options.max_retries };
                match purpose {
                    Purpose::Probe => node.probe(work, transform).await,
                    Purpose::Confirm => node.confirm(work, transform).await,
                }
            }
            Step::WriteBranch(transform, passed, remaining) => {
                WriteBranch { capabilities: &context.capabilities, index, journal }.run(transform, passed, remaining)
            }
        }
    }

    /// Opens the repository and the run's folder. A repository that cannot be read still gets a report.
    fn begin(&self, repo: &Path) -> Result<Arc<dyn Checkout>> {
        let (ports, journal) = (&self.orchestrator.ports, &self.parts.journal);
        journal.report().requested.clone_from(&self.requested);
        let checkout = ports.git.open(repo);
        let project = match &checkout {
            Ok(checkout) if checkout.is_tracked(&checkout.project().child(STATE_DIR)) => {
                return Err(Error::new(
                    "state.tracked",
                    format!("{STATE_DIR} is tracked in git, so its records could be forged"),
                )
                .with_hint(format!("remove it with `git rm -r {STATE_DIR}`, and commit")));
            }
            Ok(checkout) => checkout.location(),
            // It is probably the wrong folder, which must not be littered.
            Err(error) if error.id() == "git.not_a_repository" => return checkout,
            Err(_) => repo,
        };
        _ = journal.log.set(ports.events.begin(project, self.context.workflow_id)?);
        journal.emit(Event::WorkflowStarted { requested: self.requested.clone() })?;
        checkout
    }
}

/// If the log itself is what failed, the report still says so.
fn fail(journal: &Journal, stage: &str, error: Error) -> Ending {
    _ = journal.emit(Event::StageFailed { stage: stage.to_owned(), error: error.clone() });
    Ending::Failed(error)
}

fn interrupted(journal: &Journal) -> Ending {
    fail(
        journal,
        "orchestrator",
        Error::new("orchestrator.interrupted", "the run was interrupted, and wrote no branch"),
    )
}

/// Writes the report of a run whose future is dropped.
struct Unfinished<'a>(Option<&'a Journal>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(journal) = self.0 {
            conclude(journal, interrupted(journal));
        }
    }
}
