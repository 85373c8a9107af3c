//! Builds the dependency graph by resolving each name as Node would.

use std::collections::{HashMap, HashSet};

use codegenie_plan::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Pin, Site};
use codegenie_types::{Digest, Ecosystem, Error, NotAssessed, Range, Result};
use serde_json::Value;

use super::sources::Sources;
use super::{lockfile, overrides};
use crate::json::Document;
use crate::json::Object;
use crate::project::without_credentials;
use crate::registry::tarball_path;
use crate::{manifest, spec};

pub(super) fn build(sources: &Sources, lock: &Value) -> Graph {
    build_with_notes(sources, lock).0
}

/// The graph, and a note for each override that has no effect on it.
pub(super) fn build_with_notes(sources: &Sources, lock: &Value) -> (Graph, Vec<String>) {
    let entries = lockfile::entries(lock);
    let own = sources.manifests.iter().map(|(key, manifest)| (key.as_str(), &manifest.value));
    let locked = entries.iter().map(|(key, entry)| (key.as_str(), entry));
    let places: Vec<_> =
        own.chain(locked.filter(|(key, it)| it["link"] != true && !sources.manifests.contains_key(*key))).collect();
    let ids: HashMap<_, _> = places.iter().enumerate().map(|(index, (key, _))| (*key, NodeId(index))).collect();

    let resolve = |from: &str, name: &str| {
        let (key, entry) = lockfile::lookups(from, name).find_map(|key| entries.get_key_value(&key))?;
        ids.get(if entry["link"] == true { entry["resolved"].as_str()? } else { key }).copied()
    };

    let mut edges = Vec::new();
    for (index, (key, fields)) in places.iter().enumerate() {
        let own = sources.manifests.get(*key);
        // npm installs the development dependencies of a linked folder too.
        edges.extend(manifest::dependencies(fields, lockfile::split(key).is_none()).map(|it| {
            let site =
                |section: &&str| Some(Site { file: own?.path.clone(), field: vec![(*section).into(), it.name.into()] });
            let to = resolve(key, it.name);
            let range = spec::wanted(it.name, it.spec).map(|(_, range)| range);
            let sites = it.sections.iter().filter_map(site).collect();
            Edge { from: NodeId(index), to, name: it.name.to_owned(), kind: it.kind, range, sites }
        }));
    }
    let plain =
        |from, to, name: &str, kind, range| Edge { from, to, name: name.to_owned(), kind, range, sites: Vec::new() };
    edges.extend(
        sources.workspaces().map(|(_, name, _)| plain(Graph::ROOT, resolve("", name), name, EdgeKind::Regular, None)),
    );

    let asked_for =
        |from_registry| edges.iter().filter(|it| it.range.is_some() == from_registry).filter_map(|it| it.to).collect();
    let (by_range, by_address): (HashSet<_>, HashSet<_>) = (asked_for(true), asked_for(false));
    let mut nodes = Vec::new();
    for (index, (key, fields)) in places.iter().enumerate() {
        let is_own = sources.manifests.contains_key(*key);
        let origin = if is_own {
            let unnamed = if key.is_empty() { "the project" } else { key };
            Origin::Project { name: fields["name"].as_str().unwrap_or(unnamed).to_owned() }
        } else {
            origin(key, fields, &entries, by_address.contains(&NodeId(index)))
        };
        // A bundle may hold packages that nothing asks for. They still come and go with it.
        if let (Origin::Registry(Locked { pin, sealed: true, .. }), Some((parent, name))) =
            (&origin, lockfile::split(key))
            && let Some(parent) = ids.get(parent).filter(|_| !by_range.contains(&NodeId(index)))
        {
            let exactly = Some(Range::npm(&pin.version.to_string()));
            edges.push(plain(*parent, Some(NodeId(index)), name, EdgeKind::Optional, exactly));
        }
        let fingerprint = if is_own { Digest::ZERO } else { lockfile::fingerprint(fields) };
        let min_runtime = manifest::own_min_runtime(fields, is_own && sources.lock_version >= 3);
        nodes.push(Node { key: (*key).to_owned(), origin, min_runtime, fingerprint });
    }
    let needless = overrides::apply(sources.root(), &nodes, &mut edges);
    (Graph::new(Ecosystem::Npm, nodes, edges), needless)
}

