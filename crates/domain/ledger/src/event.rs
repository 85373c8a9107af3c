use codegenie_types::{
    AdvisoryId, Approval, BranchName, Brief, Change, CheckPlan, CommitId, Confidence, Digest, Error, Escalation,
    Finding, Ignored, NotAssessed, OutcomeKind, ProjectSummary, PullRequest, Reason, Receipt, Recipe, Risk, RiskSignal,
    Signal, WorkflowId, keywords,
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{PatchId, PatchStep, State, Unrecoverable, ValidationId};

keywords! {
    /// Which tree a command ran on.
    Tree {
        Candidate = "candidate",
        /// The unchanged project, tried so that a fix is not blamed for what was broken before.
        Baseline = "baseline",
    }
}

keywords! {
    /// What a run asks of the world. With the answers, the base commit and its request, it can be derived again.
    Question {
        /// The records behind an id.
        Advisory = "advisory",
        /// The advisories on some packages.
        Advisories = "advisories",
        Runtime = "runtime",
        Releases = "releases",
        /// The releases of a plan that the registry did not deliver.
        Unserved = "unserved",
        /// The dates of releases that the registry's metadata gives none for.
        Dates = "dates",
        Relock = "relock",
        /// An install, and the tests on it.
        Trial = "trial",
        /// Whether the unchanged project has been checked while the run was planning.
        EarlyBaseline = "early_baseline",
        /// The malware in a change that was about to be written, as far as was known by then.
        Malware = "malware",
        /// The committed products of the install and the build, made anew.
        Renewal = "renewal",
        Branch = "branch",
        /// The commit's files that git is told to ignore.
        Ignored = "ignored",
        /// The healthy models that fit a stage, the best first.
        Route = "route",
        /// A prompt, and its reply or why there was none.
        Exchange = "exchange",
        /// A coding agent's task, and what it did to the files.
        Shift = "shift",
        /// The security gate's reports on edited files, after and before.
        Gate = "gate",
    }
}

/// What a run was asked to do.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Request {
    /// Empty for every finding.
    pub requested: Vec<AdvisoryId>,
    /// `None` if the repository could not be read.
    pub base_commit: Option<CommitId>,
    /// The time that release ages and expiry dates are judged by, however long the run takes.
    pub now: Timestamp,
    pub replay_of: Option<WorkflowId>,
    /// Another revision of the planner may decide otherwise. The first release's is 0.
    #[serde(default)]
    pub planner: u32,
    /// The user's choices, in the use case's own form.
    pub settings: Value,
}

/// How a process left a run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct End {
    pub kind: OutcomeKind,
    pub reason: Option<Reason>,
    pub resumable: bool,
}

/// Something that happened in a run. Its serialized form is a stored format: add to it, and change nothing.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "event")]
pub enum Event {
    WorkflowStarted {
        requested: Vec<AdvisoryId>,
    },
    WorkflowResumed,
    Escalated {
        reason: Escalation,
        message: String,
    },
    WorkflowCompleted {
        kind: OutcomeKind,
        branch: Option<BranchName>,
    },
    /// A bench's report, whose file has this hash. The entry's id is that of no run.
    Evaluated {
        task_class: String,
        report: Digest,
        /// The tier that it was evidence enough for.
        sufficient_for: Option<String>,
    },

