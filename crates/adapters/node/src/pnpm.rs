//! The pnpm plugin: `pnpm-lock.yaml` of versions 6 and 9.
//!
//! Version 6 has one map of packages, keyed `/name@version(peers)`. Version 9 drops the slash, and keeps what a package
//! needs in `snapshots` and the rest in `packages`, without the peers. A first document may lock pnpm's own tools.

use std::collections::{BTreeMap, HashMap, HashSet};

use codegenie_plan::{EdgeKind, Origin};
use codegenie_ports::{Claim, Plugin, Project, SourceTree};
use codegenie_types::{Error, Files, NotAssessed, RepoPath, Result};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::flat::{self, Contents, Entry, Lockfile, Need};
use crate::project::{self, Manifests, Overlay};
use crate::{manifest, spec};

const LOCKFILE: &str = "pnpm-lock.yaml";

pub struct Pnpm;

impl Plugin for Pnpm {
    fn name(&self) -> &'static str {
        "pnpm"
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        project::claim(tree, self.name(), &[LOCKFILE])
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files) -> Result<Project> {
        let files = Overlay { tree, changes };
        let (root, lockfile) = (files.root()?, Lockfile::read(&files, LOCKFILE, "pnpm install --lockfile-only")?);
        let lock = Document::read(&lockfile)?;
        let path = tree.project().child("pnpm-workspace.yaml");
        let workspace: Workspace = flat::settings(&files, &path)?;
        let patterns: Vec<_> = workspace.packages.iter().flatten().map(String::as_str).collect();
        let manifests =
            files.manifests(lock.importers.keys().cloned().chain(project::matching(tree, &path, &patterns)?), root)?;
        lockfile.project(&manifests, lock.contents(&manifests))
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        flat::key_lines(&String::from_utf8_lossy(lockfile), 2)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Document {
    lockfile_version: String,
    overrides: BTreeMap<String, String>,
    /// By location.
    importers: BTreeMap<String, Importer>,
    /// Version 6 puts the root's here, if there are no workspaces.
    dependencies: Directs,
    optional_dependencies: Directs,
    dev_dependencies: Directs,
    packages: BTreeMap<String, Package>,
    snapshots: BTreeMap<String, Package>,
}

/// All that is read of `pnpm-workspace.yaml`.
#[derive(Default, Deserialize)]
struct Workspace {
    packages: Option<Vec<String>>,
}

type Directs = BTreeMap<String, Direct>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Importer {
    dependencies: Directs,
    optional_dependencies: Directs,
    dev_dependencies: Directs,
    config_dependencies: Directs,
    package_manager_dependencies: Directs,
}

#[derive(Deserialize)]
struct Direct {
    specifier: String,
    version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    resolution: Resolution,
    /// Given where the key does not say.
    name: Option<String>,
    version: Option<String>,
    bundled_dependencies: Option<IgnoredAny>,
    dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Resolution {
    integrity: Option<String>,
    tarball: Option<String>,
    repo: Option<String>,
    directory: Option<String>,
}

impl Document {
    /// All of the file's documents as one, with the root at `""`.
    fn read(lockfile: &Lockfile) -> Result<Self> {
        let unsupported = |version: &str| {
            let message = format!("{} has lockfileVersion {version}; 6 and 9 are supported", lockfile.path);
            (!matches!(version.split('.').next(), Some("6" | "9"))).then(|| {
                Error::new("lockfile.unsupported_version", message).with_hint("lock it again with pnpm 8 or later")
            })
        };
        let documents = flat::yaml::<Self>(lockfile.text.as_bytes()).map_err(|error| {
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
            all.packages.extend(next.packages);
            all.snapshots.extend(next.snapshots);
        }
        Ok(all)
    }

    fn contents(&self, manifests: &Manifests) -> Contents {
        let mut contents = Contents { out_of_step: self.out_of_step(manifests), ..Contents::default() };
        let mut links = BTreeMap::new();
        for (location, importer) in &self.importers {
            let needs = importer.directs().map(|(name, kind, direct)| {
                let link = direct.version.strip_prefix("link:");
                let folder = link.and_then(|path| RepoPath::default().join(location)?.join(path));
                let workspace = folder.map(|it| if it.is_root() { String::new() } else { it.to_string() });
                let target = workspace.filter(|it| self.importers.contains_key(it)).or_else(|| {
                    links.extend(link.map(|_| (direct.version.clone(), name)));
                    link.map(|_| direct.version.clone()).or_else(|| self.key(name, &direct.version))
                });
                Need { name: name.clone(), spec: direct.specifier.clone(), kind, target }
            });
            contents.projects.push(Entry::project(location, manifests, needs.collect()));
        }

        let described: HashSet<_> = self.snapshots.keys().map(|key| without_peers(key)).collect();
        let alone = self.packages.iter().filter(|(key, _)| !described.contains(key.as_str()));
        for (key, snapshot) in self.snapshots.iter().chain(alone) {
            let package = self.packages.get(without_peers(key)).unwrap_or(snapshot);
            let kinds =
                [(&snapshot.dependencies, EdgeKind::Regular), (&snapshot.optional_dependencies, EdgeKind::Optional)];
            let needs = kinds.into_iter().flat_map(|(needs, kind)| {
                let locked = needs.iter().filter(|(_, reference)| !reference.starts_with("link:"));
                locked.map(move |(name, spec)| Need {
                    name: name.clone(),
                    spec: spec.clone(),
                    kind,
                    target: self.key(name, spec),
                })
            });
            let (name, origin) = package.identify(without_peers(key));
            let bundled =
                package.bundled_dependencies.map(|_| "it ships copies of its own, which the lockfile does not list");
            contents.not_assessed.extend(bundled.map(|why| NotAssessed::new(name.to_owned(), why.to_owned())));
            contents.packages.push(Entry { key: key.clone(), origin, needs: needs.collect() });
        }
        let link = |(key, name): (String, &String)| Entry {
            origin: flat::origin(name, "", Some(&key), false),
            key,
            needs: Vec::new(),
        };
        contents.packages.extend(links.into_iter().map(link));
        contents.not_assessed.dedup();
        contents
    }

    /// A reference is a version, or a whole key for an alias or for what is not from the registry.
    fn key(&self, name: &str, reference: &str) -> Option<String> {
        let keys = [format!("{name}@{reference}"), format!("/{name}@{reference}"), reference.to_owned()];
        keys.into_iter().find(|key| self.snapshots.contains_key(key) || self.packages.contains_key(key))
    }

    fn out_of_step(&self, manifests: &Manifests) -> Option<String> {
        // An override's range stands in the lockfile for the manifest's.
        let overridden: HashSet<_> = self.overrides.keys().map(|rule| subject(rule)).collect();
        manifests.iter().find_map(|(location, document)| {
            let directs = self.importers.get(location).into_iter().flat_map(Importer::directs);
            let locked: HashMap<_, _> =
                directs.map(|(name, kind, direct)| (name.as_str(), (kind, &direct.specifier))).collect();
            // Unlike npm, pnpm goes by `dependencies` for a name that `devDependencies` has too.
            let sections =
                [true, false].into_iter().flat_map(|with_dev| manifest::dependencies(&document.value, with_dev));
            let asked: BTreeMap<_, _> = sections.filter(|it| !it.kind.is_peer()).map(|it| (it.name, it)).collect();
            let unmet = asked.into_values().find(|it| match locked.get(it.name) {
                None => !it.spec.starts_with("link:") && self.overrides.get(it.name).is_none_or(|to| to != "-"),
                Some((EdgeKind::Dev, _)) if it.kind != EdgeKind::Dev => true,
                Some((_, specifier)) => *specifier != it.spec && !overridden.contains(it.name),
            })?;
            Some(format!("{} requires {} {}, which is not what is locked", document.path, unmet.name, unmet.spec))
        })
    }
}

impl Package {
    /// Its name and origin. A release's key ends with its version, perhaps after a registry's host or name.
    fn identify<'a>(&'a self, key: &'a str) -> (&'a str, Origin) {
        let (name, reference) = spec::split_name(key.trim_start_matches('/'));
        let named = reference.split_once(':').filter(|(registry, _)| !matches!(*registry, "file" | "link" | "runtime"));
        let stated = named.map_or(reference, |(_, version)| version);
        let (name, version) = (self.name.as_deref().unwrap_or(name), self.version.as_deref().unwrap_or(stated));
        let is_release =
            stated == version || ['@', '/'].iter().any(|it| key.ends_with(&format!("{name}{it}{version}")));
        let Resolution { integrity, tarball, repo, directory } = &self.resolution;
        let address = tarball.as_deref().or(Some(reference)).filter(|_| !is_release || version.contains([':', '/']));
        (name, flat::origin(name, version, repo.as_deref().or(directory.as_deref()).or(address), integrity.is_some()))
    }
}

impl Importer {
    /// What the project itself asks for comes last.
    fn directs(&self) -> impl Iterator<Item = (&String, EdgeKind, &Direct)> {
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

/// The package that an override replaces: `name` in `parent@>1>name@>=2`.
fn subject(rule: &str) -> &str {
    let step = rule.match_indices('>').map(|(at, _)| at).rfind(|at| !rule[..*at].ends_with(['@', ' ', '|']));
    spec::split_name(&rule[step.map_or(0, |at| at + 1)..]).0
}

/// Also without the hash of a patch.
fn without_peers(key: &str) -> &str {
    key.split_once('(').map_or(key, |(package, _)| package)
}
