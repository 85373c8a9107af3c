//! The root manifest's `overrides`: which edges they govern, and how to add one.

use std::collections::{BTreeSet, HashSet};

use codegenie_plan::{Edge, Graph, Node, NodeId, Override, Pin, Site};
use codegenie_types::{Ecosystem, Range};
use serde_json::{Value, json};

use crate::json::Document;
use crate::{manifest, spec};

/// Gives each governed edge the override's range, and the override as the place to raise it.
///
/// Returns a note for each override that can go, because what is locked would do without it.
pub(super) fn apply(root: &Document, nodes: &[Node], edges: &mut [Edge]) -> Vec<String> {
    let mut needless = Vec::new();
    if !root.value["overrides"].is_object() {
        return needless;
    }
    let declared = Graph::new(Ecosystem::Npm, nodes.to_vec(), edges.to_vec());
    // Breadth first, so that a more deeply scoped rule comes later and wins.
    let mut rules = vec![(&root.value["overrides"], vec!["overrides".to_owned()], None::<HashSet<NodeId>>)];
    while !rules.is_empty() {
        for (set, field, scope) in std::mem::take(&mut rules) {
            for (key, rule) in set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".") {
                let (name, selector) = spec::split_name(key);
                let selector = Range::npm(selector);
                let governed = declared.edges().iter().enumerate().filter(|(_, edge)| {
                    edge.name == name
                        && scope.as_ref().is_none_or(|scope| scope.contains(&edge.from))
                        && edge.range.as_ref().is_none_or(|range| range.overlaps(&selector))
                });
                let field = [&field[..], std::slice::from_ref(key)].concat();
                let own = rule.as_str().map(|spec| (spec, field.clone()));
                let own = own.or_else(|| Some((rule["."].as_str()?, [&field[..], &[".".to_owned()]].concat())));
                if let Some((spec, sites)) = own.and_then(|(spec, field)| dereference(root, spec, field)) {
                    for (index, _) in governed.clone() {
                        govern(&mut edges[index], spec, &sites);
                    }
                    let would_do =
                        |edge: &Edge| edge.to.is_none() || (declared.is_met(edge) && is_same_package(edge, nodes));
                    if governed.clone().all(|(_, edge)| would_do(edge)) {
                        let why = if governed.clone().next().is_none() {
                            "nothing needs the package there any more"
                        } else {
                            "every dependent accepts the locked version"
                        };
                        needless.push(format!("{} in {} can go: {why}", field.join("."), root.path));
                    }
                }
                if rule.is_object() {
                    rules.push((rule, field, Some(declared.descendants(governed.filter_map(|(_, edge)| edge.to)))));
                }
            }
        }
    }
    needless
}

/// Whether the edge got the package that it names, and not a fork that an override put in its place.
fn is_same_package(edge: &Edge, nodes: &[Node]) -> bool {
    edge.range.is_some() && edge.to.and_then(|to| nodes[to.0].pin()).is_some_and(|pin| pin.name.as_str() == edge.name)
}

/// An override's specifier and where it is written, which for `$name` is that direct dependency.
fn dereference<'a>(root: &'a Document, spec: &'a str, field: Vec<String>) -> Option<(&'a str, Vec<Site>)> {
    let site = |field| Site { file: root.path.clone(), field };
    let Some(name) = spec.strip_prefix('$') else {
        return (!matches!(spec, "" | "*")).then(|| (spec, vec![site(field)]));
    };
    let direct = manifest::dependencies(&root.value, true).find(|it| it.name == name)?;
    Some((direct.spec, direct.sections.iter().map(|section| site(vec![(*section).into(), name.into()])).collect()))
}

fn govern(edge: &mut Edge, spec: &str, sites: &[Site]) {
    edge.range = spec::wanted(&edge.name, spec).map(|(_, range)| range);
    // npm insists that an override of a direct dependency repeats its range, so the two are raised together.
    edge.sites.retain(|_| edge.from == Graph::ROOT);
    edge.sites.extend(sites.iter().cloned());
}

/// Adds `"parent": {"name": "^version"}` to the root manifest.
pub(super) fn add(root: &mut Value, graph: &Graph, parent: &Pin, name: &str, edit: &Override) {
    let parents = graph.copies(&parent.name);

    // A rule reaches everything below every copy of the parent. Where that holds other versions, it names its own.
    let below = graph.descendants(parents.iter().copied());
    let range = edit.range();
    let mut governed = graph.edges().iter().filter(|edge| edge.name == name && below.contains(&edge.from));
    let is_bystander = |pin: &Pin| *pin != edit.from && !range.admits(&pin.version);
    let has_bystander = governed.any(|edge| edge.to.and_then(|to| graph[to].pin()).is_some_and(is_bystander));
    // npm 10 matches a rule against what it has made of an edge, and drops one that does not match its own result.
    let selector = Range::npm(&format!("{} || {range}", edit.from.version));
    let key = if has_bystander { format!("{name}@{selector}") } else { name.to_owned() };
    let spec = spec::asking(name, &edit.from.name, &range);

    // npm goes by the nearest rule for the parent, so where the parent has one already, the new one goes inside it.
    let into_parent =
        parents.iter().filter(|id| graph[**id].pin() == Some(parent)).flat_map(|id| graph.dependents(*id));
    let rule_of = |edge: &Edge| {
        let field = edge.sites.iter().map(|site| &site.field[..]).rfind(|field| field[0] == "overrides");
        field.map_or_else(
            || vec!["overrides".to_owned(), edge.name.clone()],
            |field| field.strip_suffix(&[".".to_owned()]).unwrap_or(field).to_vec(),
        )
    };
    let rules: BTreeSet<_> = into_parent.map(rule_of).collect();

    // npm heeds neither of two rules that lead to one copy. A rule for every parent does, if it changes nothing for others.
    let mut matching =
        graph.edges().iter().filter(|it| it.name == name && it.range.as_ref().is_none_or(|it| it.overlaps(&selector)));
    let is_harmless = |edge: &Edge| {
        let has_it = edge.to.and_then(|to| graph[to].pin()).is_some_and(|pin| range.admits(&pin.version));
        edge.from != Graph::ROOT && (has_it || graph[edge.from].name() == parent.name.as_str())
    };
    if rules.len() > 1 && matching.all(is_harmless) {
        *slot(root, &["overrides".to_owned(), format!("{name}@{selector}")]) = spec.into();
        return;
    }
    for rule in rules {
        *slot(root, &[rule, vec![key.clone()]].concat()) = spec.as_str().into();
    }
}

/// The place that `field` leads to, made if need be. A rule that was only a specifier keeps it under `"."`.
pub(super) fn slot<'a>(root: &'a mut Value, field: &[String]) -> &'a mut Value {
    field.iter().fold(root, |value, key| {
        if !value.is_object() {
            *value = value.as_str().map_or_else(|| json!({}), |own| json!({".": own}));
        }
        &mut value[key]
    })
}
