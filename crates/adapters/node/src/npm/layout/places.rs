//! Where in a tree a release can go.

use codegenie_plan::EdgeKind;

use super::package::{Package, Source, Want};
use super::tree::{Id, Tree, admits};

#[derive(Clone, Copy)]
pub(super) enum Spot {
    /// A new folder in this one's `node_modules`.
    In(Id),
    Over(Id),
}

impl Spot {
    pub(super) fn fill<'a>(self, tree: &mut Tree<'a>, name: &'a str, release: &'a Package<'a>) -> Id {
        match self {
            Self::In(folder) => tree.add(folder, name, release),
            Self::Over(id) => {
                tree.replace(id, release);
                id
            }
        }
    }
}

pub(super) struct Places<'a, 'b> {
    pub tree: &'b Tree<'a>,
}

impl<'a> Places<'a, '_> {
    /// The outermost place where `from` finds it, it finds its peers, and nothing else is harmed. Or else the innermost.
    pub(super) fn for_want(&self, from: Id, want: Want<'a>, release: &Package<'a>) -> Option<Spot> {
        let tree = self.tree;
        let home = tree.home(from, want);
        if tree.child(from, want.name).is_some() && home != from {
            return None;
        }
        let mut spots = self.spots(home, want.name, release, Some(home));
        // npm takes whatever a bundled package finds in its owner's folder for part of the bundle.
        let owner = tree.outward(from).find(|it| !self.is_sealed(*it)).filter(|_| self.is_sealed(from));
        // npm drops what only an optional peer needs.
        let would_stay = |spot| want.kind != EdgeKind::OptionalPeer || matches!(spot, Spot::Over(_));
        spots.retain(|(folder, spot)| Some(*folder) != owner && would_stay(*spot));
        spots.iter().rfind(|(folder, _)| self.has_its_peers(*folder, release)).or(spots.first()).map(|(_, spot)| *spot)
    }

    /// The outermost place that a folder's release could move to, if there is one beyond its own.
    pub(super) fn further_out(&self, id: Id) -> Option<Spot> {
        let folder = &self.tree[id];
        let start = self.tree[folder.parent.filter(|_| folder.package.pin().is_some())?].parent?;
        let spots = self.spots(start, folder.name, folder.package, None);
        let keeps_its_peers = |outer: Id| self.sees_the_same_peers(folder.package, id, outer);
        spots.into_iter().rfind(|(outer, _)| keeps_its_peers(*outer)).map(|(_, spot)| spot)
    }

    /// Each that `start` would find, innermost first, with the folder that holds it. In the `last_resort`, the packages
    /// that the release does not suit are left to get copies of their own.
    fn spots(&self, start: Id, name: &str, release: &Package, last_resort: Option<Id>) -> Vec<(Id, Spot)> {
        let mut spots = Vec::new();
        for folder in self.tree.outward(start) {
            let (taken, is_last_resort) = (self.tree.child(folder, name), last_resort == Some(folder));
            if self.is_open(folder, name)
                && taken.is_none_or(|id| self.gives_way(id, release, is_last_resort))
                && self.harms_none(folder, name, release, is_last_resort)
            {
                spots.push((folder, taken.map_or(Spot::In(folder), Spot::Over)));
            }
            if taken.is_some() {
                break;
            }
        }
        spots
    }

    fn is_sealed(&self, id: Id) -> bool {
        self.tree[id].package.source == Source::Sealed
    }

    /// A package cannot hold its own peer.
    fn is_open(&self, folder: Id, name: &str) -> bool {
        let own = self.tree[folder].package.want(name);
        !self.is_sealed(folder) && own.is_none_or(|own| self.tree.home(folder, own) == folder)
    }

    fn gives_way(&self, id: Id, release: &Package, is_last_resort: bool) -> bool {
        let Some((old, new)) = self.tree[id].package.pin().zip(release.pin()) else { return false };
        let is_upgrade = old.name == new.name && old.version < new.version;
        is_last_resort || is_upgrade || !self.users(id).any(|(user, want)| self.tree.is_met(user, want))
    }

    /// Whether each package that would find `release` in the folder accepts it, or can look elsewhere.
    fn harms_none(&self, folder: Id, name: &str, release: &Package, is_last_resort: bool) -> bool {
        let tree = self.tree;
        let would_find_it =
            |asker: Id| tree.outward(asker).find(|it| *it == folder || tree.child(*it, name).is_some()) == Some(folder);
        let is_unharmed = |(asker, want): (Id, Want<'a>)| {
            let can_have_its_own = !want.kind.is_peer() && asker != folder;
            match (tree.accepts(asker, want, release), can_have_its_own) {
                (true, _) => true,
                (false, true) => is_last_resort || !tree.is_met(asker, want),
                // It loses nothing if what it finds is wrong already.
                (false, false) => tree.resolve(asker, name).is_some() && !tree.is_met(asker, want),
            }
        };
        tree.askers(name).filter(|(asker, _)| would_find_it(*asker)).all(is_unharmed)
    }

    fn has_its_peers(&self, folder: Id, release: &Package) -> bool {
        release.wants.iter().filter(|want| want.kind.is_peer()).all(|peer| {
            let seen = self.tree.resolve(folder, peer.name).filter(|id| self.tree[*id].is_needed());
            seen.is_none_or(|id| admits(peer.name, peer.spec, self.tree[self.tree.target(id)].package))
        })
    }

    fn sees_the_same_peers(&self, release: &Package, from: Id, other: Id) -> bool {
        let mut peers = release.wants.iter().filter(|want| want.kind.is_peer());
        peers.all(|peer| self.tree.resolve(from, peer.name) == self.tree.resolve(other, peer.name))
    }

    fn users(&self, id: Id) -> impl Iterator<Item = (Id, Want<'a>)> {
        let name = self.tree[id].name;
        self.tree.askers(name).filter(move |(asker, _)| self.tree.resolve(*asker, name) == Some(id))
    }

    /// The release that this one's users would find without it, if that gets the same peers as they have.
    fn outer_copy(&self, id: Id) -> Option<&'a Package<'a>> {
        let tree = self.tree;
        let parent = tree[id].parent.filter(|_| tree[id].package.pin().is_some())?;
        let outer = tree.resolve(tree[parent].parent?, tree[id].name)?;
        let package = tree[outer].package;
        (package.pin().is_some() && self.sees_the_same_peers(package, outer, parent)).then_some(package)
    }

    pub(super) fn repeats_an_outer_copy(&self, id: Id) -> bool {
        self.outer_copy(id).is_some_and(|outer| outer.pin() == self.tree[id].package.pin())
    }

    pub(super) fn hides_a_better_copy(&self, id: Id) -> bool {
        self.outer_copy(id).is_some_and(|outer| self.users(id).all(|(user, want)| self.tree.accepts(user, want, outer)))
    }
}
