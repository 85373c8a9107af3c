//! Splits a finished change into one consistent lockfile for each package, without running npm for each.
//!
//! Every stage is a mix of entries from the old lockfile and the new. A stage takes its package's new entries, and
//! then whatever it must until no edge is broken. It resolves nothing: each version is one that npm chose.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use codegenie_plan::{Delta, Edge, Graph, Site};
use codegenie_ports::{CommitStep, SourceTree};
use codegenie_types::{Files, PackageName, Result};
use serde_json::Value;

use super::entry::with_raised_ranges;
use super::lockfile::{self, Section};
use super::sources::Sources;
use super::{graph, overrides};
use crate::json::Object;
use crate::{commits, script_pins, spec};

/// A stage that is not consistent after this many rounds of mending joins the next.
const MAX_ROUNDS: usize = 30;

pub(super) fn split(tree: &dyn SourceTree, changes: &Files, families: &[Vec<PackageName>]) -> Result<Vec<CommitStep>> {
    let old = Sources::read(tree, &Files::new())?;
    let new = Sources::read(tree, changes)?;
    let (old, new) = (Side::of(&old), Side::of(&new));
    let mut mix = Mix::new(&old, &new, Sources::read(tree, &Files::new())?);
    let last = (changes.clone(), graph::build(new.sources, &new.sources.lock.value));
    let advance = |package: &PackageName| {
        let (mut files, graph) = mix.advance(package)?;
        script_pins::follow(tree, &mut files, &old.graph, &graph).ok()?;
        Some((files, graph))
    };
    Ok(commits::sequence(families, last, advance))
}

/// The project before or after.
struct Side<'a> {
    sources: &'a Sources,
    graph: Graph,
    /// In the order of [`Section::of`].
    sections: Vec<Cow<'a, Object>>,
}

impl<'a> Side<'a> {
    fn of(sources: &'a Sources) -> Self {
        let lock = &sources.lock.value;
        Self {
            sources,
            graph: graph::build(sources, lock),
            sections: Section::of(lock).iter().map(|it| it.read(lock)).collect(),
        }
    }

    /// The key of what the entry at `from` gets for `name`.
    fn resolution(&self, from: &str, name: &str) -> Option<&str> {
        let edge = self.graph.dependency(self.graph.find(from)?, name)?;
        Some(&self.graph[edge.to?].key)
    }
}

struct Mix<'a> {
    old: &'a Side<'a>,
    new: &'a Side<'a>,
    /// The keys that differ and are still as they were.
    untaken: BTreeSet<&'a str>,
    /// Old entries that a new one displaced, nested below a package that still needs them: the new key, and the old.
    borrowed: BTreeMap<String, &'a str>,
    /// The manifests so far.
    sources: Sources,
    /// The manifest edits not yet made, each with its package.
    edits: Vec<(String, Site, Value)>,
    edited: Vec<Site>,
}

impl<'a> Mix<'a> {
    fn new(old: &'a Side, new: &'a Side, sources: Sources) -> Self {
        let mut edits = Vec::new();
        for (before, after) in old.sources.manifests.values().zip(new.sources.manifests.values()) {
            for (field, spec) in commits::differences(&before.value, &after.value) {
                let name = field.iter().rfind(|key| *key != ".").map_or("", |key| spec::split_name(key).0);
                let package = spec::wanted(name, spec).map(|(name, _)| name.to_string());
                edits.push((package.unwrap_or_default(), Site { file: after.path.clone(), field }, spec.into()));
            }
        }
        let untaken = Delta::between(&old.graph, &new.graph).changed().clone();
        Self { old, new, untaken, borrowed: BTreeMap::new(), sources, edits, edited: Vec::new() }
    }

    /// Moves one more package. `None` if that leaves no consistent lockfile.
    fn advance(&mut self, package: &PackageName) -> Option<(Files, Graph)> {
        self.edit_manifests(package.as_str());
        let new = &self.new.graph;
        for id in new.copies(package) {
            // A copy that only a later stage's package needs is left to that stage.
            let is_needed = |edge: &Edge| !self.untaken.contains(new[edge.from].key.as_str());
            if let Some(edge) = new.dependents(*id).find(|edge| is_needed(edge)) {
                self.take_lookups(&new[edge.from].key, &edge.name, &new[*id].key);
            }
        }
        for _ in 0..MAX_ROUNDS {
            let graph = graph::build(&self.sources, &self.lock(|_| true));
            let live = graph.descendants(graph.nodes().filter(|(_, node)| node.is_project()).map(|(id, _)| id));
            let delta = Delta::between(&self.old.graph, &graph);
            let lacks_optional =
                |edge: &&Edge| edge.to.is_none() && self.wanted(&graph[edge.from].key, &edge.name).is_some();
            let broken = delta.broken_edges().chain(graph.edges().iter().filter(lacks_optional));
            let broken: Vec<_> = broken.filter(|edge| live.contains(&edge.from)).collect();
            if broken.is_empty() {
                return Some(self.files(&live.iter().map(|id| graph[*id].key.as_str()).collect()));
            }
            for edge in broken {
                self.mend(&graph, edge);
            }
        }
        None
    }

