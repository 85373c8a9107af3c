//! The nodes. Each is handed what it needs, does one thing, and says what came of it. None knows who calls it, which
//! `cargo xtask fence` checks, or which node comes next.

mod apply_recipe;
mod approve;
mod explain;
mod ingest_cve;
mod match_recipe;
mod propose;
mod repair_source;
mod stage6_validate;
mod work;
mod write_branch;

use codegenie_plan::Upgrade;
use codegenie_trust::{Clearance, TrustOutcome};
use codegenie_types::{
    BranchName, Error, Escalation, Finding, PackageName, Reason, Remaining, Result, Signal, SignalKind, StaleCopy, text,
};
use serde::{Deserialize, Serialize};

pub(crate) use self::apply_recipe::ApplyRecipe;
pub(crate) use self::approve::{Approve, Consent, decline};
pub(crate) use self::ingest_cve::IngestCve;
pub(crate) use self::match_recipe::MatchRecipe;
pub(crate) use self::propose::{Proposal, Subject};
pub(crate) use self::repair_source::RepairSource;
pub(crate) use self::stage6_validate::Stage6Validate;
use self::work::Work;
pub(crate) use self::write_branch::WriteBranch;
use crate::Transform;
use crate::fix::Fix;
use crate::tally::Tally;
use crate::workflow::Cue;

/// What a node came to, with what the next one needs.
pub(crate) enum Handoff {
    Ingested(Box<Work>),
    /// Upgrades to add to the round.
    Wave(Box<Work>, Vec<Upgrade>),
    /// A set of the round's upgrades that the search wants to know about.
    Probe(Box<Work>, Vec<usize>),
    /// There is nothing to validate.
    Settled(Box<Work>),
    Locked(Box<Work>, Transform),
    /// The tree has passed, but not yet from a clean install.
    Unconfirmed(Box<Work>, Transform),
    Judged(Box<Work>),
    /// Every upgrade of this package that was tried has failed the tests.
    Broken(Box<Work>, PackageName),
    Proposed(Box<Proposal>),
    PlanGranted(Box<Work>),
    Cleared(Box<Change>, Clearance),
}

impl Handoff {
    pub(crate) fn cue(&self) -> Cue {
        match self {
            Self::Ingested(..) => Cue::Ingested,
            Self::Wave(..) => Cue::Wave,
            Self::Probe(..) => Cue::Probe,
            Self::Settled(..) => Cue::Settled,
            Self::Locked(..) => Cue::Locked,
            Self::Unconfirmed(..) => Cue::Unconfirmed,
            Self::Judged(..) => Cue::Judged,
            Self::Broken(..) => Cue::Broken,
            Self::Proposed(..) => Cue::Proposed,
            Self::PlanGranted(..) => Cue::PlanGranted,
            Self::Cleared(..) => Cue::Cleared,
        }
    }
}

/// A tree, and what is known of it.
#[derive(Clone)]
pub(crate) struct Change {
    pub transform: Transform,
    pub fix: Fix,
}

/// A branch, and what a scan of its tip showed.
pub(crate) struct Written {
    pub change: Change,
    pub clearance: Clearance,
    pub branch: BranchName,
    pub tally: Tally,
    pub other_findings: usize,
    pub stale_copies: Vec<StaleCopy>,
}

pub(crate) enum NodeResult {
    Advance(Handoff),
    ShortCircuit(Ending),
    Escalate(Escalation, Error),
    /// The advisories have changed under the plan, in the way that the words say.
    Outdated(String),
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
    Written(Box<Written>),
    Planned(Change),
    /// A person must decide, also when no candidate passed.
    Review(Option<Change>, Stop),
    NotApplicable(Stop),
    /// It is blocked, or a person said no.
    Refused(Error, Stop),
    Failed(Error),
}

/// Why a run that worked wrote no branch.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Stop {
    pub reason: Reason,
    pub detail: String,
    pub hint: Option<String>,
    pub remaining: Vec<Remaining>,
}

impl Stop {
    /// Every finding in `left` remains for this reason.
    pub(crate) fn new(reason: Reason, detail: String, left: &[Finding]) -> Self {
        let remaining = left.iter().map(|it| {
            Remaining::new(it.id.clone(), it.package.clone(), it.version.clone(), it.severity, reason, detail.clone())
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

    fn red_baseline(red: &Signal, left: &[Finding]) -> Self {
        let hint = match (red.failure.as_ref().and_then(|failure| failure.hint.as_ref()), red.kind) {
            (Some(flag), _) if flag.starts_with("--") => format!("run again with {flag}"),
            (Some(sentence), _) => sentence.clone(),
            (None, SignalKind::Tests) => {
                "mend the tests, or name a command that passes, build step included, with --test-command".into()
            }
            (None, _) => "mend the install, commit, and run again".into(),
        };
        let detail = format!("the project fails before any change, so the fix cannot be judged: {}", red.detail);
        Self::new(Reason::BaselineFailing, detail, left).with_hint(hint)
    }

    /// Gives the run and each of its findings another reason.
    fn restate(&mut self, reason: Reason, detail: String) {
        for finding in &mut self.remaining {
            (finding.reason, finding.detail) = (reason, detail.clone());
        }
        (self.reason, self.detail) = (reason, detail);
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
