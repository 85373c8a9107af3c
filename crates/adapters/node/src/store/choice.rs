//! Which version each dependency gets under a plan.

use codegenie_plan::{Edits, Graph, Move, Pin};
use codegenie_types::{PackageName, Range};

use super::Asker;

pub(crate) struct Choice<'a> {
    /// From before the edits.
    pub graph: &'a Graph,
    pub edits: &'a Edits,
}

impl Choice<'_> {
    pub(crate) fn moved(&self, pin: &Pin) -> Option<Pin> {
        self.edits.moves.get(&pin.to_string()).map(Move::pin)
    }

    /// In order: what it had or where that moves to, a version that the plan vetted, and one that is locked.
    ///
    /// `current` is what it has now. Without that, it goes by what other versions of the `asker` have.
    pub(crate) fn pin(
        &self,
        asker: &Asker,
        name: &str,
        wanted: &(PackageName, Range),
        current: Option<&Pin>,
    ) -> Option<Pin> {
        let (graph, (package, range)) = (self.graph, wanted);
        let fits = |pin: &Pin| pin.name == *package && range.admits(&pin.version);
        let askers = match asker.location {
            Some(location) => Vec::from_iter(graph.find(location)),
            None => asker.name.parse().map(|name| graph.copies(&name).to_vec()).unwrap_or_default(),
        };
        let edges = askers.into_iter().flat_map(|id| graph.dependencies(id)).filter(|edge| edge.name == name);
        let had: Vec<_> =
            current.map_or_else(|| edges.filter_map(|edge| graph[edge.to?].pin()).collect(), |it| vec![it]);
        let kept = had.iter().copied().filter(|pin| fits(pin)).max();

        let follows = had.iter().map(|pin| self.moved(pin).unwrap_or_else(|| (*pin).clone())).filter(fits).max();
        let vetted = || self.edits.vetted.iter().find(|pin| fits(pin) && Some(*pin) > kept);
        let locked = graph.copies(package).iter().filter_map(|id| graph[*id].pin()).filter(|pin| fits(pin));
        follows.or_else(|| {
            vetted().or(kept).or_else(|| locked.max_by_key(|pin| (self.moved(pin).is_none(), *pin))).cloned()
        })
    }
}
