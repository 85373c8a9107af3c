use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_git::Libgit2;
use codegenie_ports::{Plugin, Repairer, SecurityGate};
use codegenie_remediate::{Options, Orchestrator, Ports, Terms, refusal};
use codegenie_repair::ModelRepairer;
use futures::FutureExt;
use futures::future::{BoxFuture, Shared};
use jiff::Timestamp;

use crate::{
    AdvisoryId, AdvisoryIndex, ApplyContext, Approver, Config, Error, EventLog, Judgement, RemediationOutcome, Replay,
    Report, RunStatus, Signal, Stage6Validator, StageOutcome, Transform, TriedPlan, Validation, WorkflowId,
};

/// The ecosystems that a run can serve.
#[derive(Clone)]
pub struct PluginRegistry(pub(crate) Vec<Arc<dyn Plugin>>);

impl PluginRegistry {
    /// Every built-in plugin: npm, pnpm, Yarn, Cargo, and those for Python.
    pub fn standard(config: &Config) -> Self {
        Self(config.plugins())
    }
}

/// An id for a run that starts now.
pub fn new_workflow_id() -> WorkflowId {
    ulid::Ulid::generate().0.into()
}

/// Starts runs, and goes on with stored ones. The futures of those calls borrow nothing, so they can be spawned.
#[derive(Clone)]
pub struct RemediationOrchestrator {
    pub(crate) inner: Orchestrator,
    config: Arc<Config>,
    interrupt: Shared<BoxFuture<'static, ()>>,
}

impl RemediationOrchestrator {
    /// An orchestrator with every built-in plugin and the user's advisory index, which is downloaded when a run needs it.
    pub fn open(config: &Config) -> Self {
        let index = AdvisoryIndex::on_demand(config, |_| {});
        Self::new(PluginRegistry::standard(config), index, EventLog::new(), config)
    }

    /// One from parts of your choice. Either way it uses this platform's jail: bubblewrap on Linux, `sandbox-exec` on macOS.
    pub fn new(registry: PluginRegistry, vuln_index: AdvisoryIndex, event_log: EventLog, config: &Config) -> Self {
        let (gate, repairer) = users_of_models(config);
        let ports = Ports {
            plugins: registry.0,
            index: vuln_index.indexes,
            events: event_log.0,
            git: Arc::new(Libgit2 { env: config.host.env.clone() }),
            jail: config.jail(),
            gate,
            repairer,
        };
        let inner = Orchestrator {
            ports,
            options: config.options(),
            observer: Arc::new(|_| {}),
            wrappers: Vec::new(),
            approver: None,
            names: config.names(),
        };
        Self { inner, config: Arc::new(config.clone()), interrupt: std::future::pending().boxed().shared() }
    }

    /// Calls `observer` with a few words each time the run turns to something else. They are for people, and may change.
    #[must_use]
    pub fn on_progress(mut self, observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.inner.observer = Arc::new(observer);
        self
    }

    /// Has `approver` ask a person, in the mode [`Prompt`](crate::ApprovalMode::Prompt). Without one the run waits.
    #[must_use]
    pub fn ask_through(mut self, approver: impl Approver + 'static) -> Self {
        self.inner.approver = Some(Arc::new(approver));
        self
    }

    /// Ends each run when `signal` completes: its jail is killed, and it fails with `orchestrator.interrupted`.
    /// That holds for later runs too, so give a new signal before you resume one.
    #[must_use]
    pub fn interrupt_on(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { interrupt: signal.boxed().shared(), ..self }
    }

