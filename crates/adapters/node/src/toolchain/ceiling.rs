//! The last Node on which a project's locked packages work. Few of them say so in their `engines`.

use std::collections::HashSet;

use codegenie_plan::{Graph, NodeId};
use codegenie_ports::Sourced;
use codegenie_types::Range;

/// A package, some of its versions, and the last long-term major of Node for those.
type Ceiling = (&'static str, &'static str, u64);

/// Addons, and the headers that most others are written with. They compile only against the V8 of their day, and no
/// build for a later one was published.
const ADDONS: [Ceiling; 8] = [
    ("nan", "<2.13.0", 10),
    ("nan", "<2.14.1", 12),
    ("nan", "<2.17.0", 16),
    ("node-sass", "<4.12.0", 10),
    ("node-sass", "<4.14.0", 12),
    ("node-sass", "<6.0.0", 14),
    ("node-sass", "<8.0.0", 16),
    ("node-sass", "<9.0.0", 18),
];

/// It hashes with MD4, which the OpenSSL of Node 17 no longer offers.
const BUNDLERS: [Ceiling; 1] = [("webpack", "<4.47.0 || >=5.0.0 <5.61.0", 16)];

/// That Node, if the project has `asked` for none or for a range without an end. A bundler counts if the project `is_built`.
pub(crate) fn lowered(asked: Option<Sourced<String>>, graph: &Graph, is_built: bool) -> Option<Sourced<String>> {
    let ceilings = ADDONS.iter().chain(BUNDLERS.iter().filter(|_| is_built));
    let reached = ceilings.filter_map(|&(name, versions, major)| {
        let (_, pin) = graph.pins().find(|(id, pin)| {
            pin.name.as_str() == name && Range::npm(versions).admits(&pin.version) && is_required(graph, *id)
        })?;
        Some((major, pin))
    });
    let Some((major, pin)) = reached.min() else { return asked };
    let leaves_room = |asked: &Sourced<String>| {
        let range = Range::npm(&asked.value);
        range.overlaps(&Range::npm(">=1000")) && range.overlaps(&Range::npm(&major.to_string()))
    };
    if asked.as_ref().is_none_or(leaves_room) {
        return Some(Sourced::new(major.to_string(), format!("the lockfile's {pin}")));
    }
    asked
}

/// Whether an install fails without it. An optional addon, such as fsevents, may fail to compile.
fn is_required(graph: &Graph, package: NodeId) -> bool {
    let mut pending = vec![package];
    let mut seen = HashSet::new();
    while let Some(id) = pending.pop() {
        if graph[id].is_project() {
            return true;
        }
        let dependents = graph.dependents(id).filter(|edge| !edge.kind.is_optional()).map(|edge| edge.from);
        pending.extend(dependents.filter(|from| seen.insert(*from)));
    }
    false
}
