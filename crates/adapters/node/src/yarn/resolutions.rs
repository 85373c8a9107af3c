//! The root manifest's `resolutions`.

use std::collections::{HashMap, HashSet};

use codegenie_plan::{Graph, Override, Pin, Site};
use codegenie_types::Range;

use super::Kind;
use super::kind;
use super::table::Table;
use crate::json::{Document, strings};
use crate::spec;
use crate::store::{Only, Parents, Rule};

pub(super) fn rules(root: &Document, table: &Table) -> Vec<Rule> {
    let rule = |(pattern, spec): (&str, &str)| {
        let steps = steps(pattern);
        let (name, only) = spec::split_name(steps.last()?);
        let parents = match (&steps[..], table.kind) {
            ([_], _) | (["**", _], Kind::Classic) => Parents::Any,
            ([.., top, "**", _], Kind::Classic) => Parents::Among(descendants(top, table)),
            ([.., parent, _], Kind::Classic) | ([parent, _], Kind::Berry { .. }) if *parent != "**" => {
                let (parent, version) = spec::split_name(parent);
                Parents::One(
                    parent.to_owned(),
                    Range::npm(kind::without_parameters(version).trim_start_matches("npm:")),
                )
            }
            _ => return None,
        };
        let is_void = match table.kind {
            // It takes a range or an address, and warns of anything else.
            Kind::Classic => !spec.starts_with("npm:") && spec::wanted(name, spec).is_some_and(|it| it.1.is_tag()),
            // Before 4, it compares the pattern with the range as that was written, which has no `npm:`.
            Kind::Berry { format } => format < 7 && only.starts_with("npm:"),
        };
        if is_void {
            return None;
        }
        let only = match only.trim_start_matches("npm:") {
            "" => Only::Overlapping(Range::npm("")),
            only => Only::Spelled(only.to_owned()),
        };
        let home = site(root, pattern);
        Some(Rule {
            sites: vec![home.clone()],
            home: Some(home),
            parents,
            name: name.to_owned(),
            only,
            spec: spec.to_owned(),
        })
    };
    strings(&root.value["resolutions"]).filter_map(rule).collect()
}

/// Whether Yarn 1 applies a rule by a package's whole path, which only its lockfile can show.
pub(super) fn depends_on_path(rule: &Rule) -> bool {
    let pattern = rule.home.as_ref().and_then(|home| home.field.last());
    pattern.is_some_and(|pattern| !matches!(steps(pattern)[..], [_] | ["**", _] | ["**", _, _]))
}

pub(super) fn new_site(
    root: &Document,
    kind: Kind,
    graph: &Graph,
    (parent, name): &(Pin, String),
    edit: &Override,
) -> Result<Site, String> {
    let copies = || graph.copies(&parent.name).iter().copied();
    // Berry would want the parent's address spelled out too.
    let has_address = copies().any(|id| graph[id].locked().is_some_and(|it| it.address.is_some()));
    if kind != Kind::Classic && !has_address {
        return Ok(site(root, &format!("{}@npm:{}/{name}", parent.name, parent.version)));
    }
    let mut governed =
        copies().flat_map(|id| graph.dependencies(id)).filter(|edge| edge.name == *name && !edge.kind.is_peer());
    let is_harmed =
        |pin: &Pin| pin.version > edit.to || !graph.ecosystem.is_compatible(&pin.version, &edit.from.version);
    match governed.find(|edge| edge.to.and_then(|to| graph[to].pin()).is_some_and(is_harmed)) {
        Some(edge) => Err(format!("a resolution would reach every {}, and {}", parent.name, graph.describe(edge))),
        None => Ok(site(root, &format!("{}{}/{name}", if kind == Kind::Classic { "**/" } else { "" }, parent.name))),
    }
}

fn site(root: &Document, pattern: &str) -> Site {
    Site { file: root.path.clone(), field: vec!["resolutions".to_owned(), pattern.to_owned()] }
}

/// `**/@s/p@1/a` as `**`, `@s/p@1` and `a`.
fn steps(pattern: &str) -> Vec<&str> {
    let mut steps = Vec::new();
    let mut rest = pattern;
    while let Some((at, _)) = rest.match_indices('/').nth(usize::from(rest.starts_with('@'))) {
        steps.push(&rest[..at]);
        rest = &rest[at + 1..];
    }
    steps.push(rest);
    steps
}

/// The names of `top` and of all that it leads to.
fn descendants(top: &str, table: &Table) -> HashSet<String> {
    let mut needs = HashMap::<_, Vec<_>>::new();
    for record in &table.records {
        needs
            .entry(spec::split_name(record.key()).0)
            .or_default()
            .extend(record.needs.iter().map(|(name, ..)| name.as_str()));
    }
    let mut names = HashSet::new();
    let mut pending = vec![top];
    while let Some(name) = pending.pop() {
        pending.extend(needs.remove(name).into_iter().flatten());
        names.insert(name.to_owned());
    }
    names
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_a_pattern_between_packages() {
        assert_eq!(steps("@s/a"), ["@s/a"]);
        assert_eq!(steps("**/p/a@^1"), ["**", "p", "a@^1"]);
        assert_eq!(steps("@s/p@npm:1.0.0/@s/a@npm:^2"), ["@s/p@npm:1.0.0", "@s/a@npm:^2"]);
    }
}
