//! The lockfiles of every ecosystem, so that one which was not read is never passed over in silence.

use std::collections::BTreeSet;

use codegenie_ports::SourceTree;
use codegenie_types::{Ecosystem, RepoPath};

const SERVED: [(&str, Ecosystem); 5] = [
    ("package-lock.json", Ecosystem::Npm),
    ("npm-shrinkwrap.json", Ecosystem::Npm),
    ("pnpm-lock.yaml", Ecosystem::Npm),
    ("yarn.lock", Ecosystem::Npm),
    ("Cargo.lock", Ecosystem::Cargo),
];

#[rustfmt::skip]
const OTHERS: &[&str] = &[
    "bun.lock", "bun.lockb", "deno.lock", "uv.lock", "poetry.lock", "Pipfile.lock", "pdm.lock", "pylock.toml",
    "requirements.txt", "go.sum", "Gemfile.lock", "composer.lock", "gradle.lockfile", "packages.lock.json", "mix.lock",
    "pubspec.lock", "Podfile.lock", "Package.resolved", "conan.lock", "renv.lock",
];

/// Whether it is one, and not an installed package's.
pub(super) fn is_lockfile(path: &RepoPath) -> bool {
    let is_named = SERVED.iter().any(|(name, _)| *name == path.name()) || OTHERS.contains(&path.name());
    is_named && !path.as_str().split('/').any(|folder| folder == "node_modules")
}

pub(super) fn ecosystem_of(path: &RepoPath) -> Option<Ecosystem> {
    SERVED.into_iter().find(|(name, _)| *name == path.name()).map(|(_, ecosystem)| ecosystem)
}

/// Those that have a lockfile in the project's folder. Each is a project of its own.
pub(super) fn ecosystems_in(tree: &dyn SourceTree) -> BTreeSet<Ecosystem> {
    SERVED.into_iter().filter(|(name, _)| tree.contains(&tree.project().child(name))).map(|(_, it)| it).collect()
}