fn origin(key: &str, entry: &Value, entries: &Object, asked_by_address: bool) -> Origin {
    let resolved = entry["resolved"].as_str();
    let host = resolved
        .and_then(|url| url.strip_prefix("https://").or_else(|| url.strip_prefix("http://"))?.split('/').next());
    // A registry's own tarball is that release, however it was asked for.
    let is_release = |pin: &Pin| {
        resolved.is_none_or(|url| host.is_some() && (!asked_by_address || url.ends_with(&tarball_path(pin))))
    };
    match lockfile::pin(key, entry).filter(is_release) {
        Some(pin) => {
            let integrity = entry["integrity"].as_str().filter(|hash| !hash.is_empty()).map(str::to_owned);
            let owners = std::iter::successors(lockfile::split(key), |(parent, _)| lockfile::split(parent));
            let mut owners =
                owners.filter(|(parent, _)| lockfile::split(parent).is_some()).filter_map(|(it, _)| entries.get(it));
            // What the project itself bundles is marked too, but npm installs that like anything else.
            let bundled = lockfile::is_bundled(entry);
            let sealed = owners.any(|owner| {
                owner["hasShrinkwrap"] == true
                    || (bundled && (integrity.is_none() || owner.get("bundleDependencies").is_some()))
            });
            let address = host.and(resolved).map(without_credentials);
            let has_install_script = entry["hasInstallScript"] == true;
            Origin::Registry(Locked { pin, integrity, has_install_script, address, sealed })
        }
        None => Origin::Elsewhere {
            name: entry["name"].as_str().or(lockfile::split(key).map(|(_, name)| name)).unwrap_or(key).to_owned(),
            source: without_credentials(resolved.unwrap_or(key)),
        },
    }
}

pub(super) fn not_assessed(graph: &Graph, lock: &Value) -> Vec<NotAssessed> {
    let why = |(id, node): (NodeId, &Node)| {
        let reason = match &node.origin {
            Origin::Project { .. } => return None,
            Origin::Elsewhere { source, .. } => format!("it comes from {source}, not from the registry"),
            Origin::Registry(_) => {
                let entry = &lock["packages"][&node.key];
                let hides = |edge: &Edge| {
                    let seen = edge.to.map(|to| graph[to].is_sealed());
                    (manifest::bundles(entry, &edge.name) && seen != Some(true))
                        || (entry["hasShrinkwrap"] == true && seen.is_none() && edge.kind == EdgeKind::Regular)
                };
                format!(
                    "it ships its own copy of {}, which the lockfile does not list",
                    graph.dependencies(id).find(|it| hides(it))?.name
                )
            }
        };
        let name = graph.dependents(id).next().filter(|_| node.pin().is_none()).map_or(node.name(), |edge| &edge.name);
        Some(NotAssessed::new(name.to_owned(), reason))
    };
    let unlocked = graph
        .edges()
        .iter()
        .filter(|edge| edge.to.is_none() && edge.kind == EdgeKind::Optional && graph[edge.from].is_project());
    let unlocked =
        unlocked.map(|edge| NotAssessed::new(edge.name.clone(), "it is optional, and not in the lockfile".into()));
    graph.nodes().filter_map(why).chain(unlocked).collect()
}

/// A note on the first dependency that is locked and no longer asked for. `npm ci` does not mind one.
pub(super) fn surplus(sources: &Sources) -> Option<String> {
    sources.manifests.iter().find_map(|(location, manifest)| {
        let wanted: HashSet<_> = manifest::dependencies(&manifest.value, true).map(|it| it.name).collect();
        let entry = &sources.lock.value["packages"][location];
        let stale = manifest::dependencies(entry, true).find(|it| !wanted.contains(it.name))?;
        Some(format!("{} is locked, but {} no longer asks for it; `npm install` drops it", stale.name, manifest.path))
    })
}

/// Finds where the lockfile does not match the manifests, or lacks something that it says is needed.
pub(super) fn check_in_step(sources: &Sources, lock: &Document, graph: &Graph) -> Result<()> {
    let entries = &lock.value["packages"];
    let is_binding = |edge: &&Edge| {
        let from = &graph[edge.from];
        let entry = &entries[&graph[edge.from].key];
        let has_own_copies =
            ["bundleDependencies", "hasShrinkwrap", "optional", "extraneous"].iter().any(|it| entry.get(it).is_some());
        let is_missing = edge.to.is_none() && from.pin().is_some() && !from.is_sealed() && !has_own_copies;
        !edge.kind.is_peer() && (from.is_project() || is_missing)
    };
    let unmet = graph.edges().iter().filter(is_binding).find(|edge| !graph.is_met(edge)).map(|edge| {
        let locked = edge.to.map_or_else(|| "it is not locked".to_owned(), |to| format!("{} is locked", graph[to]));
        format!("{}, but {locked}", graph.describe(edge))
    });
    let Some(how) = unmet else { return Ok(()) };
    let message = format!("{} is out of step with {}: {how}", lock.path, sources.root().path);
    Err(Error::lasting("lockfile.out_of_step", message).with_hint("run `npm install`, and commit the lockfile"))
}
