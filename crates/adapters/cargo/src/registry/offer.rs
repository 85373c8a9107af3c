//! The releases that Cargo may choose from while it updates a lockfile.
//!
//! Cargo keeps a locked version where it can, and otherwise takes the highest. So it is shown nothing higher than the plan
//! has vetted.

use std::collections::{BTreeSet, HashMap, HashSet};

use codegenie_plan::{Edits, Pin};
use codegenie_types::{Ecosystem, Range, Version};
use jiff::Timestamp;
use serde_json::Value;

use super::index::Line;
use crate::project::{Entry, Id, Lockfile};

#[derive(Clone)]
pub(crate) struct Offer {
    locked: HashMap<Pin, Entry>,
    moves: HashMap<Pin, Version>,
    vetted: BTreeSet<Pin>,
    newest_rust: Version,
    published_before: Option<Timestamp>,
    /// Whether locked crates that the plan leaves alone may move up too, where a feature needs that.
    pub is_loose: bool,
    /// Those that have turned out to be too fresh.
    pub withheld: HashSet<Pin>,
}

impl Offer {
    pub(crate) fn new(
        lock: &Lockfile,
        edits: &Edits,
        newest_rust: Version,
        published_before: Option<Timestamp>,
    ) -> Self {
        Self {
            locked: lock.packages.iter().filter_map(|(id, entry)| Some((id.pin()?, entry.clone()))).collect(),
            moves: edits.moves.values().map(|edit| (edit.from.clone(), edit.to.clone())).collect(),
            vetted: edits.vetted.clone(),
            newest_rust,
            published_before,
            is_loose: false,
            withheld: HashSet::new(),
        }
    }

    /// Whether Cargo chose it, and not the plan.
    pub(crate) fn is_unforeseen(&self, pin: &Pin) -> bool {
        !self.locked.contains_key(pin) && !self.vetted.contains(pin)
    }

    /// A crate's index file, as Cargo is to see it.
    pub(crate) fn listing(&self, lines: &[Line]) -> String {
        let pins = || lines.iter().map(|line| &line.release.pin);
        let vetted: Vec<_> = pins().filter(|pin| self.vetted.contains(pin)).collect();
        let locked: Vec<_> = pins().filter(|pin| self.locked.contains_key(pin)).collect();
        let shown = |line: &Line| {
            let pin = &line.release.pin;
            let is_rival =
                |other: &&&Pin| **other != pin && Ecosystem::Cargo.is_compatible(&other.version, &pin.version);
            let gives_way = vetted.iter().any(|other| is_rival(&other));
            match (self.locked.get(pin), locked.iter().find(is_rival)) {
                (Some(_), _) if gives_way && self.moves.contains_key(pin) => None,
                (Some(entry), _) => self.as_locked(line, entry),
                _ if self.vetted.contains(pin) => Some(line.json.to_string()),
                (_, Some(locked)) if !self.is_loose || locked.version > pin.version => None,
                _ => (!gives_way && self.is_acceptable(line)).then(|| line.json.to_string()),
            }
        };
        lines.iter().filter_map(shown).map(|json| json + "\n").collect()
    }

    fn is_acceptable(&self, line: &Line) -> bool {
        let release = &line.release;
        !line.is_yanked()
            && !self.withheld.contains(&release.pin)
            && release.min_runtime.as_ref().is_none_or(|needs| *needs <= self.newest_rust)
            && self.published_before.zip(release.published).is_none_or(|(cutoff, published)| published <= cutoff)
    }

    /// The line of a locked release, with each wide requirement narrowed.
    fn as_locked(&self, line: &Line, entry: &Entry) -> Option<String> {
        let mut json: Value = serde_json::from_str(&line.json).ok()?;
        for need in json["deps"].as_array_mut()? {
            let range = Range::cargo(need["req"].as_str()?);
            let package = need["package"].as_str().or(need["name"].as_str())?;
            let target = entry.target(package, Some(&range)).and_then(Id::pin);
            if let Some(narrow) = target.and_then(|target| self.narrowed(&range, &target)) {
                need["req"] = narrow.into();
            }
        }
        Some(json.to_string())
    }

    /// A range that spans several majors, held to the one that it is `locked` at or is to move to. Cargo would give it the
    /// highest that anything else locks. `None` if it needs no holding.
    pub(crate) fn narrowed(&self, range: &Range, locked: &Pin) -> Option<String> {
        let version = self.moves.get(locked).filter(|to| range.admits(to)).unwrap_or(&locked.version);
        let next = match (version.major(), version.minor()) {
            (0, minor) => format!("0.{}.0", minor + 1),
            (major, _) => format!("{}.0.0", major + 1),
        };
        let starts_lower = range.lowest().is_some_and(|lowest| !Ecosystem::Cargo.is_compatible(&lowest, version));
        let is_wide = starts_lower || next.parse().is_ok_and(|next| range.admits(&next));
        let own = if range.as_str() == "*" { String::new() } else { format!("{range}, ") };
        is_wide.then(|| format!("{own}^{}", version.bare()))
    }
}
