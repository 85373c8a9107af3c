//! Installs, builds and tests one tree in the jail.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use codegenie_ledger::{Event, Tree};
use codegenie_plan::Move;
use codegenie_ports::{Finished, Install, InstallMode, Installation, JailOutcome, Manual, Task, TaskRun};
use codegenie_types::{CheckPlan, Error, FailureReason, PackageName, Result, Signal, SignalKind, text};

use super::hints;
use super::redaction::Secrets;
use super::request::CheckRequest;
use super::result::{CheckRun, Installed, Vacuous};
use super::standard::{self, Bar, Standard};
use crate::record::journal::Journal;
use crate::record::manager::RecordedManager;
use crate::stages::Stage;

pub(super) struct Trial<'a> {
    pub manager: &'a RecordedManager,
    pub journal: &'a Journal,
    /// Its logs bear it.
    pub number: usize,
    /// How many checks before it ran the tests or the build.
    pub earlier_runs: usize,
    pub request: &'a CheckRequest<'a>,
    pub standard: &'a Standard,
    pub plan: CheckPlan,
    pub secrets: Secrets,
}

impl Trial<'_> {
    /// Past the validate stage's timeout the jail is killed, and whichever command it was running has failed.
    pub(super) async fn run(&self) -> Result<CheckRun> {
        let timeout = self.manager.options().stages.validate.timeout.unwrap_or(Duration::MAX);
        let mut check = CheckRun::default();
        if let Ok(finished) = tokio::time::timeout(timeout, self.conduct(&mut check)).await {
            return finished.map(|()| check);
        }
        let seconds = timeout.as_secs();
        self.journal.emit(Event::StageTimedOut { stage: Stage::Validate.to_string(), seconds })?;
        let kind = if check.installed.is_some() { SignalKind::Tests } else { SignalKind::Install };
        let detail = format!("the install and the tests together took more than {seconds} s");
        let mut signal = Signal::fail(kind, FailureReason::TimedOut, detail);
        if let Some(failure) = &mut signal.failure {
            failure.hint = Some("raise stages.validate.timeout_seconds in config.yaml".into());
        }
        check.signals.retain(|it| it.kind != kind);
        check.loaded = (kind == SignalKind::Tests).then(BTreeSet::new);
        self.report(&mut check, signal).map(|()| check)
    }

    async fn conduct(&self, check: &mut CheckRun) -> Result<()> {
        let settings = &self.manager.settings;
        if let Some(name) = settings.env.iter().find(|name| !settings.options.openings.env.contains_key(*name)) {
            let value = if settings.options.exported.contains(name) { "" } else { "=VALUE" };
            return Err(Error::new(
                "env.unset",
                format!("the run passes {name} to the jail, and its value was not stored"),
            )
            .with_hint(format!("give it again, with --env {name}{value}")));
        }
        let Some(installation) = self.install(check).await? else { return Ok(()) };
        let installation = &*installation;
        let packages = installation.packages().to_vec();
        let peer_conflict = installation.new_peer_conflict().map(Into::into);
        if !(self.request.is_worth_testing)(check.installed.insert(Installed { packages, peer_conflict })) {
            return if self.is_baseline() { self.import(installation, check).await } else { Ok(()) };
        }
        self.build(installation, check).await?;
        // A build that fails without any change does not hide the tests behind it.
        if check.last_failure().is_none() || self.is_baseline() {
            self.test(installation, check).await?;
        }
        if check.last_failure().is_some() {
            check.manuals = self.manuals(installation, &check.named);
        }
        Ok(())
    }

    /// Of each moved package that the project asks for itself, or that its failure has `named`. Only a model is shown types.
    fn manuals(&self, installation: &dyn Installation, named: &BTreeSet<PackageName>) -> BTreeMap<PackageName, Manual> {
        let (graph, edits) = (self.request.transform.graph(), self.request.transform.edits());
        let of_move = |moved: &Move| {
            let copies = graph.copies(&moved.from.name).iter().filter(|id| graph[**id].pin() == Some(&moved.pin()));
            let copy = *copies.max_by_key(|id| graph.is_direct(**id))?;
            (graph.is_direct(copy) || named.contains(&moved.from.name)).then(|| {
                let mut manual = installation.manual(&graph[copy].key);
                manual.documents.retain(|it| it.is_changelog || self.manager.options().repair);
                let own_edges = graph.dependents(copy).filter(|edge| graph[edge.from].is_project());
                manual.import_names.extend(own_edges.map(|edge| edge.name.clone()));
                (moved.from.name.clone(), manual)
            })
        };
        edits.moves.values().filter_map(of_move).collect()
    }

    async fn install(&self, check: &mut CheckRun) -> Result<Option<Box<dyn Installation>>> {
        let transform = self.request.transform;
        self.progress("Installing", "");
        let manager = self.manager.started_for(transform).await?;
        let (signal, installation) = match manager.install(transform.contents(), transform.install_mode).await? {
            Install::Installed(installation) => {
                let kind = if transform.install_mode == InstallMode::Clean { "a clean" } else { "an incremental" };
                let count = text::counted(installation.packages().len(), "package", "packages");
                (Signal::pass(SignalKind::Install, format!("{kind} install of {count} succeeded")), Some(installation))
            }
            Install::Failed(mut finished) => {
                self.keep_log(SignalKind::Install, &mut finished, check)?;
                (self.failure(SignalKind::Install, "the install", &finished), None)
            }
        };
        check.notes = [&*manager.notes(), installation.as_ref().map_or(&[][..], |it| it.notes())].concat();
        self.report(check, signal).map(|()| installation)
    }

    async fn build(&self, installation: &dyn Installation, check: &mut CheckRun) -> Result<()> {
        let Some(line) = self.plan.build_command.as_ref().filter(|_| self.standard.build != Bar::Waived) else {
            return Ok(());
        };
        self.progress("Building", "");
        let bar = &self.standard.build;
        let task = if *bar == Bar::Whole { Task::Build } else { Task::BuildStepByStep };
        let mut run = installation.run(task, line, &[], self.limit()).await?;
        let signal = self.judge(SignalKind::Build, line, bar, &mut run, check)?;
        // So that it is known which of its steps a change can be held to.
        if self.is_baseline() && task == Task::Build && !signal.passed() && has_ended(&run) {
            run = installation.run(Task::BuildStepByStep, line, &[], self.limit()).await?;
            if !has_ended(&run) {
                run.steps.clear();
            }
            self.redact_steps(&mut run);
        }
        check.build_steps = run.steps;
        self.report(check, signal)
    }

    async fn test(&self, installation: &dyn Installation, check: &mut CheckRun) -> Result<()> {
        let bar = &self.standard.tests;
        let Some(line) = &self.plan.test_command else {
            self.import(installation, check).await?;
            return self.report(check, Signal::pass(SignalKind::Tests, "none ran: the project has no test script"));
        };
        let earlier = self.earlier_runs;
        self.progress("Testing", &if earlier > 0 { format!(" (run {})", earlier + 1) } else { String::new() });
        let task = if *bar == Bar::Whole { Task::Tests } else { Task::TestsStepByStep };
        let start = Instant::now();
        let mut run = installation.run(task, line, self.request.watched, self.limit()).await?;
        // Tests that hang without a package have not passed.
        let patience = (2 * start.elapsed() + Duration::from_secs(5)).min(self.limit());
        let signal = self.judge(SignalKind::Tests, line, bar, &mut run, check)?;
        let loaded = Vec::from_iter(run.loaded.clone());
        (check.loaded, check.test_steps) = (Some(run.loaded), run.steps);

        if signal.passed() {
            self.import(installation, check).await?;
            if (loaded.is_empty() && !run.read_source) || standard::are_chores(&check.test_steps) {
                check.vacuous = Some(Vacuous::RanNothing);
            } else if !loaded.is_empty() && self.request.transform.install_mode == InstallMode::Clean {
                // Only a clean install's pass becomes a branch.
                self.journal.progress("Checking that the tests can fail");
                installation.break_packages(&loaded)?;
                let mut broken = installation.run(task, line, &loaded, patience).await?;
                self.redact_steps(&mut broken);
                check.vacuous = match (broken.loaded.is_empty(), meets(bar, &broken)) {
                    (true, _) => Some(Vacuous::NotShown),
                    (false, true) => Some(Vacuous::PassWhenBroken),
                    (false, false) => None,
                };
            }
        }
        self.report(check, signal)
    }

    async fn import(&self, installation: &dyn Installation, check: &mut CheckRun) -> Result<()> {
        let mut entries = self.request.imported.clone();
        // A package that only a red test loads could throw unseen.
        if let Some(loaded) = check.loaded.as_ref().filter(|_| check.test_steps.iter().all(|it| it.passed)) {
            entries.retain(|key, _| !loaded.contains(key));
        }
        if !entries.is_empty() {
            self.journal.progress("Importing the changed packages that no test loads");
            check.imports = installation.import(&entries).await?;
            check.imports.values_mut().flatten().for_each(|error| self.redact(error));
        }
        Ok(())
    }

    /// The unchanged project is held to the whole command, and a change to the `bar`.
    fn judge(
        &self,
        kind: SignalKind,
        line: &str,
        bar: &Bar,
        run: &mut TaskRun,
        check: &mut CheckRun,
    ) -> Result<Signal> {
        self.keep_log(kind, &mut run.finished, check)?;
        self.redact_steps(run);
        let what = format!("`{line}`");
        let regression = match bar {
            Bar::Steps(before) if !self.is_baseline() && has_ended(run) => standard::regression(before, &run.steps),
            _ if run.finished.run.succeeded() => None,
            _ => return Ok(self.failure(kind, &what, &run.finished)),
        };
        if let Some(regression) = regression {
            let mut signal = Signal::fail(kind, FailureReason::CommandFailed, regression.words);
            if let Some(failure) = &mut signal.failure {
                failure.output = Some(text::last_lines(regression.output, hints::TAIL_LINES));
            }
            return Ok(signal);
        }
        let tests = run.steps.iter().map(|it| it.passed_tests.len()).sum::<usize>();
        let detail = match (run.finished.run.succeeded(), tests) {
            (true, _) => format!("{what} passed"),
            (false, 0) => format!("{what} fails only in steps that fail without the change too"),
            (false, _) => {
                format!("{what} fails without the change too, and no test that passed then fails now ({tests} pass)")
            }
        };
        Ok(Signal::pass(kind, detail))
    }

    /// Takes the secrets that the user passed in out of the command's output, and keeps that as its log.
    fn keep_log(&self, kind: SignalKind, finished: &mut Finished, check: &mut CheckRun) -> Result<()> {
        finished.cause.iter_mut().chain([&mut finished.run.output]).for_each(|text| self.redact(text));
        let output = &finished.run.output;
        if !finished.run.succeeded() {
            check.log.clone_from(output);
            check.named.extend(self.request.transform.edits().moved().into_iter().filter(|it| names(output, it)));
        }
        check.logs.push((kind, output.clone()));
        self.journal.attach(&log_name(self.number, self.request.tree, kind), output.as_bytes())
    }

    fn failure(&self, kind: SignalKind, what: &str, finished: &Finished) -> Signal {
        hints::failure(kind, what, finished, self.manager.options(), &self.plan, self.request.transform.base())
    }

    fn redact_steps(&self, run: &mut TaskRun) {
        for step in &mut run.steps {
            let names = step.passed_tests.iter_mut().chain(&mut step.failed_tests);
            names.chain([&mut step.output]).for_each(|text| self.redact(text));
        }
    }

    fn redact(&self, text: &mut String) {
        *text = self.secrets.redact(text);
    }

    fn report(&self, check: &mut CheckRun, signal: Signal) -> Result<()> {
        check.signals.push(signal.clone());
        self.journal.emit(check.event(self.request.tree, signal, true))
    }

    fn progress(&self, doing: &str, remark: &str) {
        let change = if self.request.transform.foreign().is_some() { "the change" } else { "the fix" };
        let tree = if self.is_baseline() { "the unchanged project" } else { change };
        self.journal.progress(&format!("{doing} {tree} in the jail{remark}"));
    }

    fn is_baseline(&self) -> bool {
        self.request.tree == Tree::Baseline
    }

    fn limit(&self) -> Duration {
        self.manager.options().limits_for(self.request.transform.graph().ecosystem).tests
    }
}

pub(super) fn log_name(number: usize, tree: Tree, kind: SignalKind) -> String {
    format!("{number:02}-{tree}-{kind}.log")
}

/// As a folder or in quotes, since many packages are named for a common word.
fn names(output: &str, package: &PackageName) -> bool {
    const MARKS: [char; 4] = ['/', '\'', '"', '`'];
    let mut places = output.match_indices(package.as_str());
    places.any(|(at, name)| output[..at].ends_with(MARKS) && output[at + name.len()..].starts_with(MARKS))
}

/// Whether it ended by itself, and not at one of the jail's limits.
fn has_ended(run: &TaskRun) -> bool {
    matches!(run.finished.run.outcome, JailOutcome::Completed(_) | JailOutcome::NetworkDenied(_))
}

fn meets(bar: &Bar, run: &TaskRun) -> bool {
    match bar {
        Bar::Steps(before) => has_ended(run) && standard::regression(before, &run.steps).is_none(),
        Bar::Whole | Bar::Waived => run.finished.run.succeeded(),
    }
}
