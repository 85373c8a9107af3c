use serde::{Deserialize, Serialize};

use crate::{
    AdvisoryId, BranchName, Change, CommitId, Confidence, Digest, Error, Escalation, Finding, Ignored, NotAssessed,
    OutcomeKind, Recipe, Signal, keywords,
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
        ignored: Vec<Ignored>,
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
        change: Change,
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
    /// A tree failed twice with this change, and passed without it.
    ChangeBlamed {
        change: Change,
        failing: Vec<Signal>,
    },
    /// A change that was blamed passed after all, beside others that were kept later.
    ChangeCleared {
        change: Change,
    },
    /// The same tree failed and then passed.
    FlakyTestsSeen,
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
