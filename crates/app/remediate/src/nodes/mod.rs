//! The five nodes. Each is handed what it needs, does one thing, and says what should happen next. None knows who
//! calls it, which `cargo xtask fence` checks.

mod apply_recipe;
mod ingest_cve;
mod match_recipe;
mod stage6_validate;
mod write_branch;

use std::collections::VecDeque;
use std::sync::Arc;

use codegenie_plan::{Candidate, Scan};
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{BranchName, Error, Escalation, Reason, Remaining, Result};

pub(crate) use self::apply_recipe::ApplyRecipe;
pub(crate) use self::ingest_cve::IngestCve;
pub(crate) use self::match_recipe::MatchRecipe;
pub(crate) use self::stage6_validate::Stage6Validate;
pub(crate) use self::write_branch::WriteBranch;
use crate::Transform;
use crate::bundle::Bundle;

/// A node, with its input.
pub(crate) enum Step {
    IngestCve,
    MatchRecipe(Work),
    ApplyRecipe(Work, Vec<Candidate>),
    Stage6Validate(Work, Transform),
    WriteBranch(Transform, Passed),
}

impl Step {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::IngestCve => "ingest_cve",
            Self::MatchRecipe(..) => "match_recipe",
            Self::ApplyRecipe(..) => "apply_recipe",
            Self::Stage6Validate(..) => "stage6_validate",
            Self::WriteBranch(..) => "write_branch",
        }
    }
}

pub(crate) enum NodeResult {
    Advance(Step),
    ShortCircuit(Ending),
    Escalate(Escalation, Error),
}

impl From<Result<NodeResult>> for NodeResult {
    fn from(result: Result<Self>) -> Self {
        result.unwrap_or_else(|error| match error.escalation() {
            Some(reason) => Self::Escalate(reason, error),
            None => Self::ShortCircuit(Ending::Failed(error)),
        })
    }
}

/// What passes between the nodes while candidates are tried.
pub(crate) struct Work {
    pub bundle: Arc<Bundle>,
    /// How many attempts have been handed out.
    pub attempts: usize,
    /// The attempts after the first. They are planned only if that one fails.
    pub fallbacks: Option<VecDeque<Vec<Candidate>>>,
    /// Each attempt that was installed and did not pass.
    pub failures: Vec<(Transform, TrustOutcome)>,
}

pub(crate) enum Ending {
    Written(Transform, Passed, BranchName),
    NonePassed(Transform, TrustOutcome, Stop),
    Review(Option<Transform>, Stop),
    NotApplicable(Stop),
    Failed(Error),
}

/// Why a run that worked wrote no branch.
pub(crate) struct Stop {
    pub reason: Reason,
    pub detail: String,
    pub hint: Option<String>,
    pub remaining: Vec<Remaining>,
}

impl Stop {
    /// Every finding in `left` remains for this reason.
    pub(crate) fn new(reason: Reason, detail: String, left: &Scan) -> Self {
        Self { reason, remaining: remaining(left, reason, &detail), detail, hint: None }
    }

    pub(crate) fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

fn remaining(left: &Scan, reason: Reason, detail: &str) -> Vec<Remaining> {
    let findings = left.by_finding().map(|copies| (&copies[0].advisory, &copies[0].pin));
    findings
        .map(|(advisory, pin)| {
            let (package, version) = (pin.name.to_string(), pin.version.to_string());
            Remaining::new(advisory.id.clone(), package, version, advisory.severity, reason, detail.to_owned())
        })
        .collect()
}
