//! `pnpm-lock.yaml` of versions 6 and 9.
//!
//! Version 6 has one map of packages, keyed `/name@version(peers)`. Version 9 drops the slash, and keeps what a package
//! needs in `snapshots` and the rest in `packages`, without the peers. A first document may lock pnpm's own tools.

use std::collections::BTreeMap;

use codegenie_plan::{EdgeKind, Origin};
use codegenie_ports::yaml_documents;
use codegenie_types::{Error, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use crate::store::{self, Lockfile};
use crate::{project, spec};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Document {
    pub lockfile_version: String,
    pub pnpmfile_checksum: Option<String>,
    pub overrides: BTreeMap<String, String>,
    pub ignored_optional_dependencies: Vec<String>,
    pub catalogs: BTreeMap<String, Directs>,
    pub patched_dependencies: BTreeMap<String, Value>,
    /// By location.
    pub importers: BTreeMap<String, Importer>,
    /// Version 6 puts the root's here, if there are no workspaces.
    dependencies: Directs,
    optional_dependencies: Directs,
    dev_dependencies: Directs,
    pub packages: BTreeMap<String, Package>,
    pub snapshots: BTreeMap<String, Package>,
}

type Directs = BTreeMap<String, Direct>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Importer {
    dependencies: Directs,
    optional_dependencies: Directs,
    dev_dependencies: Directs,
    config_dependencies: Directs,
    package_manager_dependencies: Directs,
}

#[derive(Deserialize)]
pub(super) struct Direct {
    pub specifier: String,
    pub version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Package {
    pub resolution: Resolution,
    /// Given where the key does not say.
    name: Option<String>,
    version: Option<String>,
    pub bundled_dependencies: Option<IgnoredAny>,
    pub dependencies: BTreeMap<String, String>,
    pub optional_dependencies: BTreeMap<String, String>,
    pub peer_dependencies: BTreeMap<String, String>,
    pub peer_dependencies_meta: BTreeMap<String, Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Resolution {
    integrity: Option<String>,
    pub tarball: Option<String>,
    repo: Option<String>,

    pub directory: Option<String>,
}

impl Document {
    /// All of the file's documents as one, with the root at `""`.
    pub(super) fn read(lockfile: &Lockfile) -> Result<Self> {
        let unsupported = |version: &str| {
            let message = format!("{} has lockfileVersion {version}; 6 and 9 are supported", lockfile.path);
            (!matches!(version.split('.').next(), Some("6" | "9"))).then(|| {
                Error::lasting("lockfile.unsupported_version", message).with_hint("lock it again with pnpm 8 or later")
            })
        };
        let documents = yaml_documents::<Self>(&lockfile.text).map_err(|error| {
            // Another version has other shapes, and then that is the thing to say.
            let stated = lockfile.text.lines().find_map(|line| line.strip_prefix("lockfileVersion:"));
            stated
                .and_then(|it| unsupported(it.trim_matches([' ', '\'', '"'])))
                .unwrap_or_else(|| lockfile.malformed(error))
        })?;
        if documents.is_empty() || documents.iter().any(|document| document.lockfile_version.is_empty()) {
            return Err(lockfile.malformed("it has no lockfileVersion"));
        }
        let mut all = Self::default();
        for mut next in documents {
            unsupported(&next.lockfile_version).map_or(Ok(()), Err)?;
            let mut root = next.importers.remove(".").unwrap_or_default();
            let tools = all.importers.remove("").unwrap_or_default();
            root.config_dependencies.extend(tools.config_dependencies);
            root.package_manager_dependencies.extend(tools.package_manager_dependencies);
            root.dependencies.append(&mut next.dependencies);
            root.optional_dependencies.append(&mut next.optional_dependencies);
            root.dev_dependencies.append(&mut next.dev_dependencies);
            all.importers.extend(next.importers.into_iter().chain([(String::new(), root)]));
            all.overrides.extend(next.overrides);
            all.ignored_optional_dependencies.extend(next.ignored_optional_dependencies);
            all.packages.extend(next.packages);
            all.snapshots.extend(next.snapshots);
            (all.lockfile_version, all.pnpmfile_checksum) = (next.lockfile_version, next.pnpmfile_checksum);
            (all.catalogs, all.patched_dependencies) = (next.catalogs, next.patched_dependencies);
        }
        project::check_entries(&lockfile.path, all.packages.len().max(all.snapshots.len()))?;
        Ok(all)
    }

    pub(super) fn key(&self, name: &str, reference: &str) -> Option<String> {
        keys(name, reference)
            .into_iter()
            .find(|key| self.snapshots.contains_key(key) || self.packages.contains_key(key))
    }
}

impl Resolution {
    /// The folder or the tarball in the repository that it is from.
    pub(super) fn local_path(&self) -> Option<&str> {
        self.directory.as_deref().or_else(|| self.tarball.as_deref()?.strip_prefix("file:"))
    }
}

impl Package {
    /// Its name and origin. A release's key ends with its version, perhaps after a registry's host or name.
    pub(super) fn identify<'a>(&'a self, key: &'a str) -> (&'a str, Origin) {
        let (name, reference) = spec::split_name(key.trim_start_matches('/'));
        let named = reference.split_once(':').filter(|(registry, _)| !matches!(*registry, "file" | "link" | "runtime"));
        let stated = named.map_or(reference, |(_, version)| version);
        let (name, version) = (self.name.as_deref().unwrap_or(name), self.version.as_deref().unwrap_or(stated));
        let is_release =
            stated == version || ['@', '/'].iter().any(|it| key.ends_with(&format!("{name}{it}{version}")));
        let Resolution { integrity, tarball, repo, directory, .. } = &self.resolution;
        let address = tarball.as_deref().or(Some(reference)).filter(|_| !is_release || version.contains([':', '/']));
        let source = repo.as_deref().or(directory.as_deref()).or(address);
        (name, store::origin((name, version), source, tarball.as_deref(), integrity.as_deref()))
    }
}

impl Importer {
    /// What the project itself asks for comes last.
    pub(super) fn directs(&self) -> impl Iterator<Item = (&String, EdgeKind, &Direct)> {
        let sections = [
            (&self.config_dependencies, EdgeKind::Dev),
            (&self.package_manager_dependencies, EdgeKind::Dev),
            (&self.dev_dependencies, EdgeKind::Dev),
            (&self.optional_dependencies, EdgeKind::Optional),
            (&self.dependencies, EdgeKind::Regular),
        ];
        sections.into_iter().flat_map(|(directs, kind)| directs.iter().map(move |(name, direct)| (name, kind, direct)))
    }
}

/// What a reference may stand for. It is a version, or a whole key for an alias or for what is not from the registry.
pub(super) fn keys(name: &str, reference: &str) -> [String; 3] {
    [format!("{name}@{reference}"), format!("/{name}@{reference}"), reference.to_owned()]
}

/// Also without the hash of a patch.
pub(super) fn without_peers(key: &str) -> &str {
    key.split_once('(').map_or(key, |(package, _)| package)
}

/// The text before the project's own document, and that document.
pub(super) fn split(text: &str) -> (&str, &str) {
    text.split_at(text.rfind("\n---\n").map_or(0, |at| at + "\n---\n".len()))
}
