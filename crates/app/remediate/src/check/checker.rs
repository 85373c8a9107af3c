//! Installs and tests one tree in the jail. A check is recorded whole, so one that was cut short is run again.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use codegenie_ledger::{Event, Question, Tree};
use codegenie_ports::{Finished, Install, InstallMode, Installation, SubprocessJail, TestCommand, TestRun};
use codegenie_types::{Digest, Error, FailureReason, Result, Signal, SignalKind, text};

use super::result::{CheckRun, Installed, Vacuous};
use super::{hints, redaction};
use crate::candidate::transform::Transform;
use crate::options::Settings;
use crate::record::journal::Journal;
use crate::record::manager::RecordedManager;
use crate::stages::Stage;

pub(crate) struct Checker {
    pub manager: Arc<RecordedManager>,
    pub journal: Arc<Journal>,
    count: AtomicUsize,
    test_runs: AtomicUsize,
    last_log: Mutex<String>,
    /// How often each tree has been tried in each way.
    repeats: Mutex<HashMap<Digest, usize>>,
}

/// What to try.
pub(crate) struct CheckRequest<'a> {
    pub tree: Tree,
    pub transform: &'a Transform,
    /// The keys of some lock entries.
    pub watched: &'a [String],
    /// The key of a lock entry whose documents are wanted.
    pub studied: Option<&'a str>,
    pub is_worth_testing: &'a (dyn Fn(&Installed) -> bool + Sync),
}

impl CheckRun {
    /// Whether it went as far as `request` asks.
    fn answers(&self, request: &CheckRequest) -> bool {
        let was_tested = self.signals.iter().any(|signal| signal.kind == SignalKind::Tests);
        self.installed.as_ref().is_none_or(|installed| (request.is_worth_testing)(installed) == was_tested)
    }
}

impl Checker {
    pub(crate) fn new(jail: Arc<dyn SubprocessJail>, settings: Settings, journal: Arc<Journal>) -> Arc<Self> {
        let is_trial = |event: &&Event| matches!(event, Event::Observed { question: Question::Trial, .. });
        // The logs of an earlier plan keep their numbers.
        let earlier = journal.state().past.iter().filter(is_trial).count();
        Arc::new(Self {
            manager: Arc::new(RecordedManager::new(jail, settings, journal.clone())),
            journal,
            count: AtomicUsize::new(earlier),
            repeats: Mutex::default(),
            test_runs: AtomicUsize::new(0),
            last_log: Mutex::default(),
        })
    }

    /// How many finished checks ran the tests.
    pub(crate) fn test_runs(&self) -> usize {
        self.test_runs.load(Ordering::Relaxed)
    }

