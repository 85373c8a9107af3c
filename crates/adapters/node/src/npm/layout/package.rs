//! What a folder can hold.

use std::collections::{HashMap, HashSet};

use codegenie_plan::{EdgeKind, Edits, Graph, Node, Origin, Pin};
use codegenie_types::{PackageName, Version};
use serde_json::Value;

use crate::json::Object;
use crate::manifest;
use crate::npm::lockfile;
use crate::npm::sources::Sources;

/// A release that the lockfile does not have yet.
pub(in crate::npm) struct Arrival {
    pub pin: Pin,
    /// Without its address and its flags.
    pub entry: Value,
    /// The entries of what it ships, by their locations below it. `None` if only npm can tell.
    pub bundle: Option<Object>,
}

pub(super) struct Package<'a> {
    /// For one of the project's own, the manifest.
    pub entry: &'a Value,
    pub source: Source<'a>,
    /// Where the old lockfile has it.
    pub locked_at: Option<&'a str>,
    pub version: Option<Version>,
    pub wants: Vec<Want<'a>>,
    /// What it ships in its own `node_modules`, by folder. `None` if only npm can tell.
    pub inside: Option<Vec<(&'a str, Package<'a>)>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source<'a> {
    /// The root or a workspace.
    Own,
    Release(&'a Pin),
    /// In another's bundle or shrinkwrap.
    Sealed,
    /// To this location.
    Link(&'a str),
    /// git, a URL, a folder or a local tarball.
    Elsewhere,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Want<'a> {
    pub name: &'a str,
    /// As the package wrote it.
    pub spec: &'a str,
    pub kind: EdgeKind,
}

/// The sealed entries that each location holds.
type Sealed<'a> = HashMap<&'a str, Vec<(&'a str, &'a Value)>>;

impl<'a> Package<'a> {
    pub(super) fn own(location: &'a str, manifest: &'a Value, sources: &'a Sources) -> Self {
        let mut package = Self::new(manifest, Source::Own, Some(location));
        // For npm's flags, a package that is listed twice is one for development.
        for want in package.wants.iter_mut().filter(|it| manifest["devDependencies"].get(it.name).is_some()) {
            want.kind = EdgeKind::Dev;
        }
        for (_, name, _) in sources.workspaces().filter(|_| location.is_empty()) {
            package.wants.retain(|want| want.name != name);
            package.wants.push(Want { name, spec: "workspace:", kind: EdgeKind::Regular });
        }
        package
    }

    /// Every entry that is neither the project's own nor sealed in another.
    pub(super) fn locked(entries: &'a Object, graph: &'a Graph, lock_version: u64) -> Vec<Self> {
        let node = |key: &str| graph.find(key).map(|id| &graph[id]);
        let sealed = by_parent(entries.iter().filter(|(key, _)| node(key).is_some_and(Node::is_sealed)));
        let package = |(key, entry): (&'a String, &'a Value)| {
            let source = match node(key).map(|it| &it.origin) {
                None => Source::Link(entry["resolved"].as_str()?),
                Some(Origin::Registry(locked)) if !locked.sealed => Source::Release(&locked.pin),
                Some(Origin::Elsewhere { .. }) => Source::Elsewhere,
                Some(_) => return None,
            };
            let mut package = Self::new(entry, source, Some(key));
            package.inside = Some(Self::sealed_in(key, &sealed, true));
            if lock_version == 1 {
                package.infer_kinds(entries);
            }
            Some(package)
        };
        entries.iter().filter_map(package).collect()
    }

    pub(super) fn arriving(Arrival { pin, entry, bundle }: &'a Arrival) -> Self {
        let inside = bundle.as_ref().map(|bundle| Self::sealed_in("", &by_parent(bundle.iter()), false));
        Self { inside, ..Self::new(entry, Source::Release(pin), None) }
    }

    fn new(entry: &'a Value, source: Source<'a>, locked_at: Option<&'a str>) -> Self {
        let is_top = locked_at.is_some_and(|key| lockfile::split(key).is_none());
        let wants =
            manifest::dependencies(entry, is_top).map(|it| Want { name: it.name, spec: it.spec, kind: it.kind });
        let version = match source {
            Source::Release(pin) => Some(pin.version.clone()),
            _ => entry["version"].as_str().and_then(|it| it.parse().ok()),
        };
        Self { entry, source, locked_at, version, wants: wants.collect(), inside: Some(Vec::new()) }
    }

    fn sealed_in(location: &str, sealed: &Sealed<'a>, is_locked: bool) -> Vec<(&'a str, Self)> {
        let package = |&(key, entry): &(&'a str, &'a Value)| {
            let inside = Some(Self::sealed_in(key, sealed, is_locked));
            let package = Self { inside, ..Self::new(entry, Source::Sealed, is_locked.then_some(key)) };
            Some((lockfile::split(key)?.1, package))
        };
        sealed.get(location).into_iter().flatten().filter_map(package).collect()
    }

    /// Version 1 does not say which requirements are optional. One is required if it leads to an entry that is.
    fn infer_kinds(&mut self, entries: &Object) {
        let from = self.locked_at.unwrap_or_default();
        for want in &mut self.wants {
            let provider = lockfile::lookups(from, want.name).find_map(|key| entries.get(&key));
            if provider.is_some_and(|it| it["optional"] != true) {
                want.kind = EdgeKind::Regular;
            }
        }
        self.inside.iter_mut().flatten().for_each(|(_, sealed)| sealed.infer_kinds(entries));
    }

    pub(super) fn pin(&self) -> Option<&'a Pin> {
        if let Source::Release(pin) = self.source { Some(pin) } else { None }
    }

    pub(super) fn want(&self, name: &str) -> Option<Want<'a>> {
        self.wants.iter().find(|want| want.name == name).copied()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

fn by_parent<'a>(entries: impl Iterator<Item = (&'a String, &'a Value)>) -> Sealed<'a> {
    let mut sealed = Sealed::new();
    for (key, entry) in entries {
        sealed.entry(lockfile::split(key).unwrap_or_default().0).or_default().push((key, entry));
    }
    sealed
}

/// The releases that may be placed: for each package, the best first.
pub(super) struct Stock<'a>(HashMap<&'a PackageName, Vec<&'a Package<'a>>>);

impl<'a> Stock<'a> {
    pub(super) fn new(packages: impl Iterator<Item = &'a Package<'a>>, edits: &Edits) -> Self {
        let leaving: HashSet<_> = edits.moves.values().map(|edit| &edit.from).collect();
        let mut stock = HashMap::<_, Vec<_>>::new();
        for (package, pin) in packages.filter_map(|package| Some((package, package.pin()?))) {
            stock.entry(&pin.name).or_default().push(package);
        }
        let rank = |pin: &'a Pin| (leaving.contains(pin), pin.version.is_prerelease(), std::cmp::Reverse(&pin.version));
        for releases in stock.values_mut() {
            releases.sort_by_key(|it| it.pin().map(rank));
        }
        Self(stock)
    }

    pub(super) fn of(&self, name: &PackageName) -> impl Iterator<Item = &'a Package<'a>> {
        self.0.get(name).into_iter().flatten().copied()
    }
}
