use std::panic::AssertUnwindSafe;
use std::path::Path;
use std::sync::{Arc, Mutex};

use codegenie_ledger::{Event, Request};
use codegenie_ports::{
    Checkout, EventLog, Freshness, GitOps, Plugin, Repairer, STATE_DIR, SecurityGate, SubprocessJail, VulnIndex,
};
use codegenie_types::{AdvisoryId, Error, Result, Signal};
use futures::FutureExt;
use jiff::Timestamp;

use crate::conclude::conclude;
use crate::context::Settings;
use crate::journal::{Journal, Mode, Observer, PLANNER_REVISION};
use crate::nodes::{Ending, IngestCve};
use crate::walk::{Parts, Walk, fail};
use crate::{ApplyContext, Approver, Options, RemediationOutcome, Stage6Validator, StageOutcome, Transform, plugins};

pub struct Ports {
    pub plugins: Vec<Arc<dyn Plugin>>,
    pub index: Arc<dyn VulnIndex>,
    pub events: Arc<dyn EventLog>,
    pub git: Arc<dyn GitOps>,
    pub jail: Arc<dyn SubprocessJail>,
    pub repairer: Arc<dyn Repairer>,
    pub gate: Arc<dyn SecurityGate>,
}

pub type Wrapper = Box<dyn Fn(Arc<dyn Stage6Validator>) -> Arc<dyn Stage6Validator> + Send + Sync>;

pub struct Orchestrator {
    pub ports: Ports,
    pub options: Options,
    pub observer: Observer,
    /// The first is the innermost.
    pub wrappers: Vec<Wrapper>,
    pub approver: Option<Arc<dyn Approver>>,
    /// The user's name as they give it, and as the system does. Git's comes between the two.
    pub names: [Option<String>; 2],
}

impl Orchestrator {
    /// Runs one workflow, for every finding if none is `requested`.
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
        let mode = if self.options.dry_run { Mode::DryRun } else { Mode::Record };
        let journal = Arc::new(Journal::new(context.workflow_id, mode, self.observer.clone()));
        journal.folds().report.requested.clone_from(&requested);
        let work = async {
            let checkout = open(&*self.ports.git, repo)?;
            let settings = self.settings(&context, self.person(checkout.as_ref().ok()));
            let base_commit = checkout.as_ref().ok().map(|checkout| checkout.commit().clone());
            let stored =
                serde_json::to_value(&settings).map_err(|error| Error::caused("config.malformed", "--copy", &error))?;
            let request =
                Request { requested, base_commit, now, replay_of: None, planner: PLANNER_REVISION, settings: stored };
            // A repository that cannot be read still gets a report.
            self.begin(&journal, checkout.as_ref().map_or(repo, |checkout| checkout.location()), &request)?;
            let person = settings.by.clone();
            Walk {
                orchestrator: &self,
                journal: &journal,
                checkout: checkout?,
                request,
                settings,
                person,
                consent: Mutex::default(),
            }
            .run(None)
            .await
        };
        conclude_with(&journal, attend(&journal, work, interrupt).await)
    }

    /// Validates a change outside any run, and so without a record.
    pub async fn validate_stage6(&self, transform: &Transform, context: &ApplyContext) -> StageOutcome {
        let journal = Arc::new(Journal::new(context.workflow_id, Mode::DryRun, self.observer.clone()));
        let parts = Parts::new(self, &journal, self.settings(context, String::new()));
        parts.validator.validate_stage6(&transform.installed(Freshness::Clean), context).await
    }

    /// Installs and tests HEAD as it is, also without a record.
    pub async fn check(&self, repo: &Path, context: &ApplyContext, now: Timestamp) -> Result<Vec<Signal>> {
        let journal = &Arc::new(Journal::new(context.workflow_id, Mode::DryRun, self.observer.clone()));
        let Parts { index, workshop, trials, .. } = &Parts::new(self, journal, self.settings(context, String::new()));
        let (checkout, plugins) = (&self.ports.git.open(repo)?, &self.ports.plugins);
        let plugin = plugins::require(plugins, &**checkout, self.options.manager.as_deref())?;
        let bundle =
            IngestCve { checkout, plugins, index, journal, workshop, requested: &[], now }.bundle(plugin).await?;
        trials.unchanged(&Transform::unchanged(Arc::new(bundle)), true).await
    }

    pub(crate) fn begin(&self, journal: &Journal, project: &Path, request: &Request) -> Result<()> {
        _ = journal.log.set(self.ports.events.begin(project, journal.id, request.clone())?);
        journal.begin(request.clone())?;
        journal.append(Event::WorkflowStarted { requested: request.requested.clone() })
    }

    pub(crate) fn person(&self, checkout: Option<&Arc<dyn Checkout>>) -> String {
        person(self.names.clone(), checkout.and_then(|checkout| checkout.identity()))
    }

    fn settings(&self, context: &ApplyContext, by: String) -> Settings {
        Settings {
            options: self.options.clone(),
            capabilities: context.capabilities.clone(),
            prior_attempts: context.prior_attempts.clone(),
            by,
            env: self.options.openings.env.keys().cloned().collect(),
            wrappers: self.wrappers.len(),
        }
    }
}

/// Whose name goes on record, of [`Orchestrator::names`] and git's.
pub fn person(names: [Option<String>; 2], in_git: Option<String>) -> String {
    let [given, login] = names.map(|name| name.filter(|name| !name.trim().is_empty()));
    given.or(in_git).or(login).unwrap_or_else(|| "an unnamed user".to_owned())
}

/// HEAD, or why it cannot be read. The outer error means that the project's runs must not be touched at all.
pub fn open(git: &dyn GitOps, repo: &Path) -> Result<Result<Arc<dyn Checkout>>> {
    match git.open(repo) {
        Ok(checkout) if checkout.is_tracked(&checkout.project().child(STATE_DIR)) => {
            Err(Error::new("state.tracked", format!("{STATE_DIR} is tracked in git, so its records could be forged"))
                .with_hint(format!("remove it with `git rm -r {STATE_DIR}`, and commit")))
        }
        // It is probably the wrong folder, which must not be littered.
        Err(error) if error.id() == "git.not_a_repository" => Err(error),
        checkout => Ok(checkout),
    }
}

/// Makes an error of a panic in `work`, or of `interrupt`. If it is dropped instead, it concludes the run.
pub(crate) async fn attend<T>(
    journal: &Journal,
    work: impl Future<Output = Result<T>>,
    interrupt: impl Future<Output = ()>,
) -> Result<T> {
    let mut unfinished = Unfinished(Some(journal));
    let ending = tokio::select! {
        biased;
        walked = AssertUnwindSafe(work).catch_unwind() => walked.unwrap_or_else(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            let message = format!("codegenie has a bug: {}", said.unwrap_or("it panicked"));
            Err(Error::new("orchestrator.uncaught_exception", message))
        }),
        () = interrupt => Err(interrupted()),
    };
    unfinished.0 = None;
    ending
}

pub(crate) fn conclude_with(journal: &Journal, ending: Result<Ending>) -> RemediationOutcome {
    conclude(journal, ending.unwrap_or_else(|error| fail(journal, "orchestrator", error)))
}

fn interrupted() -> Error {
    Error::new("orchestrator.interrupted", "the run was interrupted, and wrote no branch")
}

struct Unfinished<'a>(Option<&'a Journal>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(journal) = self.0 {
            conclude(journal, fail(journal, "orchestrator", interrupted()));
        }
    }
}
