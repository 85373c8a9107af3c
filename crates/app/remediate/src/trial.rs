//! Installs and tests one tree in the jail. A trial is recorded whole, so one that was cut short is run again.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use codegenie_ledger::{Event, Question, Tree};
use codegenie_plan::Pin;
use codegenie_ports::{Document, Freshness, Install, Installation, JailRun, TestCommand, TestRun};
use codegenie_types::{Digest, Error, FailureReason, Result, Signal, SignalKind, text};
use serde::{Deserialize, Serialize};

use crate::bundle::Bundle;
use crate::journal::Journal;
use crate::workflow::Stage;
use crate::workshop::Workshop;
use crate::{Transform, advice, secrets};

pub(crate) struct Trials {
    workshop: Arc<Workshop>,
    journal: Arc<Journal>,
    count: AtomicUsize,
    test_runs: AtomicUsize,
    last_log: Mutex<String>,
}

/// What came of a trial, as it is stored.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Trial {
    /// `install`, and then `tests` if it got that far.
    pub signals: Vec<Signal>,
    pub installed: Option<Installed>,
    /// The watched lock entries that the tests loaded. `None` if no tests ran.
    pub loaded: Option<BTreeSet<String>>,
    /// All that is kept of a failed command's output. Only a run that may repair needs it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<Document>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Installed {
    pub packages: Vec<Pin>,
    pub peer_conflict: Option<String>,
}

/// What to try.
pub(crate) struct Subject<'a> {
    pub tree: Tree,
    pub transform: &'a Transform,
    /// The keys of some lock entries.
    pub watched: &'a [String],
    /// The key of a lock entry whose documents are wanted.
    pub studied: Option<&'a str>,
    pub is_worth_testing: &'a (dyn Fn(&Installed) -> bool + Sync),
}

impl Trials {
    pub(crate) fn new(workshop: Arc<Workshop>, journal: Arc<Journal>) -> Self {
        Self {
            workshop,
            journal,
            count: AtomicUsize::new(0),
            test_runs: AtomicUsize::new(0),
            last_log: Mutex::default(),
        }
    }

    /// How many finished trials ran the tests.
    pub(crate) fn test_runs(&self) -> usize {
        self.test_runs.load(Ordering::Relaxed)
    }

