//! Carries a fix from npm's output over to the project's own lockfile.
//!
//! npm rewrites the whole file: it adds and drops fields, repairs what it thinks is broken, and writes the gateway's
//! address. Only the entries that trace to the fix are taken.

use std::collections::{BTreeMap, HashMap, HashSet};

use codegenie_plan::{Delta, Edge, Edits, Graph, Pin};
use serde_json::Value;

use super::entry::{address, with_flags, with_raised_ranges};
use super::graph;
use super::lockfile::{self, Section};
use super::sources::Sources;
use crate::addresses::Addresses;
use crate::json::Object;
use crate::registry::tarball_path;

/// `sources` has the edited manifests and the lockfile from before; `before` is the graph from before.
pub(super) fn merge(sources: &Sources, before: &Graph, npm: &Value, edits: &Edits, addresses: &Addresses) -> Value {
    let old = &sources.lock.value;
    let sections = Section::of(old);
    let mut cleaned = old.clone();
    for section in sections {
        section.write(&mut cleaned, clean(&section.read(old), &section.read(npm), addresses));
    }

    let after = graph::build(sources, &cleaned);
    let taken = Delta::between(before, &after).traced_to(&edits.moved());
    let mut reflagged = HashSet::new();
    for graph in [before, &after] {
        let below = graph.descendants(taken.iter().filter_map(|key| graph.find(key)));
        reflagged.extend(below.into_iter().map(|id| graph[id].key.as_str()));
    }

    let mut merged = old.clone();
    for section in sections {
        let old = section.read(old);
        let new = section.read(&cleaned);
        let choose = |key: &String| {
            let entry = match (old.get(key), new.get(key)) {
                (_, new) if taken.contains(key.as_str()) => new?.clone(),
                (Some(old), Some(new)) if reflagged.contains(key.as_str()) => with_flags(old, new),
                (old, _) => old?.clone(),
            };
            Some((key.clone(), with_raised_ranges(*section, key, entry, sources, edits.raises.keys())))
        };
        let keys = new.keys().chain(old.keys().filter(|key| !new.contains_key(*key)));
        section.write(&mut merged, keys.filter_map(choose).collect());
    }
    restore_providers(sources, before, &mut merged);
    merged
}

/// Gives each entry that has lost a dependency the one that it had.
///
/// npm also prunes what it takes for stale, such as optional peers and parts of bundles. Where the fix has a package
/// of the same name, that much of the pruning traces to it, while the entries that need the package are kept.
fn restore_providers(sources: &Sources, before: &Graph, merged: &mut Value) {
    let old = &sources.lock.value;
    // The key that each restored entry had.
    let mut origins = HashMap::<String, String>::new();
    loop {
        let after = graph::build(sources, merged);
        let place = |edge: &Edge| {
            let from = &after[edge.from].key;
            let had = before.dependency(before.find(origins.get(from).unwrap_or(from))?, &edge.name)?;
            let provider = &before[had.to?];
            provider.pin().filter(|pin| edge.range.as_ref().is_some_and(|range| range.admits(&pin.version)))?;
            let nested = (!edge.kind.is_peer()).then(|| lockfile::child(from, &edge.name));
            let mut seen = lockfile::lookups(from, &edge.name).take_while(|key| after.find(key).is_none());
            let key = seen.find(|key| *key == provider.key).or(nested.filter(|key| after.find(key).is_none()))?;
            (!origins.contains_key(&key)).then(|| (key, provider.key.clone()))
        };
        let restored: BTreeMap<_, _> = Delta::between(before, &after).broken_edges().filter_map(place).collect();
        if restored.is_empty() || origins.len() > before.nodes().count() {
            return;
        }
        for section in Section::of(old) {
            let (old, mut entries) = (section.read(old), section.read(merged).into_owned());
            for (key, origin) in &restored {
                let Some(entry) = old.get(origin) else { continue };
                // After the entry that it followed, so that its return is no change at all.
                let earlier = old.keys().take_while(|it| *it != origin).filter(|it| entries.contains_key(*it)).last();
                let earlier =
                    if key == origin { earlier.map(String::as_str) } else { lockfile::split(key).map(|it| it.0) };
                let at = entries.keys().position(|it| Some(it.as_str()) == earlier).map_or(entries.len(), |at| at + 1);
                entries.shift_insert(at, key.clone(), entry.clone());
            }
            section.write(merged, entries);
        }
        origins.extend(restored);
    }
}

/// npm's entries, each in the project's own words where the project had that version already.
fn clean(old: &Object, npm: &Object, addresses: &Addresses) -> Object {
    let identity = |key: &str, entry: &Value| {
        Some((lockfile::split(key)?.1.to_owned(), lockfile::pin(key, entry)?, lockfile::is_bundled(entry)))
    };
    let known: HashMap<_, _> = old.iter().filter_map(|(key, entry)| Some((identity(key, entry)?, entry))).collect();
    let entry = |(key, new): (&String, &Value)| {
        let this = identity(key, new);
        let same_place = old.get(key).filter(|old| identity(key, old) == this);
        let entry = match (same_place.or_else(|| known.get(this.as_ref()?).copied()), this) {
            (Some(old), _) => with_flags(old, new),
            (None, Some((_, pin, _))) => with_address(new, &pin, old.get(key), addresses),
            (None, None) => new.clone(),
        };
        (key.clone(), entry)
    };
    npm.iter().map(entry).collect()
}

fn with_address(new: &Value, pin: &Pin, replaced: Option<&Value>, addresses: &Addresses) -> Value {
    let mut entry = new.as_object().cloned().unwrap_or_default();
    if entry.get("resolved").and_then(Value::as_str).is_some_and(|url| url.ends_with(&tarball_path(pin))) {
        match address(pin, replaced, addresses) {
            Some(address) => entry.insert("resolved".to_owned(), address.into()),
            None => entry.shift_remove("resolved"),
        };
    }
    entry.into()
}
