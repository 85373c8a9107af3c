//! What a pnpm lockfile holds. It has no ranges below the project's own, so those come from the registry.

use std::collections::{BTreeMap, HashMap, HashSet};

use codegenie_plan::{EdgeKind, Origin, Site};
use codegenie_ports::Published;
use codegenie_types::{NotAssessed, RepoPath, Version};
use globset::Glob;

use super::Pnpm;
use super::lockfile::{Direct, Importer, Package, without_peers};
use crate::project::without_credentials;
use crate::store::{self, Asker, Contents, Entry, Need};
use crate::{manifest, spec};

impl Pnpm {
    pub(super) fn read_contents(&self, published: &Published) -> Contents {
        let Self { lock, sources, .. } = self;
        let mut contents = Contents { lacks_ranges: published.is_empty(), needs_node_10: true, ..Contents::default() };
        // From lockfile 9 on, pnpm records that a hook had a part in it.
        let was_hooked = lock.pnpmfile_checksum.is_some() || (self.has_hook && lock.lockfile_version.starts_with('6'));
        if was_hooked && !lock.packages.is_empty() {
            contents.not_assessed.extend(self.mismatches().into_iter().map(|(name, how)| {
                let why = format!("{how}; either the pnpmfile changes that, or the lockfile is out of step");
                NotAssessed::new(name.to_owned(), without_credentials(&why))
            }));
        } else {
            contents.out_of_step = self.mismatches().into_iter().next().map(|(_, how)| how);
        }
        let mut links = BTreeMap::new();
        for (location, importer) in &lock.importers {
            let needs = importer.directs().map(|(name, kind, direct)| {
                let link = direct.version.strip_prefix("link:");
                let folder = link.and_then(|path| RepoPath::default().join(location)?.join(path));
                let workspace = folder.map(|it| if it.is_root() { String::new() } else { it.to_string() });
                let target = workspace.filter(|it| lock.importers.contains_key(it)).or_else(|| {
                    links.extend(link.map(|_| (direct.version.clone(), name)));
                    link.map(|_| direct.version.clone()).or_else(|| lock.key(name, &direct.version))
                });
                let spec = self.declared(location, name).unwrap_or(&direct.specifier);
                let sites = sources.sites(location, name, spec);
                let ask = sources.rules.ask(&sources.asker(location), (name, spec), sites, |_| true);
                Need { name: name.clone(), kind, ask, target }
            });
            contents.entries.push(Entry::project(location, sources, needs.collect()));
        }

        let described: HashSet<_> = lock.snapshots.keys().map(|key| without_peers(key)).collect();
        let alone = lock.packages.iter().filter(|(key, _)| !described.contains(key.as_str()));
        for (key, snapshot) in lock.snapshots.iter().chain(alone) {
            let package = lock.packages.get(without_peers(key)).unwrap_or(snapshot);
            let (name, origin) = package.identify(without_peers(key));
            let bundled =
                package.bundled_dependencies.map(|_| "it ships copies of its own, which the lockfile does not list");
            contents.not_assessed.extend(bundled.map(|why| NotAssessed::new(name.to_owned(), why.to_owned())));
            let needs = self.needs(&origin, package, snapshot, published);
            contents.entries.push(Entry { key: key.clone(), origin, needs });
        }
        let link = |(key, name): (String, &String)| Entry {
            origin: store::origin((name, ""), Some(&key), None, None),
            key,
            needs: Vec::new(),
        };
        contents.entries.extend(links.into_iter().map(link));
        store::provide_peers(&mut contents.entries, |entry| matches!(entry.origin, Origin::Project { .. }));
        contents.not_assessed.dedup();
        contents
    }

    /// Unlike npm, pnpm goes by `dependencies` for a name that `devDependencies` has too.
    fn declared(&self, location: &str, name: &str) -> Option<&str> {
        let manifest = &self.sources.manifests.get(location)?.value;
        ["optionalDependencies", "dependencies", "devDependencies"]
            .iter()
            .find_map(|section| manifest[section][name].as_str())
    }