    /// Puts a validator of your own around the one that is there. Its verdict decides whether a branch is written.
    ///
    /// A stored run goes on only with as many wrappers as it began with. They are asked again about earlier candidates,
    /// while the built-in validator answers from the record, and must give the same verdicts.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use codegenie::{ApplyContext, RemediationOrchestrator, Stage6Validator, StageOutcome, Transform, async_trait};
    ///
    /// struct TryTwice(Arc<dyn Stage6Validator>);
    ///
    /// #[async_trait]
    /// impl Stage6Validator for TryTwice {
    ///     async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
    ///         let first = self.0.validate_stage6(transform, ctx).await;
    ///         if first.passed() { first } else { self.0.validate_stage6(transform, ctx).await }
    ///     }
    /// }
    ///
    /// fn patient(orchestrator: RemediationOrchestrator) -> RemediationOrchestrator {
    ///     orchestrator.wrap_validator(|inner| Arc::new(TryTwice(inner)))
    /// }
    /// ```
    #[must_use]
    pub fn wrap_validator(
        mut self,
        wrap: impl Fn(Arc<dyn Stage6Validator>) -> Arc<dyn Stage6Validator> + Send + Sync + 'static,
    ) -> Self {
        self.inner.wrappers.push(Arc::new(wrap));
        self
    }

