//! A lockfile in which only some packages have moved, made of lines from the old one and the new.

use std::collections::{BTreeMap, HashSet};

use super::lockfile::{self, without_peers};
use super::{Pnpm, overrides};
use crate::indented::Outline;
use crate::spec;

const ENTRIES: [&str; 2] = ["packages", "snapshots"];

pub(super) fn between(old: &Pnpm, new: &Pnpm, taken: &HashSet<String>) -> Option<String> {
    let (tools, text) = lockfile::split(&old.sources.lockfile.text);
    let before = Outline::parse(text);
    let mut mixed = Outline::parse(lockfile::split(&new.sources.lockfile.text).1);
    // The releases that this stage must not mention: new ones that have not come yet, and old ones that have gone.
    let only_in = |ours: &Pnpm, theirs: &Pnpm, is_taken: bool| {
        let releases = |it: &Pnpm| it.lock.packages.keys().map(|key| release(key).to_owned()).collect::<HashSet<_>>();
        let mut only = &releases(ours) - &releases(theirs);
        only.retain(|release| taken.contains(spec::split_name(release).0) == is_taken);
        only
    };
    let mix = Mix { taken, early: only_in(new, old, false), late: only_in(old, new, true) };

    for section in &mut mixed.children {
        let old = before.child(&section.key()).cloned().unwrap_or_default();
        match &*section.key() {
            "overrides" => mix.overrides(section, &old),
            name if ENTRIES.contains(&name) => mix.entries(section, old),
            _ => mix.references(section, &old),
        }
    }
    mixed.children.retain(|section| section.key() != "overrides" || !section.children.is_empty());

    let live = reachable(&mixed);
    // Packages that are each other's peers cannot be parted.
    if live.iter().any(|key| has_peer(key, &mix.early) || has_peer(key, &mix.late)) {
        return None;
    }
    let described: HashSet<_> = live.iter().map(|key| without_peers(key)).collect();
    for section in mixed.children.iter_mut().filter(|section| ENTRIES.contains(&&*section.key())) {
        let is_of_releases = section.key() == "packages" && !old.lock.snapshots.is_empty();
        section
            .children
            .retain(|it| if is_of_releases { described.contains(&*it.key()) } else { live.contains(&*it.key()) });
    }
    Some(format!("{tools}{mixed}"))
}

struct Mix<'a> {
    taken: &'a HashSet<String>,
    early: HashSet<String>,
    late: HashSet<String>,
}

impl Mix<'_> {
    fn overrides(&self, section: &mut Outline, old: &Outline) {
        let choose = |rule: Outline| {
            let package = spec::wanted(overrides::split(&rule.key()).1, &rule.value());
            if package.is_some_and(|(it, _)| self.taken.contains(it.as_str())) {
                Some(rule)
            } else {
                old.child(&rule.key()).cloned()
            }
        };
        section.children = std::mem::take(&mut section.children).into_iter().filter_map(choose).collect();
    }

    /// The entries of both sides, in pnpm's order.
    fn entries(&self, section: &mut Outline, old: Outline) {
        let mut all: BTreeMap<_, _> = old.children.into_iter().map(|it| (it.key().into_owned(), it)).collect();
        for mut entry in std::mem::take(&mut section.children) {
            if let Some(old) = all.get(&*entry.key()) {
                self.references(&mut entry, old);
            }
            all.insert(entry.key().into_owned(), entry);
        }
        section.children = all.into_values().collect();
    }

    /// Puts back each dependency below `node` that has not moved yet: `name: 1.0.0`, or a specifier and a version.
    fn references(&self, node: &mut Outline, old: &Outline) {
        for child in &mut node.children {
            let Some(old) = old.child(&child.key()).filter(|old| *old != child) else { continue };
            let reference = |it: &Outline| {
                it.child("version").filter(|_| it.child("specifier").is_some()).unwrap_or(it).value().into_owned()
            };
            let (was, is) = (reference(old), reference(child));
            let alias = Some(spec::split_name(release(&is))).filter(|(_, version)| !version.is_empty());
            let is_taken = self.taken.contains(alias.map_or(&*child.key(), |(name, _)| name));
            if is.is_empty() {
                self.references(child, old);
            } else if !is_taken && (release(&was) != release(&is) || has_peer(&is, &self.early)) {
                child.clone_from(old);
            } else if let Some((specifier, old)) =
                child.child_mut("specifier").zip(old.child("specifier")).filter(|_| !is_taken)
            {
                specifier.clone_from(old);
            }
        }
    }
}

/// The keys of the entries that the project leads to.
fn reachable(lock: &Outline) -> HashSet<String> {
    let (entries, rest): (Vec<_>, Vec<_>) =
        lock.children.iter().partition(|section| ENTRIES.contains(&&*section.key()));
    let entries: BTreeMap<_, _> =
        entries.into_iter().flat_map(|section| &section.children).map(|it| (it.key(), it)).collect();
    let mut pending: Vec<_> =
        rest.into_iter().filter(|it| it.key() == "importers" || it.key().ends_with("ependencies")).collect();
    let mut live = HashSet::new();
    while let Some(node) = pending.pop() {
        // After a long key, the first field is on the line of the `:`.
        let lists = node.lines().filter(|it| {
            ["dependencies", "optionalDependencies", "devDependencies"].contains(&&*it.key()) || it.key().is_empty()
        });
        for line in lists.flat_map(|list| &list.children) {
            let keys = lockfile::keys(&line.key(), &line.child("version").unwrap_or(line).value());
            if let Some(key) =
                keys.into_iter().find(|key| entries.contains_key(&**key)).filter(|key| !live.contains(key))
            {
                pending.push(entries[&*key]);
                live.insert(key);
            }
        }
    }
    live
}

fn release(key: &str) -> &str {
    without_peers(key.trim_start_matches('/'))
}

fn has_peer(key: &str, releases: &HashSet<String>) -> bool {
    key.split(['(', ')']).skip(1).any(|peer| releases.contains(peer))
}
