use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{BranchName, Error, Reason, Report, Result, SignalKind};

use crate::candidate::transform::Transform;

/// How a run ended.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum RemediationOutcome {
    /// Candidates were checked, and one passed or none did.
    Validated(Validated),
    /// A person had the branch written although the install or the tests fail.
    Waived(Waived),
    /// A person must decide.
    RequiresHumanReview(RequiresHumanReview),
    /// There is nothing that codegenie can change.
    NotApplicable(RemediationNotApplicable),
    /// A dry run planned a change, and tested nothing.
    Planned(Planned),
    /// The run could not finish.
    Failed(RemediationFailed),
}

impl RemediationOutcome {
    /// Everything that the run did and saw. It serializes to the command line's JSON.
    pub fn report(&self) -> &Report {
        match self {
            Self::Validated(Validated { report, .. })
            | Self::Waived(Waived { report, .. })
            | Self::RequiresHumanReview(RequiresHumanReview { report, .. })
            | Self::NotApplicable(RemediationNotApplicable { report, .. })
            | Self::Planned(Planned { report, .. })
            | Self::Failed(RemediationFailed { report, .. }) => report,
        }
    }

    /// The change that the report describes.
    pub fn transform(&self) -> Option<&Transform> {
        match self {
            Self::Validated(validated) => Some(&validated.transform),
            Self::Waived(waived) => Some(&waived.transform),
            Self::RequiresHumanReview(review) => review.transform.as_ref(),
            Self::Planned(planned) => Some(&planned.transform),
            Self::NotApplicable(_) | Self::Failed(_) => None,
        }
    }
}

/// See [`RemediationOutcome::Validated`]. It has a branch exactly when it passed.
#[derive(Debug, Clone)]
pub struct Validated {
    pub(crate) verdict: Result<(Passed, BranchName), TrustOutcome>,
    pub(crate) transform: Transform,
    pub(crate) report: Report,
}

impl Validated {
    /// Whether [`failing`](Self::failing) is empty.
    pub fn passed(&self) -> bool {
        self.trust().passed()
    }

    /// The signals that the last candidate failed or did not reach.
    pub fn failing(&self) -> Vec<SignalKind> {
        self.trust().failing()
    }

    /// The branch that holds the fix.
    pub fn branch(&self) -> Option<&BranchName> {
        self.verdict.as_ref().ok().map(|(_, branch)| branch)
    }

    /// The verdict on the last candidate.
    pub fn trust(&self) -> &TrustOutcome {
        self.verdict.as_ref().map_or_else(|failed| failed, |(passed, _)| passed.outcome())
    }
}

/// See [`RemediationOutcome::Waived`].
#[derive(Debug, Clone)]
pub struct Waived {
    /// The branch. Its last commit says what was not shown.
    pub branch: BranchName,
    pub(crate) transform: Transform,
    pub(crate) report: Report,
}

/// See [`RemediationOutcome::RequiresHumanReview`].
#[derive(Debug, Clone)]
pub struct RequiresHumanReview {
    /// What there is to decide.
    pub reason: Reason,
    pub(crate) transform: Option<Transform>,
    pub(crate) report: Report,
}

/// See [`RemediationOutcome::NotApplicable`].
#[derive(Debug, Clone)]
pub struct RemediationNotApplicable {
    /// Why not.
    pub reason: Reason,
    pub(crate) report: Report,
}

/// See [`RemediationOutcome::Failed`].
#[derive(Debug, Clone)]
pub struct RemediationFailed {
    /// What went wrong.
    pub error: Error,
    pub(crate) report: Report,
}

/// See [`RemediationOutcome::Planned`].
#[derive(Debug, Clone)]
pub struct Planned {
    pub(crate) transform: Transform,
    pub(crate) report: Report,
}
