//! Decides whether a version may be locked, together with everything that it would bring in.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::hash::Hash;
use std::rc::Rc;
use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_types::{PackageName, Range, Recipe, Version};

use crate::{Dependency, EdgeKind, Edits, Goal, Graph, Listing, Move, NodeId, Obstacle, Pin, Planner, Policy, Release};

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

pub(crate) type Verdict = Result<Rc<Fragment>, Obstacle>;

/// Remembers verdicts. A question that comes up again while it is being answered is a cycle, and adds nothing.
pub(crate) struct Memo<K>(RefCell<HashMap<K, Verdict>>, Cell<usize>);

impl<K: Hash + Eq + Clone> Memo<K> {
    pub(crate) fn new() -> Self {
        Self(RefCell::default(), Cell::new(0))
    }

    pub(crate) fn get(&self, key: K, compute: impl FnOnce() -> Verdict) -> Verdict {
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

/// Which of the acceptable versions to take.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pick {
    /// The lowest, after skipping this many.
    Lowest(usize),
    Highest,
}

/// Vets versions for one goal.
///
/// A package that is not in the catalog yet is assumed to be fine and noted in `missing`, so that one pass discovers
/// a whole layer of the closure. Verdicts count only once nothing is missing.
pub(crate) struct Vet<'a> {
    pub planner: &'a Planner<'a>,
    goal: &'a Goal,
    pub graph: &'a Graph,
    /// The vulnerable copy and everything that leads to it.
    tainted: HashSet<NodeId>,
    pub missing: RefCell<BTreeSet<PackageName>>,
    replacements: Memo<(NodeId, Version)>,
    arrivals: Memo<Pin>,
    shakes: Memo<NodeId>,
}

impl<'a> Vet<'a> {
    pub(crate) fn new(planner: &'a Planner<'a>, goal: &'a Goal) -> Self {
        Self {
            planner,
            goal,
            graph: planner.graph,
            tainted: planner.graph.ancestors(goal.copy),
            missing: RefCell::default(),
            replacements: Memo::new(),
            arrivals: Memo::new(),
            shakes: Memo::new(),
        }
    }

