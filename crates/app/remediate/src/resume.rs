//! Takes over a stored run: to resume, approve, reject or replay it.

use std::path::Path;
use std::sync::Arc;

use codegenie_ledger::{Record, Request, State, Unrecoverable};
use codegenie_ports::{Checkout, RunLog};
use codegenie_types::{
    Error, Escalation, OutcomeKind, Reason, Replay, Report, Result, RunStatus, SCHEMA_VERSION, StateId, WorkflowId,
};
use serde::Deserialize;

use crate::conclude::{REPORT, conclude, store};
use crate::context::Settings;
use crate::journal::{Journal, Mode};
use crate::nodes::{Ending, decline};
use crate::orchestrator::{attend, open};
use crate::walk::Walk;
use crate::{Orchestrator, Validation};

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
        let journal = self.journal(&reopened, Mode::Record)?;
        journal.fast_forward()?;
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
        journal.load(record.events.entries.into_iter().map(|entry| entry.event))?;
        self.begin(&journal, checkout.location(), &request)?;
        let (person, is_approved) = (String::new(), false.into());
        let walk = Walk { orchestrator: &self, journal: &journal, checkout, request, settings, person, is_approved };
        let outcome = attend(&journal, walk.run(), interrupt).await;
        match outcome.report().error.clone().filter(|_| outcome.report().kind == OutcomeKind::Failed) {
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
        let journal = self.journal(&reopened, if settings.options.dry_run { Mode::DryRun } else { Mode::Record })?;
        let (person, is_approved) = (self.person(reopened.head.as_ref()), is_approved.into());
        let walk = Walk { orchestrator: self, journal: &journal, checkout, request, settings, person, is_approved };
        let work = async {
            let ending = walk.run().await?;
            let mut folds = journal.folds();
            let is_early = folds.has_tape() && !matches!(ending, Ending::Failed(_));
            if is_early { Err(folds.diverge(&"the end of the run".into())) } else { Ok(ending) }
        };
        Ok(attend(&journal, work, interrupt).await.report().clone())
    }

    /// Writes the report of a run that was killed after its last move.
    fn finish_failed(&self, reopened: &Reopened) -> Result<Report> {
        let journal = self.journal(reopened, Mode::Record)?;
        journal.fast_forward()?;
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

    fn journal(&self, Reopened { log, record, .. }: &Reopened, mode: Mode) -> Result<Arc<Journal>> {
        let journal = Journal::new(record.id, mode, self.observer.clone());
        _ = journal.log.set(log.clone());
        journal.load(record.events.entries.iter().map(|entry| entry.event.clone()))?;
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
