//! Makes the moves, and then meets every range that they broke.

use std::collections::HashSet;

use codegenie_plan::{EdgeKind, Edits};
use codegenie_types::PackageName;

use super::package::{Package, Source, Stock, Want};
use super::places::Places;
use super::reach::{self, Strays};
use super::task::Unmodelled;
use super::tree::{Folder, Id, Tree};
use crate::{manifest, spec};

/// Each places one more level of dependencies. Packages that nest each other for ever end here.
const MAX_ROUNDS: usize = 40;

/// No real fix adds so many folders, and a registry could make one add ever more in each round.
const MAX_NEW_FOLDERS: usize = 50_000;

/// Each lets the new folders rise by what the one before has freed.
const TIDYING_PASSES: usize = 3;

#[derive(Clone)]
pub(super) struct Mender<'a, 'b> {
    before: &'b Tree<'a>,
    tree: Tree<'a>,
    stock: &'b Stock<'a>,
    strays: &'b Strays,
    /// The optional dependencies that no release meets.
    forgone: HashSet<(Id, &'a str)>,
}

impl<'a, 'b> Mender<'a, 'b> {
    pub(super) fn new(before: &'b Tree<'a>, tree: Tree<'a>, stock: &'b Stock<'a>, strays: &'b Strays) -> Self {
        Self { before, tree, stock, strays, forgone: HashSet::new() }
    }

    pub(super) fn make_moves(&mut self, edits: &Edits) -> Result<(), Unmodelled> {
        for (key, edit) in &edits.moves {
            let pin = edit.pin();
            let release = self.stock.of(&pin.name).find(|it| it.pin() == Some(&pin));
            if let Some((id, release)) = self.tree.find(key).zip(release) {
                self.tree.replace(id, known(release)?);
            }
        }
        self.drop_repeats();
        Ok(())
    }

    pub(super) fn finish(mut self) -> Result<Tree<'a>, Unmodelled> {
        self.mend()?;
        for _ in 0..TIDYING_PASSES {
            let mut tidier = self.clone();
            if !tidier.hoist() || tidier.mend().is_err() {
                break;
            }
            self = tidier;
        }
        Ok(self.tree)
    }

    fn mend(&mut self) -> Result<(), Unmodelled> {
        for _ in 0..MAX_ROUNDS {
            reach::trace(&mut self.tree, self.strays);
            let broken = self.broken();
            // Only now, since what nothing needed in one round may have served in the next.
            if broken.is_empty() && !self.drop_unneeded() {
                return self.check_scopes();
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
            || manifest::bundles(package.entry, want.name)
            || self.forgone.contains(&(from, want.name))
        {
            return true;
        }
        let Some(old) = before.get(from).and_then(|folder| folder.package.want(want.name)) else { return false };
        let is_same_asker = package.source == Source::Own || before.holds(from, package);
        let asks_the_same =
            old.kind.is_peer() == want.kind.is_peer() && before.specs(from, old) == tree.specs(from, want);
        let gets_the_same = match (before.resolve(from, want.name), tree.resolve(from, want.name)) {
            (Some(then), Some(now)) => before.holds(then, tree[now].package),
            (then, now) => then == now && is_same_asker,
        };
        if asks_the_same && gets_the_same {
            return true;
        }
        // A conflict over a peer is tolerated in later versions too.
        let is_the_same_want = want.kind.is_peer() || (is_same_asker && asks_the_same);
        is_the_same_want && spec::wanted(old.name, old.spec).is_some() && !before.is_met(from, old)
    }

    fn provide(&mut self, from: Id, want: Want<'a>) -> Result<(), Unmodelled> {
        if let Some(misfit) = self.tree.resolve(from, want.name).filter(|it| self.places().hides_a_better_copy(*it)) {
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
        let spot =
            self.places().for_want(from, want, known(release)?).ok_or_else(|| unmodelled("there is no room for"))?;
        let id = spot.fill(&mut self.tree, want.name, release);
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

    fn places(&self) -> Places<'a, '_> {
        Places { tree: &self.tree }
    }

    /// Moves out each new folder that was nested under a copy which has gone since. Whether any folder moved or went.
    fn hoist(&mut self) -> bool {
        let mut has_moved = false;
        for id in (self.before.len()..self.tree.len()).map(Id) {
            let Some(Folder { name, package, scopes, .. }) = self.tree.get(id).cloned() else { continue };
            if let Some(spot) = self.places().further_out(id) {
                self.tree.remove(id);
                let outer = spot.fill(&mut self.tree, name, package);
                self.tree[outer].scopes.extend(scopes);
                has_moved = true;
            }
        }
        self.drop_repeats() || has_moved
    }

    /// Removes each changed folder whose users would find the same release without it. Whether there were any.
    fn drop_repeats(&mut self) -> bool {
        let mut has_dropped = false;
        for id in (0..self.tree.len()).map(Id) {
            let Some(folder) = self.tree.get(id) else { continue };
            if !self.before.holds(id, folder.package) && self.places().repeats_an_outer_copy(id) {
                self.tree.remove(id);
                has_dropped = true;
            }
        }
        has_dropped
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
