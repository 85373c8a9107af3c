//! Decides whether a version may be locked, together with everything that it would bring in.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_types::{PackageName, Range, Recipe, Version};

use crate::pick::{Pick, minor};
use crate::{
    Copies, Dependency, Edge, EdgeKind, Edits, Goal, Graph, Listing, Move, Need, Needs, NodeId, Obstacle, Pin, Planner,
    Policy, Release, Tried,
};

/// Bounds the recursion along a dependency chain. Real chains stay under 30.
const MAX_DEPTH: usize = 100;

/// Part of a candidate.
#[derive(Debug, Clone, Default)]
pub(crate) struct Fragment {
    pub edits: Edits,
    /// `None` while nothing goes beyond the lockfile.
    pub recipe: Option<Recipe>,
    pub blockers: BTreeSet<String>,
    pub deprecated: BTreeMap<Pin, String>,
    /// Whether a deprecated version replaces one that is not.
    pub last_resort: bool,
}

impl Fragment {
    pub(crate) fn merge(&mut self, other: &Self) {
        self.edits.merge(&other.edits);
        self.recipe = self.recipe.max(other.recipe);
        self.blockers.extend(other.blockers.iter().cloned());
        self.deprecated.extend(other.deprecated.clone());
        self.last_resort |= other.last_resort;
    }
}

pub(crate) type Vetted = Result<Rc<Fragment>, Obstacle>;

/// Remembers verdicts. A question that comes up again while it is being answered is a cycle, and adds nothing.
pub(crate) struct Memo<K>(RefCell<HashMap<K, Vetted>>, Cell<usize>);

impl<K: Hash + Eq + Clone> Memo<K> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default(), Cell::new(0))
    }

    pub(crate) fn get(&self, key: K, compute: impl FnOnce() -> Vetted) -> Vetted {
        let Self(verdicts, depth) = self;
        if let Some(known) = verdicts.borrow().get(&key) {
            return known.clone();
        }
        if depth.get() == MAX_DEPTH {
            return Err(Obstacle::TooDeep);
        }
        verdicts.borrow_mut().insert(key.clone(), Ok(Rc::default()));
        depth.update(|depth| depth + 1);
        let verdict = compute();
        depth.update(|depth| depth - 1);
        verdicts.borrow_mut().insert(key, verdict.clone());
        verdict
    }
}

/// Vets versions for one goal.
///
/// A package that is not in the catalog yet is assumed to be fine and noted in `missing`, so that one pass discovers
/// a whole layer of the closure. Verdicts count only once nothing is missing.
pub(crate) struct Vet<'a> {
    pub planner: &'a Planner<'a>,
    goal: &'a Goal,
    tried: &'a Tried,
    pub graph: &'a Graph,
    /// The vulnerable copy and everything that leads to it.
    pub tainted: HashSet<NodeId>,
    pub missing: RefCell<Needs>,
    replacements: Memo<(NodeId, Version)>,
    arrivals: Memo<Pin>,
    shakes: Memo<NodeId>,
    /// The edges from each replaced node that lead to the vulnerable copy.
    ways: RefCell<HashMap<Option<NodeId>, Rc<[&'a Edge]>>>,
}

impl<'a> Vet<'a> {
    pub(crate) fn new(planner: &'a Planner<'a>, goal: &'a Goal, tried: &'a Tried) -> Self {
        Self {
            planner,
            goal,
            tried,
            graph: planner.graph,
            tainted: planner.graph.ancestors(goal.copy),
            missing: RefCell::default(),
            replacements: Memo::new(),
            arrivals: Memo::new(),
            shakes: Memo::new(),
            ways: RefCell::default(),
        }
    }

