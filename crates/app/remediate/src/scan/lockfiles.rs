//! Which ecosystems lock something in a project's folder.

use std::collections::BTreeSet;

use codegenie_ports::{SourceTree, locked_project, project_locked_by};
use codegenie_types::{Ecosystem, RepoPath};

/// They count even where git does not track them.
#[rustfmt::skip]
const USUAL: [&str; 8] = [
    "package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "Cargo.lock", "uv.lock", "poetry.lock",
    "requirements.txt",
];

/// Of the project that a lockfile belongs to.
pub(crate) fn folder_of(lockfile: &RepoPath) -> Option<RepoPath> {
    locked_project(lockfile).map(|(folder, _)| folder).or_else(|| lockfile.parent())
}

/// Each is a project of its own.
pub(super) fn ecosystems_in(tree: &dyn SourceTree) -> BTreeSet<Ecosystem> {
    let usual = USUAL.into_iter().map(|name| tree.project().child(name)).filter(|path| tree.contains(path));
    let projects = usual.chain(tree.tracked().unwrap_or_default()).filter_map(|path| project_locked_by(tree, &path));
    projects.filter(|(folder, _)| folder == tree.project()).map(|(_, ecosystem)| ecosystem).collect()
}
