//! Installs and tests one tree in the jail.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use codegenie_ports::{Install, Installation, JailRun, TestCommand};
use codegenie_types::{Confidence, Event, Files, Result, Signal, SignalKind, Tree, text};

use crate::advice;
use crate::bundle::Bundle;
use crate::journal::Journal;
use crate::workshop::Workshop;

/// Shorter values of `--env` are more likely settings than secrets, and would blank out ordinary words.
const SHORTEST_SECRET: usize = 8;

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
    ) -> Result<(Signal, Option<Box<dyn Installation>>)> {
        self.journal.progress(&format!("Installing {} in the jail", subject(tree)));
        let (signal, installation) = match self.workshop.manager(bundle).await?.install(files).await? {
            Install::Installed(installation) => {
                let count = text::counted(installation.packages().len(), "package", "packages");
                (Signal::pass(SignalKind::Install, format!("a clean install of {count} succeeded")), Some(installation))
            }
            Install::Failed(run) => (self.judge(bundle, tree, SignalKind::Install, "the install", run)?, None),
        };
        let notes = installation.as_ref().map(|installation| installation.notes().to_vec()).unwrap_or_default();
        self.journal.emit(Event::InstallStageOutcome { tree, signal: signal.clone(), notes })?;
        Ok((signal, installation))
    }

    pub(crate) async fn test(
        &self,
        bundle: &Bundle,
        tree: Tree,
        installation: &dyn Installation,
    ) -> Result<(Signal, Confidence)> {
        let chosen = self.workshop.options.test_command.as_ref().or(bundle.config.test_command.as_ref());
        let chosen = chosen.filter(|line| !line.trim().is_empty()).cloned().map(TestCommand);
        let (signal, confidence) = match chosen.or_else(|| installation.test_command()) {
            Some(command) => {
                self.journal.progress(&format!("Testing {} in the jail", subject(tree)));
                let run = installation.test(&command).await?;
                (self.judge(bundle, tree, SignalKind::Tests, &format!("`{}`", command.0), run)?, Confidence::High)
            }
            None => (Signal::pass(SignalKind::Tests, "none ran: the project has no test script"), Confidence::Degraded),
        };
        self.journal.emit(Event::TestStageOutcome {
            tree,
            signal: signal.clone(),
            started: confidence == Confidence::High,
        })?;
        Ok((signal, confidence))
    }

    /// The signal that the unchanged project fails, if it fails one.
    pub(crate) async fn baseline(&self, bundle: &Bundle) -> Result<Option<Signal>> {
        let signal = match self.install(bundle, Tree::Baseline, &Files::new()).await? {
            (_, Some(installation)) => self.test(bundle, Tree::Baseline, &*installation).await?.0,
            (failed, None) => failed,
        };
        Ok((!signal.passed()).then_some(signal))
    }

    /// Keeps the command's log, without the secrets that the user passed in, and makes a signal of it.
    fn judge(&self, bundle: &Bundle, tree: Tree, kind: SignalKind, what: &str, mut run: JailRun) -> Result<Signal> {
        let options = &self.workshop.options;
        for (name, value) in options.openings.env.iter().filter(|(_, value)| value.len() >= SHORTEST_SECRET) {
            run.output = run.output.replace(value, &format!("[{name}]"));
        }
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
