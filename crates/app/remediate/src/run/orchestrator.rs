//! Starts a run.

use std::path::Path;
use std::sync::{Arc, Mutex};

use codegenie_ledger::{Event, Request};
use codegenie_ports::{Checkout, InstallMode, RegistryStatus};
use codegenie_types::{AdvisoryId, CheckPlan, Error, Result, Signal, WorkflowId};
use jiff::Timestamp;

use super::attend::{attend, conclude_with};
use super::project::{open, runs_command};
use crate::candidate::base::BaseProject;
use crate::candidate::transform::Transform;
use crate::check::checker::Checker;
use crate::check::validator::{self, StageOutcome, Wrapper};
use crate::fix::approver::Approver;
use crate::fix::context::Person;
use crate::fix::walk::{Start, Walk};
use crate::options::{ApplyContext, Options, Settings};
use crate::ports::Ports;
use crate::record::journal::{Journal, Mode, Observer, PLANNER_REVISION};
use crate::report::outcome::RemediationOutcome;
use crate::scan::discovery;
use crate::scan::no_advisories::NoAdvisories;
use crate::scan::triage::Scope;

#[derive(Clone)]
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
        &self,
        repo: &Path,
        mut requested: Vec<AdvisoryId>,
        context: ApplyContext,
        now: Timestamp,
        interrupt: impl Future<Output = ()>,
    ) -> RemediationOutcome {
        requested.sort();
        requested.dedup();
        let journal =
            self.new_journal(context.workflow_id, if self.options.dry_run { Mode::DryRun } else { Mode::Record });
        journal.state().report.requested.clone_from(&requested);
        let work = async {
            let checkout = open(&*self.ports.git, repo)?;
            let person = self.person_at(repo, checkout.as_ref().ok());
            let settings = self.settings(&context, person.name.clone());
            let base_commit = checkout.as_ref().ok().map(|checkout| checkout.commit().clone());
            let stored = serde_json::to_value(&settings)
                .map_err(|error| Error::lasting("config.malformed", format!("--copy: {error}")))?;
            let request =
                Request { requested, base_commit, now, replay_of: None, planner: PLANNER_REVISION, settings: stored };
            self.begin(&journal, checkout.as_ref().map_or(repo, |checkout| checkout.location()), &request)?;
            self.walk(&journal, Start { checkout: checkout?, request, settings }, person).run(None).await
        };
        conclude_with(&journal, attend(&journal, work, interrupt).await)
    }

    /// Validates a change outside any run, and so without a record.
    pub async fn validate_stage6(&self, transform: &Transform, context: &ApplyContext) -> StageOutcome {
        let checker = self.unrecorded_checker(context.workflow_id, self.settings(context, String::new()));
        let validator = validator::wrapped(checker.clone(), self.ports.gate.clone(), &self.wrappers);
        let transform = transform.installed(InstallMode::Clean);
        let judge = async || Ok(validator.validate_stage6(&transform, context).await);
        checker
            .fairly(&transform.undone(), false, judge)
            .await
            .map_or_else(StageOutcome::unchecked, |(outcome, _)| outcome)
    }

    /// Installs and tests HEAD as it is, also without a record.
    pub async fn check(&self, repo: &Path, context: &ApplyContext, now: Timestamp) -> Result<Vec<Signal>> {
        let (checker, unchanged) = self.at_head(repo, context, now)?;
        Ok(checker.unchanged(&unchanged, true).await?.signals)
    }

    /// The registries that the project's HEAD would use. It keeps no record.
    pub async fn registries(&self, repo: &Path, context: &ApplyContext, now: Timestamp) -> Result<Vec<RegistryStatus>> {
        let (checker, unchanged) = self.at_head(repo, context, now)?;
        let base = unchanged.base();
        base.plugin.registries(checker.manager.session(base, CheckPlan::default())).await
    }

    /// The project as it is, and a checker for it that keeps no record.
    pub(super) fn at_head(
        &self,
        repo: &Path,
        context: &ApplyContext,
        now: Timestamp,
    ) -> Result<(Arc<Checker>, Transform)> {
        let checkout = self.ports.git.open(repo)?;
        let plugin = discovery::require(&self.ports.plugins, &*checkout, self.options.manager.as_deref())?.clone();
        let scope = Scope::at(now, Vec::new(), &self.options);
        let unchanged = Transform::unchanged(Arc::new(BaseProject::read(checkout, plugin, scope, &NoAdvisories)?));
        Ok((self.unrecorded_checker(context.workflow_id, self.settings(context, String::new())), unchanged))
    }

    pub(super) fn new_journal(&self, run: WorkflowId, mode: Mode) -> Arc<Journal> {
        Arc::new(Journal::new(run, mode, self.observer.clone()))
    }

    pub(super) fn unrecorded_checker(&self, run: WorkflowId, settings: Settings) -> Arc<Checker> {
        Checker::new(self.ports.jail.clone(), settings, self.new_journal(run, Mode::DryRun))
    }

    pub(super) fn begin(&self, journal: &Journal, project: &Path, request: &Request) -> Result<()> {
        _ = journal.log.set(self.ports.events.begin(project, journal.id, request.clone())?);
        journal.begin(request.clone())?;
        journal.append(Event::WorkflowStarted { requested: request.requested.clone() })
    }

    pub(super) fn walk<'a>(&'a self, journal: &'a Arc<Journal>, start: Start, person: Person) -> Walk<'a> {
        Walk { ports: &self.ports, wrappers: &self.wrappers, stages: &self.options.stages, journal, start, person }
    }

    pub(super) fn person_at(&self, repo: &Path, head: Option<&Arc<dyn Checkout>>) -> Person {
        Person {
            name: person(self.names.clone(), head.and_then(|head| head.identity())),
            approver: self.approver.clone(),
            timeout: self.options.stages.approve.timeout,
            consent: Mutex::default(),
            runs_command: runs_command(repo),
        }
    }

    pub(super) fn settings(&self, context: &ApplyContext, by: String) -> Settings {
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
