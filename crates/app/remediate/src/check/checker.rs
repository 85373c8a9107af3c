//! A run's checks. Each is recorded whole, so one that was cut short is run again, and one that is done never is.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_ledger::{Event, Question, Tree};
use codegenie_ports::{InstallMode, SubprocessJail};
use codegenie_types::{Digest, Result, SignalKind};
use serde_json::json;

use super::early::Early;
use super::redaction::Secrets;
use super::request::CheckRequest;
use super::result::CheckRun;
use super::standard::{Baseline, Standard};
use super::trial::{Trial, log_name};
use crate::candidate::transform::Transform;
use crate::options::Settings;
use crate::record::journal::{Journal, Mode};
use crate::record::manager::RecordedManager;

pub(crate) struct Checker {
    pub manager: Arc<RecordedManager>,
    pub journal: Arc<Journal>,
    pub early: Early,
    /// Whether it works ahead for another, which takes its checks from `early`.
    is_early: bool,
    count: AtomicUsize,
    test_runs: AtomicUsize,
    /// How often each tree has been tried in each way.
    repeats: Mutex<HashMap<Digest, usize>>,
    baseline: Mutex<Baseline>,
    /// Whether each of the unchanged project's lock entries that was imported could be.
    loaded_before: Mutex<HashMap<String, bool>>,
}

/// Under which the checks of a tree are on record.
pub(crate) fn key(tree: Tree, transform: &Transform) -> Digest {
    Digest::of([tree.to_string(), transform.digest().to_string()])
}

impl Checker {
    pub(crate) fn new(jail: Arc<dyn SubprocessJail>, settings: Settings, journal: Arc<Journal>) -> Arc<Self> {
        Arc::new(Self::with(Arc::new(RecordedManager::new(jail, settings, journal.clone())), journal))
    }

    /// Another with the same package manager, that writes and says nothing.
    pub(super) fn off_the_record(&self) -> Self {
        let journal = Journal::new(self.journal.id, Mode::DryRun, Arc::new(|_| {}));
        Self { is_early: true, ..Self::with(self.manager.clone(), Arc::new(journal)) }
    }

    fn with(manager: Arc<RecordedManager>, journal: Arc<Journal>) -> Self {
        let is_trial = |event: &&Event| matches!(event, Event::Observed { question: Question::Trial, .. });
        // The logs of an earlier plan keep their numbers.
        let earlier = journal.state().past.iter().filter(is_trial).count();
        Self {
            manager,
            journal,
            early: Early::default(),
            is_early: false,
            count: AtomicUsize::new(earlier),
            test_runs: AtomicUsize::new(0),
            repeats: Mutex::default(),
            baseline: Mutex::default(),
            loaded_before: Mutex::default(),
        }
    }

    /// How many finished checks ran the tests or the build.
    pub(crate) fn test_runs(&self) -> usize {
        self.test_runs.load(Ordering::Relaxed)
    }

    /// What a change is held to, by what is known of the unchanged project so far.
    pub(crate) fn standard(&self) -> Standard {
        self.baseline().standard()
    }

    pub(crate) async fn run(&self, request: CheckRequest<'_>) -> Result<CheckRun> {
        self.run_to(request, &self.standard()).await
    }

    pub(super) async fn run_to(&self, request: CheckRequest<'_>, standard: &Standard) -> Result<CheckRun> {
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let key = key(request.tree, request.transform);
        let way = self.way(key, &request, standard);
        let ask = async {
            let base = request.transform.base();
            let plan = self.manager.plan(base)?;
            let toolchain = self.manager.started_for(request.transform).await?.toolchain();
            let inputs = Digest::of([way.to_string(), toolchain, json!(plan).to_string()]);
            let earlier = self.journal.earlier_answers::<CheckRun>(Question::Trial, key)?;
            if let Some(check) = earlier.into_iter().find(|it| it.inputs == Some(inputs) && request.is_answered_by(it))
            {
                return self.announce(number, request.tree, check, false);
            }
            if let Some(check) = self.early.take(inputs).filter(|it| request.is_answered_by(it)) {
                return self.announce(number, request.tree, check, true);
            }
            let secrets = Secrets::of(&self.manager.options().openings, base.checkout.location());
            let (manager, journal, earlier_runs) = (&*self.manager, &*self.journal, self.test_runs());
            let trial = Trial { manager, journal, number, earlier_runs, request: &request, standard, plan, secrets };
            let check = trial.run().await?;
            Ok(CheckRun { inputs: Some(inputs), ..check })
        };
        let check = self.journal.observe(Question::Trial, key, ask).await?;
        self.test_runs
            .fetch_add(usize::from(check.loaded.is_some() || check.has(SignalKind::Build)), Ordering::Relaxed);
        if self.is_early {
            self.early.keep(check.clone());
        }
        Ok(check)
    }

    /// A hash of what is tried and how. The jail is the same throughout a run. A repeat is another check, since it is
    /// there to show whether the first was flaky.
    fn way(&self, key: Digest, request: &CheckRequest, standard: &Standard) -> Digest {
        let CheckRequest { transform, watched, imported, .. } = request;
        let is_clean = transform.install_mode == InstallMode::Clean;
        let way = Digest::of([json!([key, is_clean, watched, imported, standard]).to_string()]);
        let mut repeats = locked(&self.repeats);
        let repeat = repeats.entry(way).and_modify(|count| *count += 1).or_default();
        Digest::of([way.to_string(), repeat.to_string()])
    }

    /// Puts a check that is done on record, though nothing starts. One that `is_new` has not been on it before.
    fn announce(&self, number: usize, tree: Tree, check: CheckRun, is_new: bool) -> Result<CheckRun> {
        for (kind, output) in &check.logs {
            self.journal.attach(&log_name(number, tree, *kind), output.as_bytes())?;
        }
        check.signals.iter().try_for_each(|signal| self.journal.emit(check.event(tree, signal.clone(), is_new)))?;
        Ok(check)
    }

    pub(super) fn baseline(&self) -> MutexGuard<'_, Baseline> {
        locked(&self.baseline)
    }

    pub(super) fn loaded_before(&self) -> MutexGuard<'_, HashMap<String, bool>> {
        locked(&self.loaded_before)
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
