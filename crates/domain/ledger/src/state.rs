use codegenie_types::{Digest, SignalKind, StateId, keywords};
use serde::{Deserialize, Serialize};

/// Where a run stands, and what brought it there. Paths are from the run's folder.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case", deny_unknown_fields)]
pub enum State {
    /// With braces, since serde lets any field into a unit variant.
    NeedsPlan {},
    PlanReady {
        summary: String,
    },
    PatchApplied {
        patch_digest: Digest,
    },
    GateFailedRetryable {
        failing_signals: Vec<SignalKind>,
        attempt: usize,
    },
    AwaitingHumanReview {
        reason: Wait,
        handoff_path: String,
    },
    Completed {
        report_path: String,
    },
    FailedUnrecoverable {
        reason: Unrecoverable,
    },
}

keywords! {
    /// What a person is asked to decide.
    Wait {
        TrustOutcomeFailed = "trust_outcome_failed",
        Risk = "risk",
        BaselineFailing = "baseline_failing",
        MultiPackageCve = "multi_package_cve",
    }
}

keywords! {
    /// Why a run can never go on.
    Unrecoverable {
        /// Its record is damaged. No line says so, since a damaged ledger takes no more.
        CheckpointIntegrity = "checkpoint_integrity",
        /// A stage met a fault that trying again would not mend.
        SubgraphAborted = "subgraph_aborted",
        /// A person said no.
        ManifestRejected = "manifest_rejected",
        PolicyViolation = "policy_violation",
        /// A bug.
        InternalInvariantViolated = "internal_invariant_violated",
    }
}

impl State {
    pub fn id(&self) -> StateId {
        match self {
            Self::NeedsPlan {} => StateId::NeedsPlan,
            Self::PlanReady { .. } => StateId::PlanReady,
            Self::PatchApplied { .. } => StateId::PatchApplied,
            Self::GateFailedRetryable { .. } => StateId::GateFailedRetryable,
            Self::AwaitingHumanReview { .. } => StateId::AwaitingHumanReview,
            Self::Completed { .. } => StateId::Completed,
            Self::FailedUnrecoverable { .. } => StateId::FailedUnrecoverable,
        }
    }

    /// Whether the move from `prior` to here is one of the fourteen.
    pub fn may_follow(&self, prior: StateId) -> bool {
        use StateId::{
            AwaitingHumanReview, Completed, FailedUnrecoverable, GateFailedRetryable, NeedsPlan, PatchApplied,
            PlanReady,
        };
        let legal: &[StateId] = match prior {
            NeedsPlan => &[PlanReady],
            PlanReady => &[PatchApplied, AwaitingHumanReview, FailedUnrecoverable],
            PatchApplied => &[Completed, GateFailedRetryable, AwaitingHumanReview, FailedUnrecoverable],
            GateFailedRetryable => &[NeedsPlan, AwaitingHumanReview, FailedUnrecoverable],
            AwaitingHumanReview => &[PlanReady, Completed, FailedUnrecoverable],
            _ => &[],
        };
        legal.contains(&self.id())
    }
}
