//! Keeps each git dependency at its commit. Any change to an override makes pnpm resolve the whole project again, and
//! it would then follow a branch that has moved on.

use codegenie_plan::Origin;

use super::Pnpm;
use super::lockfile::without_peers;
use crate::indented::Outline;
use crate::spec;

/// One dependency, as an override can ask for it.
pub(super) struct Hold<'a> {
    pub dependent: Dependent<'a>,
    pub name: &'a str,
    /// It names the locked commit.
    pub spec: String,
}

pub(super) enum Dependent<'a> {
    /// One of the project's own folders, by its location.
    Workspace(&'a str),
    /// As an override names it.
    Package(String),
}

pub(super) fn holds(Pnpm { lock, .. }: &Pnpm) -> Vec<Hold<'_>> {
    let mut holds = Vec::new();
    for (location, importer) in &lock.importers {
        for (name, _, direct) in importer.directs() {
            let is_git = spec::wanted(name, &direct.specifier).is_none() && !direct.specifier.starts_with("catalog:");
            if let Some(commit) = commit(&direct.version).filter(|it| is_git && !direct.specifier.contains(it)) {
                let spec = at_commit(&direct.specifier, commit);
                holds.push(Hold { dependent: Dependent::Workspace(location), name, spec });
            }
        }
    }
    for (key, snapshot) in &lock.snapshots {
        let from_git = snapshot.dependencies.iter().chain(&snapshot.optional_dependencies);
        for (name, reference) in from_git.filter(|(_, it)| it.contains("://") && commit(it).is_some()) {
            let key = without_peers(key);
            let dependent = match lock.packages.get(key).unwrap_or(snapshot).identify(key) {
                (_, Origin::Registry(locked)) => locked.pin.to_string(),
                (name, _) => name.to_owned(),
            };
            holds.push(Hold { dependent: Dependent::Package(dependent), name, spec: without_peers(reference).into() });
        }
    }
    holds
}

/// Takes the `holds` out of the lockfile that pnpm wrote with them.
pub(super) fn release(new: &mut Outline, old: &Outline, holds: &[Hold]) {
    for section in new.children.iter_mut().filter(|it| !matches!(&*it.key(), "packages" | "snapshots")) {
        let old = old.child(&section.key());
        restore(section, old, holds);
    }
}

fn restore(new: &mut Outline, old: Option<&Outline>, holds: &[Hold]) {
    new.children.retain_mut(|child| {
        let old = old.and_then(|it| it.child(&child.key()));
        if holds.iter().all(|hold| hold.spec != child.value()) {
            restore(child, old, holds);
            return true;
        }
        old.inspect(|old| child.line.clone_from(&old.line)).is_some()
    });
}

fn commit(reference: &str) -> Option<&str> {
    let is_commit = |part: &&str| part.len() == 40 && part.bytes().all(|byte| byte.is_ascii_hexdigit());
    without_peers(reference).split(['#', '/', '&']).find(is_commit)
}

fn at_commit(spec: &str, commit: &str) -> String {
    let (repository, fragment) = spec.split_once('#').unwrap_or((spec, ""));
    match fragment.split('&').find(|part| part.starts_with("path:")) {
        Some(folder) => format!("{repository}#{commit}&{folder}"),
        None => format!("{repository}#{commit}"),
    }
}
