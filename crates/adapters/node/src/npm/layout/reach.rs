//! Which folders the project needs, and what for.

use std::collections::HashSet;

use codegenie_plan::EdgeKind;

use super::package::{Source, Want};
use super::rules::Scope;
use super::tree::{Id, Tree};

/// What the old lockfile has, though npm would drop it. That is not the fix's business.
pub(super) struct Strays {
    /// Nothing leads to these.
    orphans: Vec<Id>,
    /// Those too, and the ones that only an optional peer leads to.
    all: HashSet<Id>,
}

impl Strays {
    pub(super) fn of(tree: &Tree) -> Self {
        let edges = Edges::of(tree);
        let (reached, needed) = (edges.reach(|_| true), edges.reach(|kind| kind != EdgeKind::OptionalPeer));
        Self {
            orphans: tree.ids().filter(|id| !reached[id.0]).collect(),
            all: tree.ids().filter(|id| !needed[id.0]).collect(),
        }
    }
}

/// Gives each folder its scopes, and so says whether it is needed.
pub(super) fn trace(tree: &mut Tree, strays: &Strays) {
    (0..tree.len()).for_each(|id| tree[Id(id)].scopes.clear());
    spread(tree, Tree::ROOT, strays);
    // Parents come first.
    for &id in &strays.orphans {
        if tree.get(id).is_some_and(|it| !it.is_needed() && it.parent.is_none_or(|parent| tree[parent].is_needed())) {
            spread(tree, id, strays);
        }
    }
}

fn spread(tree: &mut Tree, start: Id, strays: &Strays) {
    let mut pending = vec![(start, Scope::TOP)];
    while let Some((id, scope)) = pending.pop() {
        if tree[id].scopes.contains(&scope) {
            continue;
        }
        // Where two scopes meet, npm may go by what they have in common.
        pending.extend(tree[id].scopes.iter().map(|other| (id, tree.rules.around(scope, *other))));
        tree[id].scopes.push(scope);
        pending.extend(tree.shipped(id).chain([tree.target(id)]).map(|with_it| (with_it, scope)));
        let kept =
            providers(tree, id).filter(|(want, to)| want.kind != EdgeKind::OptionalPeer || strays.all.contains(to));
        pending.extend(kept.map(|(want, to)| (to, tree.rules.follow(scope, want))));
    }
}

fn providers<'a>(tree: &Tree<'a>, from: Id) -> impl Iterator<Item = (Want<'a>, Id)> {
    let wants = tree[from].package.wants.iter().filter(|want| tree.installs_peers || !want.kind.is_peer());
    wants.filter_map(move |want| Some((*want, tree.resolve(from, want.name)?)))
}

/// For each folder, the flags that npm writes: each says that every way to it has an edge of that kind.
pub(super) fn flags(tree: &Tree) -> Vec<Vec<&'static str>> {
    let edges = Edges::of(tree);
    let reached = edges.reach(|_| true);
    let for_users = edges.reach(|kind| kind != EdgeKind::Dev);
    let required = edges.reach(|kind| !kind.is_optional());
    let required_for_users = edges.reach(|kind| kind != EdgeKind::Dev && !kind.is_optional());
    let not_as_peer = edges.reach(|kind| !kind.is_peer());
    let flags = |id: usize| {
        if !reached[id] {
            return vec!["extraneous"];
        }
        let all = [
            ("dev", !for_users[id]),
            ("optional", !required[id]),
            ("devOptional", for_users[id] && required[id] && !required_for_users[id]),
            ("peer", !not_as_peer[id]),
        ];
        all.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect()
    };
    (0..tree.len()).map(flags).collect()
}

/// From each folder.
struct Edges(Vec<Vec<(EdgeKind, Id)>>);

impl Edges {
    fn of(tree: &Tree) -> Self {
        let from = |id: Id| match tree[id].package.source {
            Source::Link(_) => vec![(EdgeKind::Regular, tree.target(id))],
            _ => providers(tree, id).map(|(want, to)| (want.kind, to)).collect(),
        };
        Self((0..tree.len()).map(Id).map(from).collect())
    }

    /// For each folder, whether the root leads to it by edges that `passes` accepts.
    fn reach(&self, passes: impl Fn(EdgeKind) -> bool) -> Vec<bool> {
        let mut reached = vec![false; self.0.len()];
        let mut pending = vec![Tree::ROOT];
        while let Some(Id(id)) = pending.pop() {
            if !std::mem::replace(&mut reached[id], true) {
                pending.extend(self.0[id].iter().filter(|(kind, _)| passes(*kind)).map(|(_, to)| *to));
            }
        }
        reached
    }
}
