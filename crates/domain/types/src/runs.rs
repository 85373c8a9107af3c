//! What can be asked about the runs that a project keeps. Like a report's, these keys are a promise.

use jiff::Timestamp;

use crate::{AdvisoryId, Approval, BranchName, Reason, WorkflowId, record};

crate::keywords! {
    /// Where a run's ledger stands.
    #[non_exhaustive]
    StateId {
        /// There is no plan yet, or the last one is being replaced.
        NeedsPlan = "needs_plan",
        /// The upgrades are chosen.
        PlanReady = "plan_ready",
        /// They are locked, and are being validated.
        PatchApplied = "patch_applied",
        /// They failed, and others may be tried.
        GateFailedRetryable = "gate_failed_retryable",
        /// A person must decide.
        AwaitingHumanReview = "awaiting_human_review",
        /// The branch is written.
        Completed = "completed",
        /// The run can never go on.
        FailedUnrecoverable = "failed_unrecoverable",
    }
}

crate::keywords! {
    /// What can be done with a run.
    #[non_exhaustive]
    RunStatus {
        /// A process is working on it.
        Running = "running",
        /// It was killed, or met a fault that may pass. It can be resumed.
        Interrupted = "interrupted",
        /// It can be approved or rejected.
        Waiting = "waiting",
        /// It wrote its branch, or had none to write.
        Completed = "completed",
        /// It was blocked or rejected, met a lasting fault, or has a damaged record.
        Failed = "failed",
        /// It is a finished replay of another run.
        Replayed = "replayed",
        /// A later codegenie wrote it.
        TooNew = "too_new",
    }
}

crate::keywords! {
    /// Where a patch is in its life.
    #[non_exhaustive]
    ArtifactStatus {
        /// Locked, and not yet checked.
        Created = "created",
        /// Being checked.
        Validating = "validating",
        /// It passed.
        Validated = "validated",
        /// It failed.
        Rejected = "rejected",
        /// A later patch took its place.
        Superseded = "superseded",
    }
}

record! {
    /// One run, in short.
    RunSummary {
        /// The run.
        run_id: WorkflowId,
        /// What can be done with it.
        status: RunStatus,
        /// Where its ledger stands.
        state: StateId,
    } .. {
        /// When it began. `None` if its record does not say.
        started_at: Option<Timestamp>,
        /// The advisories that it was asked to fix. Empty for all of them.
        requested: Vec<AdvisoryId>,
        /// The branch that it wrote.
        branch: Option<BranchName>,
        /// Why it wrote none.
        reason: Option<Reason>,
        /// The run that it replays.
        replay_of: Option<WorkflowId>,
        /// Whether it came out otherwise than that run.
        diverged: bool,
        /// The first bad line in its events or its ledger.
        damage: Option<Damage>,
    }
}

record! {
    /// One run, with all that happened in it.
    RunDetails {
        /// What a list says of it.
        #[serde(flatten)]
        summary: RunSummary,
        /// The head of its ledger, as 64 hex digits.
        ledger_head: String,
        /// What people allowed.
        approvals: Vec<Approval>,
        /// The patches that it put to the validator.
        artifacts: Vec<Artifact>,
        /// Its events, oldest first.
        timeline: Vec<Moment>,
    }
}

record! {
    /// One event of a run.
    Moment {
        /// When it was recorded.
        at: Timestamp,
        /// Its name in `events.jsonl`.
        event: String,
        /// What happened, in words. Empty for bookkeeping.
        detail: String,
    }
}

record! {
    /// One patch that was put to the validator. A tree that is validated twice is two patches.
    Artifact {
        /// Counts from 1 within the run.
        id: usize,
        /// The hash of its base commit and its files.
        digest: String,
        /// Where it is in its life.
        status: ArtifactStatus,
        /// The patch that had passed when this one was made.
        derived_from: Option<usize>,
        /// The patch whose place it took.
        supersedes: Option<usize>,
        /// The id of the verdict on it, as in its `StageOutcome` event.
        validation_report: Option<String>,
        /// Whether a replay made up that verdict, and ran nothing for it.
        synthetic: bool,
    }
}

record! {
    /// A record that is not as it was written.
    Damage {
        /// Its path from `.codegenie/`.
        file: String,
        /// The first bad line, in a file that has lines.
        line: Option<usize>,
        /// What is wrong with it.
        detail: String,
        /// Whether it is only a last line that a crash cut short, which resuming the run mends.
        torn: bool,
    }
}

impl std::fmt::Display for Damage {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.line {
            Some(line) => write!(f, "line {line} of {} {}", self.file, self.detail),
            None => write!(f, "{} {}", self.file, self.detail),
        }
    }
}

record! {
    /// The result of checking every record that a project keeps.
    #[derive(Default)]
    Audit {
        /// How many runs were checked.
        runs: usize,
        /// How many ledger lines they have.
        transitions: usize,
        /// How many evidence files, logs and reports were checked against their hashes.
        files: usize,
        /// The runs that are still being written, and so were not checked.
        running: Vec<WorkflowId>,
        /// The runs that a branch names, and that are not kept here. It may have been fetched from elsewhere.
        absent: Vec<WorkflowId>,
        /// The first bad record of the stream that spans runs, and of each run. Empty when all is well.
        damage: Vec<Damage>,
    } .. {
        /// How many reports of `codegenie eval` were checked.
        evaluations: usize,
        /// The runs that a later codegenie wrote. At most their chains of events were checked.
        too_new: Vec<WorkflowId>,
    }
}

record! {
    /// What came of deriving a run's decisions again.
    Replay {
        /// The replay, which is a run of its own.
        run_id: WorkflowId,
        /// The original.
        replay_of: WorkflowId,
        /// Whether the recorded verdicts stood in for validation.
        synthetic: bool,
        /// How many decisions came out as they were recorded.
        decisions: usize,
        /// The first that did not.
        divergence: Option<Divergence>,
    }
}

record! {
    /// Where a run and its record part ways.
    Divergence {
        /// The gist of the decision on record, as JSON.
        recorded: String,
        /// The gist of what came out instead.
        derived: String,
    }
}
