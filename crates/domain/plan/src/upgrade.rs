use std::collections::{BTreeMap, BTreeSet};

use codegenie_types::{Change, PackageName, Recipe};

use crate::graph::closure;
use crate::{Candidate, Edits, Goal, Graph, Move, Pin, Tried};

/// Everything that is done to one package, and to any that are tied to it. It is what the search keeps or drops, and
/// what a commit holds.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub package: PackageName,
    pub edits: Edits,
    /// The goals that it serves, each with the recipe that its whole candidate took.
    pub goals: Vec<(Goal, Recipe)>,
    /// How many upgrades of the package had failed when this one was planned.
    pub retry: usize,
    remarks: BTreeSet<String>,
}

impl Upgrade {
    /// Regroups candidates by the package that each edit moves, ancestors first.
    pub fn from_candidates(candidates: &[Candidate], graph: &Graph, tried: &Tried) -> Vec<Self> {
        let ties: Vec<_> =
            candidates.iter().flat_map(|it| &it.edits.ties).flat_map(|(a, b)| [(a, b), (b, a)]).collect();
        // A family goes by the name of its first vulnerable member.
        let leader = |package: &PackageName| {
            let family = closure([package], |member| ties.iter().filter(move |tie| tie.0 == member).map(|tie| tie.1));
            let is_vulnerable = |name: &PackageName| candidates.iter().any(|it| it.goal.pin.name == *name);
            family.into_iter().min_by_key(|name| (!is_vulnerable(name), *name)).unwrap_or(package).clone()
        };
        let parts = candidates.iter().flat_map(|candidate| {
            let moved = candidate.edits.moved();
            // Remarks go with the vulnerable package if it moves itself, and else with the first that does.
            let subject = moved.get(&candidate.goal.pin.name).or(moved.first()).cloned();
            moved.into_iter().map(move |package| Self {
                edits: candidate.edits.of(&package),
                goals: vec![(candidate.goal.clone(), candidate.recipe)],
                remarks: candidate.remarks.iter().filter(|_| subject.as_ref() == Some(&package)).cloned().collect(),
                retry: tried.failures(&leader(&package)),
                package: leader(&package),
            })
        });
        let mut upgrades = Self::by_package(parts);
        let depth = |key: &String| graph.find(key).map(|id| graph.ancestors(id).len());
        upgrades.sort_by_cached_key(|upgrade| {
            (upgrade.edits.moves.keys().filter_map(depth).min(), upgrade.package.clone())
        });
        upgrades
    }

    /// One for each package, in the order of their first appearance.
    pub fn by_package(upgrades: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged = Vec::<Self>::new();
        let mut places = BTreeMap::new();
        for upgrade in upgrades {
            let place = *places.entry(upgrade.package.clone()).or_insert(merged.len());
            match merged.get_mut(place) {
                Some(known) => {
                    known.edits.merge(&upgrade.edits);
                    known.goals.extend(upgrade.goals);
                    known.retry = known.retry.max(upgrade.retry);
                    known.remarks.extend(upgrade.remarks);
                }
                None => merged.push(upgrade),
            }
        }
        merged
    }

    /// The part of `upgrades` that still makes sense on `graph`, when others that they were planned with are gone.
    pub fn applicable(upgrades: &[&Self], graph: &Graph) -> Vec<Self> {
        let mut upgrades: Vec<_> = upgrades.iter().copied().cloned().collect();
        loop {
            let all: Edits = upgrades.iter().map(|upgrade| &upgrade.edits).collect();
            for upgrade in &mut upgrades {
                upgrade.edits.overrides.retain(|(parent, _), _| graph.has(parent));
                upgrade.edits.moves.retain(|key, edit| {
                    let Some(node) = graph.find(key).filter(|node| graph[*node].pin() == Some(&edit.from)) else {
                        return false;
                    };
                    let mut dependents = graph.dependents(node).peekable();
                    dependents.peek().is_none() || dependents.any(|edge| all.lets_in(graph, edge, &edit.to))
                });
            }
            upgrades.retain(|upgrade| !upgrade.edits.moves.is_empty());
            if upgrades.iter().map(|upgrade| upgrade.edits.moves.len()).sum::<usize>() == all.moves.len() {
                return upgrades;
            }
        }
    }

    /// Those of the package itself, and not of the packages that are tied to it.
    pub fn own_moves(&self) -> impl Iterator<Item = &Move> {
        self.edits.moves.values().filter(|it| it.from.name == self.package)
    }

    pub fn shares_a_goal(&self, other: &Self) -> bool {
        self.goals.iter().any(|(own, _)| other.goals.iter().any(|(goal, _)| own.pin == goal.pin))
    }

    /// The versions that it moves to.
    pub fn pins(&self) -> impl Iterator<Item = Pin> {
        self.edits.moves.values().map(Move::pin)
    }

    pub fn recipe(&self) -> Recipe {
        let for_another = self.goals.iter().all(|(goal, _)| goal.pin.name != self.package);
        match (self.edits.crosses_major(), self.edits.overrides.is_empty(), self.edits.raises.is_empty()) {
            (true, ..) => Recipe::Major,
            (_, false, _) => Recipe::Override,
            _ if for_another => Recipe::Ancestor,
            (.., false) => Recipe::Range,
            _ => Recipe::Lockfile,
        }
    }

    pub fn change(&self) -> Change {
        Change::new(
            self.package.to_string(),
            self.recipe(),
            self.edits.describe(),
            self.remarks.iter().cloned().collect(),
        )
    }
}