    /// The key of what the entry now at `from` got for `name` on its own side, and whether that is the new side.
    fn wanted(&self, from: &str, name: &str) -> Option<(&'a str, bool)> {
        match self.borrowed.get(from) {
            Some(origin) => Some((self.old.resolution(origin, name)?, false)),
            None if self.untaken.contains(from) => Some((self.old.resolution(from, name)?, false)),
            None => Some((self.new.resolution(from, name)?, true)),
        }
    }

    fn mend(&mut self, graph: &Graph, edge: &Edge) {
        let from = graph[edge.from].key.as_str();
        match self.wanted(from, &edge.name) {
            Some((key, true)) => {
                let was_taken = !self.take_lookups(from, &edge.name, key);
                // With the entry in place already, it is a manifest's range or override that lags.
                if let Some(id) = self.new.graph.find(key).filter(|_| was_taken) {
                    self.edit_manifests(self.new.graph[id].name());
                }
            }
            // A peer cannot be nested, so the package that wants it has to move now.
            Some((_, false)) if edge.kind.is_peer() => _ = self.take(from),
            Some((key, false)) => _ = self.borrowed.insert(lockfile::child(from, &edge.name), key),
            None => {}
        }
    }

    /// Makes `from` find `name` at `key`, as it does on the new side. Whether that changed anything.
    fn take_lookups(&mut self, from: &str, name: &str, key: &str) -> bool {
        let nearer = lockfile::lookups(from, name).take_while(|nearer| nearer != key);
        nearer.chain([key.to_owned()]).fold(false, |changed, key| self.take(&key) | changed)
    }

    /// Makes one place as it is on the new side, with what is nested in it.
    fn take(&mut self, key: &str) -> bool {
        let changed = self.untaken.contains(key) || self.borrowed.contains_key(key);
        if changed {
            self.untaken.retain(|other| !lockfile::is_within(other, key));
            self.borrowed.retain(|other, _| !lockfile::is_within(other, key));
        }
        changed
    }

    fn edit_manifests(&mut self, package: &str) {
        for (_, site, spec) in self.edits.extract_if(.., |(name, ..)| name == package) {
            for manifest in self.sources.manifests.values_mut().filter(|manifest| manifest.path == site.file) {
                *overrides::slot(&mut manifest.value, &site.field) = spec.clone();
            }
            self.edited.push(site);
        }
    }

    /// The lockfile of the current mix, with the entries that `keep` accepts.
    fn lock(&self, keep: impl Fn(&str) -> bool) -> Value {
        let template = &self.old.sources.lock.value;
        let mut lock = lockfile::header(template);
        for (index, section) in Section::of(template).iter().enumerate() {
            let (old, new) = (&self.old.sections[index], &self.new.sections[index]);
            let keys: BTreeSet<_> =
                old.keys().chain(new.keys()).chain(self.borrowed.keys()).filter(|key| keep(key)).collect();
            let entry =
                |key: &String| {
                    let is_same =
                        self.old.graph.find(key).zip(self.new.graph.find(key)).is_some_and(|(old, new)| {
                            self.old.graph[old].fingerprint == self.new.graph[new].fingerprint
                        });
                    let entry = match self.borrowed.get(key) {
                        Some(origin) => old.get(*origin),
                        None if is_same || self.untaken.contains(key.as_str()) => old.get(key),
                        None => new.get(key),
                    };
                    Some((
                        key.clone(),
                        with_raised_ranges(*section, key, entry?.clone(), &self.sources, self.edited.iter()),
                    ))
                };
            section.write(&mut lock, keys.into_iter().filter_map(entry).collect());
        }
        lock
    }

    /// Entries that nothing leads to any more are left out, unless they are there at the end too.
    fn files(&self, live: &HashSet<&str>) -> (Files, Graph) {
        let stays = |key: &str| self.old.sections[0].contains_key(key) && self.new.sections[0].contains_key(key);
        let is_stray =
            |key: &str| self.new.graph.find(key).is_none_or(|id| self.new.graph.dependents(id).next().is_none());
        let lock = self.lock(|key| live.contains(key) || (stays(key) && is_stray(key)));
        let old = self.old.sources;
        let manifests = old.manifests.values().zip(self.sources.manifests.values().map(|manifest| &manifest.value));
        let changed = manifests.chain([(&old.lock, &lock)]).filter(|(document, value)| document.value != **value);
        let files = changed.map(|(document, value)| (document.path.clone(), document.rewritten(value))).collect();
        (files, graph::build(&self.sources, &lock))
    }
}
