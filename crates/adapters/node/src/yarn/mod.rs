//! The Yarn plugin. Yarn 1 and Berry share a file name and nothing else, so the file itself says which it is.

mod berry;
mod classic;
mod syntax;

use std::collections::HashMap;

use codegenie_ports::{Claim, Plugin, Project, SourceTree};
use codegenie_types::{Files, Result};

use crate::flat::{Entry, Lockfile, Need};
use crate::json::Document;
use crate::manifest;
use crate::project::{self, Manifests, Overlay};

const LOCKFILE: &str = "yarn.lock";

pub struct Yarn;

impl Plugin for Yarn {
    fn name(&self) -> &'static str {
        "yarn"
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        project::claim(tree, self.name(), &[LOCKFILE])
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files) -> Result<Project> {
        let files = Overlay { tree, changes };
        let (root, lockfile) = (files.root()?, Lockfile::read(&files, LOCKFILE, "yarn install")?);
        let read = if is_berry(&lockfile.text) { berry::read } else { classic::read };
        let (manifests, contents) = read(&files, root, &lockfile)?;
        lockfile.project(&manifests, contents)
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        let text = String::from_utf8_lossy(lockfile);
        let text = text.trim_start_matches('\u{feff}');
        if is_berry(text) { crate::flat::key_lines(text, 0) } else { classic::lines(text) }
    }
}

fn is_berry(lockfile: &str) -> bool {
    lockfile.lines().any(|line| line.trim_end() == "__metadata:")
}

/// The project's own folders. `resolve` gives the key of what the manifest at a location gets for a name and a
/// specifier.
fn projects(manifests: &Manifests, resolve: impl Fn(&str, &str, &str) -> Option<String>) -> Vec<Entry> {
    let project = |(location, document): (&String, &Document)| {
        // Of a name that is in two sections, which range is locked depends on the Yarn.
        let at_runtime: HashMap<_, _> =
            manifest::dependencies(&document.value, false).map(|it| (it.name, it.spec)).collect();
        let needs = manifest::dependencies(&document.value, true).filter(|it| !it.kind.is_peer()).map(|it| {
            let target =
                resolve(location, it.name, it.spec).or_else(|| resolve(location, it.name, at_runtime.get(it.name)?));
            Need { name: it.name.to_owned(), spec: it.spec.to_owned(), kind: it.kind, target }
        });
        Entry::project(location, manifests, needs.collect())
    };
    manifests.iter().map(project).collect()
}
