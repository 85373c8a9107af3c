//! Which projects a change may bear on.

use std::sync::Arc;

use codegenie_ports::{Comparison, Plugin, SourceTree, is_lockfile};
use codegenie_types::{RepoPath, Result};

use super::discovery::require;
use super::projects::Search;

const MANIFESTS: [&str; 3] = ["package.json", "Cargo.toml", "pyproject.toml"];

pub(crate) struct Touched {
    pub folder: RepoPath,
    pub plugin: Arc<dyn Plugin>,
    /// The changed files that it may use.
    pub changed: Vec<RepoPath>,
}

/// If there is no such project, it gives those that a run would take.
pub(crate) fn touched(search: Search, change: &Comparison) -> Result<Vec<Touched>> {
    let everywhere = Search { recursive: true, ..search };
    let mut all = projects(everywhere, &*change.after)?;
    // Or else a project could be taken out of the check by deleting its lockfile.
    for earlier in projects(everywhere, &*change.before).unwrap_or_default() {
        let is_it = |it: &Touched| (&it.folder, it.plugin.ecosystem()) == (&earlier.folder, earlier.plugin.ecosystem());
        let is_left = earlier.plugin.claim(&*change.after.for_project(&earlier.folder)).manifest.is_some();
        if is_left && !all.iter().any(is_it) {
            all.push(earlier);
        }
    }
    for path in &change.changed {
        let distance = |project: &Touched| path.below(&project.folder).map(str::len);
        let nearest = all.iter().filter_map(distance).min();
        let bears_on = |project: &&mut Touched| match nearest {
            _ if is_local(path) => nearest.is_some() && distance(project) == nearest,
            Some(_) => distance(project).is_some(),
            None => true,
        };
        all.iter_mut().filter(bears_on).for_each(|project| project.changed.push(path.clone()));
    }
    all.retain(|project| !project.changed.is_empty());
    if all.is_empty() { projects(search, &*change.after) } else { Ok(all) }
}

/// Whether it matters only to the nearest project. Code may be used by any project around it, and with none by all.
fn is_local(path: &RepoPath) -> bool {
    let is_prose = matches!(path.name().rsplit_once('.'), Some((_, "md" | "rst")));
    is_lockfile(path) || MANIFESTS.contains(&path.name()) || is_prose || path.as_str().starts_with(".github/")
}

fn projects(search: Search, tree: &dyn SourceTree) -> Result<Vec<Touched>> {
    let project = |tree: &dyn SourceTree, plugins: &[Arc<dyn Plugin>], manager| {
        let plugin = require(plugins, tree, manager)?.clone();
        Ok(Touched { folder: tree.project().clone(), plugin, changed: Vec::new() })
    };
    let several = search.projects(tree)?;
    if several.is_empty() {
        return Ok(vec![project(tree, search.plugins, search.manager)?]);
    }
    several.iter().map(|it| project(it, &search.of(it.ecosystem), it.manager)).collect()
}
