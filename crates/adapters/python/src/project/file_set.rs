//! Requirements files as a set: what each is for, and which includes which.

use std::collections::BTreeSet;

use codegenie_types::RepoPath;

use crate::syntax::{Directive, RequirementsFile};

/// The files that pip reads, and not those that they are compiled from.
#[derive(Clone, Default)]
pub(crate) struct Requirements {
    /// The main one first.
    pub files: Vec<RequirementsFile>,
}

/// What a file is for, by its name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Main,
    Deployment,
    Tests,
    Development,
    Tools,
}

impl Role {
    pub(crate) fn of(path: &RepoPath) -> Self {
        let name = path.name().to_ascii_lowercase();
        let words: Vec<_> =
            name.split(['-', '_', '.']).filter(|it| !["requirements", "txt", "in"].contains(it)).collect();
        let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
        match () {
            () if has(&["test", "tests", "testing", "ci"]) => Self::Tests,
            () if has(&["dev", "develop", "development", "local"]) => Self::Development,
            () if has(&["doc", "docs", "lint", "linting", "typing", "style"]) => Self::Tools,
            () if words.is_empty() || has(&["base", "common", "main", "app"]) => Self::Main,
            () => Self::Deployment,
        }
    }
}

impl Requirements {
    pub(crate) fn get(&self, path: &RepoPath) -> Option<&RequirementsFile> {
        self.files.iter().find(|file| file.path == *path)
    }

    /// The files that pip reads for these `roots`, they among them.
    pub(crate) fn reached_from(&self, roots: impl IntoIterator<Item = RepoPath>) -> BTreeSet<RepoPath> {
        let (mut pending, mut reached) = (Vec::from_iter(roots), BTreeSet::new());
        while let Some(path) = pending.pop() {
            if reached.insert(path.clone()) {
                pending.extend(self.get(&path).into_iter().flat_map(included).filter_map(|(_, path)| path));
            }
        }
        reached
    }
}

/// Each as it is written, and its path if it has one in the repository.
pub(super) fn included(file: &RequirementsFile) -> impl Iterator<Item = (&str, Option<RepoPath>)> {
    file.directives.iter().filter_map(|directive| match directive {
        Directive::Include(path) | Directive::Constrain(path) => {
            let within = file.path.parent().filter(|_| !path.contains("://")).and_then(|folder| folder.join(path));
            Some((path.as_str(), within))
        }
        _ => None,
    })
}
