//! Describes the locked releases that the registry does not list. pnpm looks up every package whenever it resolves a
//! project again. It would drop an optional one that it does not find, and give up over any other.

use std::collections::BTreeMap;

use codegenie_plan::{EdgeKind, Graph, Locked, NodeId, Pin};
use codegenie_ports::Published;
use serde_json::{Value, json};

use crate::{json, spec};

/// A manifest for each, by what the lockfile says of it.
pub(super) fn manifests(graph: &Graph, published: &Published) -> BTreeMap<Pin, Value> {
    let locked = graph.nodes().filter_map(|(id, node)| Some((id, node.locked()?)));
    let unlisted = locked.filter(|(_, it)| !published.contains_key(&it.pin));
    unlisted.map(|(id, it)| (it.pin.clone(), manifest(graph, id, it))).collect()
}

fn manifest(graph: &Graph, id: NodeId, locked: &Locked) -> Value {
    let mut manifest = json!({"dist": {"integrity": locked.integrity}});
    for edge in graph.dependencies(id) {
        let exact = || edge.to.and_then(|to| graph[to].pin()).map(|it| spec::asking(&edge.name, &it.name, &it.version));
        let (section, spec) = match edge.kind {
            EdgeKind::Peer | EdgeKind::OptionalPeer => {
                ("peerDependencies", edge.range.as_ref().map(ToString::to_string))
            }
            EdgeKind::Optional => ("optionalDependencies", exact()),
            _ => ("dependencies", exact()),
        };
        if let Some(spec) = spec {
            *json::slot(&mut manifest, &[section, &edge.name]) = spec.into();
        }
        if edge.kind == EdgeKind::OptionalPeer {
            *json::slot(&mut manifest, &["peerDependenciesMeta", &edge.name, "optional"]) = true.into();
        }
    }
    manifest
}
