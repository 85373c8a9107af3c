//! Finds and parses the files that describe an npm project.

use std::collections::BTreeMap;

use codegenie_plan::{Graph, ReleaseAge};
use codegenie_ports::SourceTree;
use codegenie_types::{Files, RepoPath, Result};
use serde_json::Value;

use super::lockfile;
use crate::json::Document;
use crate::npmrc::{self, ProjectNpmrc};
use crate::project::{self, Overlay};
use crate::settings::Choices;
use crate::{Settings, release_age};

/// What brings the lockfile up to date.
pub(super) const LOCK_COMMAND: &str = "npm install --package-lock-only";

/// In the order that npm prefers them. From 12 on it reads only the second.
pub(super) const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];

/// What the repository's `.npmrc` in `files` says of registries.
pub(super) fn choices(files: &Overlay) -> Result<Choices> {
    let mut choices = Choices::default();
    choices
        .add(".npmrc", files.read(&files.tree.project().child(".npmrc"))?.iter().flat_map(|text| npmrc::parse(text)));
    Ok(choices)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PeerMode {
    Usual,
    /// Peers are installed, whether or not they conflict.
    Forced,
    /// Peers are ignored, as in npm 6.
    Legacy,
}

pub(super) struct Sources {
    pub folder: RepoPath,
    pub lock: Document,
    pub lock_version: u64,
    /// The root's under `""`, and each workspace's under its location.
    pub manifests: BTreeMap<String, Document>,
    /// `None` if the project has no `.npmrc`.
    pub npmrc: Option<ProjectNpmrc>,
    pub release_age: Option<ReleaseAge>,
    pub notes: Vec<String>,
}

impl Sources {
    pub(super) fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let folder = tree.project().clone();
        let files = Overlay { tree, changes };
        let (read, parse) = (|path: &RepoPath| files.read(path), |kind, path| files.json(kind, path));
        let root = files.root()?;

        let [shrinkwrap, package_lock] = LOCKFILES.map(|name| folder.child(name));
        let lock = match parse("lockfile", shrinkwrap)? {
            Some(lock) => lock,
            None => {
                parse("lockfile", package_lock)?.ok_or_else(|| project::no_lockfile(tree, &LOCKFILES, LOCK_COMMAND))?
            }
        };

        let manifests = files.manifests(project::workspaces(tree, &root)?, root)?;
        let settings = read(&folder.child(".npmrc"))?;
        let npmrc = settings.as_deref().map(ProjectNpmrc::parse);
        let release_age = settings.as_deref().and_then(release_age::in_npmrc);
        let notes = Vec::from_iter(npmrc.as_ref().and_then(|npmrc| project::untrusted(".npmrc", &npmrc.dropped)));
        Ok(Self { folder, lock_version: lockfile::version(&lock)?, lock, manifests, npmrc, release_age, notes })
    }

    /// `package-lock.json`, where it stands beside a shrinkwrap.
    pub(super) fn twin(&self, tree: &dyn SourceTree) -> Result<Option<Document>> {
        let path = self.folder.child(LOCKFILES[1]);
        if path == self.lock.path {
            return Ok(None);
        }
        let twin = Overlay { tree, changes: &Files::new() }.json("lockfile", path)?;
        twin.as_ref().map(lockfile::version).transpose()?;
        Ok(twin)
    }

    pub(super) fn root(&self) -> &Document {
        &self.manifests[""]
    }

    /// From the project's `.npmrc`.
    pub(super) fn setting(&self, key: &str) -> Option<&str> {
        self.npmrc.as_ref()?.get(key)
    }

    /// Tolerates the peer conflicts that the lockfile has already. The policy catches any that a change adds.
    pub(super) fn peer_mode(&self, graph: &Graph) -> PeerMode {
        let has_conflict = graph.edges().iter().any(|edge| edge.kind.is_peer() && !graph.is_met(edge));
        let has_peers = || lockfile::entries(&self.lock.value).values().any(|entry| entry["peer"] == true);
        if self.setting("legacy-peer-deps") == Some("true") {
            PeerMode::Legacy
        } else if has_conflict {
            if has_peers() { PeerMode::Forced } else { PeerMode::Legacy }
        } else if self.lock_version == 1 && !has_peers() {
            // npm 6 installed no peers, and version 1 does not record them.
            PeerMode::Legacy
        } else {
            PeerMode::Usual
        }
    }

    /// Each workspace's location, name and manifest.
    pub(super) fn workspaces(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        self.manifests.iter().skip(1).map(|(location, manifest)| {
            let folder = location.rsplit('/').next().unwrap_or(location);
            (location.as_str(), manifest.value["name"].as_str().unwrap_or(folder), &manifest.value)
        })
    }

    /// The project's `.npmrc` as the jails get it, over the `user`'s permissions.
    pub(super) fn harmless_npmrc(&self, user: &Settings) -> String {
        let permissions =
            npmrc::PERMISSIONS.iter().filter_map(|key| Some(format!("{key}={}\n", user.get(key)?.replace('\n', ","))));
        permissions.chain(self.npmrc.as_ref().map(ProjectNpmrc::harmless)).collect()
    }

    /// The project's `.npm-extension`, whether or not it has one. npm checks its hash, and runs it only with scripts.
    pub(super) fn extension_files(&self) -> impl Iterator<Item = RepoPath> {
        let named = self.setting("extension-file");
        named.into_iter().chain([".npm-extension.mjs", ".npm-extension.cjs"]).filter_map(|file| self.folder.join(file))
    }
}
