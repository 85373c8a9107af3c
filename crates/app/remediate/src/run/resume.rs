//! Takes over a stored run: to resume, approve or reject it.

use std::path::Path;
use std::sync::{Arc, Mutex};

use codegenie_ledger::{Event, Record, State, Unrecoverable};
use codegenie_ports::{Checkout, Plugin, RunLog, VulnIndex};
use codegenie_types::{
    Error, Escalation, OutcomeKind, Reason, Report, Result, RiskSignal, RunStatus, SCHEMA_VERSION, StateId, WorkflowId,
};
use serde::Deserialize;

use super::attend::{attend, conclude_with};
use super::orchestrator::Orchestrator;
use super::project::{open, runs_command};
use crate::candidate::base::BaseProject;
use crate::candidate::transform::Transform;
use crate::fix::approve::decline;
use crate::fix::context::{Consent, Person};
use crate::fix::proposal::Proposal;
use crate::fix::stored_proposal::StoredProposal;
use crate::fix::walk::Start;
use crate::options::Settings;
use crate::record::fold;
use crate::record::journal::{Journal, Mode};
use crate::report::ending::{CheckedChange, Ending};
use crate::report::finish::{self, REPORT, conclude, store};
use crate::scan::discovery;
use crate::scan::triage::Scope;

/// A run that has verified, and whose project is locked.
pub(super) struct Reopened {
    log: Arc<dyn RunLog>,
    pub record: Record,
    head: Option<Arc<dyn Checkout>>,
}

impl Orchestrator {
    /// Goes on from where the run stopped. One that is over gives its report again.
    pub async fn resume(&self, repo: &Path, run: WorkflowId, interrupt: impl Future<Output = ()>) -> Report {
        self.go_on(repo, run, false, interrupt).await.unwrap_or_else(|error| refusal(run, error))
    }

    /// Says yes to the question that the run is waiting on, and goes on.
    pub async fn approve(&self, repo: &Path, run: WorkflowId, interrupt: impl Future<Output = ()>) -> Report {
        self.go_on(repo, run, true, interrupt).await.unwrap_or_else(|error| refusal(run, error))
    }

