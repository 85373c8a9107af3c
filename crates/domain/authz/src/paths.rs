//! What is known at a point of a handler, on each way of getting there.

use smallvec::{SmallVec, smallvec};

use crate::Place;
use crate::keys::Keys;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Fact {
    /// The actor is a party to the keys' records, as checked at this place.
    Is(Keys, Place),
    /// The actor, or another party, is not.
    IsNot(Keys, Place),
    /// These keys' records belong together, so a check of one covers the others.
    Tie(Keys),
    /// The actor has a role or a secret that stands in for being a party.
    Privileged,
    /// The actor has some role or permission.
    Permitted,
    SignedIn,
    /// The doubt with this number came before, and may have been a guard.
    Doubt(usize),
    Replied,
}

/// Bits that index a handler's facts.
pub(crate) type Facts = u128;

/// Most points have one or two paths, and a run copies them at every branch.
type Known = SmallVec<[Facts; 2]>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Paths {
    /// What is certain on each. With none, the point cannot be reached.
    known: Known,
    /// The checks on which getting here depends, on some path, whichever way they came out.
    pub decided: Facts,
}

impl Paths {
    pub(crate) const MAX_FACTS: usize = 128;
    /// Past this, only what holds on all is kept.
    const MAX: usize = 32;

    pub(crate) fn any() -> Self {
        Self::with(0)
    }

    pub(crate) fn with(facts: Facts) -> Self {
        Self { known: smallvec![facts], decided: 0 }
    }

    pub(crate) fn deciding(mut self, checks: Facts) -> Self {
        self.decided |= if self.is_reachable() { checks } else { 0 };
        self
    }

    pub(crate) fn is_reachable(&self) -> bool {
        !self.known.is_empty()
    }

    pub(crate) fn and(&self, other: &Self) -> Self {
        let both = self.known.iter().flat_map(|a| other.known.iter().map(move |b| a | b));
        Self::weakest(both.collect(), self.decided | other.decided)
    }

    pub(crate) fn or(&self, other: &Self) -> Self {
        Self::weakest(self.known.iter().chain(&other.known).copied().collect(), self.decided | other.decided)
    }

    pub(crate) fn without(&self, facts: Facts) -> Self {
        Self::weakest(self.known.iter().copied().filter(|path| path & facts == 0).collect(), self.decided)
    }

    /// Whether each path has one of these facts.
    pub(crate) fn all_have(&self, facts: Facts) -> bool {
        self.known.iter().all(|path| path & facts != 0)
    }

    /// The facts that are on some path.
    pub(crate) fn union(&self) -> Facts {
        self.known.iter().fold(0, |all, path| all | path)
    }

    /// A path that knows all that another knows says nothing more about what is certain.
    fn weakest(mut known: Known, decided: Facts) -> Self {
        known.sort_unstable();
        let mut kept = 0;
        for at in 0..known.len() {
            let path = known[at];
            if !known[..kept].iter().any(|weaker| path & weaker == *weaker) {
                known[kept] = path;
                kept += 1;
            }
        }
        known.truncate(kept);
        match kept {
            0 => Self::default(),
            1..=Self::MAX => Self { known, decided },
            _ => Self { known: smallvec![known.iter().fold(Facts::MAX, |all, path| all & path)], decided },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fact_is_certain_only_if_every_path_has_it() {
        let either = Paths::with(0b01).or(&Paths::with(0b10));
        assert!(either.all_have(0b11) && !either.all_have(0b01));
        assert!(either.and(&Paths::with(0b01)).all_have(0b01));
        assert_eq!(either.or(&Paths::any()), Paths::any());
    }

    #[test]
    fn too_many_paths_keep_what_they_share() {
        let many = (1..=Paths::MAX + 1).fold(Paths::default(), |all, number| all.or(&Paths::with(1 | 1 << number)));
        assert_eq!(many, Paths::with(1));
    }

    #[test]
    fn a_dead_end_decides_nothing() {
        let checked = Paths::any().deciding(1);
        assert_eq!(checked.and(&Paths::default()).or(&Paths::any()).decided, 0);
        assert_eq!(checked.or(&Paths::any()).decided, 1);
    }
}
