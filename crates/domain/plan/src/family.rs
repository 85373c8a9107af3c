//! Packages that are tied by their peer ranges, as a framework's often are, or by a copy that they must share, and so can
//! only move together.

use std::cell::Cell;

use codegenie_types::{Range, Recipe};

use crate::pick::Pick;
use crate::vet::{Fragment, Members, Vet, is_among};
use crate::{Dependency, Edge, NodeId, Obstacle, Raise, Release};

/// How many partial families are looked at for one release. A real one takes about one for each member.
const MAX_STEPS: usize = 200;

/// The search for what must move along with one node.
struct Family<'a, 'v> {
    vet: &'v Vet<'a>,
    /// The recipes deal with the ranges that ask for this one, except those of packages that must share it.
    origin: NodeId,
    steps: Cell<usize>,
}

impl<'a> Vet<'a> {
    /// Moves `origin` to `release`, with every package that has to follow.
    pub(crate) fn move_family(&self, origin: NodeId, release: &'a Release) -> Result<Fragment, Obstacle> {
        Family { vet: self, origin, steps: Cell::new(0) }.complete(&Members::from([(origin, release)]))
    }
}

impl<'a> Family<'a, '_> {
    fn complete(&self, members: &Members<'a>) -> Result<Fragment, Obstacle> {
        // A conflict between two members rules the whole choice out, so it comes first.
        let Some((node, conflict)) = self.conflicts(members).into_iter().max_by_key(|it| members.contains_key(&it.0))
        else {
            return self.vetted(members);
        };
        let movable = self.vet.graph[node].locked().filter(|locked| !locked.sealed && !members.contains_key(&node));
        let Some(locked) = movable.filter(|_| self.steps.get() < MAX_STEPS) else { return Err(conflict) };
        self.steps.update(|steps| steps + 1);
        let Some(listing) = self.vet.listing(&locked.pin.name)? else { return Ok(Fragment::default()) };

        // A framework has thousands of releases, of which its members' ranges leave few.
        let asked: Vec<_> = members.iter().flat_map(|(member, release)| self.ties(*member, release, node)).collect();
        let suits_members = |release: &'a Release| {
            asked.iter().all(|range| range.admits(&release.pin.version))
                && members
                    .iter()
                    .all(|(member, own)| self.ties(node, release, *member).all(|it| it.admits(&own.pin.version)))
        };
        let mut options: Vec<_> = listing.above(&locked.pin.version).iter().filter(|it| suits_members(it)).collect();
        options.retain(|release| self.vet.is_untried(release));
        Pick::Newest.sort(&mut options);

        let mut obstacle = conflict;
        for release in options {
            let mut larger = members.clone();
            larger.insert(node, release);
            match self.complete(&larger) {
                Ok(fragment) => return Ok(fragment),
                Err(another) => obstacle = obstacle.or(another),
            }
        }
        Err(obstacle)
    }

    /// The ranges that `release`, in the place of `from`, would hold `to` to.
    fn ties(&self, from: NodeId, release: &'a Release, to: NodeId) -> impl Iterator<Item = &'a Range> {
        let package = self.vet.graph[to].pin().map(|pin| &pin.name);
        release.known_dependencies().iter().filter_map(move |dependency| {
            let (_, range) = dependency.wanted.as_ref().filter(|(name, _)| Some(name) == package)?;
            (self.vet.provider(Some(from), dependency) == Some(to) && !self.is_settled(from, dependency))
                .then_some(range)
        })
    }

    /// Whether an override decides the range, or it was broken before.
    fn is_settled(&self, member: NodeId, dependency: &Dependency) -> bool {
        let graph = self.vet.graph;
        let old = graph.dependency(member, &dependency.name);
        old.is_some_and(|edge| !edge.sites.is_empty() || (edge.to.is_some() && !graph.is_met(edge)))
    }

    /// Each range that is not met, with the node that would have to move.
    fn conflicts(&self, members: &Members) -> Vec<(NodeId, Obstacle)> {
        let graph = self.vet.graph;
        let mut conflicts = Vec::new();
        for (&member, release) in members {
            let may_conflict = |it: &&Dependency| it.kind.is_peer() || is_among(it, members);
            for dependency in self.vet.dependencies(release).iter().filter(may_conflict) {
                let (Some(provider), Some((_, range))) =
                    (self.vet.provider(Some(member), dependency), &dependency.wanted)
                else {
                    continue;
                };
                // What is no peer can have a copy of its own, unless that is the very one which moves.
                let locked = graph[provider].pin().filter(|_| dependency.kind.is_peer());
                // The recipes are replacing a peer that leads to the vulnerable copy, and see to its other dependents.
                let locked = locked.filter(|_| range.is_exact() || !self.vet.tainted.contains(&provider));
                let provided = members.get(&provider).map(|it| &it.pin).or(locked);
                if let Some(peer) =
                    provided.filter(|pin| !range.admits(&pin.version) && !self.is_settled(member, dependency))
                {
                    conflicts.push((provider, Obstacle::PeerConflict { pin: release.pin.clone(), peer: peer.clone() }));
                }
            }
            let dependents = self.outgrown(member, release).filter(|edge| edge.sites.is_empty());
            let outsiders = dependents.filter(|edge| !members.contains_key(&edge.from));
            conflicts.extend(outsiders.map(|edge| (edge.from, Obstacle::Edge(graph.describe(edge)))));
        }
        conflicts
    }

    /// The edges to a member that its new release no longer meets, and that are the family's to mend.
    fn outgrown(&self, member: NodeId, release: &Release) -> impl Iterator<Item = &'a Edge> {
        let graph = self.vet.graph;
        let is_exact_peer = |edge: &Edge| edge.kind.is_peer() && edge.range.as_ref().is_some_and(Range::is_exact);
        let stays_shared = graph[member].pin().is_some_and(|locked| graph.are_rivals(locked, &release.pin));
        let must_share = move |edge: &Edge| edge.sites.is_empty() && (stays_shared || is_exact_peer(edge));
        let own = graph.dependents(member).filter(move |edge| member != self.origin || must_share(edge));
        own.filter(move |edge| graph.is_met(edge) && !edge.admits(&release.pin.version))
    }

    /// Vets each member, and raises the project's own ranges for them.
    fn vetted(&self, members: &Members<'a>) -> Result<Fragment, Obstacle> {
        let graph = self.vet.graph;
        let is_major = |node: NodeId| {
            graph[node]
                .pin()
                .is_some_and(|pin| !graph.ecosystem.is_compatible(&pin.version, &members[&node].pin.version))
        };
        let mut fragment = Fragment::default();
        for (&member, release) in members {
            let Some(locked) = graph[member].pin() else { continue };
            fragment.merge(&self.vet.move_one(member, locked, release, members)?);
            if member != self.origin {
                fragment.edits.ties.insert((members[&self.origin].pin.name.clone(), locked.name.clone()));
            }
            for edge in self.outgrown(member, release).filter(|edge| !edge.sites.is_empty()) {
                let from = edge.range.as_ref().filter(|_| is_major(self.origin) || !is_major(member));
                let from = from.ok_or_else(|| Obstacle::Edge(graph.describe(edge)))?;
                let raise = Raise { locked: locked.clone(), from: from.clone(), to: release.pin.version.clone() };
                fragment.edits.raises.extend(edge.sites.iter().map(|site| (site.clone(), raise.clone())));
                fragment.recipe =
                    fragment.recipe.max(Some(if is_major(member) { Recipe::Major } else { Recipe::Range }));
            }
        }
        Ok(fragment)
    }
}
