//! Takes over a stored run: to resume, approve, reject or replay it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use codegenie_ledger::{Event, Record, Request, State, Unrecoverable};
use codegenie_ports::{Checkout, RunLog, VulnIndex};
use codegenie_types::{
    Error, Escalation, OutcomeKind, Reason, Replay, Report, Result, RiskSignal, RunStatus, SCHEMA_VERSION, StateId,
    WorkflowId,
};
use serde::Deserialize;

use crate::bundle::Bundle;
use crate::conclude::{REPORT, conclude, store};
use crate::context::Settings;
use crate::journal::{Journal, Mode, PLANNER_REVISION};
use crate::nodes::{Change, Consent, Ending, Handoff, Proposal, Subject, decline};
use crate::orchestrator::{attend, conclude_with, open};
use crate::proposal::StoredProposal;
use crate::recheck::{NoAdvisories, Recheck};
use crate::triage::Scope;
use crate::walk::{Parts, Walk};
use crate::{Orchestrator, Transform, Validation, plugins, report};

/// A run that has verified, and whose project is locked.
struct Reopened {
    log: Arc<dyn RunLog>,
    record: Record,
    head: Option<Arc<dyn Checkout>>,
}

impl Orchestrator {
    /// Goes on from where the run stopped. One that is over gives its report again.
    pub async fn resume(self, repo: &Path, run: WorkflowId, interrupt: impl Future<Output = ()>) -> Report {
        self.go_on(repo, run, false, interrupt).await.unwrap_or_else(|error| refusal(run, error))
    }

    /// Says yes to the question that the run is waiting on, and goes on.
    pub async fn approve(self, repo: &Path, run: WorkflowId, interrupt: impl Future<Output = ()>) -> Report {
        self.go_on(repo, run, true, interrupt).await.unwrap_or_else(|error| refusal(run, error))
    }

    /// Ends a waiting run. That derives nothing, so it works even where the run could not go on.
    pub fn reject(self, repo: &Path, run: WorkflowId) -> Result<Report> {
        let reopened = self.reopen(repo, run)?;
        reopened.expect_waiting()?;
        let journal = self.journal(&reopened, Mode::Record, usize::MAX)?;
        let mut report = reopened.stored_report().unwrap_or_else(|_| journal.folds().report.clone());
        report.error = Some(decline(&journal, self.person(reopened.head.as_ref()))?);
        (report.reason, report.resumable) = (Some(Reason::ManifestRejected), false);
        (report.detail, report.hint, report.handoff_path) = (None, None, None);
        Ok(store(&journal, report, OutcomeKind::Failed, None))
    }

    /// Derives the decisions of the run `original` again, as the new run `id`. It reaches no host and writes no branch.
    pub async fn replay(
        self,
        repo: &Path,
        (original, id): (WorkflowId, WorkflowId),
        validation: Validation,
        interrupt: impl Future<Output = ()>,
    ) -> Result<Replay> {
        let Reopened { record, .. } = self.reopen(repo, original)?;
        let (mut request, mut settings, checkout) = self.recall(repo, &record)?;
        if settings.options.dry_run {
            return Err(Error::new("run.not_replayable", format!("{original} was a dry run, which keeps no evidence")));
        }
        let needed = settings.options.openings.hosts.iter().find(|host| !host.is_loopback());
        if let Some(host) = needed.filter(|_| validation == Validation::Repeat) {
            return Err(offline(&format!("{original} let its jail reach {}", host.name())));
        }
        request.replay_of = Some(original);
        settings.capabilities = settings.capabilities.only_registries([""; 0]).without_git_writes();

        let journal = Arc::new(Journal::new(id, Mode::Replay(original, validation), self.observer.clone()));
        let events = || record.events.entries.iter().map(|entry| &entry.event);
        let report = if request.planner == PLANNER_REVISION && !events().any(|it| matches!(it, Event::Replanned { .. }))
        {
            journal.load(events().cloned(), 0)?;
            self.begin(&journal, checkout.location(), &request)?;
            let person = String::new();
            let walk = Walk {
                orchestrator: &self,
                journal: &journal,
                checkout,
                request,
                settings,
                person,
                consent: Mutex::default(),
            };
            conclude_with(&journal, attend(&journal, walk.run(None), interrupt).await).report().clone()
        } else {
            let bundle = self.base(&record, checkout, &request, &settings, &NoAdvisories);
            let parts = Parts::new(&self, &Arc::new(Journal::new(id, Mode::DryRun, self.observer.clone())), settings);
            self.begin(&journal, repo, &request)?;
            let work = async {
                let Some(bundle) = bundle? else { return Ok(()) };
                Recheck { journal: &journal, bundle, trials: &parts.trials, validation }.run(record).await
            };
            match attend(&journal, work, interrupt).await {
                Ok(()) => {
                    let report = journal.folds().report.clone();
                    store(&journal, report, OutcomeKind::NotApplicable, None)
                }
                Err(error) => conclude_with(&journal, Err(error)).report().clone(),
            }
        };
        match report.error.filter(|_| report.kind == OutcomeKind::Failed) {
            Some(error) if error.id() == "capability.denied" => Err(offline("a package is no longer in the cache")),
            Some(error) => Err(error),
            None => {
                let folds = journal.folds();
                Ok(Replay::new(id, original, journal.is_synthetic(), folds.matched, folds.divergence.clone()))
            }
        }
    }

