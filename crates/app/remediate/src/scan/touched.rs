//! Which projects a change belongs to.

use std::sync::Arc;

use codegenie_ports::{Comparison, Plugin, SourceTree};
use codegenie_types::{RepoPath, Result};

use super::discovery::require;
use super::projects::Search;

pub(crate) struct Touched {
    pub folder: RepoPath,
    pub plugin: Arc<dyn Plugin>,
    /// The changed files that are its own.
    pub changed: Vec<RepoPath>,
}

/// Each file belongs to the projects in the nearest folder above it. If none has a changed file, it gives those that a
/// run would take.
pub(crate) fn touched(search: Search, change: &Comparison) -> Result<Vec<Touched>> {
    let mut all = projects(Search { recursive: true, ..search }, &*change.after)?;
    for path in &change.changed {
        let depth = |project: &Touched| path.below(&project.folder).map(str::len);
        let nearest = all.iter().filter_map(depth).min();
        for project in all.iter_mut().filter(|project| nearest.is_some() && depth(project) == nearest) {
            project.changed.push(path.clone());
        }
    }
    all.retain(|project| !project.changed.is_empty());
    if all.is_empty() { projects(search, &*change.after) } else { Ok(all) }
}

fn projects(search: Search, tree: &dyn SourceTree) -> Result<Vec<Touched>> {
    let project = |tree: &dyn SourceTree, plugins: &[Arc<dyn Plugin>], manager| {
        Ok(Touched {
            folder: tree.project().clone(),
            plugin: require(plugins, tree, manager)?.clone(),
            changed: Vec::new(),
        })
    };
    let several = search.projects(tree)?;
    if several.is_empty() {
        return Ok(vec![project(tree, search.plugins, search.manager)?]);
    }
    several.iter().map(|it| project(it, &search.of(it.ecosystem), it.manager)).collect()
}
