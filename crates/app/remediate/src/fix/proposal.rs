//! What a person may be asked about.

use codegenie_types::Concern;

use super::state::SearchState;
use crate::report::ending::{CheckedChange, Stop};

#[derive(Clone)]
pub(crate) struct Proposal<S = Subject> {
    pub subject: S,
    pub concerns: Vec<Concern>,
    /// What the report says if the run goes no further.
    pub stop: Stop,
}

pub(crate) enum Subject {
    /// A plan that has not been tried.
    Plan(Box<SearchState>),
    Change(CheckedChange),
    /// Nothing that a yes could write, perhaps with the last candidate.
    Stuck(Option<CheckedChange>),
}

impl Subject {
    pub(super) fn change(&self) -> Option<&CheckedChange> {
        match self {
            Self::Change(change) | Self::Stuck(Some(change)) => Some(change),
            Self::Plan(_) | Self::Stuck(None) => None,
        }
    }
}
