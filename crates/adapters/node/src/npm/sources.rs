//! Finds and parses the files that describe an npm project.

use std::collections::BTreeMap;

use codegenie_ports::SourceTree;
use codegenie_types::{Error, Files, RepoPath, Result};
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;

use super::lockfile;
use crate::json::Document;
use crate::npmrc::ProjectNpmrc;

/// In the order that npm prefers them.
pub(super) const LOCKFILES: [&str; 2] = ["npm-shrinkwrap.json", "package-lock.json"];
pub(super) const MANIFEST: &str = "package.json";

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
        let read = |path: &RepoPath| match changes.get(path) {
            Some(text) => Ok(Some(text.as_bytes().to_vec())),
            None => tree.read(path),
        };
        let parse = |kind, path: RepoPath| read(&path)?.map(|bytes| Document::parse(kind, path, bytes)).transpose();

        let root = parse("manifest", folder.child(MANIFEST))?.ok_or_else(|| {
            Error::new("manifest.missing", format!("there is no {}", folder.child(MANIFEST)))
                .with_hint("`remediate` works from HEAD, so it must be committed")
        })?;
        let mut notes = Vec::new();
        let [shrinkwrap, package_lock] = LOCKFILES.map(|name| folder.child(name));
        let lock = match parse("lockfile", shrinkwrap)? {
            Some(lock) if tree.contains(&package_lock) => {
                notes.push(format!("{package_lock} was left alone, because npm reads {} instead", lock.path));
                lock
            }
            Some(lock) => lock,
            None => parse("lockfile", package_lock)?.ok_or_else(|| no_lockfile(tree))?,
        };

        let mut manifests = BTreeMap::new();
        for (location, path) in workspaces(tree, &root)? {
            manifests.extend(parse("manifest", path)?.map(|manifest| (location, manifest)));
        }
        manifests.insert(String::new(), root);

        let npmrc = read(&folder.child(".npmrc"))?.map(|bytes| ProjectNpmrc::parse(&String::from_utf8_lossy(&bytes)));
        if let Some(dropped) = npmrc.as_ref().map(|npmrc| &npmrc.dropped).filter(|dropped| !dropped.is_empty()) {
            notes.push(format!("ignored in the repository's .npmrc, which is not trusted: {}", dropped.join(", ")));
        }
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

fn no_lockfile(tree: &dyn SourceTree) -> Error {
    let folder = tree.project();
    let mut above = std::iter::successors(folder.parent(), RepoPath::parent);
    let hint = match above.find(|it| LOCKFILES.iter().any(|name| tree.contains(&it.child(name)))) {
        Some(root) => {
            format!("if this is a workspace, run codegenie where the lockfile is: `{root}` in the repository")
        }
        None => "run `npm install --package-lock-only`, and commit package-lock.json".to_owned(),
    };
    Error::new("lockfile.missing", format!("there is no lockfile beside {}", folder.child(MANIFEST))).with_hint(hint)
}

/// The location and manifest of every folder that the root's `workspaces` patterns match.
fn workspaces(tree: &dyn SourceTree, root: &Document) -> Result<Vec<(String, RepoPath)>> {
    let field = &root.value["workspaces"];
    let Some(patterns) = field.as_array().or(field["packages"].as_array()) else { return Ok(Vec::new()) };
    let matcher = |negated| {
        let patterns = patterns.iter().filter_map(Value::as_str).filter(|it| it.starts_with('!') == negated);
        let globs = patterns.map(|pattern| {
            let pattern = pattern.trim_start_matches('!').replace('\\', "/");
            let pattern = format!("{}/{MANIFEST}", pattern.trim_start_matches("./").trim_matches('/'));
            GlobBuilder::new(&pattern).literal_separator(true).build()
        });
        let set = globs.collect::<Result<Vec<_>, _>>().and_then(GlobSet::new);
        set.map_err(|error| Error::new("manifest.malformed", format!("\"workspaces\" in {}: {error}", root.path)))
    };
    let (included, excluded) = (matcher(false)?, matcher(true)?);
    let workspace = |path: RepoPath| {
        let relative = path.below(tree.project()).filter(|it| included.is_match(it) && !excluded.is_match(it))?;
        let location = relative.strip_suffix(MANIFEST)?.strip_suffix('/')?.to_owned();
        location.split('/').all(|part| part != "node_modules" && !part.starts_with('.')).then_some((location, path))
    };
    Ok(tree.paths()?.into_iter().filter_map(workspace).collect())
}
