//! Makes one finding of all the reports of one fault.

use std::collections::BTreeSet;

use codegenie_ports::Sources;
use codegenie_types::{GateFinding, Leg, Rule};

/// Reports this close are about the same statement.
const NEARBY: u32 = 3;

/// A finding in one reply.
pub(crate) struct Sighting {
    pub finding: GateFinding,
    pub roll: usize,
    pub reply: usize,
}

struct Group {
    finding: GateFinding,
    rolls: BTreeSet<usize>,
    replies: Vec<usize>,
}

/// Reports of one kind are of one fault if their lines are near, or in the same function. One reply that names two
/// places far apart in a function has found two.
pub(crate) fn merge(
    mut proven: Vec<GateFinding>,
    mut sightings: Vec<Sighting>,
    sources: &dyn Sources,
) -> Vec<GateFinding> {
    proven.sort_by_cached_key(|it| (it.path.clone(), it.line, it.rule));
    proven.dedup_by_key(|it| (it.path.clone(), it.line, it.rule));
    sightings.retain(|Sighting { finding, .. }| {
        sources
            .text(&crate::path(&finding.path))
            .is_ok_and(|text| (1..=text.lines().count()).contains(&(finding.line as usize)))
    });
    let function = |finding: &GateFinding| {
        let module = sources.module(&crate::path(&finding.path)).ok()?;
        module.functions.iter().filter(|it| it.contains(&finding.line)).min_by_key(|it| it.end() - it.start()).cloned()
    };
    let mut groups: Vec<_> =
        proven.into_iter().map(|finding| Group { finding, rolls: BTreeSet::new(), replies: Vec::new() }).collect();
    for Sighting { finding, roll, reply } in sightings {
        let own = function(&finding);
        let distance = |group: &Group| group.finding.line.abs_diff(finding.line);
        let is_same = |group: &&mut Group| {
            let theirs = function(&group.finding);
            let is_within = own.is_some() && own == theirs;
            let is_apart = own.as_ref().zip(theirs).is_some_and(|(a, b)| a.end() < b.start() || b.end() < a.start());
            // One statement has one race or one guard, but each line of it may trust another input.
            let is_other = finding.rule == Rule::Input && group.replies.contains(&reply) && distance(group) > 0;
            (!is_other && group.finding.path == finding.path && kind(group.finding.rule) == kind(finding.rule))
                && ((distance(group) <= NEARBY && !is_apart) || (is_within && !group.replies.contains(&reply)))
        };
        match groups.iter_mut().filter(is_same).min_by_key(|group| distance(group)) {
            Some(group) => {
                group.rolls.insert(roll);
                group.replies.push(reply);
                group.finding.fix = group.finding.fix.take().or(finding.fix);
                if group.finding.leg == Leg::Model {
                    group.finding.severity = group.finding.severity.max(finding.severity);
                }
            }
            None => groups.push(Group { finding, rolls: [roll].into(), replies: vec![reply] }),
        }
    }
    let counted = |Group { mut finding, rolls, .. }| {
        finding.rolls = rolls.len();
        finding
    };
    groups.into_iter().map(counted).collect()
}

/// A model's name for it.
pub(crate) fn kind(rule: Rule) -> Rule {
    match rule {
        Rule::MissingMediation | Rule::UncheckedRecord | Rule::MissingPermission | Rule::UnawaitedCheck => {
            Rule::Authorization
        }
        Rule::IdentityCollision => Rule::Identity,
        other => other,
    }
}
