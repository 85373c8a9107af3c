//! What a run has tried, and so must not be proposed again.

use std::collections::{HashMap, HashSet};

use codegenie_types::PackageName;

use crate::{Candidate, Edits, Goal, Pin};

/// What not to propose again.
#[derive(Debug, Clone, Default)]
pub struct Tried {
    /// How many of its upgrades each package may fail after the first.
    retries: usize,
    banned: HashSet<Pin>,
    failures: HashMap<PackageName, usize>,
    proposed: HashSet<(Pin, Vec<(String, Pin)>)>,
}

impl Tried {
    pub fn new(retries: usize) -> Self {
        Self { retries, ..Self::default() }
    }

    /// These versions could not be locked, or failed validation.
    pub fn ban(&mut self, pins: impl IntoIterator<Item = Pin>) {
        self.banned.extend(pins);
    }

    /// A failed validation spends one of the package's tries, or all if it may not be retried.
    pub fn blame(&mut self, package: &PackageName, is_retryable: bool) {
        let failures = self.failures.entry(package.clone()).or_default();
        *failures = if is_retryable { failures.saturating_add(1) } else { usize::MAX };
    }

    pub(crate) fn failures(&self, package: &PackageName) -> usize {
        self.failures.get(package).copied().unwrap_or(0)
    }

    /// If its goal is still there after this wave, the same candidate will not remove it next time either.
    pub fn note(&mut self, wave: &[Candidate]) {
        self.proposed.extend(wave.iter().map(|candidate| signature(&candidate.goal, &candidate.edits)));
    }

    /// Forgets what was noted, for planning on another tree.
    pub fn start_over(&mut self) {
        self.proposed.clear();
    }

    pub(crate) fn has_banned(&self, pin: &Pin) -> bool {
        self.banned.contains(pin)
    }

    pub(crate) fn allows(&self, goal: &Goal, edits: &Edits) -> bool {
        !edits.vetted.iter().any(|pin| self.banned.contains(pin))
            && !edits.moves.values().any(|edit| self.failures(&edit.from.name) > self.retries)
            && !self.proposed.contains(&signature(goal, edits))
    }
}

pub(crate) fn signature(goal: &Goal, edits: &Edits) -> (Pin, Vec<(String, Pin)>) {
    (goal.pin.clone(), edits.moves.iter().map(|(key, edit)| (key.clone(), edit.pin())).collect())
}
