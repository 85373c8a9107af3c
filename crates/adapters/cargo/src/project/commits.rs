//! Splits a finished change into commits, each with a lockfile that Cargo accepts, without running it for each.
//!
//! Two upgrades get commits of their own only if no entry below both of them changes or has dependencies. Where one has, the
//! features that each turns on decide what it needs, and only Cargo knows those.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_ports::{CommitStep, Published, SourceTree};
use codegenie_support::commit_groups;
use codegenie_types::{Files, PackageName, Result};

use super::lockfile::{Entry, Id, Lockfile};
use super::{Sources, graph, set_requirement};

type Names<'a> = BTreeSet<&'a str>;

pub(crate) fn split(tree: &dyn SourceTree, changes: &Files, families: &[Vec<PackageName>]) -> Result<Vec<CommitStep>> {
    let (old, new) = (Sources::read(tree, &Files::new())?, Sources::read(tree, changes)?);
    let changed = changed(&old.lock, &new.lock);
    let entries = old.lock.packages.iter().chain(&new.lock.packages);
    let with_dependencies = entries.filter(|(_, entry)| !entry.dependencies.is_empty()).map(|(id, _)| id.name.as_str());
    let binding: Names = with_dependencies.chain(changed.iter().copied()).collect();
    let bound = |family: &[PackageName]| &(&below(&old.lock, family) | &below(&new.lock, family)) & &binding;
    let groups = commit_groups(families, &changed, bound);

    let (before, after) = (old.workspace.requirements(), new.workspace.requirements());
    let (mut taken, mut steps) = (Names::new(), Vec::new());
    for (number, (packages, names)) in (1..).zip(&groups) {
        taken.extend(names);
        let mut files = Files::new();
        for (site, (package, range)) in after.iter().filter(|(site, own)| before.get(*site) != Some(own)) {
            if taken.contains(package) {
                set_requirement(tree, &mut files, site, range.as_str())?;
            }
        }
        old.write_lock(&between(&old.lock, &new.lock, &taken), &mut files);
        let files = if number == groups.len() { changes.clone() } else { files };
        let stage = Sources::read(tree, &files)?;
        let (graph, _) = graph::build(&stage.workspace, &stage.lock, &Published::new());
        steps.push(CommitStep { packages: packages.clone(), files, graph });
    }
    Ok(steps)
}

/// The packages with another version, with other dependents than before, or with dependencies of other names.
fn changed<'a>(old: &'a Lockfile, new: &'a Lockfile) -> Names<'a> {
    let mut changed = Names::new();
    for (own, other) in [(old, new), (new, old)] {
        for (id, entry) in &own.packages {
            let Some(same) = other.packages.get(id) else {
                changed.insert(&id.name);
                continue;
            };
            for gone in entry.dependencies.difference(&same.dependencies) {
                changed.insert(&gone.name);
                changed.extend(same.dependencies.iter().all(|it| it.name != gone.name).then_some(id.name.as_str()));
            }
        }
    }
    changed
}

/// The family's packages, and all that they lead to.
fn below<'a>(lock: &'a Lockfile, family: &[PackageName]) -> Names<'a> {
    let mut pending: Vec<_> =
        lock.packages.keys().filter(|id| family.iter().any(|it| it.as_str() == id.name)).collect();
    let mut seen = BTreeSet::new();
    while let Some(id) = pending.pop() {
        if seen.insert(id) {
            pending.extend(lock.packages.get(id).into_iter().flat_map(|entry| &entry.dependencies));
        }
    }
    seen.into_iter().map(|id| id.name.as_str()).collect()
}

/// The `taken` packages as they are in `new`, and all others as they are in `old`.
fn between(old: &Lockfile, new: &Lockfile, taken: &Names) -> Lockfile {
    let is_taken = |id: &Id| taken.contains(id.name.as_str());
    let mixed = |(id, entry): (&Id, &Entry)| {
        let from = |lock: &Lockfile| lock.packages.get(id).unwrap_or(entry).dependencies.clone();
        let (stay, move_on) =
            (from(old).into_iter().filter(|it| !is_taken(it)), from(new).into_iter().filter(is_taken));
        (id.clone(), Entry { dependencies: stay.chain(move_on).collect(), ..entry.clone() })
    };
    let entries =
        old.packages.iter().filter(|(id, _)| !is_taken(id)).chain(new.packages.iter().filter(|(id, _)| is_taken(id)));
    let mut lock = old.clone();
    lock.packages = entries.map(mixed).collect::<BTreeMap<_, _>>();
    lock
}
