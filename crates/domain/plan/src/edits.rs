use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use codegenie_types::{PackageName, Range, Version};

use crate::{Pin, Site};

/// What to ask of the package manager.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Edits {
    /// By [`Node::key`](crate::Node::key).
    pub moves: BTreeMap<String, Move>,
    pub raises: BTreeMap<Site, Raise>,
    /// By the parent, and the name that it imports the package by.
    pub overrides: BTreeMap<(Pin, String), Override>,
    /// Every version that may enter the lockfile. Each was vetted, so the package manager must pick no other.
    pub vetted: BTreeSet<Pin>,
}

/// Lock another version in this entry's place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Move {
    pub from: Pin,
    pub to: Version,
}

/// Rewrite a range of the project's own so that it starts at a version.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Raise {
    pub from: Range,
    pub to: Version,
}

/// Make one parent accept a version outside its range.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    pub from: Pin,
    pub to: Version,
}

impl Raise {
    pub fn range(&self) -> Range {
        self.from.raised_to(&self.to)
    }
}

impl Override {
    /// A caret, so that the override does not itself hold back the next fix.
    pub fn range(&self) -> Range {
        Range::new(&format!("^{}", self.to))
    }
}

impl Edits {
    /// Adds `other`. Where both edit the same thing, the higher version wins.
    pub fn merge(&mut self, other: &Self) {
        fn merge<K: Ord + Clone, V: Clone>(ours: &mut BTreeMap<K, V>, theirs: &BTreeMap<K, V>, to: fn(&V) -> &Version) {
            for (key, value) in theirs {
                match ours.entry(key.clone()) {
                    Entry::Occupied(known) if to(known.get()) >= to(value) => {}
                    entry => _ = entry.insert_entry(value.clone()),
                }
            }
        }
        merge(&mut self.moves, &other.moves, |edit| &edit.to);
        merge(&mut self.raises, &other.raises, |edit| &edit.to);
        merge(&mut self.overrides, &other.overrides, |edit| &edit.to);
        self.vetted.extend(other.vetted.iter().cloned());
    }

    /// The packages that are moved on purpose. Every other change must trace to one of them.
    pub fn moved(&self) -> BTreeSet<PackageName> {
        self.moves.values().map(|edit| edit.from.name.clone()).collect()
    }

    /// Each edit in words.
    pub fn describe(&self) -> Vec<String> {
        let moves = self.moves.values().map(|Move { from, to }| format!("lock {} {} → {to}", from.name, from.version));
        let raises = self.raises.iter().map(|(site, raise)| {
            format!("raise {} in {} from {} to {}", site.field.join("."), site.file, raise.from, raise.range())
        });
        let overrides = (self.overrides.iter())
            .map(|((parent, name), edit)| format!("override {name} under {} to {}", parent.name, edit.range()));
        raises.chain(overrides).chain(moves.collect::<BTreeSet<_>>()).collect()
    }
}

impl<'a> FromIterator<&'a Edits> for Edits {
    fn from_iter<I: IntoIterator<Item = &'a Edits>>(all: I) -> Self {
        let mut merged = Self::default();
        all.into_iter().for_each(|edits| merged.merge(edits));
        merged
    }
}
