//! Sorts the findings that a project had into those that a change removes and those that remain.

use codegenie_plan::{Pin, Scan, VulnerableCopy};
use codegenie_types::{Fixed, Reason, Recipe, Remaining};

use super::transform::Transform;
use crate::scan::assessment::Assessment;

/// Each finding in scope is in `fixed` or in `remaining`, once.
pub(crate) struct Tally {
    pub fixed: Vec<Fixed>,
    pub remaining: Vec<Remaining>,
    /// Those outside the scope that went too.
    pub also_fixed: Vec<Fixed>,
}

impl Tally {
    /// It goes by the scan of `tree` alone. The plan supplies only words: the `recipe` that removed a version, and the
    /// reasons that it `explained`.
    pub(crate) fn of(tree: &Transform, recipe: impl Fn(&Pin) -> Option<Recipe>, explained: &[Remaining]) -> Self {
        let found = &tree.base().found;
        let before = &found.project.graph;
        let left = tree.left();
        let successor =
            |copies: &[&VulnerableCopy]| copies.iter().find_map(|copy| before.successor(copy.node, tree.graph()));
        let fixed = |copies: Vec<&VulnerableCopy>| {
            let finding = copies[0].finding(&copies, before);
            let to = successor(&copies).map(|pin| pin.version.to_string());
            let recipe = recipe(&copies[0].pin).unwrap_or(Recipe::Ancestor);
            let mut fixed = Fixed::new(finding.id, finding.package, finding.version, to, recipe, finding.severity);
            fixed.aliases = finding.aliases;
            fixed.summary = finding.summary;
            fixed.paths = finding.paths;
            fixed
        };
        let remaining = |copies: Vec<&VulnerableCopy>| {
            let old = copies[0];
            let same =
                left.copies().iter().filter(|it| it.advisory.id == old.advisory.id && it.pin.name == old.pin.name);
            match same.min_by_key(|it| (it.pin != old.pin, Some(&it.pin) != successor(&copies))) {
                Some(now) => still_there(old, &now.pin, explained),
                None => in_twin(found, old),
            }
        };

        // A finding goes only with the last copy of its package that has the advisory.
        let gone = found.targets.absent_from(&left).absent_from(&found.in_twin);
        let others = found.scan.absent_from(tree.scan()).absent_from(&found.targets);
        let stays = found.targets.absent_from(&gone);
        let twin_only = found.twin_only();
        let twins = twin_only.by_finding().map(|copies| in_twin(found, copies[0]));
        Self {
            fixed: gone.by_finding().map(fixed).collect(),
            remaining: stays.by_finding().map(remaining).chain(twins).collect(),
            also_fixed: if found.project.twin.is_some() { Scan::default() } else { others }
                .by_finding()
                .map(fixed)
                .collect(),
        }
    }
}

fn still_there(old: &VulnerableCopy, now: &Pin, explained: &[Remaining]) -> Remaining {
    let version = now.version.to_string();
    let is_it = |it: &&Remaining| it.id == old.advisory.id && it.package == now.name.as_str() && it.version == version;
    let (reason, detail) = explained.iter().find(is_it).map_or_else(
        || (Reason::FixBlocked, "the change was not planned to remove it; a new run tries to, or says why not".into()),
        |it| (it.reason, it.detail.clone()),
    );
    let mut remaining = remaining(old, reason, detail);
    if old.pin != *now {
        remaining.was = Some(std::mem::replace(&mut remaining.version, version));
    }
    remaining
}

fn in_twin(found: &Assessment, copy: &VulnerableCopy) -> Remaining {
    let own = &found.project.lockfile;
    let twin = found.project.twin.as_ref().map_or(own, |twin| &twin.lockfile);
    let detail = format!("{twin} has it, and was left alone because a fix changes only {own}; keep one of the two");
    remaining(copy, Reason::FixBlocked, detail)
}

pub(crate) fn remaining(
    VulnerableCopy { advisory, pin, .. }: &VulnerableCopy,
    reason: Reason,
    detail: String,
) -> Remaining {
    Remaining::new(
        advisory.id.clone(),
        pin.name.to_string(),
        pin.version.to_string(),
        advisory.severity,
        reason,
        detail,
    )
}
