use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet};

use codegenie_types::{Digest, PackageName, Range, Version};

use crate::{Edge, Graph, Pin, Site};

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
    /// Pairs of packages that cannot move apart.
    pub ties: BTreeSet<(PackageName, PackageName)>,
    /// The packages that move to a later major which no range vouches for.
    pub leaps: BTreeSet<PackageName>,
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
    /// The version that is locked for it now.
    pub locked: Pin,
    pub from: Range,
    pub to: Version,
}

/// Make one parent accept a version outside its range.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Override {
    pub from: Pin,
    pub to: Version,
}

impl Move {
    pub fn pin(&self) -> Pin {
        Pin { name: self.from.name.clone(), version: self.to.clone() }
    }
}

impl Raise {
    pub fn range(&self) -> Range {
        self.from.raised_to(&self.to)
    }
}

impl Override {
    /// A caret, so that the override does not itself hold back the next fix.
    pub fn range(&self) -> Range {
        Range::npm(&format!("^{}", self.to))
    }
}

impl Edits {
    /// Adds `other`. Where both edit the same thing, it goes from where this one starts to the higher version.
    pub fn merge(&mut self, other: &Self) {
        fn merge<K: Ord + Clone, V: Clone>(
            ours: &mut BTreeMap<K, V>,
            theirs: &BTreeMap<K, V>,
            to: fn(&mut V) -> &mut Version,
        ) {
            for (key, value) in theirs {
                match ours.entry(key.clone()) {
                    Entry::Occupied(mut known) => {
                        let higher = to(known.get_mut()).clone().max(to(&mut value.clone()).clone());
                        *to(known.get_mut()) = higher;
                    }
                    Entry::Vacant(new) => _ = new.insert(value.clone()),
                }
            }
        }
        merge(&mut self.moves, &other.moves, |edit| &mut edit.to);
        merge(&mut self.raises, &other.raises, |edit| &mut edit.to);
        merge(&mut self.overrides, &other.overrides, |edit| &mut edit.to);
        self.vetted.extend(other.vetted.iter().cloned());
        self.ties.extend(other.ties.iter().cloned());
        self.leaps.extend(other.leaps.iter().cloned());
    }

    /// The packages that are moved on purpose. Every other change must trace to one of them.
    pub fn moved(&self) -> BTreeSet<PackageName> {
        self.moves.values().map(|edit| edit.from.name.clone()).collect()
    }

    /// Whether a range or an override of the project's own goes past a major version, or a package leaps over one.
    pub fn crosses_major(&self) -> bool {
        let raises = self.raises.values().map(|edit| (edit.range(), &edit.locked, &edit.to));
        let overrides = self.overrides.values().map(|edit| (edit.range(), &edit.from, &edit.to));
        !self.leaps.is_empty()
            || raises.chain(overrides).any(|(range, from, to)| !range.ecosystem().is_compatible(&from.version, to))
    }

    /// The edits that move one package.
    pub(crate) fn of(&self, package: &PackageName) -> Self {
        let mut part = self.clone();
        part.moves.retain(|_, edit| edit.from.name == *package);
        part.raises.retain(|_, edit| edit.locked.name == *package);
        part.overrides.retain(|_, edit| edit.from.name == *package);
        part.leaps.retain(|name| name == package);
        part
    }

    /// Whether the edge may accept `version` once these edits are made.
    pub(crate) fn lets_in(&self, graph: &Graph, edge: &Edge, version: &Version) -> bool {
        let parent = &graph[edge.from];
        edge.admits(version)
            || self.moves.contains_key(&parent.key)
            || edge.sites.iter().any(|site| self.raises.contains_key(site))
            || parent.pin().is_some_and(|pin| self.overrides.contains_key(&(pin.clone(), edge.name.clone())))
    }

    /// Changes when what is asked of the package manager does.
    pub fn digest(&self) -> Digest {
        let moves = self.moves.iter().map(|(key, edit)| format!("move {key} {}", edit.to));
        let raises =
            self.raises.iter().map(|(site, edit)| format!("raise {} {} {}", site.file, site.field.join(" "), edit.to));
        let overrides =
            self.overrides.iter().map(|((parent, name), edit)| format!("override {parent} {name} {}", edit.to));
        Digest::of(moves.chain(raises).chain(overrides).chain(self.vetted.iter().map(Pin::to_string)))
    }

    /// Each edit in words.
    pub fn describe(&self) -> Vec<String> {
        let moves = self.moves.values().map(|Move { from, to }| format!("lock {} {} → {to}", from.name, from.version));
        let raises = self.raises.iter().map(|(site, raise)| {
            format!("raise {} in {} from {} to {}", site.field.join("."), site.file, raise.from, raise.range())
        });
        let overrides = (self.overrides.iter()).map(|((parent, name), edit)| {
            let range = edit.range();
            let owner = &parent.name;
            format!(
                "override {name} under {owner} to {range}: {parent} does not allow it, so it can go once {owner} does"
            )
        });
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
