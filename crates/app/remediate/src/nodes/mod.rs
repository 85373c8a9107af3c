//! The five nodes. Each is handed what it needs, does one thing, and says what should happen next. None knows who
//! calls it, which `cargo xtask fence` checks.

mod apply_recipe;
mod explain;
mod ingest_cve;
mod match_recipe;
mod stage6_validate;
mod work;
mod write_branch;

use codegenie_plan::{Scan, Upgrade};
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{BranchName, Error, Escalation, Reason, Remaining, Result, Signal, SignalKind, text};

pub(crate) use self::apply_recipe::ApplyRecipe;
pub(crate) use self::ingest_cve::IngestCve;
pub(crate) use self::match_recipe::MatchRecipe;
pub(crate) use self::stage6_validate::Stage6Validate;
use self::work::Work;
pub(crate) use self::write_branch::WriteBranch;
use crate::Transform;

/// A node, with its input.
pub(crate) enum Step {
    IngestCve,
    MatchRecipe(Box<Work>),
    ApplyRecipe(Box<Work>, Apply),
    Stage6Validate(Box<Work>, Transform, Purpose),
    WriteBranch(Transform, Passed, Vec<Remaining>),
}

pub(crate) enum Apply {
    /// Add these to the round.
    Wave(Vec<Upgrade>),
    /// Lock this set of the round's upgrades, for the search.
    Probe(Vec<usize>),
}

pub(crate) enum Purpose {
    Probe,
    /// The tree has passed, but not yet from a clean install.
    Confirm,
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

pub(crate) enum Ending {
    Written(Transform, Passed, BranchName, Vec<Remaining>),
    Planned(Transform, Vec<Remaining>),
    NonePassed(Transform, TrustOutcome, Stop),
    Review(Option<(Transform, TrustOutcome)>, Stop),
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
        let remaining = left.by_finding().map(|copies| {
            let (advisory, pin) = (&copies[0].advisory, &copies[0].pin);
            let (package, version) = (pin.name.to_string(), pin.version.to_string());
            Remaining::new(advisory.id.clone(), package, version, advisory.severity, reason, detail.clone())
        });
        Self { reason, remaining: remaining.collect(), detail, hint: None }
    }

    /// Each finding remains for a reason of its own.
    fn summing_up(remaining: Vec<Remaining>) -> Self {
        let (reason, detail) = match &remaining[..] {
            [first, rest @ ..] if rest.iter().all(|it| (&it.id, it.reason) == (&first.id, first.reason)) => {
                (first.reason, format!("{}@{}: {}", first.package, first.version, first.detail))
            }
            all => {
                let shared =
                    all.first().map(|first| first.reason).filter(|reason| all.iter().all(|it| it.reason == *reason));
                let count = text::counted(all.len(), "finding", "findings");
                (shared.unwrap_or(Reason::FixBlocked), format!("none of the {count} can be fixed"))
            }
        };
        Self { reason, detail, hint: None, remaining }
    }

    fn red_baseline(red: &Signal, left: &Scan) -> Self {
        let hint = match (red.failure.as_ref().and_then(|failure| failure.hint.as_ref()), red.kind) {
            (Some(flag), _) => format!("run again with {flag}"),
            (None, SignalKind::Tests) => {
                "mend the tests, or name a command that passes, build step included, with --test-command".into()
            }
            (None, _) => "mend the install; --allow-host, --env and --copy open the jail if it lacks something".into(),
        };
        let detail = format!("the project fails before any change, so the fix cannot be judged: {}", red.detail);
        Self::new(Reason::BaselineFailing, detail, left).with_hint(hint)
    }

    fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

/// What failed, in words.
fn failures(outcome: &TrustOutcome) -> String {
    let failed = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
    failed.map(|signal| signal.detail.as_str()).collect::<Vec<_>>().join("; ")
}
