//! What a node hands on. `workflow.rs` says which node takes it.

use codegenie_plan::Upgrade;
use codegenie_trust::Clearance;
use codegenie_types::PackageName;

use super::proposal::Proposal;
use super::state::SearchState;
use crate::candidate::transform::Transform;
use crate::report::ending::{CheckedChange, Ending};

pub(crate) enum Step {
    /// There may be more to plan.
    Unplanned(Box<SearchState>),
    /// Upgrades to add to the round.
    Wave(Box<SearchState>, Vec<Upgrade>),
    /// The check of the unchanged project that ran beside the planning is to be taken in.
    BaselineDue(Box<SearchState>),
    /// The round has all that it can take.
    Planned(Box<SearchState>),
    /// A set of the round's upgrades that the search wants to know about.
    Probe(Box<SearchState>, Vec<usize>),
    Locked(Box<SearchState>, Transform),
    /// The search has its answer about a probe.
    Judged(Box<SearchState>),
    /// The search is over and has dropped an upgrade, so another version may do.
    Dropped(Box<SearchState>),
    /// Nothing more is to be searched.
    Searched(Box<SearchState>),
    /// A part of what has passed, which removes as much.
    Trimmed(Box<SearchState>, Transform),
    /// The tree has passed, but not yet from a clean install.
    Unconfirmed(Box<SearchState>, Transform),
    /// Every upgrade of this package that was tried has failed the tests.
    Broken(Box<SearchState>, PackageName),
    Proposed(Box<Proposal>),
    Cleared(Box<CheckedChange>, Clearance),
    /// The advisories have changed under the plan, in the way that the words say.
    Outdated(String),
    Ended(Box<Ending>),
}

impl Step {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Unplanned(..) => "unplanned",
            Self::Wave(..) => "wave",
            Self::BaselineDue(..) => "baseline_due",
            Self::Planned(..) => "planned",
            Self::Probe(..) => "probe",
            Self::Locked(..) => "locked",
            Self::Judged(..) => "judged",
            Self::Dropped(..) => "dropped",
            Self::Searched(..) => "searched",
            Self::Trimmed(..) => "trimmed",
            Self::Unconfirmed(..) => "unconfirmed",
            Self::Broken(..) => "broken",
            Self::Proposed(..) => "proposed",
            Self::Cleared(..) => "cleared",
            Self::Outdated(..) => "outdated",
            Self::Ended(..) => "ended",
        }
    }
}

impl From<Proposal> for Step {
    fn from(proposal: Proposal) -> Self {
        Self::Proposed(Box::new(proposal))
    }
}

impl From<Ending> for Step {
    fn from(ending: Ending) -> Self {
        Self::Ended(Box::new(ending))
    }
}
