//! Records a run's events, and folds them into its report.

use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use codegenie_ports::RunLog;
use codegenie_types::{Attempt, Event, OutcomeKind, Report, Result, SCHEMA_VERSION, Signal, Tree, WorkflowId};

/// Hears what a run is busy with, in a few words.
pub type Observer = Arc<dyn Fn(&str) + Send + Sync>;

pub(crate) struct Journal {
    /// Unset until the run has a folder, and for a validation outside any run.
    pub log: OnceLock<Arc<dyn RunLog>>,
    report: Mutex<Report>,
    observer: Observer,
}

impl Journal {
    pub(crate) fn new(run: WorkflowId, observer: Observer) -> Self {
        Self {
            log: OnceLock::new(),
            report: Mutex::new(Report::new(SCHEMA_VERSION, run, OutcomeKind::Failed)),
            observer,
        }
    }

    pub(crate) fn emit(&self, event: Event) -> Result<()> {
        let written = self.log.get().map_or(Ok(()), |log| log.emit(&event));
        fold(&mut self.report(), event);
        written
    }

    pub(crate) fn attach(&self, name: &str, contents: &str) -> Result<()> {
        self.log.get().map_or(Ok(()), |log| log.attach(name, contents))
    }

    pub(crate) fn progress(&self, activity: &str) {
        (self.observer)(activity);
    }

    /// What is known so far.
    pub(crate) fn report(&self) -> MutexGuard<'_, Report> {
        self.report.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn fold(report: &mut Report, event: Event) {
    match event {
        Event::BundleBuilt { base_commit, not_assessed, notes, other_findings, ignored, .. } => {
            report.ignored = ignored;
            report.base_commit = Some(base_commit.to_string());
            (report.not_assessed, report.other_findings) = (not_assessed, other_findings);
            report.notes.extend(notes);
        }
        Event::RecipeMatched { changes, .. } => report.changes = changes,
        Event::RecipeRejected { change, detail } => report.attempts.push(Attempt::new(change, detail)),
        Event::ChangeBlamed { change, failing } => {
            let details: Vec<_> = failing.iter().map(|signal| signal.detail.as_str()).collect();
            let mut attempt = Attempt::new(change, details.join("; "));
            attempt.failing = failing;
            report.attempts.push(attempt);
        }
        Event::ChangeCleared { change } => report.attempts.retain(|attempt| attempt.change != change),
        Event::FlakyTestsSeen if !report.flaky => {
            report.flaky = true;
            report.notes.push(
                "the tests are flaky: the same tree failed and then passed, so no change was blamed for that".into(),
            );
        }
        Event::InstallStageOutcome { tree, signal, notes } => {
            let new: Vec<_> = notes.into_iter().filter(|note| !report.notes.contains(note)).collect();
            report.notes.extend(new);
            note_baseline(report, tree, signal);
        }
        Event::TestStageOutcome { tree, signal, started } => {
            report.test_runs += usize::from(started);
            note_baseline(report, tree, signal);
        }
        Event::LocalBranchWritten { branch, reused, .. } => {
            report.notes.extend(reused.then(|| format!("{branch} already held this fix, and was left as it is")));
            report.branch = Some(branch);
        }
        Event::WorkflowStarted { .. }
        | Event::PluginsLoaded { .. }
        | Event::PluginResolved { .. }
        | Event::RecipeApplied { .. }
        | Event::StageOutcome { .. }
        | Event::FlakyTestsSeen
        | Event::GitHooksDisabledForRun
        | Event::StageFailed { .. }
        | Event::Escalated { .. }
        | Event::WorkflowCompleted { .. } => {}
    }
}

fn note_baseline(report: &mut Report, tree: Tree, signal: Signal) {
    if tree == Tree::Baseline {
        report.baseline = Some(signal).filter(|signal| !signal.passed());
    }
}
