//! The folders of an install, and what each finds for a name.

use std::collections::HashMap;
use std::iter::successors;
use std::ops::{Index, IndexMut};

use codegenie_plan::EdgeKind;

use super::package::{Package, Source, Want};
use super::rules::{Rules, Scope};
use crate::npm::lockfile;
use crate::spec;

/// A folder keeps its number when its package is replaced, so it is the same in the trees before and after.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Id(pub usize);

#[derive(Clone)]
pub(super) struct Folder<'a> {
    pub key: String,
    /// Empty if it is not in a `node_modules`.
    pub name: &'a str,
    pub package: &'a Package<'a>,
    /// Where Node looks next.
    pub parent: Option<Id>,
    /// Its `node_modules`.
    children: HashMap<&'a str, Id>,
    /// One for each way that it is reached by. None if nothing needs it.
    pub scopes: Vec<Scope>,
    is_removed: bool,
}

impl Folder<'_> {
    pub(super) fn is_needed(&self) -> bool {
        !self.scopes.is_empty()
    }
}

#[derive(Clone)]
pub(super) struct Tree<'a> {
    folders: Vec<Folder<'a>>,
    by_key: HashMap<String, Id>,
    /// The folders that want each name, or did.
    askers: HashMap<&'a str, Vec<Id>>,
    pub rules: &'a Rules<'a>,
    pub installs_peers: bool,
}

impl<'a> Index<Id> for Tree<'a> {
    type Output = Folder<'a>;

    fn index(&self, id: Id) -> &Folder<'a> {
        &self.folders[id.0]
    }
}

impl IndexMut<Id> for Tree<'_> {
    fn index_mut(&mut self, id: Id) -> &mut Self::Output {
        &mut self.folders[id.0]
    }
}

impl<'a> Tree<'a> {
    pub(super) const ROOT: Id = Id(0);

    /// Each package where it is locked.
    pub(super) fn new(packages: impl Iterator<Item = &'a Package<'a>>, rules: &'a Rules, installs_peers: bool) -> Self {
        let mut tree =
            Self { folders: Vec::new(), by_key: HashMap::new(), askers: HashMap::new(), rules, installs_peers };
        let mut located: Vec<_> = packages.filter_map(|package| Some((package.locked_at?, package))).collect();
        located.sort_by_key(|(key, _)| *key);
        for (key, package) in located {
            if let Some((parent, name)) = lockfile::split(key) {
                if let Some(parent) = tree.find(parent) {
                    tree.add(parent, name, package);
                }
            } else {
                let mut outer = successors(Some(key), |it| Some(it.rsplit_once('/').unwrap_or_default().0)).skip(1);
                let is_inside = !key.is_empty() && !key.starts_with("..");
                let parent = is_inside.then(|| outer.find_map(|it| tree.find(it))).flatten();
                tree.create(key.to_owned(), "", parent, package);
            }
        }
        tree
    }

