use serde::{Deserialize, Serialize};

use crate::{
    AdvisoryId, BranchName, Change, CommitId, Confidence, Digest, Error, Escalation, Finding, NotAssessed, OutcomeKind,
    Recipe, Signal, keywords,
};

keywords! {
    /// Which tree a command ran on.
    Tree {
        Candidate = "candidate",
        /// The unchanged project, tried so that a fix is not blamed for what was broken before.
        Baseline = "baseline",
    }
}

/// Something that happened in a run. Its serialized form is a stored format: add to it, and change nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event")]
pub enum Event {
    WorkflowStarted {
        requested: Vec<AdvisoryId>,
    },
    PluginsLoaded {
        plugins: Vec<String>,
    },
    PluginResolved {
        plugin: String,
    },
    BundleBuilt {
        base_commit: CommitId,
        lockfile: String,
        packages: usize,
        findings: Vec<Finding>,
        other_findings: usize,
        not_assessed: Vec<NotAssessed>,
        notes: Vec<String>,
    },
    RecipeMatched {
        recipe: Recipe,
        changes: Vec<Change>,
    },
    RecipeApplied {
        transform: Digest,
        lock_entries_changed: usize,
    },
    /// The package manager could not lock a candidate, or what it locked is not worth installing.
    RecipeRejected {
        detail: String,
    },
    InstallStageOutcome {
        tree: Tree,
        signal: Signal,
        notes: Vec<String>,
    },
    TestStageOutcome {
        tree: Tree,
        signal: Signal,
        started: bool,
    },
    StageOutcome {
        signals: Vec<Signal>,
        confidence: Confidence,
    },
    GitHooksDisabledForRun,
    LocalBranchWritten {
        branch: BranchName,
        commit: CommitId,
        reused: bool,
    },
    StageFailed {
        stage: String,
        error: Error,
    },
    Escalated {
        reason: Escalation,
        message: String,
    },
    WorkflowCompleted {
        kind: OutcomeKind,
        branch: Option<BranchName>,
    },
}

impl Event {
    /// Whether the event belongs to the chained stream that spans runs, and not to the run's own.
    pub fn spans_runs(&self) -> bool {
        matches!(self, Self::WorkflowStarted { .. } | Self::Escalated { .. } | Self::WorkflowCompleted { .. })
    }
}
