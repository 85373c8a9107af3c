//! Makes the moves, and then meets every range that they broke.

use std::collections::HashSet;

use codegenie_plan::{EdgeKind, Edits};
use codegenie_types::PackageName;

use super::Unmodelled;
use super::package::{Package, Source, Stock, Want};
use super::reach::{self, Strays};
use super::tree::{Id, Tree, admits};
use crate::spec;

/// Each places one more level of dependencies. Packages that nest each other for ever end here.
const MAX_ROUNDS: usize = 40;

/// No real fix adds so many folders, and a registry could make one add ever more in each round.
const MAX_NEW_FOLDERS: usize = 50_000;

pub(super) struct Mender<'a, 'b> {
    before: &'b Tree<'a>,
    tree: Tree<'a>,
    stock: &'b Stock<'a>,
    strays: &'b Strays,
    /// The optional dependencies that no release meets.
    forgone: HashSet<(Id, &'a str)>,
}

enum Spot {
    /// A new folder in this one's `node_modules`.
    In(Id),
    Over(Id),
}

impl<'a, 'b> Mender<'a, 'b> {
    pub(super) fn new(before: &'b Tree<'a>, tree: Tree<'a>, stock: &'b Stock<'a>, strays: &'b Strays) -> Self {
        Self { before, tree, stock, strays, forgone: HashSet::new() }
    }

    pub(super) fn make_moves(&mut self, edits: &Edits) -> Result<(), Unmodelled> {
        let mut moved = Vec::new();
        for (key, edit) in &edits.moves {
            let pin = edit.pin();
            let release = self.stock.of(&pin.name).find(|it| it.pin() == Some(&pin));
            if let Some((id, release)) = self.tree.find(key).zip(release) {
                self.tree.replace(id, known(release)?);
                moved.push(id);
            }
        }
        for id in moved {
            if self.tree.get(id).is_some() && self.repeats_an_outer_copy(id) {
                self.tree.remove(id);
            }
        }
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Tree<'a>, Unmodelled> {
        for _ in 0..MAX_ROUNDS {
            reach::trace(&mut self.tree, self.strays);
            let broken = self.broken();
            // Only now, since what nothing needed in one round may have served in the next.
            if broken.is_empty() && !self.drop_unneeded() {
                return self.check_scopes().map(|()| self.tree);
            }
            for (from, want) in broken {
                let is_wanted = self.tree[from].is_needed() && self.tree[from].package.want(want.name) == Some(want);
                if is_wanted && !self.tree.is_met(from, want) {
                    self.provide(from, want)?;
                }
            }
            if self.tree.len() > self.before.len() + MAX_NEW_FOLDERS {
                break;
            }
        }
        Err(Unmodelled("the packages keep displacing each other".into()))
    }

    /// The outermost first, and peers last.
    fn broken(&self) -> Vec<(Id, Want<'a>)> {
        let needed = self.tree.ids().filter(|id| self.tree[*id].is_needed());
        let wants = needed.flat_map(|id| self.tree[id].package.wants.iter().map(move |want| (id, *want)));
        let mut broken: Vec<_> =
            wants.filter(|(id, want)| !self.is_left_alone(*id, *want) && !self.tree.is_met(*id, *want)).collect();
        broken.sort_by_cached_key(|(id, want)| (want.kind.is_peer(), self.tree.outward(*id).count()));
        broken
    }

    /// Whether it is not this fix's to meet.
    fn is_left_alone(&self, from: Id, want: Want<'a>) -> bool {
        let Self { before, tree, .. } = self;
        let package = tree[from].package;
        if (want.kind.is_peer() && !tree.installs_peers)
            || package.bundles(want.name)
            || self.forgone.contains(&(from, want.name))
        {
            return true;
        }
        let Some(old) = before.get(from).and_then(|folder| folder.package.want(want.name)) else { return false };
        let is_same_asker = package.source == Source::Own || package.is(before[from].package);
        let asks_the_same = before.specs(from, old) == tree.specs(from, want);
        let gets_the_same = match (before.resolve(from, want.name), tree.resolve(from, want.name)) {
            (Some(then), Some(now)) => before[then].package.is(tree[now].package),
            (then, now) => then == now && is_same_asker,
        };
        let was_broken = || !before.is_met(from, old) && spec::wanted(old.name, old.spec).is_some();
        (asks_the_same && gets_the_same) || ((want.kind.is_peer() || (is_same_asker && asks_the_same)) && was_broken())
    }

