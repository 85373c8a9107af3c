//! Plans many findings together.
//!
//! A wave is what can be locked at once. The lighter recipes go first, and the caller plans again on the result, so
//! that no override is written for a parent which another fix was about to replace.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashSet};

use codegenie_types::Recipe;

use crate::graph::closure;
use crate::tried::Tried;
use crate::{Candidate, Goal, Majors, Need, Needs, NodeId, Pin, Planner, Scan};

/// Runs `plan` on every item, so that one round of fetching serves them all.
pub fn for_each<T, R>(
    items: impl IntoIterator<Item = T>,
    plan: impl Fn(T) -> Result<R, Needs>,
) -> Result<Vec<R>, Needs> {
    let (mut results, mut needs) = (Vec::new(), Needs::new());
    for item in items {
        match plan(item) {
            Ok(result) => results.push(result),
            Err(more) => needs.extend(more),
        }
    }
    if needs.is_empty() { Ok(results) } else { Err(needs) }
}

impl Planner<'_> {
    /// For each copy, the best candidate that clears it of all its `targets`. A package with a copy that has none is
    /// left out.
    pub fn whole_fix(&self, targets: &Scan, tried: &Tried) -> Result<Vec<Candidate>, Needs> {
        let plans =
            for_each(targets.goals(), |goal| Ok(self.plan(&goal, Majors::Propose, tried)?.map_err(|_| goal.pin.name)))?;
        let stuck: HashSet<_> = plans.iter().filter_map(|plan| plan.as_ref().err().cloned()).collect();
        Ok(plans.into_iter().flatten().filter(|candidate| !stuck.contains(&candidate.goal.pin.name)).collect())
    }

    /// For each copy, the candidate that clears it of the most `targets`, and any major that clears it of more.
    pub fn candidates(&self, targets: &Scan, tried: &Tried) -> Result<Vec<Candidate>, Needs> {
        let options = for_each(targets.goals(), |goal| {
            let minor = self.most_of(&goal, Majors::Never, tried, 0)?;
            let cleared = minor.as_ref().map_or(0, |candidate| candidate.goal.advisories.len());
            let major =
                if self.policy.allow_major { self.most_of(&goal, Majors::Propose, tried, cleared)? } else { None };
            Ok([minor, major])
        })?;
        Ok(options.into_iter().flatten().flatten().collect())
    }

    /// The next candidates that remove as many `targets` as can be. Empty when nothing more can go.
    pub fn wave(&self, targets: &Scan, tried: &Tried) -> Result<Vec<Candidate>, Needs> {
        let mut candidates = self.candidates(targets, tried)?;
        self.keep_worthwhile(&mut candidates, targets);

        let tier =
            |candidate: &Candidate| match (candidate.edits.overrides.is_empty(), candidate.recipe == Recipe::Major) {
                (true, false) => 0,
                (true, true) => 1,
                // A major upgrade may be about to replace the parent, and an override by name would outlive that.
                (false, false) => 2 * u8::from(self.policy.allow_major),
                (false, true) => 3,
            };
        let first = candidates.iter().map(tier).min();
        candidates.retain(|candidate| Some(tier(candidate)) == first);
        Ok(self.without_premature_overrides(candidates))
    }

    /// The candidate that clears the most of the goal's advisories, if that is more than `at_least`.
    fn most_of(&self, goal: &Goal, majors: Majors, tried: &Tried, at_least: usize) -> Result<Option<Candidate>, Needs> {
        let listing = self.catalog.get(&goal.pin.name).ok_or_else(|| [Need::Listing(goal.pin.name.clone())])?;
        let cleared_by = |pin: &Pin| -> Vec<_> {
            (0..goal.advisories.len())
                .filter(|index| !goal.advisories[*index].affects(&pin.name, &pin.version))
                .collect()
        };
        let later = listing.above(&goal.pin.version).iter().filter(|release| !release.pin.version.is_prerelease());
        // All of them can go even when no version is clear of all, if an ancestor drops the package.
        let subsets = later.map(|release| cleared_by(&release.pin)).chain([(0..goal.advisories.len()).collect()]);
        let subsets: BTreeSet<_> = subsets.filter(|it| it.len() > at_least).map(|it| (Reverse(it.len()), it)).collect();

        for (_, subset) in subsets {
            let advisories = subset.iter().map(|index| goal.advisories[*index].clone()).collect();
            let goal = Goal { copy: goal.copy, pin: goal.pin.clone(), advisories };
            if let Ok(candidate) = self.plan(&goal, majors, tried)? {
                return Ok(Some(candidate));
            }
        }
        Ok(None)
    }

    /// A finding goes only with its last copy. Where one must stay, the others are worth moving only at runtime.
    fn keep_worthwhile(&self, candidates: &mut Vec<Candidate>, targets: &Scan) {
        let cleared = candidates
            .iter()
            .flat_map(|it| it.goal.advisories.iter().map(|advisory| (it.goal.copy, advisory.id.clone())));
        let cleared: HashSet<_> = cleared.collect();
        let stuck = targets.filter(|copy| !cleared.contains(&(copy.node, copy.advisory.id.clone())));
        candidates.retain(|Candidate { goal, .. }| {
            !self.graph.is_dev(goal.copy)
                || goal.advisories.iter().any(|it| it.malware || !stuck.has(&it.id, &goal.pin.name))
        });
    }

    /// Holds back an override until its parent is sure to stay: reachable without passing a package that moves.
    fn without_premature_overrides(&self, mut candidates: Vec<Candidate>) -> Vec<Candidate> {
        let graph = self.graph;
        let copies = |pin: &Pin| {
            graph.copies(&pin.name).iter().copied().filter(|id| graph[*id].pin() == Some(pin)).collect::<Vec<_>>()
        };
        let moved_by =
            |candidate: &Candidate| candidate.edits.moves.keys().filter_map(|key| graph.find(key)).collect::<Vec<_>>();
        candidates.sort_by_cached_key(|candidate| {
            let depth = moved_by(candidate).into_iter().map(|id| graph.ancestors(id).len()).min();
            (!candidate.edits.overrides.is_empty(), depth)
        });
        let mut moving = HashSet::<NodeId>::new();
        candidates.retain(|candidate| {
            let own = graph.nodes().filter(|(_, node)| node.is_project()).map(|(id, _)| id);
            let children =
                |id| graph.dependencies(id).filter_map(|edge| edge.to).filter(|child| !moving.contains(child));
            let is_ready = candidate.edits.overrides.is_empty() || {
                let staying = closure(own, children);
                candidate.edits.overrides.keys().all(|(parent, _)| copies(parent).iter().any(|id| staying.contains(id)))
            };
            moving.extend(moved_by(candidate).into_iter().filter(|_| is_ready));
            is_ready
        });
        candidates
    }
}
