//! The releases that a package manager may choose from.
//!
//! It keeps a locked version where it can, and otherwise takes the highest. So it is shown nothing higher than the plan has
//! vetted.

use std::collections::BTreeSet;

use codegenie_plan::{Edits, Pin};
use codegenie_types::Ecosystem;
use jiff::Timestamp;

use super::Upload;

#[derive(Clone, Default)]
pub(crate) struct Offer {
    locked: BTreeSet<Pin>,
    leaving: BTreeSet<Pin>,
    vetted: BTreeSet<Pin>,
    published_before: Option<Timestamp>,
    is_loose: bool,
}

impl Offer {
    pub(crate) fn new(locked: BTreeSet<Pin>, edits: &Edits, published_before: Option<Timestamp>) -> Self {
        let leaving = edits.moves.values().map(|edit| edit.from.clone()).collect();
        Self { locked, leaving, vetted: edits.vetted.clone(), published_before, is_loose: false }
    }

    /// For a project that locks nothing.
    pub(crate) fn any(published_before: Option<Timestamp>) -> Self {
        Self { published_before, ..Self::default() }
    }

    /// The packages that the plan knows may then move further within their major, as an extra may need.
    pub(crate) fn loosened(&self) -> Self {
        Self { is_loose: true, ..self.clone() }
    }

    /// Whether the package manager chose it, and not the plan.
    pub(crate) fn is_unforeseen(&self, pin: &Pin) -> bool {
        !self.locked.contains(pin) && !self.vetted.contains(pin)
    }

    pub(crate) fn shows(&self, upload: &Upload) -> bool {
        let pin = &upload.pin;
        if !self.is_unforeseen(pin) {
            return self.vetted.contains(pin) || !self.leaving.contains(pin);
        }
        let mut known = self.locked.iter().chain(&self.vetted).filter(|it| it.name == pin.name).peekable();
        let follows = |it: &Pin| {
            it < pin && !self.leaving.contains(it) && Ecosystem::PyPi.is_compatible(&it.version, &pin.version)
        };
        (known.peek().is_none() || (self.is_loose && known.any(follows)))
            && !upload.is_yanked()
            && !pin.version.is_prerelease()
            && self.published_before.zip(upload.published()).is_none_or(|(cutoff, published)| published <= cutoff)
    }
}