    async fn go_on(
        &self,
        repo: &Path,
        run: WorkflowId,
        is_approved: bool,
        interrupt: impl Future<Output = ()>,
    ) -> Result<Report> {
        let reopened = self.reopen(repo, run)?;
        let stored = &reopened.record.run;
        if is_approved && stored.state() != StateId::FailedUnrecoverable {
            reopened.expect_waiting()?;
        }
        match (stored.status(), stored.end) {
            _ if stored.replay_of().is_some() => return Err(is_a_replay(run)),
            (RunStatus::Completed | RunStatus::Failed, Some(_)) => return reopened.stored_report(),
            (RunStatus::Failed, None) => return self.finish_failed(&reopened),
            _ => {}
        }
        let (request, settings, checkout) = self.recall(repo, &reopened.record)?;
        let (stored, settled) = StoredProposal::find(&reopened.record, &*reopened.log, &*checkout)?.unzip();
        let mut proposal = None;
        let index = &*self.ports.index;
        if let Some(StoredProposal { fix, concerns, stop }) = stored
            && let Some(bundle) = self.base(&reopened.record, checkout.clone(), &request, &settings, index)?
        {
            let transform = Transform::of_files(bundle, fix.locked.clone(), fix.mendings.clone(), index)?;
            let subject = Subject::Change(Change { transform, fix });
            proposal = Some(Handoff::Proposed(Box::new(Proposal { subject, concerns, stop })));
        }
        let mode = if settings.options.dry_run { Mode::DryRun } else { Mode::Record };
        let journal = self.journal(&reopened, mode, settled.unwrap_or(0))?;
        let person = self.person(reopened.head.as_ref());
        let consent = Mutex::new(if is_approved { Consent::Given } else { Consent::None });
        let walk = Walk { orchestrator: self, journal: &journal, checkout, request, settings, person, consent };
        match attend(&journal, walk.run(proposal), interrupt).await {
            Err(error) if error.id() == "run.written" => finish_written(&journal),
            ending => Ok(conclude_with(&journal, ending).report().clone()),
        }
    }

    /// The project at the run's base commit, as its own plugin reads it. `None` if the run never got that far.
    fn base(
        &self,
        record: &Record,
        checkout: Arc<dyn Checkout>,
        request: &Request,
        settings: &Settings,
        index: &dyn VulnIndex,
    ) -> Result<Option<Arc<Bundle>>> {
        let events = || record.events.entries.iter().rev().map(|entry| &entry.event);
        let name = events().skip_while(|it| !matches!(it, Event::BundleBuilt { .. })).find_map(|event| match event {
            Event::PluginResolved { plugin } => Some(plugin.as_str()),
            _ => None,
        });
        let Some(name) = name else { return Ok(None) };
        let plugin = plugins::require(&self.ports.plugins, &*checkout, Some(name))?.clone();
        let scope = Scope { requested: request.requested.clone(), filters: settings.options.filters, now: request.now };
        Bundle::read(checkout, plugin, scope, index).map(|bundle| Some(Arc::new(bundle)))
    }

    /// Writes the report of a run that was killed after its last move.
    fn finish_failed(&self, reopened: &Reopened) -> Result<Report> {
        let journal = self.journal(reopened, Mode::Record, usize::MAX)?;
        let reason = match reopened.record.run.ledger.state() {
            State::FailedUnrecoverable { reason } => *reason,
            _ => Unrecoverable::SubgraphAborted,
        };
        let error = Error::new("run.failed", format!("the run has failed for good: {reason}"));
        Ok(conclude(&journal, Ending::Failed(error)).report().clone())
    }

