//! The pnpm plugin: `pnpm-lock.yaml` of versions 6 and 9.
//!
//! Version 6 has one map of packages, keyed `/name@version(peers)`. Version 9 drops the slash, and keeps what a package
//! needs in `snapshots` and the rest in `packages`, without the peers. A first document may lock pnpm's own tools.

use std::collections::{BTreeMap, HashMap, HashSet};

use codegenie_plan::EdgeKind;
use codegenie_ports::{Claim, Plugin, Project, SourceTree};
use codegenie_types::{Error, Files, NotAssessed, RepoPath, Result, Version};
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
        let manifests = files.manifests(lock.importers.keys().cloned(), root)?;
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
                Need { name: name.clone(), kind, target }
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
                needs.iter().map(move |(name, reference)| Need {
                    name: name.clone(),
                    kind,
                    target: self.key(name, reference),
                })
            });
            let (name, version) = spec::split_name(without_peers(key).trim_start_matches('/'));
            let Resolution { integrity, tarball, repo, directory } = &package.resolution;
            // A release from a private registry has a tarball too, but only its version in its key.
            let is_release = version.parse::<Version>().is_ok() && !version.contains([':', '/']);
            let source = [repo, directory].into_iter().flatten().next().or(tarball.as_ref().filter(|_| !is_release));
            let (name, version) =
                (package.name.as_deref().unwrap_or(name), package.version.as_deref().unwrap_or(version));
            let bundled =
                package.bundled_dependencies.map(|_| "it ships copies of its own, which the lockfile does not list");
            contents.not_assessed.extend(bundled.map(|why| NotAssessed::new(name.to_owned(), why.to_owned())));
            let origin = flat::origin(name, version, source.map(String::as_str), integrity.is_some());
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
        let is_overridden = |name: &str| {
            self.overrides.keys().any(|rule| rule.split('>').any(|part| spec::split_name(part.trim()).0 == name))
        };
        manifests.iter().find_map(|(location, document)| {
            let locked: HashMap<_, _> = self
                .importers
                .get(location)?
                .directs()
                .map(|(name, _, direct)| (name.as_str(), &direct.specifier))
                .collect();
            let mut asked = manifest::dependencies(&document.value, true).filter(|it| !it.kind.is_peer());
            let unmet = asked.find(|it| {
                locked.get(it.name).map_or(!it.spec.starts_with("link:"), |specifier| *specifier != it.spec)
                    && !is_overridden(it.name)
            })?;
            Some(format!("{} requires {} {}, which is not what is locked", document.path, unmet.name, unmet.spec))
        })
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

/// Also without the hash of a patch.
fn without_peers(key: &str) -> &str {
    key.split_once('(').map_or(key, |(package, _)| package)
}