    pub(crate) async fn run(&self, subject: Subject<'_>) -> Result<Trial> {
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let key = Digest::of([subject.tree.to_string(), subject.transform.digest().to_string()]);
        let trial = self.journal.observe(Question::Trial, key, self.in_time(number, &subject)).await?;
        self.test_runs.fetch_add(usize::from(trial.loaded.is_some()), Ordering::Relaxed);
        self.last_log.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&trial.log);
        Ok(trial)
    }

    /// The [`Trial::log`] of the latest trial, for a caller that gets only a validator's verdict.
    pub(crate) fn last_log(&self) -> String {
        self.last_log.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The signal that the `unchanged` project fails, if it fails one. Its install is the first of any that are reused,
    /// and so a clean one either way.
    pub(crate) async fn baseline(&self, unchanged: &Transform, may_reuse: bool) -> Result<Option<Signal>> {
        let unchanged = unchanged.installed(if may_reuse { Freshness::Reused } else { Freshness::Clean });
        let red = self.first_failure(&unchanged, true).await?;
        // A search is worth a second try at tests that may only be flaky. A limit or a denial would just repeat.
        let may_be_flaky = |it: &Signal| {
            it.kind == SignalKind::Tests
                && it.failure.as_ref().is_some_and(|it| it.reason == FailureReason::CommandFailed)
        };
        if !(may_reuse && red.as_ref().is_some_and(may_be_flaky)) {
            return Ok(red);
        }
        let red = self.first_failure(&unchanged, true).await?;
        red.is_none().then(|| self.journal.emit(Event::FlakyTestsSeen)).transpose()?;
        Ok(red)
    }

    pub(crate) async fn first_failure(&self, unchanged: &Transform, with_tests: bool) -> Result<Option<Signal>> {
        Ok(self.unchanged(unchanged, with_tests).await?.into_iter().find(|signal| !signal.passed()))
    }

    pub(crate) async fn unchanged(&self, unchanged: &Transform, with_tests: bool) -> Result<Vec<Signal>> {
        let subject = Subject {
            tree: Tree::Baseline,
            transform: unchanged,
            watched: &[],
            studied: None,
            is_worth_testing: &|_| with_tests,
        };
        Ok(self.run(subject).await?.signals)
    }

    /// Past the validate stage's timeout the jail is killed, and whichever command it was running has failed.
    async fn in_time(&self, number: usize, subject: &Subject<'_>) -> Result<Trial> {
        let timeout = self.workshop.options().stages.validate.timeout.unwrap_or(Duration::MAX);
        let mut trial = Trial::default();
        if let Ok(finished) = tokio::time::timeout(timeout, self.conduct(number, subject, &mut trial)).await {
            return finished.map(|()| trial);
        }
        let (tree, seconds) = (subject.tree, timeout.as_secs());
        self.journal.emit(Event::StageTimedOut { stage: Stage::Validate.to_string(), seconds })?;
        let kind = if trial.installed.is_some() { SignalKind::Tests } else { SignalKind::Install };
        let detail = format!("the install and the tests together took more than {seconds} s");
        let mut signal = Signal::fail(kind, FailureReason::TimedOut, detail);
        signal.failure.iter_mut().for_each(|it| it.hint = Some("a higher stages.validate.timeout_seconds".into()));
        trial.signals.push(signal.clone());
        trial.loaded = (kind == SignalKind::Tests).then(BTreeSet::new);
        self.journal.emit(match kind {
            SignalKind::Tests => Event::TestStageOutcome { tree, signal, started: true },
            _ => Event::InstallStageOutcome { tree, signal, notes: Vec::new() },
        })?;
        Ok(trial)
    }

    async fn conduct(&self, number: usize, subject: &Subject<'_>, trial: &mut Trial) -> Result<()> {
        let settings = &self.workshop.settings;
        if let Some(name) = settings.env.iter().find(|name| !settings.options.openings.env.contains_key(*name)) {
            return Err(Error::new(
                "env.unset",
                format!("the run passes {name} to the jail, and its value was not stored"),
            )
            .with_hint(format!("give it again, with --env {name}")));
        }
        let (signal, installation) = self.install(number, subject, &mut trial.log).await?;
        trial.signals.push(signal);
        let Some(installation) = installation else { return Ok(()) };
        trial.documents = subject.studied.map(|key| installation.documents(key)).unwrap_or_default();
        let (packages, peer_conflict) =
            (installation.packages().to_vec(), installation.new_peer_conflict().map(Into::into));
        if (subject.is_worth_testing)(trial.installed.insert(Installed { packages, peer_conflict })) {
            let (signal, loaded) = self.test(number, subject, &*installation, &mut trial.log).await?;
            trial.signals.push(signal);
            trial.loaded = loaded;
        }
        Ok(())
    }

    async fn install(
        &self,
        number: usize,
        subject: &Subject<'_>,
        log: &mut String,
    ) -> Result<(Signal, Option<Box<dyn Installation>>)> {
        let Subject { tree, transform, .. } = *subject;
        self.journal.progress(&format!("Installing {} in the jail", named(tree)));
        let manager = self.workshop.manager(transform.bundle()).await?;
        let (signal, installation) = match manager.install(transform.contents(), transform.freshness).await? {
            Install::Installed(installation) => {
                let kind = if transform.freshness == Freshness::Clean { "a clean" } else { "an incremental" };
                let count = text::counted(installation.packages().len(), "package", "packages");
                (Signal::pass(SignalKind::Install, format!("{kind} install of {count} succeeded")), Some(installation))
            }
            Install::Failed(run) => (self.judge(number, subject, SignalKind::Install, "the install", run, log)?, None),
        };
        let notes = installation.as_ref().map(|installation| installation.notes().to_vec()).unwrap_or_default();
        self.journal.emit(Event::InstallStageOutcome { tree, signal: signal.clone(), notes })?;
        Ok((signal, installation))
    }

    async fn test(
        &self,
        number: usize,
        subject: &Subject<'_>,
        installation: &dyn Installation,
        log: &mut String,
    ) -> Result<(Signal, Option<BTreeSet<String>>)> {
        let (tree, Bundle { config, .. }) = (subject.tree, subject.transform.bundle());
        let chosen = self.workshop.options().test_command.as_ref().or(config.test_command.as_ref());
        let chosen = chosen.filter(|line| !line.trim().is_empty()).cloned().map(TestCommand);
        let (signal, loaded) = match chosen.or_else(|| installation.test_command()) {
            Some(command) => {
                let again = (self.test_runs() > 0).then(|| format!(" (run {})", self.test_runs() + 1));
                self.journal.progress(&format!("Testing {} in the jail{}", named(tree), again.unwrap_or_default()));
                let TestRun { run, loaded } = installation.test(&command, subject.watched).await?;
                let signal = self.judge(number, subject, SignalKind::Tests, &format!("`{}`", command.0), run, log)?;
                (signal, Some(loaded.into_iter().collect()))
            }
            None => (Signal::pass(SignalKind::Tests, "none ran: the project has no test script"), None),
        };
        self.journal.emit(Event::TestStageOutcome { tree, signal: signal.clone(), started: loaded.is_some() })?;
        Ok((signal, loaded))
    }

    /// Keeps the command's log, without the secrets that the user passed in, and makes a signal of it.
    fn judge(
        &self,
        number: usize,
        subject: &Subject,
        kind: SignalKind,
        what: &str,
        mut run: JailRun,
        log: &mut String,
    ) -> Result<Signal> {
        let (options, project) = (self.workshop.options(), subject.transform.bundle().checkout.location());
        run.output = secrets::redact(&run.output, &options.openings, project);
        self.journal.attach(&format!("{number:02}-{}-{kind}.log", subject.tree), run.output.as_bytes())?;
        Ok(if run.succeeded() {
            Signal::pass(kind, format!("{what} passed"))
        } else {
            log.extend(options.repair.then_some(&*run.output));
            advice::failure(kind, what, &run, &options.limits, project)
        })
    }
}

fn named(tree: Tree) -> &'static str {
    match tree {
        Tree::Candidate => "the fix",
        Tree::Baseline => "the unchanged project",
    }
}
