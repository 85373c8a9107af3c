//! Installs and tests one tree in the jail.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use codegenie_ports::{Freshness, Install, Installation, JailRun, TestCommand, TestRun};
use codegenie_types::{Event, FailureReason, Files, Result, Signal, SignalKind, Tree, text};

use crate::bundle::Bundle;
use crate::journal::Journal;
use crate::workshop::Workshop;
use crate::{advice, secrets};

pub(crate) struct Trials {
    workshop: Arc<Workshop>,
    journal: Arc<Journal>,
    logs: AtomicUsize,
}

impl Trials {
    pub(crate) fn new(workshop: Arc<Workshop>, journal: Arc<Journal>) -> Self {
        Self { workshop, journal, logs: AtomicUsize::new(0) }
    }

    /// The `install` signal and, if it passed, the installed tree.
    pub(crate) async fn install(
        &self,
        bundle: &Bundle,
        tree: Tree,
        files: &Files,
        freshness: Freshness,
    ) -> Result<(Signal, Option<Box<dyn Installation>>)> {
        self.journal.progress(&format!("Installing {} in the jail", subject(tree)));
        let (signal, installation) = match self.workshop.manager(bundle).await?.install(files, freshness).await? {
            Install::Installed(installation) => {
                let kind = if freshness == Freshness::Clean { "a clean" } else { "an incremental" };
                let count = text::counted(installation.packages().len(), "package", "packages");
                (Signal::pass(SignalKind::Install, format!("{kind} install of {count} succeeded")), Some(installation))
            }
            Install::Failed(run) => (self.judge(bundle, tree, SignalKind::Install, "the install", run)?, None),
        };
        let notes = installation.as_ref().map(|installation| installation.notes().to_vec()).unwrap_or_default();
        self.journal.emit(Event::InstallStageOutcome { tree, signal: signal.clone(), notes })?;
        Ok((signal, installation))
    }

    /// The `tests` signal, and which of the `watched` lock entries the tests loaded: `None` if there are no tests.
    pub(crate) async fn test(
        &self,
        bundle: &Bundle,
        tree: Tree,
        installation: &dyn Installation,
        watched: &[String],
    ) -> Result<(Signal, Option<HashSet<String>>)> {
        let chosen = self.workshop.options.test_command.as_ref().or(bundle.config.test_command.as_ref());
        let chosen = chosen.filter(|line| !line.trim().is_empty()).cloned().map(TestCommand);
        let (signal, loaded) = match chosen.or_else(|| installation.test_command()) {
            Some(command) => {
                let number = self.journal.report().test_runs + 1;
                let again = if number > 1 { format!(" (run {number})") } else { String::new() };
                self.journal.progress(&format!("Testing {} in the jail{again}", subject(tree)));
                let TestRun { run, loaded } = installation.test(&command, watched).await?;
                (self.judge(bundle, tree, SignalKind::Tests, &format!("`{}`", command.0), run)?, Some(loaded))
            }
            None => (Signal::pass(SignalKind::Tests, "none ran: the project has no test script"), None),
        };
        self.journal.emit(Event::TestStageOutcome { tree, signal: signal.clone(), started: loaded.is_some() })?;
        Ok((signal, loaded))
    }

    /// The signal that the unchanged project fails, if it fails one. Its install is the first of any that are reused,
    /// and so a clean one either way.
    pub(crate) async fn baseline(&self, bundle: &Bundle, may_reuse: bool) -> Result<Option<Signal>> {
        let freshness = if may_reuse { Freshness::Reused } else { Freshness::Clean };
        let once = async || match self.install(bundle, Tree::Baseline, &Files::new(), freshness).await? {
            (_, Some(installation)) => Ok(self.test(bundle, Tree::Baseline, &*installation, &[]).await?.0),
            (failed, None) => Result::Ok(failed),
        };
        let mut signal = once().await?;
        // A search is worth a second try at tests that may only be flaky. A limit or a denial would just repeat.
        if may_reuse
            && signal.kind == SignalKind::Tests
            && signal.failure.as_ref().is_some_and(|it| it.reason == FailureReason::CommandFailed)
        {
            signal = once().await?;
            signal.passed().then(|| self.journal.emit(Event::FlakyTestsSeen)).transpose()?;
        }
        Ok((!signal.passed()).then_some(signal))
    }

    /// The same, without the tests.
    pub(crate) async fn baseline_install(&self, bundle: &Bundle) -> Result<Option<Signal>> {
        let (signal, _) = self.install(bundle, Tree::Baseline, &Files::new(), Freshness::Clean).await?;
        Ok((!signal.passed()).then_some(signal))
    }

    /// Keeps the command's log, without the secrets that the user passed in, and makes a signal of it.
    fn judge(&self, bundle: &Bundle, tree: Tree, kind: SignalKind, what: &str, mut run: JailRun) -> Result<Signal> {
        let options = &self.workshop.options;
        run.output = secrets::redact(&run.output, &options.openings, bundle.checkout.location());
        let number = self.logs.fetch_add(1, Ordering::Relaxed) + 1;
        self.journal.attach(&format!("{number:02}-{tree}-{kind}.log"), &run.output)?;
        Ok(if run.succeeded() {
            Signal::pass(kind, format!("{what} passed"))
        } else {
            advice::failure(kind, what, &run, &options.limits, bundle.checkout.location())
        })
    }
}

fn subject(tree: Tree) -> &'static str {
    match tree {
        Tree::Candidate => "the fix",
        Tree::Baseline => "the unchanged project",
    }
}