    RunRequested(Request),
    RunResumed,
    /// A later run finished the write that this one was killed in.
    CrashMended,
    /// The process is done with the run. A run that waits or is `resumable` may go on in another.
    RunEnded(End),
    /// The decisions so far no longer hold, and the run starts again from its base commit.
    Replanned {
        why: String,
    },
    Moved {
        to: State,
    },
    /// The answer is in the evidence file of that hash. `key` is a hash of what was asked.
    Observed {
        question: Question,
        key: Digest,
        evidence: Digest,
    },
    FileStored {
        name: String,
        digest: Digest,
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
        #[serde(default, skip_serializing_if = "Option::is_none")]
        check_plan: Option<Box<CheckPlan>>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        project: Option<Box<ProjectSummary>>,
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
    PatchMoved {
        patch: PatchId,
        step: PatchStep,
        synthetic: bool,
    },
    InstallStageOutcome {
        tree: Tree,
        signal: Signal,
        notes: Vec<String>,
    },
    BuildStageOutcome {
        tree: Tree,
        signal: Signal,
    },
    /// The unchanged project fails these tests and steps, and the rest can judge a change.
    BaselinePartlyRed {
        failures: Vec<String>,
        notes: Vec<String>,
    },
    TestStageOutcome {
        tree: Tree,
        signal: Signal,
        started: bool,
    },
    /// It is `synthetic` if a replay took it from the record, and ran nothing.
    StageOutcome {
        report: ValidationId,
        signals: Vec<Signal>,
        confidence: Confidence,
        synthetic: bool,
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

    RepairStarted {
        package: String,
        version: String,
    },
    ContextBuildStarted,
    ContextBuilt {
        tokens: usize,
        turns: usize,
        sources: Vec<String>,
    },
    /// It is `synthetic` if a replay found the build interrupted.
    ContextBuildFailed {
        error: Error,
        synthetic: bool,
    },
    ModelAnswered {
        model: String,
        tokens: usize,
        /// Those of an agent's `tokens` that its model read from a cache. No budget counts them.
        #[serde(default, skip_serializing_if = "is_zero")]
        cached: usize,
    },
    InferenceTimeout {
        model: String,
        seconds: u64,
    },
    ProviderUnavailable {
        model: String,
        detail: String,
    },
    ToolCalled(Receipt),
    GateChecked {
        transform: Digest,
        /// What it could not check.
        unresolved: Vec<String>,
        tokens: usize,
    },
    RepairEnded {
        attempts: usize,
        files: Vec<String>,
        error: Option<Error>,
    },
    BriefLeft(Brief),

    RiskAssessed(Risk),
    Granted {
        approval: Approval,
        /// The digest of the patch that the person saw. `None` if there was none yet, and in the runs of 0.1.0.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        patch: Option<Digest>,
    },
    Declined {
        by: String,
    },
    /// `yolo` let through what `auto` would have held.
    ApprovalBypassed {
        signals: Vec<RiskSignal>,
    },
    GitHooksDisabledForRun,
    LocalBranchWritten {
        branch: BranchName,
        commit: CommitId,
        reused: bool,
    },
    /// It comes after the run's end, as often as the run is published.
    Published(PullRequest),
    PublishingFailed {
        error: Error,
    },

    StageTimedOut {
        stage: String,
        seconds: u64,
    },
    /// The workflow has no edge for what a stage returned.
    NoMatch {
        stage: String,
        outcome: String,
    },
    StageFailed {
        stage: String,
        error: Error,
    },
    ReplayDiverged {
        recorded: String,
        derived: String,
    },

    /// One that a later codegenie wrote. It is never written.
    #[serde(skip)]
    Unknown,
}

impl Event {
    /// Whether the event belongs to the stream that spans runs, and not to the run's own.
    pub fn spans_runs(&self) -> bool {
        matches!(
            self,
            Self::WorkflowStarted { .. }
                | Self::WorkflowResumed
                | Self::Escalated { .. }
                | Self::WorkflowCompleted { .. }
                | Self::Evaluated { .. }
        )
    }

    pub fn name(&self) -> String {
        serde_json::to_value(self).unwrap_or_default()["event"].as_str().unwrap_or("Unknown").to_owned()
    }

    /// What was decided, without wording, times or paths. A run that is derived again must give the same gists in the
    /// same order, and the ledger hashes them, so they are as much a stored format as the events are.
    ///
    /// `None` for what only happened on the way, and need not happen again.
    pub fn gist(&self) -> Option<Value> {
        let moved = |change: &Change| json!([change.package, change.recipe]);
        let verdicts = |signals: &[Signal]| signals.iter().map(|it| (it.kind.as_str(), it.passed())).collect::<Value>();
        let (name, gist) = match self {
            Self::Moved { to } => ("Moved", state_gist(to)?),
            Self::Observed { question, key, evidence } => ("Observed", json!([question, key, evidence])),
            Self::Replanned { .. } => ("Replanned", Value::Null),
            Self::PluginResolved { plugin } => ("PluginResolved", json!(plugin)),
            Self::PluginsLoaded { .. } => ("PluginsLoaded", Value::Null),
            Self::BundleBuilt { base_commit, findings, .. } => {
                let findings: Value = findings.iter().map(|it| json!([it.id, it.package, it.version])).collect();
                ("BundleBuilt", json!([base_commit, findings]))
            }
            Self::RecipeMatched { changes, .. } => ("RecipeMatched", changes.iter().map(moved).collect()),
            Self::RecipeApplied { transform, .. } => ("RecipeApplied", json!(transform)),
            Self::RecipeRejected { change, .. } => ("RecipeRejected", moved(change)),
            Self::PatchMoved { patch, step, .. } => ("PatchMoved", json!([patch, step])),
            Self::StageOutcome { signals, confidence, .. } => ("StageOutcome", json!([verdicts(signals), confidence])),
            Self::ChangeBlamed { change, .. } => ("ChangeBlamed", moved(change)),
            Self::ChangeCleared { change } => ("ChangeCleared", moved(change)),
            Self::BaselinePartlyRed { .. } => ("BaselinePartlyRed", Value::Null),
            Self::FlakyTestsSeen => ("FlakyTestsSeen", Value::Null),
            Self::RepairStarted { package, version } => ("RepairStarted", json!([package, version])),
            Self::ContextBuildStarted => ("ContextBuildStarted", Value::Null),
            Self::ContextBuilt { .. } => ("ContextBuilt", Value::Null),
            Self::ContextBuildFailed { error, synthetic: false } => ("ContextBuildFailed", json!(error.id())),
            Self::ModelAnswered { model, .. } => ("ModelAnswered", json!(model)),
            Self::InferenceTimeout { model, .. } => ("InferenceTimeout", json!(model)),
            Self::ProviderUnavailable { model, .. } => ("ProviderUnavailable", json!(model)),
            Self::ToolCalled(receipt) => ("ToolCalled", json!([receipt.tool, receipt.exit_code, receipt.paths])),
            Self::GateChecked { unresolved, .. } => ("GateChecked", json!(unresolved.is_empty())),
            Self::RepairEnded { files, error, .. } => ("RepairEnded", json!([files, error.as_ref().map(Error::id)])),
            Self::RiskAssessed(risk) => {
                ("RiskAssessed", json!([risk.level, risk.concerns.iter().map(|it| it.signal).collect::<Vec<_>>()]))
            }
            Self::Granted { approval, .. } => ("Granted", json!([approval.by, approval.signals])),
            Self::Declined { by } => ("Declined", json!(by)),
            Self::ApprovalBypassed { signals } => ("ApprovalBypassed", json!(signals)),
            Self::WorkflowStarted { .. }
            | Self::WorkflowResumed
            | Self::Escalated { .. }
            | Self::WorkflowCompleted { .. }
            | Self::Evaluated { .. }
            | Self::RunRequested(_)
            | Self::RunResumed
            | Self::CrashMended
            | Self::RunEnded { .. }
            | Self::FileStored { .. }
            | Self::InstallStageOutcome { .. }
            | Self::BuildStageOutcome { .. }
            | Self::TestStageOutcome { .. }
            | Self::ContextBuildFailed { synthetic: true, .. }
            | Self::BriefLeft(_)
            | Self::GitHooksDisabledForRun
            | Self::LocalBranchWritten { .. }
            | Self::Published(_)
            | Self::PublishingFailed { .. }
            | Self::StageTimedOut { .. }
            | Self::NoMatch { .. }
            | Self::Unknown
            | Self::StageFailed { .. }
            | Self::ReplayDiverged { .. } => return None,
        };
        Some(json!({name: gist}))
    }
}

#[expect(clippy::trivially_copy_pass_by_ref, reason = "serde passes a reference")]
fn is_zero(count: &usize) -> bool {
    *count == 0
}

fn state_gist(state: &State) -> Option<Value> {
    let detail = match state {
        // A fault befalls a run; it is not derived.
        State::FailedUnrecoverable {
            reason: Unrecoverable::SubgraphAborted | Unrecoverable::InternalInvariantViolated,
        } => {
            return None;
        }
        State::FailedUnrecoverable { reason } => json!(reason),
        State::AwaitingHumanReview { reason, .. } => json!(reason),
        State::PatchApplied { patch_digest } => json!(patch_digest),
        State::GateFailedRetryable { failing_signals, .. } => json!(failing_signals),
        State::NeedsPlan {} | State::PlanReady { .. } | State::Completed { .. } => Value::Null,
    };
    Some(json!([state.id(), detail]))
}