    /// The same tree under new manifests.
    pub(super) fn edited(&self, own: &'a [Package<'a>], rules: &'a Rules) -> Self {
        let mut tree = Self { rules, ..self.clone() };
        for package in own {
            if let Some(id) = package.locked_at.and_then(|key| self.find(key)) {
                tree[id].package = package;
            }
        }
        tree
    }

    pub(super) fn add(&mut self, parent: Id, name: &'a str, package: &'a Package<'a>) -> Id {
        let id = self.create(lockfile::child(&self[parent].key, name), name, Some(parent), package);
        if let Some(displaced) = self.child(parent, name) {
            self.remove(displaced);
            self.by_key.insert(self[id].key.clone(), id);
        }
        self[parent].children.insert(name, id);
        self.fill(id);
        id
    }

    /// What is nested in the folder stays, unless the old package shipped it.
    pub(super) fn replace(&mut self, id: Id, package: &'a Package<'a>) {
        for child in self.shipped(id).collect::<Vec<_>>() {
            self.remove(child);
        }
        self[id].package = package;
        self.note_wants(id);
        self.fill(id);
    }

    pub(super) fn remove(&mut self, id: Id) {
        let Folder { name, parent, .. } = self[id];
        if let Some(parent) = parent {
            self[parent].children.remove(name);
        }
        for child in std::mem::take(&mut self[id].children).into_values() {
            self.remove(child);
        }
        self.by_key.remove(&self.folders[id.0].key);
        self[id].scopes.clear();
        self[id].is_removed = true;
    }

    fn create(&mut self, key: String, name: &'a str, parent: Option<Id>, package: &'a Package<'a>) -> Id {
        let id = Id(self.folders.len());
        self.by_key.insert(key.clone(), id);
        let (children, scopes) = (HashMap::new(), Vec::new());
        self.folders.push(Folder { key, name, package, parent, children, scopes, is_removed: false });
        self.note_wants(id);
        id
    }

    fn note_wants(&mut self, id: Id) {
        for want in &self.folders[id.0].package.wants {
            self.askers.entry(want.name).or_default().push(id);
        }
    }

    fn fill(&mut self, id: Id) {
        for (name, shipped) in self.folders[id.0].package.inside.iter().flatten() {
            self.add(id, name, shipped);
        }
    }

    /// One more than the highest number of a folder.
    pub(super) fn len(&self) -> usize {
        self.folders.len()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = Id> {
        (0..self.len()).map(Id).filter(|id| !self[*id].is_removed)
    }

    pub(super) fn get(&self, id: Id) -> Option<&Folder<'a>> {
        self.folders.get(id.0).filter(|folder| !folder.is_removed)
    }

    pub(super) fn holds(&self, id: Id, package: &Package) -> bool {
        self.get(id).is_some_and(|folder| folder.package.is(package))
    }

    pub(super) fn find(&self, key: &str) -> Option<Id> {
        self.by_key.get(key).copied()
    }

    pub(super) fn child(&self, id: Id, name: &str) -> Option<Id> {
        self[id].children.get(name).copied()
    }

    /// The folders that come with its package, whether or not anything wants them.
    pub(super) fn shipped(&self, id: Id) -> impl Iterator<Item = Id> {
        self[id].children.values().copied().filter(|it| self[*it].package.source == Source::Sealed)
    }

    /// The folder itself, and then each that Node looks in.
    pub(super) fn outward(&self, id: Id) -> impl Iterator<Item = Id> {
        successors(Some(id), |id| self[*id].parent)
    }

    pub(super) fn resolve(&self, from: Id, name: &str) -> Option<Id> {
        self.outward(from).find_map(|id| self.child(id, name))
    }

    /// The folder itself, unless it is a link.
    pub(super) fn target(&self, id: Id) -> Id {
        if let Source::Link(location) = self[id].package.source { self.find(location).unwrap_or(id) } else { id }
    }

    /// The needed folders that want `name`.
    pub(super) fn askers(&self, name: &str) -> impl Iterator<Item = (Id, Want<'a>)> {
        let needed = self.askers.get(name).into_iter().flatten().filter(|id| self[**id].is_needed());
        needed.filter_map(move |id| Some((*id, self[*id].package.want(name)?)))
    }

    /// The deepest folder that may hold what `from` wants. A peer must be beside the package, and not in it.
    pub(super) fn home(&self, from: Id, want: Want) -> Id {
        self[from].parent.filter(|_| want.kind.is_peer() && !self[from].name.is_empty()).unwrap_or(from)
    }

    /// What `from` asks for once overrides apply. Releases of npm differ on which scope wins, so all must be met.
    pub(super) fn specs(&self, from: Id, want: Want<'a>) -> Vec<&'a str> {
        let mut specs: Vec<_> = self[from].scopes.iter().map(|scope| self.rules.spec(*scope, want)).collect();
        specs.sort_unstable();
        specs.dedup();
        specs
    }

    pub(super) fn accepts(&self, from: Id, want: Want<'a>, package: &Package) -> bool {
        // No override reaches into a bundle.
        let specs = if package.source == Source::Sealed { vec![want.spec] } else { self.specs(from, want) };
        specs.into_iter().all(|spec| admits(want.name, spec, package))
    }

    pub(super) fn is_met(&self, from: Id, want: Want<'a>) -> bool {
        let Some(provider) = self.resolve(from, want.name) else { return want.kind == EdgeKind::OptionalPeer };
        let is_too_deep = self[provider].parent == Some(from) && self.home(from, want) != from;
        !is_too_deep && self.accepts(from, want, self[self.target(provider)].package)
    }
}

/// Nothing is known to meet a `spec` that does not ask the registry.
pub(super) fn admits(name: &str, spec: &str, package: &Package) -> bool {
    spec::wanted(name, spec).is_some_and(|(_, range)| package.version.as_ref().is_none_or(|it| range.admits(it)))
}