    fn reopen(&self, repo: &Path, run: WorkflowId) -> Result<Reopened> {
        let head = open(&*self.ports.git, repo)?.ok();
        let (log, record) = self.ports.events.reopen(repo, run)?;
        Ok(Reopened { log, record, head })
    }

    fn journal(&self, Reopened { log, record, .. }: &Reopened, mode: Mode, settled: usize) -> Result<Arc<Journal>> {
        let journal = Journal::new(record.id, mode, self.observer.clone());
        _ = journal.log.set(log.clone());
        journal.load(record.events.entries.iter().map(|entry| entry.event.clone()), settled)?;
        Ok(Arc::new(journal))
    }

    /// What the run began with.
    fn recall(&self, repo: &Path, record: &Record) -> Result<(Request, Settings, Arc<dyn Checkout>)> {
        let run = record.id;
        let request =
            record.run.request.clone().filter(|request| request.replay_of.is_none()).ok_or_else(|| is_a_replay(run))?;
        let mut settings = Settings::deserialize(&request.settings).map_err(|error| {
            Error::caused("run.unreadable", format!("the settings of {run} cannot be read"), &error)
        })?;
        if settings.wrappers != self.wrappers.len() {
            return Err(Error::new(
                "run.other_validator",
                format!("{run} was begun with other validators than are in use now"),
            )
            .with_hint("go on with the tool that began it"));
        }
        let given = self.options.openings.env.iter().filter(|(name, _)| settings.env.contains(name));
        settings.options.openings.env = given.map(|(name, value)| (name.clone(), value.clone())).collect();
        settings.options.exported.clone_from(&self.options.exported);
        let base = request.base_commit.as_ref();
        let base = base.ok_or_else(|| Error::new("git.base_gone", format!("{run} could not read the repository")))?;
        let checkout = self.ports.git.open_at(repo, base)?;
        Ok((request, settings, checkout))
    }
}

impl Reopened {
    /// With paths to where the project is now.
    fn stored_report(&self) -> Result<Report> {
        let mut report: Report = serde_yaml::from_slice(&self.log.attachment(REPORT)?)
            .map_err(|error| Error::caused("run.unreadable", REPORT, &error))?;
        let Report { report_path, summary_path, patch_path, handoff_path, partial_report_path, .. } = &mut report;
        for path in [report_path, summary_path, patch_path, handoff_path, partial_report_path].into_iter().flatten() {
            *path = self.log.path(&path.file_name().unwrap_or_default().to_string_lossy());
        }
        Ok(report)
    }

    fn expect_waiting(&self) -> Result<()> {
        let Record { id, run, .. } = &self.record;
        if run.is_asking && run.replay_of().is_none() {
            return Ok(());
        }
        let error = Error::new("run.not_waiting", format!("{id} is {}, and not waiting for a person", run.status()));
        Err(match run.status() {
            RunStatus::Interrupted => error.with_hint(format!("go on with `codegenie runs resume {id}`")),
            _ => error,
        })
    }
}

/// Ends a run that was killed between its branch and its report, and that this planner cannot derive again.
fn finish_written(journal: &Journal) -> Result<Report> {
    if journal.folds().run.state() != StateId::Completed {
        journal.append(Event::Moved { to: State::Completed { report_path: REPORT.to_owned() } })?;
    }
    let folds = journal.folds();
    let mut report = folds.report.clone();
    report.passed = !folds.run.grants.iter().any(|it| matches!(it, RiskSignal::FailingTests | RiskSignal::RedBaseline));
    drop(folds);
    report::note(
        &mut report,
        "the run was killed before it listed what its branch fixes; scan the branch to see".into(),
    );
    Ok(store(journal, report, OutcomeKind::Validated, None))
}

fn offline(why: &str) -> Error {
    Error::new("run.not_replayable", format!("{why}, and a replay uses no network"))
        .with_hint("--skip-validation takes the recorded results instead")
}

fn is_a_replay(run: WorkflowId) -> Error {
    Error::new("run.replayed", format!("{run} is a replay, and nothing follows one")).with_hint("name the original run")
}

/// The report on a run that was left as it is.
fn refusal(run: WorkflowId, error: Error) -> Report {
    let mut report = Report::new(SCHEMA_VERSION, run, OutcomeKind::Failed);
    report.reason =
        (error.escalation() == Some(Escalation::AuditChainCorrupted)).then_some(Reason::CheckpointIntegrity);
    report.error = Some(error);
    report
}