    /// `None` if the package is not in the catalog yet.
    pub(crate) fn listing(&self, name: &PackageName) -> Result<Option<&'a Listing>, Obstacle> {
        let Some(listing) = self.planner.catalog.get(name) else {
            self.missing.borrow_mut().insert(Need::Listing(name.clone()));
            return Ok(None);
        };
        listing.fault.clone().map_or(Ok(Some(listing)), |fault| Err(Obstacle::Registry(fault)))
    }

    /// Empty if they are not in the catalog yet.
    pub(crate) fn dependencies<'r>(&self, release: &'r Release) -> &'r [Dependency] {
        if release.dependencies.is_none() {
            self.missing.borrow_mut().insert(Need::Dependencies(release.pin.clone()));
        }
        release.known_dependencies()
    }

    /// Whether it has not failed before.
    pub(crate) fn is_untried(&self, release: &Release) -> bool {
        !self.tried.has_banned(&release.pin)
    }

    pub(crate) fn is_target(&self, pin: &Pin) -> bool {
        self.goal.advisories.iter().any(|advisory| advisory.affects(&pin.name, &pin.version))
    }

    /// Moves `node` to a later version that `fits` and through which the vulnerable copy is no longer reached.
    pub(crate) fn upgrade(&self, node: NodeId, pick: Pick, fits: impl Fn(&Release) -> bool) -> Vetted {
        let Some(locked) = self.graph[node].locked().filter(|locked| !locked.sealed) else {
            return Err(Obstacle::Sealed { owner: self.graph[self.graph.owner(node)].to_string() });
        };
        let Some(listing) = self.listing(&locked.pin.name)? else { return Ok(Rc::default()) };
        let mut options: Vec<_> = listing.above(&locked.pin.version).iter().filter(|it| fits(it)).collect();
        pick.sort(&mut options);
        let vet = |release| self.replace(node, release);
        let (place, best) = first_acceptable(&options, Obstacle::NoFix { older: None }, vet)?;
        let is_sibling = |it: &&&Release| minor(&it.pin.version) == minor(&options[place].pin.version);
        let mut older_patches =
            options[place + 1..].iter().take_while(is_sibling).filter(|_| pick == Pick::SecondNewest);
        Ok(older_patches.find_map(|release| vet(release).ok()).unwrap_or(best))
    }

    /// The same to the newest patch of whichever minor brings in the fewest packages, within the nearest major that will do.
    pub(crate) fn lightest_upgrade(&self, node: NodeId, fits: impl Fn(&Version) -> bool) -> Vetted {
        let nearest = self.upgrade(node, Pick::Newest, |release| fits(&release.pin.version))?;
        let Some(Move { from, to }) = nearest.edits.moves.get(&self.graph[node].key) else { return Ok(nearest) };
        let later = self.listing(&from.name)?.into_iter().flat_map(|listing| listing.above(to));
        let later = later.map(|it| &it.pin.version).filter(|it| self.graph.ecosystem.is_compatible(it, to));
        let minors: BTreeSet<_> = later.map(minor).filter(|it| *it != minor(to)).collect();
        let within =
            |own| self.upgrade(node, Pick::Newest, |it| minor(&it.pin.version) == own && fits(&it.pin.version)).ok();
        let all = [nearest.clone()].into_iter().chain(minors.into_iter().filter_map(within));
        Ok(all.min_by_key(|fragment| fragment.edits.vetted.len()).unwrap_or(nearest))
    }

    /// The same for a node that only has to follow another, and so takes the best version that has not failed.
    fn follow(&self, node: NodeId, fits: impl Fn(&Version) -> bool) -> Vetted {
        self.upgrade(node, Pick::Newest, |release| self.is_untried(release) && fits(&release.pin.version))
    }

    pub(crate) fn replace(&self, node: NodeId, release: &'a Release) -> Vetted {
        self.replacements.get((node, release.pin.version.clone()), || {
            self.check(release, Some(node))?;
            self.move_family(node, release).map(Rc::new)
        })
    }

    /// Moves one of a family's `members`.
    pub(crate) fn move_one(
        &self,
        node: NodeId,
        current: &Pin,
        release: &Release,
        members: &Members,
    ) -> Result<Fragment, Obstacle> {
        let mut fragment = self.admit(release, Some(node), members)?;
        let old = self.listing(&current.name)?.and_then(|listing| listing.release(&current.version));
        fragment.last_resort |= release.deprecated.is_some() && old.is_none_or(|it| it.deprecated.is_none());
        if !self.graph.rules().trusts_open_ranges
            && !self.graph.ecosystem.is_compatible(&current.version, &release.pin.version)
        {
            fragment.edits.leaps.insert(current.name.clone());
        }
        let edit = Move { from: current.clone(), to: release.pin.version.clone() };
        fragment.edits.moves.insert(self.graph[node].key.clone(), edit);
        Ok(fragment)
    }

    /// Vets a release that would replace a node or, without one, be new to the lockfile.
    fn admit(&self, release: &Release, replaced: Option<NodeId>, members: &Members) -> Result<Fragment, Obstacle> {
        self.check(release, replaced)?;
        // The family has seen to it that its members accept each other.
        let is_member = |it: &&Dependency| {
            is_among(it, members) && self.provider(replaced, it).is_some_and(|node| members.contains_key(&node))
        };
        // The package manager knows which other features are on, and the rescan judges what those bring in.
        let is_on = |it: &&Dependency| it.kind != EdgeKind::Feature || self.child(replaced, it).is_some();
        let mut dependencies: Vec<_> =
            self.dependencies(release).iter().filter(is_on).filter(|it| !is_member(it)).collect();
        // The way to the vulnerable copy rules out the most versions, so it goes first and spares the other look-ups.
        let old_edges = replaced.into_iter().flat_map(|node| self.graph.dependencies(node));
        let is_tainted = |edge: &&Edge| edge.to.is_some_and(|child| self.tainted.contains(&child));
        let ways =
            self.ways.borrow_mut().entry(replaced).or_insert_with(|| old_edges.filter(is_tainted).collect()).clone();
        let is_a_way = |it: &Dependency| ways.iter().any(|edge| edge.name == it.name);
        dependencies.sort_by_key(|it| !is_a_way(it));
        let is_sealed = |it: &Dependency| self.child(replaced, it).is_some_and(|child| self.graph[child].is_sealed());
        let mut fragment = Fragment::default();
        for dependency in dependencies {
            if !(dependency.is_bundled && is_sealed(dependency)) {
                fragment.merge(&*self.provide(release, replaced, dependency)?);
            } else if is_a_way(dependency) {
                // Only the rescan can tell what a bundle holds, but its ranges may already rule a fix out.
                self.provide(release, replaced, dependency)?;
            }
        }
        // Last, so that these mean that waiting will help.
        self.check_available(release)?;
        fragment.deprecated.extend(release.deprecated.clone().map(|message| (release.pin.clone(), message)));
        fragment.edits.vetted.insert(release.pin.clone());
        Ok(fragment)
    }

    /// The rules that a release must pass by itself.
    fn check(&self, release: &Release, replaced: Option<NodeId>) -> Result<(), Obstacle> {
        let pin = || release.pin.clone();
        if self.is_target(&release.pin) {
            return Err(Obstacle::Vulnerable(pin()));
        }
        // A new dependency reaches a prerelease only by a range that names one, which is its parent's choice.
        if release.pin.version.is_prerelease() && replaced.is_some() {
            return Err(Obstacle::Prerelease(pin()));
        }
        // The vulnerable copy may gain no advisory. Any other package may gain none that the project lacks.
        let current = Some(&self.goal.pin).filter(|_| replaced == Some(self.goal.copy));
        let is_new = |advisory: &&Arc<Advisory>| match current {
            _ if self.planner.policy.accepted.covers(advisory) => false,
            Some(current) => !advisory.affects(&current.name, &current.version),
            None => !self.planner.known.has(&advisory.id, &release.pin.name),
        };
        if let Some(advisory) =
            self.listing(&release.pin.name)?.and_then(|it| it.advisories_on(&release.pin).find(is_new))
        {
            return Err(Obstacle::Introduces { pin: pin(), advisory: advisory.id.clone() });
        }
        if let Some(needs) = release.min_runtime.as_ref().filter(|needs| Some(*needs) > self.runtime_floor()) {
            return Err(Obstacle::NeedsRuntime { pin: pin(), needs: needs.clone(), ecosystem: self.graph.ecosystem });
        }
        Ok(())
    }

    fn check_available(&self, release: &Release) -> Result<(), Obstacle> {
        let Some(listing) = self.listing(&release.pin.name)? else { return Ok(()) };
        if let Some(fault) = listing.unserved.get(&release.pin.version) {
            return Err(Obstacle::Registry(fault.clone()));
        }
        if release.published.is_none() && !listing.undated.contains(&release.pin.version) {
            return Ok(());
        }
        let Policy { release_ages, now, .. } = self.planner.policy;
        let unmet = release_ages.iter().filter_map(|rule| Some((rule.age, rule.obstacle(release, *now)?)));
        unmet.max_by_key(|(age, _)| *age).map_or(Ok(()), |(_, obstacle)| Err(obstacle))
    }

    /// The newest runtime that the project needs already: by its own word, or because something that it locks does.
    fn runtime_floor(&self) -> Option<&Version> {
        let Policy { runtime, allow_major, .. } = self.planner.policy;
        let declared = self.graph[Graph::ROOT].min_runtime.as_ref();
        if self.graph.rules().keeps_declared_runtime {
            // A copy that is locked only for some runtimes has the oldest of those.
            return self.graph[self.goal.copy].min_runtime.as_ref().or(declared.into_iter().chain([runtime]).min());
        }
        let is_open = *allow_major || declared.is_none();
        self.graph.min_runtime(self.graph.is_dev(self.goal.copy)).max(is_open.then_some(runtime))
    }

    /// What the replaced version gets for the same dependency.
    fn child(&self, replaced: Option<NodeId>, dependency: &Dependency) -> Option<NodeId> {
        self.graph.dependency(replaced?, &dependency.name)?.to
    }

    /// That or, for a peer that is new, the project's own dependency of that name.
    pub(crate) fn provider(&self, replaced: Option<NodeId>, dependency: &Dependency) -> Option<NodeId> {
        let direct = || self.child(Some(Graph::ROOT), dependency).filter(|_| dependency.kind.is_peer());
        self.child(replaced, dependency).or_else(direct)
    }

    /// Finds what `release` would get for one dependency: a copy that is locked already, or a new one.
    fn provide(&self, release: &Release, replaced: Option<NodeId>, dependency: &Dependency) -> Vetted {
        let graph = self.graph;
        let old = replaced.and_then(|node| graph.dependency(node, &dependency.name));
        let Some((name, declared)) = &dependency.wanted else {
            let foreign = Obstacle::Foreign { pin: release.pin.clone(), dependency: dependency.name.clone() };
            return if old.is_some_and(|edge| edge.range.is_none()) { Ok(Rc::default()) } else { Err(foreign) };
        };
        // An override of the project's outlives the parent's upgrade.
        let range = old.filter(|edge| !edge.sites.is_empty()).and_then(|edge| edge.range.as_ref()).unwrap_or(declared);
        let fits = |id: &NodeId| {
            graph[*id].locked().is_some_and(|it| !it.sealed && it.pin.name == *name && range.admits(&it.pin.version))
        };
        let child = old.and_then(|edge| edge.to);

        if dependency.kind.is_peer() {
            match self.provider(replaced, dependency).and_then(|peer| Some((peer, graph[peer].pin()?))) {
                Some((peer, _)) if fits(&peer) => {}
                Some(_) if old.is_some_and(|edge| !graph.is_met(edge)) => return Ok(Rc::default()),
                Some((peer, pin)) => {
                    // A new package's peer moves for it, if all else that uses the peer agrees.
                    let others =
                        || graph.dependents(peer).filter(|edge| Some(edge.from) != replaced && graph.is_met(edge));
                    let agree =
                        |version: &Version| self.tainted.contains(&peer) || others().all(|edge| edge.admits(version));
                    let conflict = Obstacle::PeerConflict { pin: release.pin.clone(), peer: pin.clone() };
                    return self.follow(peer, |it| range.admits(it) && agree(it)).map_err(|why| conflict.or(why));
                }
                None if dependency.kind == EdgeKind::OptionalPeer => return Ok(Rc::default()),
                None => {}
            }
        }

        // Of the other copies, the package manager may well hand it a tainted one, so that is the case to plan for.
        let others = graph.copies(name).iter().copied().filter(fits);
        let others =
            others.filter(|id| self.tainted.contains(id) || !graph[*id].pin().is_some_and(|it| self.is_target(it)));
        match child.filter(fits).or_else(|| others.max_by_key(|id| self.tainted.contains(id))) {
            Some(copy) if self.tainted.contains(&copy) => self.shake(copy, range),
            Some(_) => Ok(Rc::default()),
            None if let Some(copy) = self.shared_copy(name, range, child) => self.carry(copy, range),
            None => match self.fetch(name, range, child.is_some()) {
                Err(Obstacle::Unresolvable { .. }) if dependency.kind.is_optional() => Ok(Rc::default()),
                Err(_) if dependency.kind.is_optional() && self.listing(name).is_err() => Ok(Rc::default()),
                verdict => verdict,
            },
        }
    }

    /// The copy that cannot stay beside the lowest version which `range` admits. `child` is the one in use so far.
    fn shared_copy(&self, name: &PackageName, range: &Range, child: Option<NodeId>) -> Option<NodeId> {
        if self.graph.rules().copies == Copies::One {
            return child.or(self.graph.copies(name).first().copied());
        }
        let lowest = Pin { name: name.clone(), version: range.lowest()? };
        let is_rival = |copy: &NodeId| self.graph[*copy].pin().is_some_and(|pin| self.graph.are_rivals(pin, &lowest));
        self.graph.copies(name).iter().copied().find(is_rival)
    }

    /// Moves a shared copy into `range`, for all that use it. That comes with the upgrade which needs it, and is none of
    /// its own unless it is on the way to the vulnerable copy, or takes others along.
    fn carry(&self, copy: NodeId, range: &Range) -> Vetted {
        let graph = self.graph;
        let own_ranges: Vec<_> = graph.dependents(copy).filter(|edge| !edge.sites.is_empty()).collect();
        let fits = |version: &Version| {
            let replaces = |old: &Pin| graph.are_rivals(old, &Pin { name: old.name.clone(), version: version.clone() });
            graph[copy].pin().is_some_and(replaces)
                && range.admits(version)
                && own_ranges.iter().all(|edge| edge.admits(version))
        };
        let blocker = own_ranges.iter().find(|edge| range.lowest().is_some_and(|lowest| !edge.admits(&lowest)));
        let moved = self.follow(copy, fits).map_err(|why| match blocker {
            Some(edge) => why.or(Obstacle::Edge(graph.describe(edge))),
            None => why,
        });
        let mut fragment = Rc::unwrap_or_clone(moved?);
        // A package that demands a new major vouches for it, but not to the project's own code.
        let moved_to = fragment.edits.moves.get(&graph[copy].key).map(|edit| &edit.to);
        let is_demanded = range.lowest().zip(moved_to).is_some_and(|(it, to)| graph.ecosystem.is_compatible(&it, to));
        if is_demanded && !graph.is_direct(copy) {
            fragment.edits.leaps.retain(|name| name.as_str() != graph[copy].name());
        }
        if fragment.edits.ties.is_empty() && fragment.edits.leaps.is_empty() && !self.tainted.contains(&copy) {
            fragment.edits.moves.remove(&graph[copy].key);
        }
        Ok(Rc::new(fragment))
    }

    /// Makes a tainted node that stays in the tree let go of the vulnerable copy, with moves inside ranges only.
    fn shake(&self, node: NodeId, range: &Range) -> Vetted {
        let upgrade = || self.follow(node, |version| range.admits(version));
        if node == self.goal.copy {
            let still = || self.graph[node].pin().cloned().map(Obstacle::Vulnerable);
            return upgrade().map_err(|obstacle| still().into_iter().fold(obstacle, Obstacle::or));
        }
        let below = self.shakes.get(node, || {
            let mut fragment = Fragment::default();
            for edge in self.graph.dependencies(node) {
                if let Some(child) = edge.to.filter(|child| self.tainted.contains(child)) {
                    let range = edge.range.as_ref().ok_or_else(|| Obstacle::Edge(self.graph.describe(edge)))?;
                    fragment.merge(&*self.shake(child, range)?);
                }
            }
            Ok(Rc::new(fragment))
        });
        below.or_else(|obstacle| upgrade().map_err(|later| obstacle.or(later)))
    }

    /// Chooses a version that is new to the lockfile: as for an upgrade where it takes an older one's place, and else the
    /// highest, as the package manager would.
    fn fetch(&self, name: &PackageName, range: &Range, is_successor: bool) -> Vetted {
        let Some(listing) = self.listing(name)? else { return Ok(Rc::default()) };
        let mut options: Vec<_> = listing.releases.iter().filter(|it| range.admits(&it.pin.version)).collect();
        let pick = if is_successor || self.goal.pin.name == *name { Pick::Newest } else { Pick::Highest };
        pick.sort(&mut options);
        options.sort_by_cached_key(|it| {
            (it.pin.version.is_prerelease(), !self.is_untried(it), listing.advisories_on(&it.pin).count())
        });
        let vet = |release: &Release| {
            self.arrivals.get(release.pin.clone(), || self.admit(release, None, &Members::new()).map(Rc::new))
        };
        let none = Obstacle::Unresolvable { name: name.clone(), range: range.clone() };
        first_acceptable(&options, none, vet).map(|(_, fragment)| fragment)
    }
}

/// Also its place among the `options`.
fn first_acceptable<'a>(
    options: &[&'a Release],
    mut obstacle: Obstacle,
    vet: impl Fn(&'a Release) -> Vetted,
) -> Result<(usize, Rc<Fragment>), Obstacle> {
    for (place, release) in options.iter().enumerate() {
        match vet(release) {
            Ok(fragment) => return Ok((place, fragment)),
            Err(another) => obstacle = obstacle.or(another),
        }
    }
    Err(obstacle)
}

/// Whether it asks for the package of one of the `members`.
pub(crate) fn is_among(dependency: &Dependency, members: &Members) -> bool {
    dependency.wanted.as_ref().is_some_and(|(name, _)| members.values().any(|it| it.pin.name == *name))
}

/// The release that each member moves to.
pub(crate) type Members<'a> = BTreeMap<NodeId, &'a Release>;
