use std::collections::{BTreeSet, HashMap, HashSet};

use codegenie_types::PackageName;

use crate::graph::closure;
use crate::{Edge, Graph, Node};

/// How two graphs of one project differ.
pub struct Delta<'a> {
    pub before: &'a Graph,
    pub after: &'a Graph,
    changed: BTreeSet<&'a str>,
}

impl<'a> Delta<'a> {
    pub fn between(before: &'a Graph, after: &'a Graph) -> Self {
        let differs_in = |other: &Graph, node: &Node| {
            !node.is_project() && other.find(&node.key).is_none_or(|id| other[id].fingerprint != node.fingerprint)
        };
        let gone = before.nodes().filter(|(_, node)| differs_in(after, node));
        let new = after.nodes().filter(|(_, node)| differs_in(before, node));
        Self { before, after, changed: gone.chain(new).map(|(_, node)| node.key.as_str()).collect() }
    }

    /// The keys of the entries that were added, removed or altered.
    pub fn changed(&self) -> &BTreeSet<&'a str> {
        &self.changed
    }

    /// The changed entries as they are now.
    pub fn arrivals(&self) -> impl Iterator<Item = &'a Node> {
        self.changed.iter().filter_map(|key| Some(&self.after[self.after.find(key)?]))
    }

    /// The changed entries that follow from moving `moved`: their copies, what those needed or need now, and so on.
    ///
    /// It goes by package and not by place, because a package manager hoists and dedupes whatever it touches.
    pub fn traced_to(&self, moved: &BTreeSet<PackageName>) -> HashSet<&'a str> {
        let mut keys = HashMap::<&str, Vec<&'a str>>::new();
        let mut needs = HashMap::<&str, Vec<&str>>::new();
        for graph in [self.before, self.after] {
            let passes_on = |node: &Node| self.changed.contains(node.key.as_str()) || graph.rules().has_features;
            for (id, _) in graph.nodes().filter(|(_, node)| passes_on(node)) {
                keys.entry(graph[id].name()).or_default().push(&graph[id].key);
                let children = graph.dependencies(id).filter_map(|edge| edge.to).map(|child| graph[child].name());
                needs.entry(graph[id].name()).or_default().extend(children);
                // A bundle changes as a whole, also below those of its packages that stay as they were.
                if graph[id].is_sealed() {
                    needs.entry(graph[graph.owner(id)].name()).or_default().push(graph[id].name());
                }
            }
        }
        let names =
            closure(moved.iter().map(PackageName::as_str), |name| needs.get(name).into_iter().flatten().copied());
        names
            .into_iter()
            .filter_map(|name| keys.get(name))
            .flatten()
            .copied()
            .filter(|key| self.changed.contains(key))
            .collect()
    }

    /// The edges that are unmet now and were not before. That includes an optional package that was dropped, which
    /// no test on this platform would miss.
    pub fn broken_edges(&self) -> impl Iterator<Item = &'a Edge> {
        let (before, after) = (self.before, self.after);
        let already: HashSet<_> = (before.edges().iter().filter(|edge| !before.is_met(edge)))
            .map(|edge| (before[edge.from].name(), edge.name.as_str()))
            .collect();
        let was_present = move |edge: &Edge| {
            let from = before.find(&after[edge.from].key);
            from.is_some_and(|from| before.dependencies(from).any(|old| old.name == edge.name && old.to.is_some()))
        };
        after.edges().iter().filter(move |edge| {
            let dropped = edge.to.is_none() && !edge.kind.is_peer() && was_present(edge);
            dropped || (!after.is_met(edge) && !already.contains(&(after[edge.from].name(), edge.name.as_str())))
        })
    }
}
