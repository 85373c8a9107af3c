//! Lays a fix out in the lockfile without starting npm.
//!
//! The moved entries change where they are. Then each range that is no longer met gets a release that the plan vetted or
//! the project locks, as near the root as it can go. What nothing needs any more is dropped. npm leaves any tree alone
//! in which every range is met, so this one need not be the one that npm would have made.

mod mend;
mod order;
mod package;
mod places;
mod reach;
mod rules;
mod task;
mod tree;
mod write;

use serde_json::Value;

use self::mend::Mender;
pub(super) use self::package::Arrival;
use self::package::{Package, Stock};
use self::rules::Rules;
pub(super) use self::task::{Layout, Unmodelled};
use self::tree::Tree;
use super::lockfile;
use super::sources::{PeerMode, Sources};

impl Layout<'_> {
    /// The new lockfile.
    pub(super) fn lock(&self) -> Result<Value, Unmodelled> {
        let Self { sources, old_manifests, graph, edits, .. } = self;
        check_settings(sources)?;
        let entries = lockfile::entries(&sources.lock.value);
        let locked = Package::locked(&entries, graph, sources.lock_version);
        let arriving: Vec<_> = self.arrivals.iter().map(Package::arriving).collect();
        let old_own: Vec<_> = old_manifests.iter().map(|(key, it)| Package::own(key, it, sources)).collect();
        let new_own: Vec<_> = sources.manifests.iter().map(|(key, it)| Package::own(key, &it.value, sources)).collect();
        let (old_rules, new_rules) = (Rules::of(&old_manifests[""]), Rules::of(&sources.root().value));

        let installs_peers = sources.peer_mode(graph) != PeerMode::Legacy;
        let mut before = Tree::new(old_own.iter().chain(&locked), &old_rules, installs_peers);
        let strays = reach::Strays::of(&before);
        reach::trace(&mut before, &strays);

        let stock = Stock::new(locked.iter().chain(&arriving), edits);
        let mut mender = Mender::new(&before, before.edited(&new_own, &new_rules), &stock, &strays);
        mender.make_moves(edits)?;
        write::lock(self, &before, &mender.finish()?)
    }
}

fn check_settings(sources: &Sources) -> Result<(), Unmodelled> {
    let unmodelled = |what: &str| Err(Unmodelled(format!("the project {what}")));
    let root = &sources.root().value;
    if sources.lock_version >= 4 || root.get("packageExtensions").is_some() {
        return unmodelled("patches or extends its packages");
    }
    let bundles =
        |manifest: &Value| ["bundleDependencies", "bundledDependencies"].iter().any(|it| is_set(&manifest[it]));
    if sources.manifests.values().any(|manifest| bundles(&manifest.value)) {
        return unmodelled("bundles its dependencies");
    }
    let usual = [("install-strategy", "hoisted"), ("legacy-bundling", "false"), ("install-links", "false")];
    match usual.into_iter().find(|(key, usual)| sources.setting(key).is_some_and(|it| it != *usual)) {
        Some((key, _)) => unmodelled(&format!("sets {key}")),
        None => Ok(()),
    }
}

fn is_set(field: &Value) -> bool {
    *field == true || field.as_array().is_some_and(|names| !names.is_empty())
}
