//! Finds and parses the files that describe an npm project.

use std::collections::BTreeMap;

use codegenie_ports::SourceTree;
use codegenie_types::{Files, RepoPath, Result};
use serde_json::Value;

use super::lockfile;
use crate::json::Document;
use crate::npmrc::ProjectNpmrc;
use crate::project::{self, Overlay};

/// In the order that npm prefers them.
pub(super) const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];

pub(super) struct Sources {
    pub folder: RepoPath,
    pub lock: Document,
    pub lock_version: u64,
    /// The root's under `""`, and each workspace's under its location.
    pub manifests: BTreeMap<String, Document>,
    /// `None` if the project has no `.npmrc`.
    pub npmrc: Option<ProjectNpmrc>,
    pub notes: Vec<String>,
}

impl Sources {
    pub(super) fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let folder = tree.project().clone();
        let files = Overlay { tree, changes };
        let (read, parse) = (|path: &RepoPath| files.read(path), |kind, path| files.json(kind, path));
        let root = files.root()?;
        let mut notes = Vec::new();
        let [shrinkwrap, package_lock] = LOCKFILES.map(|name| folder.child(name));
        let lock = match parse("lockfile", shrinkwrap)? {
            Some(lock) if tree.contains(&package_lock) => {
                notes.push(format!("{package_lock} was left alone, because npm reads {} instead", lock.path));
                lock
            }
            Some(lock) => lock,
            None => parse("lockfile", package_lock)?
                .ok_or_else(|| project::no_lockfile(tree, &LOCKFILES, "npm install --package-lock-only"))?,
        };

        let manifests = files.manifests(project::workspaces(tree, &root)?, root)?;
        let npmrc = read(&folder.child(".npmrc"))?.map(|text| ProjectNpmrc::parse(&text));
        notes.extend(npmrc.as_ref().and_then(|npmrc| project::untrusted(".npmrc", &npmrc.dropped)));
        Ok(Self { folder, lock_version: lockfile::version(&lock)?, lock, manifests, npmrc, notes })
    }

    pub(super) fn root(&self) -> &Document {
        &self.manifests[""]
    }

    /// Each workspace's location, name and manifest.
    pub(super) fn workspaces(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        self.manifests.iter().skip(1).map(|(location, manifest)| {
            let folder = location.rsplit('/').next().unwrap_or(location);
            (location.as_str(), manifest.value["name"].as_str().unwrap_or(folder), &manifest.value)
        })
    }

    pub(super) fn harmless_npmrc(&self) -> String {
        self.npmrc.as_ref().map(ProjectNpmrc::harmless).unwrap_or_default()
    }
}
