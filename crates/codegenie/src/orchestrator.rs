use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError};

use codegenie_event_log::JsonLines;
use codegenie_git::Libgit2;
use codegenie_node::Npm;
use codegenie_ports::Plugin;
use codegenie_remediate::{Orchestrator, Ports};
use jiff::Timestamp;

use crate::{
    AdvisoryId, AdvisoryIndex, ApplyContext, Config, RemediationOutcome, Stage6Validator, StageOutcome, Transform,
    WorkflowId,
};

/// The ecosystems that a run can serve. The first plugin that recognises a project gets it.
#[derive(Clone)]
pub struct PluginRegistry(pub(crate) Vec<Arc<dyn Plugin>>);

impl PluginRegistry {
    /// Every built-in plugin: npm.
    pub fn standard(config: &Config) -> Self {
        Self(vec![Arc::new(Npm::new(config.host.clone()))])
    }
}

/// Where a run keeps its events, logs and report.
#[derive(Clone)]
pub struct EventLog(Arc<dyn codegenie_ports::EventLog>);

impl EventLog {
    /// In the project's own `.codegenie/` folder.
    pub fn new() -> Self {
        Self(Arc::new(JsonLines))
    }
}

impl Default for EventLog {
    fn default() -> Self {
        Self::new()
    }
}

/// An id for a run that starts now.
pub fn new_workflow_id() -> WorkflowId {
    ulid::Ulid::generate().0.into()
}

/// Runs one remediation.
pub struct RemediationOrchestrator {
    inner: Orchestrator,
    /// The lock is never contended. It only makes the orchestrator `Sync` without asking that of the future.
    interrupt: Mutex<Pin<Box<dyn Future<Output = ()> + Send>>>,
}

impl RemediationOrchestrator {
    /// An orchestrator that uses this platform's jail: bubblewrap on Linux, `sandbox-exec` on macOS.
    pub fn new(registry: PluginRegistry, vuln_index: AdvisoryIndex, event_log: EventLog, config: &Config) -> Self {
        let ports = Ports {
            plugins: registry.0,
            index: vuln_index.0,
            events: event_log.0,
            git: Arc::new(Libgit2),
            jail: config.jail(),
        };
        let inner = Orchestrator { ports, options: config.options(), observer: Arc::new(|_| {}), wrappers: Vec::new() };
        Self { inner, interrupt: Mutex::new(Box::pin(std::future::pending())) }
    }

    /// Calls `observer` with a few words each time the run turns to something else. They are for people, and may change.
    #[must_use]
    pub fn on_progress(mut self, observer: impl Fn(&str) + Send + Sync + 'static) -> Self {
        self.inner.observer = Arc::new(observer);
        self
    }

    /// Ends the run when `signal` completes: its jail is killed, and it fails with `orchestrator.interrupted`.
    #[must_use]
    pub fn interrupt_on(self, signal: impl Future<Output = ()> + Send + 'static) -> Self {
        Self { interrupt: Mutex::new(Box::pin(signal)), ..self }
    }

    /// Puts a validator of your own around the one that is there. Its verdict decides whether a branch is written.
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
        self.inner.wrappers.push(Box::new(wrap));
        self
    }

    /// Removes `cve` from the project in the folder `repo`, working from its HEAD.
    ///
    /// The checkout stays as it is, apart from a new branch and `.codegenie/`. Without a context, the run gets a new
    /// id and the default capabilities. Errors and panics come back as [`RemediationOutcome::Failed`].
    pub async fn run(self, repo: impl AsRef<Path>, cve: AdvisoryId, ctx: Option<ApplyContext>) -> RemediationOutcome {
        self.run_all(repo, &[cve], ctx).await
    }

    /// Removes as many findings as it can while the tests keep passing: all of them, or those of the advisories in
    /// `only`. With exactly one advisory it is [`run`](Self::run).
    pub async fn run_all(
        self,
        repo: impl AsRef<Path>,
        only: &[AdvisoryId],
        ctx: Option<ApplyContext>,
    ) -> RemediationOutcome {
        let context = ctx.unwrap_or_else(|| ApplyContext::new(new_workflow_id()));
        let interrupt = self.interrupt.into_inner().unwrap_or_else(PoisonError::into_inner);
        Box::pin(self.inner.run(repo.as_ref(), only.to_vec(), context, Timestamp::now(), interrupt)).await
    }

    /// Installs, tests and rescans a change from [`RemediationOutcome::transform`]. It writes nothing.
    pub async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
        self.inner.validate_stage6(transform, ctx).await
    }
}
