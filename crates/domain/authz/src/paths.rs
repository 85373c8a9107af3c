//! What is known at a point of a handler, on each way of getting there.

use crate::Place;
use crate::ir::Name;

/// A `Name` here is a key: a value that the request chose, and with it every record that was found by it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Fact {
    /// The actor is a party to the key's record, as checked at this place.
    Is(Name, Place),
    /// The actor, or another party, is not.
    IsNot(Name, Place),
    /// Two keys' records belong together.
    Linked(Name, Name),
    /// The actor has a role or a secret that stands in for being a party.
    Privileged,
    /// The doubt with this number came before, and may have been a guard.
    Doubt(usize),
    Replied,
}

/// Sets of facts, each as bits that index a handler's facts. With no set, the point cannot be reached.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Paths(Vec<u128>);

impl Paths {
    pub(crate) const MAX_FACTS: usize = 128;
    /// Past this, only what holds on all is kept.
    const MAX: usize = 32;

    pub(crate) fn any() -> Self {
        Self::with(0)
    }

    pub(crate) fn with(facts: u128) -> Self {
        Self(vec![facts])
    }

    pub(crate) fn is_reachable(&self) -> bool {
        !self.0.is_empty()
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        Self::weakest(self.0.iter().flat_map(|a| other.0.iter().map(move |b| a | b)).collect())
    }

    pub(crate) fn or(&self, other: &Self) -> Self {
        Self::weakest([&*self.0, &other.0].concat())
    }

    pub(crate) fn without(&self, facts: u128) -> Self {
        Self(self.0.iter().copied().filter(|path| path & facts == 0).collect())
    }

    /// Whether each path has one of these facts.
    pub(crate) fn all_have(&self, facts: u128) -> bool {
        !self.without(facts).is_reachable()
    }

    /// The facts that are on some path.
    pub(crate) fn union(&self) -> u128 {
        self.0.iter().fold(0, |all, path| all | path)
    }

    /// A path that knows all that another knows says nothing more about what is certain.
    fn weakest(mut paths: Vec<u128>) -> Self {
        paths.sort_unstable();
        let mut kept = Vec::new();
        for path in paths {
            if !kept.iter().any(|weaker| path & weaker == *weaker) {
                kept.push(path);
            }
        }
        if kept.len() > Self::MAX {
            Self::with(kept.iter().fold(u128::MAX, |all, path| all & path))
        } else {
            Self(kept)
        }
    }
}
