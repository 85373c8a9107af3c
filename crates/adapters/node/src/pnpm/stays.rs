//! Keeps each dependency that a fix does not move at its version. Whenever pnpm resolves a project again, it hands
//! some of them the highest version that is locked for any other package.

use std::collections::BTreeMap;

use codegenie_plan::{Edge, Graph, Pin};

use super::Pnpm;
use crate::indented::Outline;
use crate::spec;
use crate::store::Choice;

/// Overrides that are only for pnpm's eyes, by their keys.
pub(super) struct Stays(BTreeMap<String, String>);

impl Stays {
    pub(super) fn new(project: &Pnpm, graph: &Graph, choice: &Choice) -> Self {
        let stay = |edge: &Edge| {
            let current = graph[edge.to?].pin().filter(|pin| choice.moved(pin).is_none())?;
            let parent = graph[edge.from].pin().filter(|pin| !names_a_workspace(project, pin))?;
            let key = format!("{parent}>{}", edge.name);
            // An override rewrites a peer's range too, and the lockfile records that.
            let is_peer = graph.dependencies(edge.from).any(|it| it.name == edge.name && it.kind.is_peer());
            (!is_peer && has_rival(graph, choice, edge, current) && !project.lock.overrides.contains_key(&key))
                .then(|| (key, spec::asking(&edge.name, &current.name, &current.version)))
        };
        Self(graph.edges().iter().filter_map(stay).collect())
    }

    pub(super) fn overrides(&self) -> &BTreeMap<String, String> {
        &self.0
    }

    /// Takes them out of the lockfile that pnpm wrote with them.
    pub(super) fn release(&self, lockfile: &mut Outline) {
        if let Some(overrides) = lockfile.child_mut("overrides") {
            overrides.children.retain(|it| !self.0.contains_key(&*it.key()));
        }
    }
}

/// An override under it could then reach that workspace too.
fn names_a_workspace(project: &Pnpm, pin: &Pin) -> bool {
    project.sources.manifests.values().any(|it| it.value["name"] == pin.name.as_str())
}

/// Whether the edge admits both its `current` release and another that pnpm is offered.
fn has_rival(graph: &Graph, choice: &Choice, edge: &Edge, current: &Pin) -> bool {
    let locked = graph.copies(&current.name).iter().filter_map(|copy| graph[*copy].pin());
    let mut others = locked.chain(&choice.edits.vetted).filter(|it| it.name == current.name && *it != current);
    edge.admits(&current.version) && others.any(|other| edge.admits(&other.version))
}
