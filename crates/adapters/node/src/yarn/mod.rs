//! The Yarn plugin. Yarn 1 and Berry share a file name and nothing else, so the file itself says which it is.

mod berry;
mod classic;
mod syntax;

use std::collections::HashMap;

use codegenie_plan::EdgeKind;
use codegenie_ports::{Claim, Plugin, Project, SourceTree};
use codegenie_types::{Files, Result};

use crate::flat::{Contents, Entry, Lockfile, Need};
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

/// Adds the project's own folders. `resolve` gives the key of what a parent gets for a name and a specifier; failing that, a
/// workspace of that name will do.
fn with_projects(
    mut contents: Contents,
    manifests: &Manifests,
    resolve: impl Fn(&str, &str, &str) -> Option<String>,
) -> Contents {
    let workspaces: HashMap<_, _> = manifests
        .iter()
        .filter_map(|(location, manifest)| Some((manifest.value["name"].as_str()?, location)))
        .collect();
    for (location, document) in manifests {
        let needs = manifest::dependencies(&document.value, true).filter(|it| !it.kind.is_peer()).map(|it| {
            let target = resolve(document.value["name"].as_str().unwrap_or_default(), it.name, it.spec)
                .or_else(|| workspaces.get(it.name).copied().cloned());
            if target.is_none() && it.kind != EdgeKind::Optional {
                contents.out_of_step.get_or_insert_with(|| {
                    format!("{} requires {} {}, which is not locked", document.path, it.name, it.spec)
                });
            }
            Need { name: it.name.to_owned(), kind: it.kind, target }
        });
        let needs = needs.collect();
        contents.projects.push(Entry::project(location, manifests, needs));
    }
    contents
}
