//! What Node projects have in common, whichever manager locks them.

use std::collections::BTreeMap;

use codegenie_ports::{Claim, SourceTree};
use codegenie_types::{Error, Files, RepoPath, Result};
use globset::{GlobBuilder, GlobSet};
use serde_json::Value;

use crate::json::Document;
use crate::spec;

pub(crate) const MANIFEST: &str = "package.json";
pub(crate) const ALL_LOCKFILES: [&str; 6] =
    ["npm-shrinkwrap.json", "package-lock.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb"];

/// The root's manifest under `""`, and each workspace's under its location.
pub(crate) type Manifests = BTreeMap<String, Document>;

/// A tree with some files replaced.
pub(crate) struct Overlay<'a> {
    pub tree: &'a dyn SourceTree,
    pub changes: &'a Files,
}

impl Overlay<'_> {
    pub(crate) fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        self.changes.get(path).map_or_else(|| self.tree.read(path), |text| Ok(Some(text.as_bytes().to_vec())))
    }

    /// `kind` begins the id of any error.
    pub(crate) fn json(&self, kind: &str, path: RepoPath) -> Result<Option<Document>> {
        self.read(&path)?.map(|bytes| Document::parse(kind, path, bytes)).transpose()
    }

    pub(crate) fn root(&self) -> Result<Document> {
        let path = self.tree.project().child(MANIFEST);
        self.json("manifest", path.clone())?.ok_or_else(|| {
            Error::new("manifest.missing", format!("there is no {path}"))
                .with_hint("`remediate` works from HEAD, so it must be committed")
        })
    }

    /// The manifest of each of the `workspaces` that has one, and the `root`.
    pub(crate) fn manifests(&self, workspaces: impl IntoIterator<Item = String>, root: Document) -> Result<Manifests> {
        let mut manifests = Manifests::from([(String::new(), root)]);
        for location in workspaces.into_iter().filter(|location| !location.is_empty()) {
            if let Some(folder) = self.tree.project().join(&location) {
                manifests.extend(self.json("manifest", folder.child(MANIFEST))?.map(|manifest| (location, manifest)));
            }
        }
        Ok(manifests)
    }
}

/// The claim of the manager `name`, which has these `lockfiles`.
pub(crate) fn claim(tree: &dyn SourceTree, name: &str, lockfiles: &[&'static str]) -> Claim {
    let root = Overlay { tree, changes: &Files::new() }.root().map(|root| root.value).unwrap_or_default();
    let declared = root["packageManager"].as_str().map(|it| spec::split_name(it).0);
    let declared = declared.or(root["devEngines"]["packageManager"]["name"].as_str());
    let lockfile = lockfiles.iter().map(|file| tree.project().child(file)).find(|path| tree.contains(path));
    Claim { lockfile, is_declared: declared.is_some_and(|it| it.trim().eq_ignore_ascii_case(name)), is_default: false }
}

/// `command` writes one of the `lockfiles`.
pub(crate) fn no_lockfile(tree: &dyn SourceTree, lockfiles: &[&'static str], command: &str) -> Error {
    let folder = tree.project();
    let mut above = std::iter::successors(folder.parent(), RepoPath::parent);
    let hint = match above.find(|it| ALL_LOCKFILES.iter().any(|name| tree.contains(&it.child(name)))) {
        Some(root) => {
            format!("if this is a workspace, run codegenie where the lockfile is: `{root}` in the repository")
        }
        None => format!("run `{command}`, and commit {}", lockfiles.last().unwrap_or(&"the lockfile")),
    };
    Error::new("lockfile.missing", format!("there is no lockfile beside {}", folder.child(MANIFEST))).with_hint(hint)
}

/// An address as it may be shown.
pub(crate) fn without_credentials(source: &str) -> String {
    let Some(mut url) = url::Url::parse(source).ok().filter(url::Url::has_host) else { return source.to_owned() };
    _ = (url.set_password(None), url.set_username(""));
    url.set_query(None);
    url.into()
}

/// The location of every folder that the root's `workspaces` patterns match.
pub(crate) fn workspaces(tree: &dyn SourceTree, root: &Document) -> Result<Vec<String>> {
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
        location.split('/').all(|part| part != "node_modules" && !part.starts_with('.')).then_some(location)
    };
    Ok(tree.paths()?.into_iter().filter_map(workspace).collect())
}
