//! Finds the projects in a folder and below it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_ports::{Plugin, Published, SourceTree, is_lockfile, project_locked_by};
use codegenie_types::{Ecosystem, Files, NotAssessed, ProjectSummary, RepoPath, Result};

use super::discovery::{choose, unlocked};
use super::lockfiles::{ecosystems_in, folder_of};

/// What is in such a folder is not run as a project of the repository's. Naming it as the project overrides that.
#[rustfmt::skip]
const PASSED_OVER: &[&str] = &[
    "node_modules", "vendor", "vendored", "third_party", "third-party", "fixture", "fixtures", "testdata", "test",
    "tests", "example", "examples", "sample", "samples", "template", "templates", "yarn", "venv", "site-packages",
];

/// Where to look for projects.
#[derive(Clone, Copy)]
pub struct Search<'a> {
    pub plugins: &'a [Arc<dyn Plugin>],
    /// The one that the user named.
    pub manager: Option<&'a str>,
    /// Whether to look below a folder that is a project itself.
    pub recursive: bool,
}

/// A project's part of a tree.
pub struct Subtree<'a> {
    whole: &'a dyn SourceTree,
    folder: RepoPath,
    location: PathBuf,
    pub(crate) ecosystem: Ecosystem,
    /// `None` if its files leave that open.
    pub(crate) manager: Option<&'static str>,
}

impl Search<'_> {
    /// Each project with a tracked lockfile, the folder's own first. Empty if the folder is to be taken as one project.
    pub fn projects<'a>(&self, tree: &'a dyn SourceTree) -> Result<Vec<Subtree<'a>>> {
        let own = self.own_ecosystems(tree);
        if !self.recursive && self.named().is_some_and(|named| own.contains(&named.ecosystem())) {
            return Ok(Vec::new());
        }
        let mut found: Vec<_> = own.iter().map(|it| self.project(tree, tree.project().clone(), *it)).collect();
        // A Node project stands for all that is below it. A Cargo workspace does not stand for its web front end.
        let is_sought = |ecosystem: Ecosystem| self.recursive || own.first().is_none_or(|first| ecosystem < *first);
        if Ecosystem::ALL.into_iter().any(is_sought) {
            let below: Vec<_> = below(tree)?.into_iter().filter(|(_, ecosystem)| is_sought(*ecosystem)).collect();
            // A workspace may have a stray lockfile, and is part of the project above it all the same.
            let mut taken: BTreeSet<_> =
                found.iter().filter(|_| !below.is_empty()).flat_map(|it| self.folders_of(it)).collect();
            for (folder, ecosystem) in below {
                if !taken.contains(&(folder.clone(), ecosystem)) {
                    let project = self.project(tree, folder, ecosystem);
                    taken.extend(self.folders_of(&project));
                    found.extend(ecosystems_in(&project).contains(&ecosystem).then_some(project));
                }
            }
        }
        Ok(if found.len() > own.len().min(1) { found } else { Vec::new() })
    }

    /// Those of the projects that a scan of the folder reads.
    pub fn ecosystems(&self, tree: &dyn SourceTree) -> BTreeSet<Ecosystem> {
        let projects = self.projects(tree).unwrap_or_default();
        let only = || choose(self.plugins, tree, self.manager).ok().flatten().map(|plugin| plugin.ecosystem());
        if projects.is_empty() {
            only().into_iter().collect()
        } else {
            projects.iter().map(|it| it.ecosystem).collect()
        }
    }

    /// What the folder's own manifests leave unlocked, if none of the `projects` is there to say so.
    pub(crate) fn unlocked_above(&self, tree: &dyn SourceTree, projects: &[Subtree]) -> Vec<NotAssessed> {
        if projects.iter().any(|it| it.relative().is_none()) { Vec::new() } else { unlocked(self.plugins, tree) }
    }

    /// A Node project is one even without its lockfile. For a Rust library it is usual to have none.
    fn own_ecosystems(&self, tree: &dyn SourceTree) -> BTreeSet<Ecosystem> {
        let mut own = ecosystems_in(tree);
        if self.of(Ecosystem::Npm).iter().any(|it| it.claim(tree).manifest.is_some()) {
            own.insert(Ecosystem::Npm);
        }
        own
    }

    fn named(&self) -> Option<&Arc<dyn Plugin>> {
        self.plugins.iter().find(|it| self.manager.is_some_and(|name| it.name().eq_ignore_ascii_case(name)))
    }

    pub(super) fn of(&self, ecosystem: Ecosystem) -> Vec<Arc<dyn Plugin>> {
        self.plugins.iter().filter(|it| it.ecosystem() == ecosystem).cloned().collect()
    }

    /// It gets the manager that the user named, if it has that one's lockfile.
    fn project<'a>(&self, whole: &'a dyn SourceTree, folder: RepoPath, ecosystem: Ecosystem) -> Subtree<'a> {
        let mut project = Subtree { whole, folder, location: whole.location().to_owned(), ecosystem, manager: None };
        project.location.extend(project.relative().map(str::to_owned));
        let named = self.named().filter(|it| it.ecosystem() == ecosystem && it.claim(&project).lockfile.is_some());
        let plugins = self.of(ecosystem);
        project.manager = named.or_else(|| choose(&plugins, &project, None).ok().flatten()).map(|it| it.name());
        project
    }

    fn folders_of(&self, project: &Subtree) -> Vec<(RepoPath, Ecosystem)> {
        let plugin = self.plugins.iter().find(|it| Some(it.name()) == project.manager);
        let read = plugin.and_then(|it| it.read(project, &Files::new(), &Published::new()).ok());
        read.iter().flat_map(|it| &it.sources).filter_map(|file| Some((folder_of(file)?, project.ecosystem))).collect()
    }
}

