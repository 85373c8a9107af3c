//! The five recipes, tried edge by edge on one vulnerable copy.

use std::cell::RefCell;
use std::convert::identity;
use std::rc::Rc;

use codegenie_types::{Recipe, Version};

use crate::pick::Pick;
use crate::planner::{Candidate, Majors, Plan, Planner};
use crate::vet::{Fragment, Memo, Vet, Vetted};
use crate::{Edge, Edits, Goal, Move, Needs, NodeId, Obstacle, Override, Raise, Tried};

/// One way to get a later version past one dependent.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Tactic {
    InRange,
    Raise,
    Ancestor,
    Override,
    Major,
    MajorOverride,
}

const MINOR_TACTICS: [Tactic; 4] = [Tactic::InRange, Tactic::Raise, Tactic::Ancestor, Tactic::Override];
const MAJOR_TACTICS: [Tactic; 2] = [Tactic::Major, Tactic::MajorOverride];

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
struct Strategy {
    /// The furthest tactic that any edge may take.
    reach: Tactic,
    /// Take that tactic even where a smaller one would do: the smaller one has been proposed already.
    insist: bool,
    pick: Pick,
}

impl Planner<'_> {
    /// The best way to reach the goal that the `tried` does not rule out. Candidates come in a fixed order, each worth
    /// trying if those before it fail: each way to pick a version, and then the next recipe.
    pub fn plan(&self, goal: &Goal, majors: Majors, tried: &Tried) -> Result<Plan, Needs> {
        self.settled.get_or(goal, majors, || self.search(goal, majors, tried))
    }

    fn search(&self, goal: &Goal, majors: Majors, tried: &Tried) -> Result<Plan, Needs> {
        let search = GoalSearch {
            vet: Vet::new(self, goal, tried),
            goal,
            releases: Memo::new(),
            passing: RefCell::default(),
            unseen_ancestor: RefCell::default(),
        };
        let wanted = |edits: &Edits| tried.allows(goal, edits);
        let mut unwanted = Vec::new();
        let found = search.first(&MINOR_TACTICS, &wanted, &mut unwanted).or_else(|| {
            let worth_waiting = search.passing.borrow().is_some() && !self.policy.allow_major;
            (majors == Majors::Propose && !worth_waiting)
                .then(|| search.first(&MAJOR_TACTICS, &wanted, &mut unwanted))?
        });
        let plan = match found {
            Some(fragment) => Ok(search.candidate(&fragment)),
            None if unwanted.is_empty() => Err(search.obstacle(majors)),
            None => Err(Obstacle::Exhausted),
        };
        let missing = search.vet.missing.take();
        if missing.is_empty() { Ok(plan) } else { Err(missing) }
    }
}

struct GoalSearch<'a> {
    vet: Vet<'a>,
    goal: &'a Goal,
    releases: Memo<(NodeId, Strategy)>,
    /// The first obstacle to an upgrade that time may lift.
    passing: RefCell<Option<Obstacle>>,
    /// The registry's first fault with an ancestor. It may hide no fix at all, so it holds nothing back.
    unseen_ancestor: RefCell<Option<Obstacle>>,
}