    pub(crate) fn listing(&self, name: &PackageName) -> Option<&'a Listing> {
        let listing = self.planner.catalog.get(name);
        if listing.is_none() {
            self.missing.borrow_mut().insert(name.clone());
        }
        listing.map(AsRef::as_ref)
    }

    pub(crate) fn is_target(&self, pin: &Pin) -> bool {
        self.goal.advisories.iter().any(|advisory| advisory.affects(&pin.name, &pin.version))
    }

    /// Moves `node` to a later version that `fits` and through which the vulnerable copy is no longer reached.
    pub(crate) fn upgrade(&self, node: NodeId, pick: Pick, fits: impl Fn(&Version) -> bool) -> Verdict {
        let Some(locked) = self.graph[node].locked().filter(|locked| !locked.sealed) else {
            return Err(Obstacle::Sealed { owner: self.graph[self.graph.owner(node)].to_string() });
        };
        let Some(listing) = self.listing(&locked.pin.name) else { return Ok(Rc::default()) };
        let mut options: Vec<_> =
            listing.above(&locked.pin.version).iter().filter(|it| fits(&it.pin.version)).collect();
        let skip = match pick {
            Pick::Lowest(skip) => skip,
            Pick::Highest => {
                options.reverse();
                0
            }
        };
        options.sort_by_key(|release| release.deprecated.is_some());
        first_acceptable(options, skip, Obstacle::NoFix { older: None }, |release| {
            self.replace(node, &locked.pin, listing, release)
        })
    }

    pub(crate) fn replace(&self, node: NodeId, current: &Pin, listing: &Listing, release: &Release) -> Verdict {
        self.replacements.get((node, release.pin.version.clone()), || {
            let mut fragment = self.admit(release, listing, Some(node))?;
            let was_deprecated = listing.release(&current.version).is_some_and(|it| it.deprecated.is_some());
            fragment.last_resort |= release.deprecated.is_some() && !was_deprecated;
            let edit = Move { from: current.clone(), to: release.pin.version.clone() };
            fragment.edits.moves.insert(self.graph[node].key.clone(), edit);
            Ok(Rc::new(fragment))
        })
    }

    /// Vets a release that would replace a node or, without one, be new to the lockfile.
    fn admit(&self, release: &Release, listing: &Listing, replaced: Option<NodeId>) -> Result<Fragment, Obstacle> {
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
            Some(current) => !advisory.affects(&current.name, &current.version),
            None => !self.planner.known.has(&advisory.id, &release.pin.name),
        };
        if let Some(advisory) = listing.advisories_on(&release.pin).find(is_new) {
            return Err(Obstacle::Introduces { pin: pin(), advisory: advisory.id.clone() });
        }
        if let Some(needs) = release.min_runtime.as_ref().filter(|needs| Some(*needs) > self.runtime_floor()) {
            return Err(Obstacle::NeedsRuntime { pin: pin(), needs: needs.clone() });
        }

        // The way to the vulnerable copy rules out the most versions, so it goes first and spares the other look-ups.
        let mut dependencies: Vec<_> = release.dependencies.iter().collect();
        dependencies
            .sort_by_cached_key(|it| !self.child(replaced, it).is_some_and(|child| self.tainted.contains(&child)));
        let mut fragment = Fragment::default();
        for dependency in dependencies {
            fragment.merge(&*self.provide(release, replaced, dependency)?);
        }

        // Last, so that "too fresh" means that waiting will help.
        self.check_age(release)?;
        fragment.deprecated.extend(release.deprecated.clone().map(|message| (pin(), message)));
        fragment.edits.vetted.insert(pin());
        Ok(fragment)
    }

    fn check_age(&self, release: &Release) -> Result<(), Obstacle> {
        let policy = &self.planner.policy;
        if policy.min_release_age.is_zero() {
            return Ok(());
        }
        let eligible = release.published.and_then(|published| published.checked_add(policy.min_release_age).ok());
        match eligible {
            None => Err(Obstacle::Undated(release.pin.clone())),
            Some(eligible) if eligible > policy.now => Err(Obstacle::TooFresh { pin: release.pin.clone(), eligible }),
            Some(_) => Ok(()),
        }
    }

    /// The newest runtime that the project needs already: by its own word, or because something that it locks does.
    fn runtime_floor(&self) -> Option<&Version> {
        let Policy { runtime, allow_major, .. } = self.planner.policy;
        let is_open = *allow_major || self.graph[Graph::ROOT].min_runtime.is_none();
        self.graph.min_runtime(self.graph.is_dev(self.goal.copy)).max(is_open.then_some(runtime))
    }

    /// What the replaced version gets for the same dependency.
    fn child(&self, replaced: Option<NodeId>, dependency: &Dependency) -> Option<NodeId> {
        self.graph.dependencies(replaced?).find(|edge| edge.name == dependency.name)?.to
    }

    /// Finds what `release` would get for one dependency: a copy that is locked already, or a new one.
    fn provide(&self, release: &Release, replaced: Option<NodeId>, dependency: &Dependency) -> Verdict {
        let graph = self.graph;
        let old = replaced.and_then(|node| graph.dependencies(node).find(|edge| edge.name == dependency.name));
        let Some((name, declared)) = &dependency.wanted else {
            let foreign = Obstacle::Foreign { pin: release.pin.clone(), dependency: dependency.name.clone() };
            return if old.is_some_and(|edge| edge.range.is_none()) { Ok(Rc::default()) } else { Err(foreign) };
        };
        // An override of the project's outlives the parent's upgrade.
        let range = old.filter(|edge| !edge.sites.is_empty()).and_then(|edge| edge.range.as_ref()).unwrap_or(declared);
        let fits = |id: &NodeId| {
            graph[*id].locked().is_some_and(|it| !it.sealed && it.pin.name == *name && range.admits(&it.pin.version))
        };
        let child = self.child(replaced, dependency);

        if dependency.kind.is_peer() {
            let direct = || graph.dependencies(Graph::ROOT).find(|edge| edge.name == dependency.name)?.to;
            match child.or_else(direct).and_then(|peer| Some((peer, graph[peer].pin()?))) {
                Some((peer, _)) if fits(&peer) => {}
                Some(_) if old.is_some_and(|edge| !graph.is_met(edge)) => return Ok(Rc::default()),
                Some((peer, pin)) => {
                    // Packages that are released in lockstep move together, if all else that uses the peer agrees.
                    let others =
                        || graph.dependents(peer).filter(|edge| Some(edge.from) != replaced && graph.is_met(edge));
                    let agree =
                        |version: &Version| self.tainted.contains(&peer) || others().all(|edge| edge.admits(version));
                    let conflict = Obstacle::PeerConflict { pin: release.pin.clone(), peer: pin.clone() };
                    return self
                        .upgrade(peer, Pick::Lowest(0), |it| range.admits(it) && agree(it))
                        .map_err(|why| conflict.or(why));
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
            None => match self.fetch(name, range, child.is_some()) {
                Err(Obstacle::Unresolvable { .. }) if dependency.kind.is_optional() => Ok(Rc::default()),
                verdict => verdict,
            },
        }
    }

    /// Makes a tainted node that stays in the tree let go of the vulnerable copy, with moves inside ranges only.
    fn shake(&self, node: NodeId, range: &Range) -> Verdict {
        let upgrade = || self.upgrade(node, Pick::Lowest(0), |version| range.admits(version));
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

    /// Chooses a version that is new to the lockfile: the lowest where it takes an older one's place, which is the
    /// smallest step, and else the highest, as the package manager would.
    fn fetch(&self, name: &PackageName, range: &Range, is_successor: bool) -> Verdict {
        let Some(listing) = self.listing(name) else { return Ok(Rc::default()) };
        let mut options: Vec<_> = listing.releases.iter().filter(|it| range.admits(&it.pin.version)).collect();
        if !is_successor && self.goal.pin.name != *name {
            options.reverse();
        }
        options.sort_by_cached_key(|it| {
            (it.pin.version.is_prerelease(), listing.advisories_on(&it.pin).count(), it.deprecated.is_some())
        });
        first_acceptable(options, 0, Obstacle::Unresolvable { name: name.clone(), range: range.clone() }, |release| {
            self.arrivals.get(release.pin.clone(), || self.admit(release, listing, None).map(Rc::new))
        })
    }
}

fn first_acceptable(
    options: Vec<&Release>,
    mut skip: usize,
    mut obstacle: Obstacle,
    vet: impl Fn(&Release) -> Verdict,
) -> Verdict {
    for release in options {
        match vet(release) {
            Ok(fragment) if skip == 0 => return Ok(fragment),
            Ok(_) => skip -= 1,
            Err(another) => obstacle = obstacle.or(another),
        }
    }
    Err(obstacle)
}