    fn needs(&self, origin: &Origin, package: &Package, snapshot: &Package, published: &Published) -> Vec<Need> {
        let (asker, release) = match origin {
            Origin::Registry(locked) => (Asker::from(&locked.pin), published.get(&locked.pin)),
            Origin::Project { name } | Origin::Elsewhere { name, .. } => (Asker { name, ..Asker::default() }, None),
        };
        let regular = snapshot.dependencies.iter().map(|(name, reference)| (name, Some(reference), EdgeKind::Regular));
        let optional =
            snapshot.optional_dependencies.iter().map(|(name, reference)| (name, Some(reference), EdgeKind::Optional));
        let is_missing = |name: &&String| {
            !snapshot.dependencies.contains_key(*name) && !snapshot.optional_dependencies.contains_key(*name)
        };
        let missing = package.peer_dependencies.keys().filter(is_missing).map(|name| (name, None, EdgeKind::Peer));

        let locked =
            regular.chain(optional).filter(|(_, reference, _)| reference.is_some_and(|it| !it.starts_with("link:")));
        let need = |(name, reference, kind): (&String, Option<&String>, EdgeKind)| {
            let declared = release.and_then(|it| it.known_dependencies().iter().find(|it| it.name == *name));
            let local = self.local_manifests.get(package.resolution.local_path().unwrap_or_default());
            let local = local.and_then(|it| manifest::dependencies(it, false).find(|it| it.name == name));
            let (kind, spec) = match (package.peer_dependencies.get(name), declared.and_then(|it| it.wanted.as_ref())) {
                (Some(range), _) if package.peer_dependencies_meta.contains_key(name) => {
                    (EdgeKind::OptionalPeer, range.clone())
                }
                (Some(range), _) => (EdgeKind::Peer, range.clone()),
                (None, Some((package, range))) => (kind, spec::asking(name, package, range)),
                (None, None) if let Some(declared) = local => (kind, declared.spec.to_owned()),
                // A hook or an extension added it, it is a git package's, or the registry has not been asked.
                (None, None) => (kind, exactly(reference.map_or("", |it| without_peers(it)))),
            };
            let ask = self.sources.rules.ask(&asker, (name, &spec), Vec::new(), |_| true);
            Need { name: name.clone(), kind, ask, target: reference.and_then(|it| self.lock.key(name, it)) }
        };
        locked.chain(missing).map(need).collect()
    }

    /// Whether pnpm has been told not to install what the manifest at `location` asks for.
    fn is_left_out(&self, location: &str, name: &str, spec: &str, kind: EdgeKind) -> bool {
        let covers = |pattern: &String| Glob::new(pattern).is_ok_and(|glob| glob.compile_matcher().is_match(name));
        spec.starts_with("link:")
            || (kind == EdgeKind::Optional && self.lock.ignored_optional_dependencies.iter().any(covers))
            || self.sources.rules.ask(&self.sources.asker(location), (name, spec), Vec::new(), |_| true).spec == "-"
    }

    /// Each dependency that is not locked as the project asks, and a sentence that says so.
    fn mismatches(&self) -> Vec<(&str, String)> {
        let Self { lock, sources, .. } = self;
        // An override's range stands in the lockfile for the manifest's.
        let overridden: HashSet<_> = sources.rules.all.iter().map(|rule| rule.name.as_str()).collect();
        let in_manifests = sources.manifests.iter().flat_map(|(location, document)| {
            let directs = lock.importers.get(location).into_iter().flat_map(Importer::directs);
            let locked: HashMap<_, _> =
                directs.map(|(name, kind, direct)| (name.as_str(), (kind, &direct.specifier))).collect();
            let sections =
                [true, false].into_iter().flat_map(|with_dev| manifest::dependencies(&document.value, with_dev));
            let asked: BTreeMap<_, _> = sections.filter(|it| !it.kind.is_peer()).map(|it| (it.name, it)).collect();
            let unmet = asked.into_values().filter(|it| match locked.get(it.name) {
                None => !self.is_left_out(location, it.name, it.spec, it.kind),
                Some((EdgeKind::Dev, _)) if it.kind != EdgeKind::Dev => true,
                Some((_, specifier)) => *specifier != it.spec && !overridden.contains(it.name),
            });
            unmet.map(|it| (document.path.clone(), it.name, it.spec.to_owned())).collect::<Vec<_>>()
        });
        let in_catalogs = lock.catalogs.iter().flat_map(|(catalog, entries)| {
            entries.iter().map(move |(name, Direct { specifier, .. })| {
                (name, format!("catalog:{catalog}"), Vec::new(), specifier)
            })
        });
        // From 11 on, and wherever `pnpm-workspace.yaml` has overrides, the manifest's may be dead letters.
        let settings = &sources.rules.settings;
        let declared = sources.root().value["packageManager"]
            .as_str()
            .and_then(|it| spec::split_name(it).1.parse::<Version>().ok());
        let reads_manifest = settings.value["overrides"].is_null() && declared.is_none_or(|it| it.major() < 11);
        let absent = String::new();
        let in_overrides = sources.rules.all.iter().filter_map(|rule| {
            let Site { file, field } = rule.home.as_ref()?;
            let is_read = *file == settings.path || (reads_manifest && field[0] == "pnpm");
            let locked = lock.overrides.get(field.last()?).or(is_read.then_some(&absent))?;
            Some((&rule.name, rule.spec.clone(), rule.sites.clone(), locked))
        });
        let in_settings = in_catalogs.chain(in_overrides).filter_map(|(name, spec, sites, locked)| {
            let ask = sources.rules.through_catalog(name, &spec, sites);
            let file = ask
                .sites
                .first()
                .filter(|_| ask.wanted.is_some() && ![&ask.spec, &spec].contains(&locked))?
                .file
                .clone();
            Some((file, name.as_str(), ask.spec))
        });
        in_manifests
            .chain(in_settings)
            .map(|(file, name, spec)| (name, format!("{file} requires {name} {spec}, which is not what is locked")))
            .collect()
    }
}

/// A specifier for nothing but the locked `reference`.
fn exactly(reference: &str) -> String {
    let alias = reference.trim_start_matches('/');
    if spec::split_name(alias).1.starts_with(|c: char| c.is_ascii_digit()) {
        format!("npm:{alias}")
    } else {
        reference.to_owned()
    }
}
