//! The copy of a lockfile that npm gets to work on. It never leaves the jail.

use std::collections::BTreeSet;

use codegenie_plan::{Graph, Move, NodeId};
use codegenie_ports::AllowedHost;
use codegenie_types::{PackageName, Range, Version};
use serde_json::{Value, json};

use super::lockfile::{self, FLAGS, Section};
use super::overrides;
use crate::json::{Object, strings};
use crate::manifest;
use crate::registry::{Gateway, LOCKED_FIELDS};

/// A version that no range but `*` admits.
const STALE: &str = "0.0.0-codegenie";

/// A package that does not exist. See [`Draft::anchor`].
pub(super) const ANCHOR: &str = "@codegenie/anchor";

pub(super) struct Draft<'a> {
    lock: &'a Value,
    graph: &'a Graph,
    gateway: &'a Gateway,
    section: Section,
    entries: Object,
}

impl<'a> Draft<'a> {
    /// Points every registry entry at the gateway. That also spares npm a metadata request for each entry that has
    /// no address. An entry from a host that the user allowed keeps its own.
    pub(super) fn new(lock: &'a Value, graph: &'a Graph, gateway: &'a Gateway, allowed: &[AllowedHost]) -> Self {
        let section = Section::of(lock)[0];
        let mut entries = section.read(lock).into_owned();
        for (id, node) in graph.nodes() {
            if let (Some(locked), Some(entry)) = (node.locked(), entries.get_mut(&node.key))
                && !(locked.sealed && lockfile::is_bundled(entry))
                && graph.dependents(id).all(|edge| edge.range.is_some())
                && !allowed.iter().any(|host| locked.host() == Some(host.name()))
            {
                entry["resolved"] = gateway.tarball_url(&locked.pin).into();
            }
        }
        Self { lock, graph, gateway, section, entries }
    }

    /// Forgets each copy of these packages that ships others inside it, for npm to place and open anew. When npm
    /// replaces such an owner itself, it keeps the old bundle's entries, as ordinary ones without an integrity hash.
    pub(super) fn unbundle(&mut self, packages: &BTreeSet<&PackageName>) {
        let graph = self.graph;
        let owners: BTreeSet<_> =
            graph.nodes().filter(|(_, node)| node.is_sealed()).map(|(id, _)| graph.owner(id)).collect();
        for owner in owners
            .into_iter()
            .map(|id| &graph[id])
            .filter(|it| it.pin().is_some_and(|pin| packages.contains(&pin.name)))
        {
            self.entries.retain(|key, _| !lockfile::is_within(key, &owner.key));
        }
    }

    /// Writes the whole entry for the new version: changing only `version` would pass `npm ci` and break `require`.
    pub(super) fn relock(&mut self, node: NodeId, edit: &Move, release: &Value, is_extended: bool) {
        let key = &self.graph[node].key;
        let Some(old) = self.entries.get(key).cloned() else { return };

        // npm opens a bundle, adds a new optional dependency or applies an extension only for an entry that it places itself.
        let has_new_optional = strings(&release["optionalDependencies"])
            .any(|(name, _)| !self.graph.dependencies(node).any(|edge| edge.name == name && edge.to.is_some()));
        // From a lockfile of version 1 it may also leave a new dependency to a hoisted version that does not fit.
        let meets_misfit = |declared: manifest::Declared| {
            let seen = lockfile::lookups(key, declared.name).find_map(|place| self.graph.find(&place));
            let is_new = !self.graph.dependencies(node).any(|edge| edge.name == declared.name);
            is_new
                && seen
                    .and_then(|id| self.graph[id].pin())
                    .is_some_and(|it| !Range::npm(declared.spec).admits(&it.version))
        };
        let is_overlooked = self.section == Section::Legacy && manifest::dependencies(release, false).any(meets_misfit);
        if has_new_optional
            || is_extended
            || is_overlooked
            || release.get("bundleDependencies").is_some()
            || release["_hasShrinkwrap"] == true
        {
            let stale = STALE.parse::<Version>().ok();
            let accepts_anything = |range: &Range| stale.as_ref().is_some_and(|it| range.admits(it));
            if self.graph.dependents(node).any(|edge| edge.range.as_ref().is_some_and(accepts_anything))
                || self.section == Section::Legacy
            {
                self.entries.retain(|other, _| !lockfile::is_within(other, key));
            } else {
                self.entries[key]["version"] = STALE.into();
            }
            return;
        }

        // npm may overlook a nested package that no longer fits, but never one that is missing.
        for declared in manifest::dependencies(release, false) {
            let nested = lockfile::child(key, declared.name);
            let range = Range::npm(declared.spec);
            if self
                .entries
                .get(&nested)
                .and_then(|entry| lockfile::pin(&nested, entry))
                .is_some_and(|it| !range.admits(&it.version))
            {
                self.entries.retain(|other, _| !lockfile::is_within(other, &nested));
            }
        }
        let pin = edit.pin();
        let mut entry = json!({
            "version": pin.version, "resolved": self.gateway.tarball_url(&pin), "integrity": release["dist"]["integrity"],
        });
        let mut copy = |from: &Value, fields: &[&str]| {
            for (field, value) in fields.iter().filter_map(|field| Some((*field, from.get(field)?))) {
                entry[field] = value.clone();
            }
        };
        copy(&old, &FLAGS);
        copy(&old, &["name", "inBundle"]);
        if self.section == Section::Packages {
            copy(release, &LOCKED_FIELDS);
        } else {
            let required = manifest::dependencies(release, false).filter(|it| !it.kind.is_peer());
            entry["requires"] = required.map(|it| (it.name, it.spec)).collect();
            if old["version"].as_str().is_some_and(|version| version.starts_with("npm:")) {
                entry["version"] = format!("npm:{pin}").into();
            }
        }
        self.entries[key] = entry;
    }

    /// Makes npm look at these packages and their dependents, and returns the command that does so.
    ///
    /// `npm install` finds broken edges by a walk that stops at links, so it misses what only a workspace leads to.
    /// `npm update` visits every dependent of the package that it is given, wherever that is.
    pub(super) fn anchor(&mut self, packages: &BTreeSet<&PackageName>) -> String {
        if self.section == Section::Legacy || !self.entries.values().any(|entry| entry["link"] == true) {
            return "install".to_owned();
        }
        let graph = self.graph;
        let copies = packages.iter().flat_map(|package| graph.copies(package));
        for id in copies.flat_map(|id| graph.dependents(*id).map(|edge| edge.from).chain([*id])) {
            if let Some(entry) = self.entries.get_mut(&graph[id].key).filter(|_| graph[id].pin().is_some()) {
                *overrides::slot(entry, &["optionalDependencies".to_owned(), ANCHOR.to_owned()]) = "1.0.0".into();
            }
        }
        self.entries.insert(lockfile::child("", ANCHOR), json!({"version": "1.0.0", "optional": true}));
        format!("update {ANCHOR}")
    }

    pub(super) fn into_json(self) -> String {
        let mut lock = lockfile::header(self.lock);
        self.section.write(&mut lock, self.entries);
        lock.to_string()
    }
}

/// Removes every trace of [`Draft::anchor`] from npm's output.
pub(super) fn remove_anchor(lock: &mut Value) {
    if let Some(members) = lock.as_object_mut() {
        members.retain(|key, value| {
            let held_only_it = value.as_object().is_some_and(|it| it.len() == 1 && it.contains_key(ANCHOR));
            remove_anchor(value);
            !held_only_it && !key.ends_with(ANCHOR)
        });
    }
}