    /// Removes `cve` from the project in the folder `repo`, working from its HEAD.
    ///
    /// The checkout stays as it is, apart from a new branch and `.codegenie/`. Without a context, the run gets a new
    /// id and the default capabilities. Errors and panics come back as [`RemediationOutcome::Failed`].
    pub fn run(
        &self,
        repo: impl AsRef<Path>,
        cve: AdvisoryId,
        ctx: Option<ApplyContext>,
    ) -> BoxFuture<'static, RemediationOutcome> {
        self.run_all(repo, &[cve], ctx)
    }

    /// Removes as many findings as it can while the tests keep passing: all of them, or those of the advisories in
    /// `only`. With exactly one advisory it is [`run`](Self::run).
    pub fn run_all(
        &self,
        repo: impl AsRef<Path>,
        only: &[AdvisoryId],
        ctx: Option<ApplyContext>,
    ) -> BoxFuture<'static, RemediationOutcome> {
        let context = ctx.unwrap_or_else(|| ApplyContext::new(new_workflow_id()));
        let now = context.now.unwrap_or_else(Timestamp::now);
        let only = only.to_vec();
        let (Self { inner, interrupt, .. }, repo) = self.owned(repo);
        Box::pin(async move { inner.run(&repo, only, context, now, interrupt).await })
    }

    /// [`run_all`](Self::run_all) for each project in `repo`, as the command does it: see [`Config::recursive`].
    ///
    /// Each has a run of its own, stored in its folder, and one that fails does not stop the others. Their fixes share
    /// one branch and this report, whose `projects` has each outcome.
    pub fn run_projects(
        &self,
        repo: impl AsRef<Path>,
        only: &[AdvisoryId],
        ctx: Option<ApplyContext>,
    ) -> BoxFuture<'static, Report> {
        let (context, only) = (ctx.unwrap_or_else(|| ApplyContext::new(new_workflow_id())), only.to_vec());
        let (Self { inner, config, interrupt }, repo) = self.owned(repo);
        Box::pin(async move { Box::pin(inner.run_projects(&repo, config.recursive, only, context, interrupt)).await })
    }

    /// Verifies a stored run, and goes on from where it stopped. No finished validation is repeated.
    ///
    /// The run keeps the choices that it began with. Of this orchestrator's [`Config`] it takes only the values in
    /// `jail_env`, which are never stored, the models, and the limits on stages other than `validate` and `repair`.
    /// A run that began with [`Config::model`] asks only that one. A run that is over gives its report again.
    pub fn resume(&self, repo: impl AsRef<Path>, run: WorkflowId) -> BoxFuture<'static, Report> {
        let (mut this, repo) = self.owned(repo);
        Box::pin(async move {
            match this.recall_model(&repo, run) {
                Ok(()) => this.inner.resume(&repo, run, this.interrupt).await,
                Err(error) => refusal(run, error),
            }
        })
    }

    /// Says yes, as [`Config::person`], to the question that a run is waiting on, and resumes it.
    pub fn approve(&self, repo: impl AsRef<Path>, run: WorkflowId) -> BoxFuture<'static, Report> {
        let (mut this, repo) = self.owned(repo);
        Box::pin(async move {
            match this.recall_model(&repo, run) {
                Ok(()) => this.inner.approve(&repo, run, this.interrupt).await,
                Err(error) => refusal(run, error),
            }
        })
    }

    /// Says no, as [`Config::person`], which ends a waiting run for good.
    pub fn reject(&self, repo: impl AsRef<Path>, run: WorkflowId) -> Result<Report, Error> {
        self.inner.reject(repo.as_ref(), run)
    }

    /// Derives a stored run's decisions again from its evidence, as a new run that uses no network and writes no branch.
    pub fn replay(
        &self,
        repo: impl AsRef<Path>,
        run: WorkflowId,
        validation: Validation,
    ) -> BoxFuture<'static, Result<Replay, Error>> {
        let (Self { inner, interrupt, .. }, repo) = self.owned(repo);
        Box::pin(async move { Box::pin(inner.replay(&repo, run, new_workflow_id(), validation, interrupt)).await })
    }

    /// Installs, tests and rescans a change from [`RemediationOutcome::transform`]. It writes nothing.
    pub async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
        self.inner.validate_stage6(transform, ctx).await
    }

    /// Installs the project's HEAD from nothing, and tests it, in the jail. It writes nothing.
    ///
    /// Gives the `install` signal and, if that passed, any `build` signal and the `tests` signal.
    pub async fn check(&self, repo: impl AsRef<Path>) -> Result<Vec<Signal>, Error> {
        Box::pin(self.inner.check(repo.as_ref(), &ApplyContext::new(new_workflow_id()), Timestamp::now())).await
    }

    /// Judges the working tree, with all that is committed, modified or new in it, as it would a fix of its own.
    ///
    /// It is compared with the commit at which HEAD left `base`, or else the default branch. Only the built-in validator
    /// is asked, and nothing is written.
    pub async fn judge(&self, repo: impl AsRef<Path>, base: Option<&str>) -> Result<Judgement, Error> {
        let context = ApplyContext::new(new_workflow_id());
        Box::pin(self.inner.judge(
            repo.as_ref(),
            Terms { base, allow_test_edits: self.config.allow_test_edits },
            &context,
            Timestamp::now(),
        ))
        .await
    }

    /// Works out how the project is checked, and tries that on its HEAD in the jail. It writes nothing.
    pub async fn try_plan(&self, repo: impl AsRef<Path>) -> Result<TriedPlan, Error> {
        Box::pin(self.inner.try_plan(repo.as_ref(), &ApplyContext::new(new_workflow_id()), Timestamp::now())).await
    }

    fn owned(&self, repo: impl AsRef<Path>) -> (Self, PathBuf) {
        (self.clone(), repo.as_ref().to_owned())
    }

    /// Takes on the model that a stored run named. One that waits has mostly done its repairs, and so needs no key.
    fn recall_model(&mut self, repo: &Path, run: WorkflowId) -> Result<(), Error> {
        // What is wrong with a run that cannot be read is told when it is opened.
        let Ok(stored) = self.inner.ports.events.run(repo, run) else { return Ok(()) };
        let Some(name) = Options::of(&stored.record).and_then(|options| options.model) else { return Ok(()) };
        let config = Arc::make_mut(&mut self.config);
        config.model = Some(name);
        (self.inner.ports.gate, self.inner.ports.repairer) = users_of_models(config);
        if stored.record.run.status() == RunStatus::Interrupted { config.require_model() } else { Ok(()) }
    }
}

/// A model that is named for repairs reviews them only if `config.yaml` says that it can.
fn users_of_models(config: &Config) -> (Arc<dyn SecurityGate>, Arc<dyn Repairer>) {
    let router = config.router(&config.stages.repair.model);
    (Arc::new(crate::gate::wired(config, router.clone())), Arc::new(ModelRepairer(router)))
}
