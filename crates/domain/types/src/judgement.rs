//! What `codegenie check` prints as JSON. Its keys are a promise, as a report's are.

use serde::Serialize;

use crate::{ChangedPackage, Confidence, Evidence, Finding, Signal, SignalKind};

/// The verdict on a change that somebody else has made.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Judgement {
    /// The revision that it was compared with.
    pub base: String,
    /// The commit at which it left that.
    pub base_commit: String,
    /// Each file that it adds, alters or deletes, from the repository's root.
    pub changed_files: Vec<String>,
    /// Of all its projects together.
    #[serde(flatten)]
    pub outcome: ChangeOutcome,
    /// Those that it touches.
    pub projects: Vec<JudgedProject>,
}

/// One project's part of a [`Judgement`].
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct JudgedProject {
    /// Its folder, from the repository's root.
    pub path: String,
    /// As OSV names it.
    pub ecosystem: String,
    /// Its package manager.
    pub manager: String,
    /// What its checks showed.
    #[serde(flatten)]
    pub outcome: ChangeOutcome,
}

/// What the checks of a change showed.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct ChangeOutcome {
    /// Whether it passed every check.
    pub passed: bool,
    /// The checks that it failed or did not reach.
    pub failing: Vec<SignalKind>,
    /// Whether tests stand behind `passed`. `None` if it did not pass.
    pub confidence: Option<Confidence>,
    /// Why it passed with only degraded confidence.
    pub doubt: Option<String>,
    /// The strongest check that judged it. `None` if it did not pass.
    pub evidence: Option<Evidence>,
    /// The findings that the lockfile no longer has. The signal `vuln_removed` says whether an install agrees.
    pub removed: Vec<Finding>,
    /// The findings that it brings in, and that nobody has accepted.
    pub introduced: Vec<Finding>,
    /// The findings that it brings in, and that were accepted beforehand.
    pub accepted: Vec<Finding>,
    /// The findings that it leaves.
    pub remaining: Vec<Finding>,
    /// Every check.
    pub signals: Vec<Signal>,
    /// Each version that it adds, and whether the tests loaded it.
    pub changed_packages: Vec<ChangedPackage>,
    /// The check that the project fails without the change too, if that left nothing to judge by.
    pub baseline: Option<Signal>,
    /// The tests and steps that fail without the change too, where the rest could judge it.
    pub baseline_failures: Vec<String>,
    /// Warnings.
    pub notes: Vec<String>,
}

impl Judgement {
    #[doc(hidden)]
    pub fn new(base: String, base_commit: String, changed_files: Vec<String>, projects: Vec<JudgedProject>) -> Self {
        let outcome = match &projects[..] {
            [only] => only.outcome.clone(),
            several => together(several),
        };
        Self { base, base_commit, changed_files, outcome, projects }
    }
}

impl JudgedProject {
    #[doc(hidden)]
    pub fn new(path: String, ecosystem: String, manager: String, outcome: ChangeOutcome) -> Self {
        Self { path, ecosystem, manager, outcome }
    }
}

/// A change is as sure as it is in the least sure of its projects.
fn together(projects: &[JudgedProject]) -> ChangeOutcome {
    let mut all = ChangeOutcome { passed: projects.iter().all(|it| it.outcome.passed), ..ChangeOutcome::default() };
    for JudgedProject { path, outcome, .. } in projects {
        let own = outcome.clone();
        let named = |words: String| format!("{path}: {words}");
        let signal = |signal: Signal| Signal { detail: named(signal.detail), ..signal };
        all.failing.extend(own.failing);
        all.doubt = all.doubt.or(own.doubt.filter(|_| all.passed).map(named));
        all.removed.extend(own.removed);
        all.introduced.extend(own.introduced);
        all.accepted.extend(own.accepted);
        all.remaining.extend(own.remaining);
        all.signals.extend(own.signals.into_iter().map(signal));
        all.changed_packages.extend(own.changed_packages);
        all.baseline = all.baseline.or(own.baseline.map(signal));
        all.baseline_failures.extend(own.baseline_failures.into_iter().map(named));
        all.notes.extend(own.notes.into_iter().map(named));
    }
    all.failing.sort();
    all.failing.dedup();
    all.evidence = projects.iter().map(|it| it.outcome.evidence).min().flatten();
    all.confidence = all.passed.then_some(if all.doubt.is_some() { Confidence::Degraded } else { Confidence::High });
    all
}
