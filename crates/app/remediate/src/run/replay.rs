//! Derives a stored run again, as a new one.

use std::path::Path;

use codegenie_ledger::Event;
use codegenie_types::{Error, OutcomeKind, Replay, Result, WorkflowId};

use super::attend::{attend, conclude_with};
use super::orchestrator::Orchestrator;
use super::recheck::Recheck;
use crate::fix::context::Person;
use crate::record::journal::{Mode, PLANNER_REVISION, Validation};
use crate::report::finish::store;
use crate::scan::no_advisories::NoAdvisories;

impl Orchestrator {
    /// The replay of the run `original` is the run `id`. It reaches no host and writes no branch.
    pub async fn replay(
        &self,
        repo: &Path,
        original: WorkflowId,
        id: WorkflowId,
        validation: Validation,
        interrupt: impl Future<Output = ()>,
    ) -> Result<Replay> {
        let record = self.reopen(repo, original)?.record;
        let mut start = self.recall(repo, &record)?;
        if start.settings.options.dry_run {
            return Err(Error::new("run.not_replayable", format!("{original} was a dry run, which keeps no evidence")));
        }
        let needed = start.settings.options.openings.hosts.iter().find(|host| !host.is_loopback());
        if let Some(host) = needed.filter(|_| validation == Validation::Repeat) {
            return Err(offline(&format!("{original} let its jail reach {}", host.name())));
        }
        start.request.replay_of = Some(original);
        start.settings.capabilities = start.settings.capabilities.only_registries([""; 0]).without_git_writes();

        let journal = self.new_journal(id, Mode::Replay(original, validation));
        let events = || record.events.entries.iter().map(|entry| &entry.event);
        let was_replanned = events().any(|it| matches!(it, Event::Replanned { .. }));
        let report = if start.request.planner == PLANNER_REVISION && !was_replanned {
            journal.load(events().cloned(), 0)?;
            self.begin(&journal, repo, &start.request)?;
            let walk = self.walk(&journal, start, Person::default());
            conclude_with(&journal, attend(&journal, walk.run(None), interrupt).await).report().clone()
        } else {
            let base = self.base(&record, &start, &NoAdvisories);
            self.begin(&journal, repo, &start.request)?;
            let checker = self.unrecorded_checker(id, start.settings);
            let work = async {
                let Some(base) = base? else { return Ok(()) };
                Recheck { journal: &journal, base, checker: &checker, validation }.run(record).await
            };
            match attend(&journal, work, interrupt).await {
                Ok(()) => {
                    let report = journal.state().report.clone();
                    store(&journal, report, OutcomeKind::NotApplicable, None)
                }
                Err(error) => conclude_with(&journal, Err(error)).report().clone(),
            }
        };
        match report.error.filter(|_| report.kind == OutcomeKind::Failed) {
            Some(error) if error.id() == "capability.denied" => Err(offline("a package is no longer in the cache")),
            Some(error) => Err(error),
            None => {
                let state = journal.state();
                Ok(Replay::new(id, original, journal.is_synthetic(), state.matched, state.divergence.clone()))
            }
        }
    }
}

fn offline(why: &str) -> Error {
    Error::new("run.not_replayable", format!("{why}, and a replay uses no network"))
        .with_hint("--skip-validation takes the recorded results instead")
}