    /// Ends a waiting run. That derives nothing, so it works even where the run could not go on.
    pub fn reject(&self, repo: &Path, run: WorkflowId) -> Result<Report> {
        let reopened = self.reopen(repo, run)?;
        reopened.expect_waiting(repo)?;
        let journal = self.journal(&reopened, Mode::Record, usize::MAX)?;
        let mut report = finish::stored(&*reopened.log).unwrap_or_else(|_| journal.state().report.clone());
        report.error = Some(decline(&journal, self.person_at(repo, reopened.head.as_ref()).name)?);
        (report.reason, report.resumable) = (Some(Reason::ManifestRejected), false);
        (report.detail, report.hint, report.handoff_path) = (None, None, None);
        Ok(store(&journal, report, OutcomeKind::Failed, None))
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
            reopened.expect_waiting(repo)?;
        }
        match (stored.status(), stored.end) {
            _ if stored.replay_of().is_some() => return Err(is_a_replay(run)),
            (RunStatus::Completed | RunStatus::Failed, Some(_)) => return finish::stored(&*reopened.log),
            (RunStatus::Failed, None) => return self.finish_failed(&reopened),
            _ => {}
        }
        let start = self.recall(repo, &reopened.record)?;
        let (stored, settled) = StoredProposal::find(&reopened.record, &*reopened.log, &*start.checkout)?.unzip();
        let mut proposal = None;
        let index = &*self.ports.index;
        if let Some(plugin) = self.plugin(&reopened.record, &start)? {
            index.fetch(plugin.ecosystem()).await;
        }
        if let Some(StoredProposal { fix, concerns, stop }) = stored
            && let Some(base) = self.base(&reopened.record, &start, index)?
        {
            let transform = Transform::of_files(base, fix.locked.clone(), fix.source_edits.clone(), index)?;
            proposal = Some(Proposal { subject: CheckedChange { transform, fix }, concerns, stop });
        }
        let mode = if start.settings.options.dry_run { Mode::DryRun } else { Mode::Record };
        let journal = self.journal(&reopened, mode, settled.unwrap_or(0))?;
        let consent = Mutex::new(if is_approved { Consent::Given } else { Consent::None });
        let person = Person { consent, ..self.person_at(repo, reopened.head.as_ref()) };
        match attend(&journal, self.walk(&journal, start, person).run(proposal), interrupt).await {
            Err(error) if error.id() == "run.written" => finish_written(&journal),
            ending => Ok(conclude_with(&journal, ending).report().clone()),
        }
    }

    /// The project at the run's base commit, as its own plugin reads it. `None` if the run never got that far.
    pub(super) fn base(
        &self,
        record: &Record,
        start: &Start,
        index: &dyn VulnIndex,
    ) -> Result<Option<Arc<BaseProject>>> {
        let Some(plugin) = self.plugin(record, start)? else { return Ok(None) };
        let scope = Scope::of(&start.request, &start.settings.options);
        BaseProject::read(start.checkout.clone(), plugin.clone(), scope, index).map(|base| Some(Arc::new(base)))
    }

    fn plugin(&self, record: &Record, start: &Start) -> Result<Option<&Arc<dyn Plugin>>> {
        let events = record.events.entries.iter().rev().map(|entry| &entry.event);
        let name = events.skip_while(|it| !matches!(it, Event::BundleBuilt { .. })).find_map(|event| match event {
            Event::PluginResolved { plugin } => Some(plugin.as_str()),
            _ => None,
        });
        name.map(|name| discovery::require(&self.ports.plugins, &*start.checkout, Some(name))).transpose()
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

    pub(super) fn reopen(&self, repo: &Path, run: WorkflowId) -> Result<Reopened> {
        let head = open(&*self.ports.git, repo)?.ok();
        let (log, record) = self.ports.events.reopen(repo, run)?;
        Ok(Reopened { log, record, head })
    }

    fn journal(&self, Reopened { log, record, .. }: &Reopened, mode: Mode, settled: usize) -> Result<Arc<Journal>> {
        let journal = self.new_journal(record.id, mode);
        _ = journal.log.set(log.clone());
        journal.load(record.events.entries.iter().map(|entry| entry.event.clone()), settled)?;
        Ok(journal)
    }

    pub(super) fn recall(&self, repo: &Path, record: &Record) -> Result<Start> {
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
        Ok(Start { checkout, request, settings })
    }
}

impl Reopened {
    fn expect_waiting(&self, repo: &Path) -> Result<()> {
        let Record { id, run, .. } = &self.record;
        if run.is_asking && run.replay_of().is_none() {
            return Ok(());
        }
        let error = Error::new("run.not_waiting", format!("{id} is {}, and not waiting for a person", run.status()));
        Err(match run.status() {
            RunStatus::Interrupted => error.with_hint(format!("go on with `{} resume {id}`", runs_command(repo))),
            _ => error,
        })
    }
}

/// Ends a run that was killed between its branch and its report, and that this planner cannot derive again.
fn finish_written(journal: &Journal) -> Result<Report> {
    if journal.state().run.state() != StateId::Completed {
        journal.append(Event::Moved { to: State::Completed { report_path: REPORT.to_owned() } })?;
    }
    let state = journal.state();
    let mut report = state.report.clone();
    report.passed = !state.run.grants.iter().any(|it| matches!(it, RiskSignal::FailingTests | RiskSignal::RedBaseline));
    drop(state);
    fold::note(&mut report, "the run was killed before it listed what its branch fixes; scan the branch to see".into());
    Ok(store(journal, report, OutcomeKind::Validated, None))
}

fn is_a_replay(run: WorkflowId) -> Error {
    Error::new("run.replayed", format!("{run} is a replay, and nothing follows one")).with_hint("name the original run")
}

/// The report on a run that was left as it is.
pub fn refusal(run: WorkflowId, error: Error) -> Report {
    let mut report = Report::new(SCHEMA_VERSION, run, OutcomeKind::Failed);
    report.reason =
        (error.escalation() == Some(Escalation::AuditChainCorrupted)).then_some(Reason::CheckpointIntegrity);
    report.error = Some(error);
    report
}