impl GoalSearch<'_> {
    fn first(
        &self,
        tactics: &[Tactic],
        wanted: &dyn Fn(&Edits) -> bool,
        unwanted: &mut Vec<Rc<Fragment>>,
    ) -> Option<Rc<Fragment>> {
        // Metadata does not say what a release bundles, so only trying one tells whether it lets go.
        let is_blind = self.vet.graph[self.goal.copy].is_sealed() && !self.vet.planner.policy.probe_bundles;
        let picks: &[_] = if is_blind { &[Pick::Highest] } else { &Pick::IN_ORDER };
        // The other strategies of a reach only prefer other versions, so none succeeds where the first does not.
        let is_possible = |reach: &&Tactic| {
            self.vet.missing.borrow().is_empty()
                && self.release(self.goal.copy, Strategy { reach: **reach, insist: false, pick: picks[0] }).is_ok()
        };
        let strategies = tactics.iter().filter(is_possible).flat_map(|&reach| {
            [false, true]
                .into_iter()
                .flat_map(move |insist| picks.iter().map(move |&pick| Strategy { reach, insist, pick }))
        });
        let mut offer = |fragment: Rc<Fragment>| {
            // One that makes all the moves of an earlier one would fail for the same reason.
            let repeats = |earlier: &Rc<Fragment>| {
                earlier.edits.moves.iter().all(|(key, edit)| fragment.edits.moves.get(key) == Some(edit))
            };
            if !unwanted.iter().any(repeats) && wanted(&fragment.edits) {
                return Some(fragment);
            }
            unwanted.push(fragment);
            None
        };
        let mut last_resorts = Vec::new();
        for strategy in strategies.take_while(|_| self.vet.missing.borrow().is_empty()) {
            match self.release(self.goal.copy, strategy) {
                // A family may take a range across a major that no tactic asked for.
                Ok(fragment) if strategy.reach < Tactic::Major && fragment.edits.crosses_major() => {}
                Ok(fragment) if fragment.last_resort => last_resorts.push(fragment),
                Ok(fragment) if let Some(found) = offer(fragment.clone()) => return Some(found),
                _ => {}
            }
        }
        last_resorts.into_iter().find_map(offer)
    }

    /// Replaces `node`, for each of its dependents, with something that does not lead to the vulnerable copy.
    fn release(&self, node: NodeId, strategy: Strategy) -> Vetted {
        self.releases.get((node, strategy), || {
            let graph = self.vet.graph;
            // A dependent whose range is broken already has no say.
            let mut edges: Vec<_> = graph.dependents(node).filter(|edge| graph.is_met(edge)).collect();
            edges.sort_by_key(|edge| edge.kind.is_peer());
            if !strategy.insist || edges.is_empty() {
                let for_all =
                    self.upgrade(node, strategy.pick, |version| edges.iter().all(|edge| edge.admits(version)));
                if for_all.is_ok() || edges.is_empty() {
                    return for_all;
                }
            }
            let mut fragment = Fragment::default();
            for edge in edges {
                if edge.kind.is_peer() && fragment.edits.moves.contains_key(&graph[edge.from].key) {
                    continue;
                }
                let ladder = MINOR_TACTICS.into_iter().chain(MAJOR_TACTICS).filter(|tactic| *tactic <= strategy.reach);
                let mut tactics = strategy.insist.then_some(strategy.reach).into_iter().chain(ladder);
                let taken = tactics.find_map(|tactic| self.take(tactic, edge, node, strategy.pick));
                fragment.merge(&taken.ok_or_else(|| Obstacle::Edge(graph.describe(edge)))?);
            }
            Ok(Rc::new(fragment))
        })
    }

    fn take(&self, tactic: Tactic, edge: &Edge, node: NodeId, pick: Pick) -> Option<Fragment> {
        let ancestor = |reach| {
            self.vet.graph[edge.from].locked()?;
            let fragment = self.release(edge.from, Strategy { reach, insist: false, pick }).ok()?;
            Some(Fragment { recipe: fragment.recipe.max(Some(Recipe::Ancestor)), ..Fragment::clone(&fragment) })
        };
        let mut fragment = match tactic {
            Tactic::InRange => return self.upgrade(node, pick, |it| edge.admits(it)).ok().map(Rc::unwrap_or_clone),
            Tactic::Raise => self.raise(edge, node, pick, Recipe::Range),
            Tactic::Ancestor => ancestor(tactic),
            Tactic::Override => self.add_override(edge, node, pick, Recipe::Override).or_else(|| ancestor(tactic)),
            Tactic::Major => self.raise(edge, node, pick, Recipe::Major).or_else(|| ancestor(tactic)),
            Tactic::MajorOverride => self.add_override(edge, node, pick, Recipe::Major),
        }?;
        if edge.sites.is_empty() && self.upgrade(node, Pick::Lowest, |version| edge.admits(version)).is_err() {
            fragment.blockers.insert(self.vet.graph.describe(edge));
        }
        Some(fragment)
    }

    fn raise(&self, edge: &Edge, node: NodeId, pick: Pick, recipe: Recipe) -> Option<Fragment> {
        let from = edge.range.as_ref().filter(|_| !edge.sites.is_empty())?;
        let locked = self.vet.graph[node].pin()?;
        let (mut fragment, to) = self.beyond(edge, node, pick, recipe)?;
        let raises = edge
            .sites
            .iter()
            .map(|site| (site.clone(), Raise { locked: locked.clone(), from: from.clone(), to: to.clone() }));
        fragment.edits.raises.extend(raises);
        Some(fragment)
    }

    /// Overriding a peer range would hide a conflict instead of avoiding it.
    fn add_override(&self, edge: &Edge, node: NodeId, pick: Pick, recipe: Recipe) -> Option<Fragment> {
        let graph = self.vet.graph;
        let may_override = graph.rules().has_overrides && edge.sites.is_empty() && !edge.kind.is_peer();
        let parent = graph[edge.from].pin().filter(|_| may_override)?;
        let (mut fragment, to) = self.beyond(edge, node, pick, recipe)?;
        let edit = Override { from: graph[node].pin()?.clone(), to };
        fragment.edits.overrides.insert((parent.clone(), edge.name.clone()), edit);
        Some(fragment)
    }

    /// Upgrades `node` past the edge's range: to another major for that recipe, and else within its own.
    fn beyond(&self, edge: &Edge, node: NodeId, pick: Pick, recipe: Recipe) -> Option<(Fragment, Version)> {
        let current = &self.vet.graph[node].pin()?.version;
        let range = edge.range.as_ref()?;
        let fits = |version: &Version| {
            !range.admits(version) && self.is_compatible(current, version) != (recipe == Recipe::Major)
        };
        let mut fragment = Rc::unwrap_or_clone(self.upgrade(node, pick, fits).ok()?);
        fragment.recipe = fragment.recipe.max(Some(recipe));
        let to = fragment.edits.moves.get(&self.vet.graph[node].key)?.to.clone();
        Some((fragment, to))
    }

    fn upgrade(&self, node: NodeId, pick: Pick, fits: impl Fn(&Version) -> bool) -> Vetted {
        let is_weighed = pick == Pick::Newest && node != self.goal.copy && self.vet.graph.rules().weighs_ancestors;
        let upgrade = if is_weighed {
            self.vet.lightest_upgrade(node, fits)
        } else {
            self.vet.upgrade(node, pick, |release| fits(&release.pin.version))
        };
        upgrade.inspect_err(|obstacle| {
            let first = match obstacle {
                Obstacle::Registry(_) if node != self.goal.copy => &self.unseen_ancestor,
                Obstacle::Registry(_) | Obstacle::TooFresh { .. } => &self.passing,
                _ => return,
            };
            first.borrow_mut().get_or_insert_with(|| obstacle.clone());
        })
    }

    fn is_compatible(&self, a: &Version, b: &Version) -> bool {
        self.vet.graph.ecosystem.is_compatible(a, b)
    }

    /// Why there is no candidate.
    fn obstacle(&self, majors: Majors) -> Obstacle {
        let Goal { copy, pin, .. } = self.goal;
        if let Some(passing) = self.passing.take() {
            return passing;
        }
        let listing = match self.vet.listing(&pin.name) {
            Ok(Some(listing)) if self.vet.missing.borrow().is_empty() => listing,
            unknown => return unknown.err().unwrap_or(Obstacle::Exhausted),
        };
        let mut safe = listing.releases.iter().map(|release| &release.pin).filter(|it| !self.vet.is_target(it));
        let latest = safe.clone().next_back().map(|it| &it.version);
        if latest < Some(&pin.version) {
            let older = safe.rfind(|it| !it.version.is_prerelease()).map(|it| it.version.clone());
            return Obstacle::NoFix { older };
        }
        let graph = self.vet.graph;
        let major = safe
            .find(|it| *it > pin && !it.version.is_prerelease())
            .filter(|it| !self.is_compatible(&it.version, &pin.version));
        if let Some(fix) = major.filter(|_| majors == Majors::Never && !graph[*copy].is_sealed())
            && let Some(edge) = graph.dependents(*copy).find(|edge| !edge.admits(&fix.version))
        {
            return Obstacle::NeedsMajor { fix: fix.clone(), edge: graph.describe(edge) };
        }
        if let Some(fault) = self.unseen_ancestor.take() {
            return fault;
        }
        let reach = if majors == Majors::Never { Tactic::Override } else { Tactic::MajorOverride };
        let fits = |version: &Version| {
            majors == Majors::Propose || major.is_some() || self.is_compatible(version, &pin.version)
        };
        let blocked = (self.upgrade(*copy, Pick::Lowest, fits))
            .and_then(|_| self.release(*copy, Strategy { reach, insist: false, pick: Pick::Lowest }));
        let leap =
            |it: Rc<Fragment>| it.edits.moves.values().map(Move::pin).find(|to| it.edits.leaps.contains(&to.name));
        blocked.map(leap).map_or_else(identity, |leap| leap.map_or(Obstacle::Exhausted, Obstacle::NeedsLeap))
    }

    fn candidate(&self, fragment: &Fragment) -> Candidate {
        let blockers = fragment.blockers.iter().map(|edge| format!("held back because {edge}"));
        let moved = fragment.edits.moved();
        let deprecated =
            fragment.deprecated.iter().filter(|(pin, _)| moved.contains(&pin.name) || pin.name == self.goal.pin.name);
        let deprecated = deprecated.map(|(pin, message)| format!("{pin} is deprecated: {message}"));
        let recipe = if fragment.edits.leaps.is_empty() { fragment.recipe } else { Some(Recipe::Major) };
        let own_move = fragment.edits.moves.get(&self.vet.graph[self.goal.copy].key).filter(|_| recipe.is_none());
        let allowed_major = own_move.filter(|edit| !self.is_compatible(&edit.from.version, &edit.to));
        let allowed_major =
            allowed_major.map(|edit| format!("{} is a new major, which every dependent's range allows", edit.pin()));
        Candidate {
            goal: self.goal.clone(),
            recipe: recipe.unwrap_or(Recipe::Lockfile),
            edits: fragment.edits.clone(),
            remarks: blockers.chain(allowed_major).chain(self.passed_over(&fragment.edits)).chain(deprecated).collect(),
        }
    }

    /// Why the lowest fixed version was not the one taken.
    fn passed_over(&self, edits: &Edits) -> Option<String> {
        let Goal { copy, pin, .. } = self.goal;
        let taken = &edits.moves.get(&self.vet.graph[*copy].key)?.to;
        let listing = self.vet.listing(&pin.name).ok()??;
        let mut fixes = listing.above(&pin.version).iter().filter(|it| !self.vet.is_target(&it.pin));
        let lowest = fixes.find(|it| !it.pin.version.is_prerelease()).filter(|it| it.pin.version < *taken)?;
        let why = match self.vet.replace(*copy, lowest) {
            Err(obstacle) => obstacle.to_string(),
            Ok(_) => lowest.deprecated.as_ref().map(|_| "it is deprecated".to_owned())?,
        };
        Some(format!("passed over {}: {why}", lowest.pin.version))
    }
}