/// The folders below the tree's own that have a tracked lockfile, and that are not passed over.
fn below(tree: &dyn SourceTree) -> Result<BTreeSet<(RepoPath, Ecosystem)>> {
    let is_passed_over = |name: &str| PASSED_OVER.contains(&&*name.trim_matches(['_', '.']).to_ascii_lowercase());
    let is_wanted = |folder: &RepoPath| {
        folder != tree.project() && folder.below(tree.project()).is_some_and(|it| !it.split('/').any(is_passed_over))
    };
    Ok(tree
        .tracked()?
        .iter()
        .filter_map(|path| project_locked_by(tree, path))
        .filter(|(folder, _)| is_wanted(folder))
        .collect())
}

/// The tracked lockfiles in `tree` that none of the `projects` read. `own` are those that the projects name as unread.
pub fn unread(tree: &dyn SourceTree, projects: &[Subtree], own: &[NotAssessed]) -> Result<Vec<NotAssessed>> {
    let unread = |path: RepoPath| {
        let folder = folder_of(&path)?;
        let beside: Vec<_> = projects.iter().filter(|it| it.folder == folder).collect();
        if !beside.is_empty() {
            let is_beside_another =
                |it: &&NotAssessed| it.package == path.as_str() && !it.reason.ends_with("of its own");
            // Each project in a folder names the others' lockfiles.
            let is_unread = own.iter().filter(is_beside_another).count() >= beside.len();
            return own.iter().find(is_beside_another).filter(|_| is_unread).cloned();
        }
        let reason = format!("this lockfile was not read; if {folder} is a project of its own, name that folder");
        let mut unread = NotAssessed::new(path.to_string(), reason);
        unread.is_lockfile = true;
        Some(unread)
    };
    Ok(tree.tracked()?.into_iter().filter(is_lockfile).filter_map(unread).collect())
}

impl Subtree<'_> {
    pub(crate) fn summary(&self) -> ProjectSummary {
        ProjectSummary::new(self.folder.to_string(), self.ecosystem.to_string(), self.manager.map(str::to_owned))
    }

    /// What it is called among `all`.
    pub(crate) fn name_among(&self, all: &[Self]) -> String {
        self.summary().name_among(&all.iter().map(Self::summary).collect::<Vec<_>>())
    }

    /// Its folder from the one that was searched. `None` for that one itself.
    pub fn relative(&self) -> Option<&str> {
        self.folder.below(self.whole.project()).filter(|it| !it.is_empty())
    }
}

impl SourceTree for Subtree<'_> {
    fn location(&self) -> &Path {
        &self.location
    }

    fn project(&self) -> &RepoPath {
        &self.folder
    }

    fn paths(&self) -> Result<Vec<RepoPath>> {
        self.whole.paths()
    }

    fn tracked(&self) -> Result<Vec<RepoPath>> {
        Ok(self.whole.tracked()?.into_iter().filter(|path| path.below(&self.folder).is_some()).collect())
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.whole.read(path)
    }

    fn contains(&self, path: &RepoPath) -> bool {
        self.whole.contains(path)
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        self.whole.is_ignored(path)
    }
}