    fn provide(&mut self, from: Id, want: Want<'a>) -> Result<(), Unmodelled> {
        if let Some(misfit) = self.tree.resolve(from, want.name).filter(|it| self.hides_a_better_copy(*it)) {
            self.tree.remove(misfit);
            return Ok(());
        }
        let unmodelled = |why: &str| {
            let asker = self.tree[from].package.pin().map_or_else(|| self.tree[from].key.clone(), ToString::to_string);
            Unmodelled(format!("{why} {} {} for {asker}", want.name, want.spec))
        };
        let Some(release) = self.choose(from, want) else {
            if want.kind == EdgeKind::Optional && self.tree.resolve(from, want.name).is_none() {
                self.forgone.insert((from, want.name));
                return Ok(());
            }
            return Err(unmodelled("the plan has no"));
        };
        let id = match self.spot(from, want, known(release)?).ok_or_else(|| unmodelled("there is no room for"))? {
            Spot::In(folder) => self.tree.add(folder, want.name, release),
            Spot::Over(id) => {
                self.tree.replace(id, release);
                id
            }
        };
        let scopes: Vec<_> = self.tree[from].scopes.iter().map(|it| self.tree.rules.follow(*it, want)).collect();
        self.tree[id].scopes.extend(scopes);
        Ok(())
    }

    fn choose(&self, from: Id, want: Want<'a>) -> Option<&'a Package<'a>> {
        // It becomes part of a path.
        want.name.parse::<PackageName>().ok()?;
        let (name, _) = spec::wanted(want.name, self.tree.specs(from, want).first()?)?;
        self.stock.of(&name).find(|release| self.tree.accepts(from, want, release))
    }

    /// The outermost place where `from` finds it and nothing else is harmed, or else the innermost.
    fn spot(&self, from: Id, want: Want<'a>, release: &Package<'a>) -> Option<Spot> {
        let tree = &self.tree;
        let home = tree.home(from, want);
        if tree.child(from, want.name).is_some() && home != from {
            return None;
        }
        let mut spots = Vec::new();
        for folder in tree.outward(home) {
            let taken = tree.child(folder, want.name);
            let spot = match taken {
                _ if !self.is_open(folder, from, want.name) => None,
                Some(id) => self.gives_way(id, release, folder == home).then_some(Spot::Over(id)),
                // npm drops what only an optional peer needs.
                None if want.kind == EdgeKind::OptionalPeer => None,
                None => self.harms_none(folder, want.name, release, folder == home).then_some(Spot::In(folder)),
            };
            spots.extend(spot.map(|spot| (folder, spot)));
            if taken.is_some() {
                break;
            }
        }
        let best = spots.iter().rposition(|(folder, _)| self.has_its_peers(*folder, release));
        spots.into_iter().nth(best.unwrap_or(0)).map(|(_, spot)| spot)
    }

    /// Whether the folder's `node_modules` may hold `name` for `from`.
    fn is_open(&self, folder: Id, from: Id, name: &str) -> bool {
        let tree = &self.tree;
        let is_sealed = |id: Id| tree[id].package.source == Source::Sealed;
        // npm takes whatever a bundled package finds in its owner's folder for part of the bundle.
        let is_in_bundle = is_sealed(folder) || (is_sealed(from) && tree.outward(from).find(|it| !is_sealed(*it)) == Some(folder));
        !is_in_bundle && tree[folder].package.want(name).is_none_or(|own| tree.home(folder, own) == folder)
    }

    /// Whether `release` may replace the copy. As a last resort, those that it does not suit get copies of their own.
    fn gives_way(&self, id: Id, release: &Package, is_last_resort: bool) -> bool {
        let folder = &self.tree[id];
        let (Some(old), Some(new), Some(parent)) = (folder.package.pin(), release.pin(), folder.parent) else {
            return false;
        };
        let is_upgrade = old.name == new.name && old.version < new.version;
        let is_unused = || !self.users(id).any(|(user, want)| self.tree.is_met(user, want));
        (is_last_resort || is_upgrade || is_unused()) && self.harms_none(parent, folder.name, release, is_last_resort)
    }