    pub(crate) async fn run(&self, request: CheckRequest<'_>) -> Result<CheckRun> {
        let number = self.count.fetch_add(1, Ordering::Relaxed) + 1;
        let key = Digest::of([request.tree.to_string(), request.transform.digest().to_string()]);
        let way = self.way(key, &request);
        let ask = async {
            let toolchain = self.manager.started(request.transform.base()).await?.toolchain();
            let inputs = Some(Digest::of([way.to_string(), toolchain]));
            let earlier = self.journal.earlier_answers::<CheckRun>(Question::Trial, key)?;
            match earlier.into_iter().find(|check| check.inputs == inputs && check.answers(&request)) {
                Some(check) => self.announce(request.tree, check),
                None => Ok(CheckRun { inputs, ..self.in_time(number, &request).await? }),
            }
        };
        let check = self.journal.observe(Question::Trial, key, ask).await?;
        self.test_runs.fetch_add(usize::from(check.loaded.is_some()), Ordering::Relaxed);
        self.last_log.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&check.log);
        Ok(check)
    }

    /// A hash of what is tried and how. The tests' command and the jail are the same throughout a run. A repeat is
    /// another check, since it is there to show whether the first was flaky.
    fn way(&self, key: Digest, CheckRequest { transform, watched, studied, .. }: &CheckRequest) -> Digest {
        let mode = if transform.install_mode == InstallMode::Clean { "clean" } else { "reused" };
        let way = Digest::of([&key.to_string(), mode, &watched.join("\n"), studied.unwrap_or_default()]);
        let mut repeats = self.repeats.lock().unwrap_or_else(PoisonError::into_inner);
        let repeat = repeats.entry(way).and_modify(|count| *count += 1).or_default();
        Digest::of([way.to_string(), repeat.to_string()])
    }

    /// Puts an earlier plan's check on record as this one's, though nothing starts.
    fn announce(&self, tree: Tree, check: CheckRun) -> Result<CheckRun> {
        for signal in check.signals.iter().cloned() {
            self.journal.emit(match signal.kind {
                SignalKind::Tests => Event::TestStageOutcome { tree, signal, started: false },
                _ => Event::InstallStageOutcome { tree, signal, notes: Vec::new() },
            })?;
        }
        Ok(check)
    }

    /// The [`CheckRun::log`] of the latest check, for a caller that gets only a validator's verdict.
    pub(crate) fn last_log(&self) -> String {
        self.last_log.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// The signal that the `unchanged` project fails, if it fails one. Its install is the first of any that are reused,
    /// and so a clean one either way.
    pub(crate) async fn baseline(&self, unchanged: &Transform, may_reuse: bool) -> Result<Option<Signal>> {
        let unchanged = unchanged.installed(if may_reuse { InstallMode::Reused } else { InstallMode::Clean });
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
        let request = CheckRequest {
            tree: Tree::Baseline,
            transform: unchanged,
            watched: &[],
            studied: None,
            is_worth_testing: &|_| with_tests,
        };
        Ok(self.run(request).await?.signals)
    }

    /// Past the validate stage's timeout the jail is killed, and whichever command it was running has failed.
    async fn in_time(&self, number: usize, request: &CheckRequest<'_>) -> Result<CheckRun> {
        let timeout = self.manager.options().stages.validate.timeout.unwrap_or(Duration::MAX);
        let mut check = CheckRun::default();
        if let Ok(finished) = tokio::time::timeout(timeout, self.conduct(number, request, &mut check)).await {
            return finished.map(|()| check);
        }
        let tree = request.tree;
        let seconds = timeout.as_secs();
        self.journal.emit(Event::StageTimedOut { stage: Stage::Validate.to_string(), seconds })?;
        let kind = if check.installed.is_some() { SignalKind::Tests } else { SignalKind::Install };
        let detail = format!("the install and the tests together took more than {seconds} s");
        let mut signal = Signal::fail(kind, FailureReason::TimedOut, detail);
        signal
            .failure
            .iter_mut()
            .for_each(|it| it.hint = Some("raise stages.validate.timeout_seconds in config.yaml".into()));
        check.signals.push(signal.clone());
        check.loaded = (kind == SignalKind::Tests).then(BTreeSet::new);
        self.journal.emit(match kind {
            SignalKind::Tests => Event::TestStageOutcome { tree, signal, started: true },
            _ => Event::InstallStageOutcome { tree, signal, notes: Vec::new() },
        })?;
        Ok(check)
    }

    async fn conduct(&self, number: usize, request: &CheckRequest<'_>, check: &mut CheckRun) -> Result<()> {
        let settings = &self.manager.settings;
        if let Some(name) = settings.env.iter().find(|name| !settings.options.openings.env.contains_key(*name)) {
            return Err(Error::new(
                "env.unset",
                format!("the run passes {name} to the jail, and its value was not stored"),
            )
            .with_hint(format!(
                "give it again, with --env {name}{}",
                if settings.options.exported.contains(name) { "" } else { "=VALUE" }
            )));
        }
        let (signal, installation) = self.install(number, request, &mut check.log).await?;
        check.signals.push(signal);
        let Some(installation) = installation else { return Ok(()) };
        check.documents = request.studied.map(|key| installation.documents(key)).unwrap_or_default();
        let packages = installation.packages().to_vec();
        let peer_conflict = installation.new_peer_conflict().map(Into::into);
        if (request.is_worth_testing)(check.installed.insert(Installed { packages, peer_conflict })) {
            self.test(number, request, &*installation, check).await?;
        }
        Ok(())
    }

    async fn install(
        &self,
        number: usize,
        request: &CheckRequest<'_>,
        log: &mut String,
    ) -> Result<(Signal, Option<Box<dyn Installation>>)> {
        let CheckRequest { tree, transform, .. } = *request;
        self.journal.progress(&format!("Installing {} in the jail", named(tree)));
        let manager = self.manager.started(transform.base()).await?;
        let (signal, installation) = match manager.install(transform.contents(), transform.install_mode).await? {
            Install::Installed(installation) => {
                let kind = if transform.install_mode == InstallMode::Clean { "a clean" } else { "an incremental" };
                let count = text::counted(installation.packages().len(), "package", "packages");
                (Signal::pass(SignalKind::Install, format!("{kind} install of {count} succeeded")), Some(installation))
            }
            Install::Failed(run) => (self.judge(number, request, SignalKind::Install, "the install", run, log)?, None),
        };
        let notes = installation.as_ref().map(|installation| installation.notes().to_vec()).unwrap_or_default();
        self.journal.emit(Event::InstallStageOutcome { tree, signal: signal.clone(), notes })?;
        Ok((signal, installation))
    }

    async fn test(
        &self,
        number: usize,
        request: &CheckRequest<'_>,
        installation: &dyn Installation,
        check: &mut CheckRun,
    ) -> Result<()> {
        let tree = request.tree;
        let config = &request.transform.base().found.config;
        let chosen = self.manager.options().test_command.as_ref().or(config.test_command.as_ref());
        let chosen = chosen.filter(|line| !line.trim().is_empty()).cloned().map(TestCommand);
        let Some(command) = chosen.or_else(|| installation.test_command()) else {
            let signal = Signal::pass(SignalKind::Tests, "none ran: the project has no test script");
            check.signals.push(signal.clone());
            return self.journal.emit(Event::TestStageOutcome { tree, signal, started: false });
        };
        let again = (self.test_runs() > 0).then(|| format!(" (run {})", self.test_runs() + 1));
        self.journal.progress(&format!("Testing {} in the jail{}", named(tree), again.unwrap_or_default()));
        let start = Instant::now();
        let TestRun { finished, loaded, read_source } = installation.test(&command, request.watched).await?;
        let signal =
            self.judge(number, request, SignalKind::Tests, &format!("`{}`", command.0), finished, &mut check.log)?;
        if signal.passed() && loaded.is_empty() && !read_source {
            check.vacuous = Some(Vacuous::RanNothing);
        } else if signal.passed() && !loaded.is_empty() && request.transform.install_mode == InstallMode::Clean {
            // Only a clean install's pass becomes a branch. Tests that hang without a package have not passed.
            self.journal.progress("Checking that the tests can fail");
            let timeout = (2 * start.elapsed() + Duration::from_secs(5)).min(self.manager.options().limits.tests);
            let passes = installation.passes_when_broken(&command, &Vec::from_iter(loaded.clone()), timeout).await?;
            check.vacuous = passes.map_or(Some(Vacuous::NotShown), |passes| passes.then_some(Vacuous::PassWhenBroken));
        }
        check.signals.push(signal.clone());
        check.loaded = Some(loaded.into_iter().collect());
        self.journal.emit(Event::TestStageOutcome { tree, signal, started: true })
    }

    /// Keeps the command's log, without the secrets that the user passed in, and makes a signal of it.
    fn judge(
        &self,
        number: usize,
        request: &CheckRequest,
        kind: SignalKind,
        what: &str,
        mut finished: Finished,
        log: &mut String,
    ) -> Result<Signal> {
        let options = self.manager.options();
        let project = request.transform.base().checkout.location();
        for text in finished.cause.iter_mut().chain([&mut finished.run.output]) {
            *text = redaction::redact(text, &options.openings, project);
        }
        let run = &finished.run;
        self.journal.attach(&format!("{number:02}-{}-{kind}.log", request.tree), run.output.as_bytes())?;
        Ok(if run.succeeded() {
            Signal::pass(kind, format!("{what} passed"))
        } else {
            log.extend(options.repair.then_some(&*run.output));
            hints::failure(kind, what, &finished, options, project)
        })
    }
}

fn named(tree: Tree) -> &'static str {
    match tree {
        Tree::Candidate => "the fix",
        Tree::Baseline => "the unchanged project",
    }
}
