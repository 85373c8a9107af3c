//! The root manifest's `overrides`, as npm hands them down from each package to those that it needs.

use std::collections::HashSet;
use std::iter::successors;

use codegenie_types::Range;
use serde_json::Value;

use super::package::Want;
use crate::{manifest, spec};

/// The last rule that matched on the way to a package. Those nested in it are in force there, and those around it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Scope(usize);

impl Scope {
    pub(super) const TOP: Self = Self(0);
}

#[derive(Default)]
struct Rule<'a> {
    key: &'a str,
    name: &'a str,
    selector: Option<Range>,
    /// `None` for one that only holds others.
    spec: Option<&'a str>,
    outer: Option<Scope>,
    nested: Vec<Scope>,
}

pub(super) struct Rules<'a> {
    all: Vec<Rule<'a>>,
    names: HashSet<&'a str>,
}

impl<'a> Rules<'a> {
    pub(super) fn of(root: &'a Value) -> Self {
        let mut all = vec![Rule::default()];
        let mut pending = vec![(Scope::TOP, &root["overrides"])];
        while let Some((outer, set)) = pending.pop() {
            for (key, rule) in set.as_object().into_iter().flatten().filter(|(key, _)| *key != ".") {
                let (name, selector) = spec::split_name(key);
                let selector = (!matches!(selector, "" | "*")).then(|| Range::npm(selector));
                let written = rule.as_str().or(rule["."].as_str()).filter(|it| !matches!(*it, "" | "*"));
                let spec = match written.and_then(|it| it.strip_prefix('$')) {
                    Some(direct) => manifest::dependencies(root, true).find(|it| it.name == direct).map(|it| it.spec),
                    None => written,
                };
                let scope = Scope(all.len());
                all.push(Rule { key, name, selector, spec, outer: Some(outer), nested: Vec::new() });
                all[outer.0].nested.push(scope);
                pending.push((scope, rule));
            }
        }
        Self { names: all.iter().map(|rule| rule.name).collect(), all }
    }

    /// The scope of what a package in `scope` gets for `want`.
    pub(super) fn follow(&self, scope: Scope, want: Want) -> Scope {
        if !self.names.contains(want.name) {
            return scope;
        }
        let range = spec::wanted(want.name, want.spec).map(|(_, range)| range);
        let matches = |rule: &Rule| {
            rule.name == want.name && rule.selector.as_ref().zip(range.as_ref()).is_none_or(|(a, b)| a.overlaps(b))
        };
        self.in_force(scope).find(|it| matches(&self.all[it.0])).unwrap_or(scope)
    }

    /// What a package in `scope` is taken to have asked for.
    pub(super) fn spec(&self, scope: Scope, want: Want<'a>) -> &'a str {
        let rule = &self.all[self.follow(scope, want).0];
        rule.spec.filter(|_| rule.name == want.name).unwrap_or(want.spec)
    }

    /// Whether they ask for different versions under one key. npm then shares no package between them.
    pub(super) fn conflict(&self, a: Scope, b: Scope) -> bool {
        let range = |scope, key| {
            let rule = self.in_force(scope).map(|it| &self.all[it.0]).find(|rule| rule.key == key)?;
            rule.spec.map(Range::npm).or(rule.selector.clone())
        };
        let is_nested = [a, b].contains(&self.around(a, b));
        let mut keys = self.in_force(a).map(|it| self.all[it.0].key);
        !is_nested && keys.any(|key| range(a, key).zip(range(b, key)).is_some_and(|(a, b)| !a.overlaps(&b)))
    }

    /// The innermost that both are in.
    pub(super) fn around(&self, a: Scope, b: Scope) -> Scope {
        self.outward(a).find(|outer| self.outward(b).any(|it| it == *outer)).unwrap_or(Scope::TOP)
    }

    /// Nearest first.
    fn in_force(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        self.outward(scope).flat_map(|it| self.all[it.0].nested.iter().copied().chain([it]))
    }

    fn outward(&self, scope: Scope) -> impl Iterator<Item = Scope> {
        successors(Some(scope), |it| self.all[it.0].outer)
    }
}