    /// Whether each package that would find `release` in the folder either accepts it, or is left to look elsewhere.
    fn harms_none(&self, folder: Id, name: &str, release: &Package, is_last_resort: bool) -> bool {
        let tree = &self.tree;
        let would_find_it =
            |asker: Id| tree.outward(asker).find(|it| *it == folder || tree.child(*it, name).is_some()) == Some(folder);
        let mut refusing = tree.askers(name).filter(|(asker, want)| would_find_it(*asker) && !tree.accepts(*asker, *want, release));
        refusing.all(|(asker, want)| {
            let can_have_its_own = !want.kind.is_peer() && asker != folder;
            let is_met = tree.is_met(asker, want);
            (can_have_its_own && (is_last_resort || !is_met)) || (!is_met && self.is_left_alone(asker, want))
        })
    }

    fn has_its_peers(&self, folder: Id, release: &Package) -> bool {
        release.wants.iter().filter(|want| want.kind.is_peer()).all(|peer| {
            let seen = self.tree.resolve(folder, peer.name).filter(|id| self.tree[*id].is_needed());
            seen.is_none_or(|id| admits(peer.name, peer.spec, self.tree[self.tree.target(id)].package))
        })
    }

    fn users(&self, id: Id) -> impl Iterator<Item = (Id, Want<'a>)> {
        let name = self.tree[id].name;
        self.tree.askers(name).filter(move |(asker, _)| self.tree.resolve(*asker, name) == Some(id))
    }

    /// The release that this one's users would find without it, if that gets the same peers as they have.
    fn outer_copy(&self, id: Id) -> Option<&'a Package<'a>> {
        let tree = &self.tree;
        let parent = tree[id].parent.filter(|_| tree[id].package.pin().is_some())?;
        let outer = tree.resolve(tree[parent].parent?, tree[id].name)?;
        let mut peers = tree[outer].package.wants.iter().filter(|want| want.kind.is_peer());
        let is_alike = tree[outer].package.pin().is_some()
            && peers.all(|peer| tree.resolve(outer, peer.name) == tree.resolve(parent, peer.name));
        is_alike.then_some(tree[outer].package)
    }

    fn repeats_an_outer_copy(&self, id: Id) -> bool {
        self.outer_copy(id).is_some_and(|outer| outer.pin() == self.tree[id].package.pin())
    }

    fn hides_a_better_copy(&self, id: Id) -> bool {
        self.outer_copy(id).is_some_and(|outer| self.users(id).all(|(user, want)| self.tree.accepts(user, want, outer)))
    }

    /// Whether there were any.
    fn drop_unneeded(&mut self) -> bool {
        let unneeded: Vec<_> = self.tree.ids().filter(|id| !self.tree[*id].is_needed()).collect();
        for &id in &unneeded {
            if self.tree.get(id).is_some() {
                self.tree.remove(id);
            }
        }
        !unneeded.is_empty()
    }

    fn check_scopes(&self) -> Result<(), Unmodelled> {
        let is_torn = |tree: &Tree, id: Id| {
            let Some(folder) = tree.get(id).filter(|it| !it.package.wants.is_empty()) else { return false };
            let scopes = &folder.scopes;
            (0..scopes.len()).any(|at| scopes[..at].iter().any(|other| tree.rules.conflict(scopes[at], *other)))
        };
        match self.tree.ids().find(|id| is_torn(&self.tree, *id) && !is_torn(self.before, *id)) {
            Some(id) => Err(Unmodelled(format!("two overrides disagree below {}", self.tree[id].name))),
            None => Ok(()),
        }
    }
}

/// The release, if what it ships is known.
fn known<'a>(release: &'a Package<'a>) -> Result<&'a Package<'a>, Unmodelled> {
    match (&release.inside, release.pin()) {
        (None, Some(pin)) => Err(Unmodelled(format!("{pin} has a shrinkwrap or an unusual bundle"))),
        _ => Ok(release),
    }
}
