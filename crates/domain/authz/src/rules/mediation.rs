//! Sibling handlers reach the same effect on the same kind of record, and only some check who is asking.

use std::cmp::Reverse;
use std::collections::HashMap;

use codegenie_types::{GateFinding, Rule, Severity};

use super::wording::{describe, severity};
use crate::Place;
use crate::access::Verb;
use crate::effect::{Effect, Lookup};
use crate::guards::Guard;
use crate::trace::Trace;
use crate::value::Change;

/// The guarded effects, by their kind of record.
pub(super) struct Siblings<'a>(HashMap<&'a str, Vec<(&'a Trace, &'a Effect, &'a Place)>>);

impl<'a> Siblings<'a> {
    pub(super) fn of(all: &'a [Trace]) -> Self {
        let mut siblings = HashMap::<_, Vec<_>>::new();
        for (trace, effect) in all.iter().flat_map(|trace| trace.effects.iter().map(move |it| (trace, it))) {
            if let Guard::Is(guard) | Guard::IsNot(guard) = &effect.guard {
                siblings.entry(&*effect.kind).or_default().push((trace, effect, guard));
            }
        }
        Self(siblings)
    }

    /// It checks only that the record is the team's, where a sibling also asks that it be the actor's own.
    pub(super) fn too_wide(&self, trace: &Trace) -> Option<GateFinding> {
        let is_wide = |it: &&Effect| {
            it.is_scoped
                && it.lookup == Lookup::ById
                && !it.caller.is_privileged
                && !trace.entry.body.is_personal
                && !trace.entry.body.tests_a_role
        };
        let (effect, (sibling, same, _)) = trace.effects.iter().filter(is_wide).find_map(|effect| {
            let is_personal = |it: &Effect| it.kind == effect.kind && it.lookup == Lookup::ByIdAndUser;
            let fits = |(other, it, _): &&(&Trace, &Effect, &Place)| {
                other.place.0 == trace.place.0 && is_personal(it) && !asks_more((trace, effect), (other, it))
            };
            let candidates = self.0.get(&*effect.kind).filter(|_| !trace.effects.iter().any(is_personal))?;
            Some((effect, candidates.iter().find(fits)?))
        })?;
        let message = format!(
            "{} {}, whichever user's it is. Its sibling {} ({}) looks it up as the acting user's.",
            trace.name,
            describe(effect),
            sibling.name,
            same.place
        );
        let mut finding = effect.place.finding(Rule::MissingMediation, Severity::Moderate, message);
        finding.related = vec![same.place.cited("the sibling's guard")];
        Some(finding)
    }

    pub(super) fn finding(&self, trace: &Trace, effect: &Effect) -> Option<GateFinding> {
        let fits = |(other, guarded, _): &&(&Trace, &Effect, &Place)| {
            are_siblings(trace, other, effect)
                && is_same(effect, guarded)
                && !asks_more((trace, effect), (other, guarded))
        };
        let shared = |other: &Trace| {
            other.place.0.as_str().bytes().zip(trace.place.0.as_str().bytes()).take_while(|(a, b)| a == b).count()
        };
        let candidates = self.0.get(&*effect.kind).filter(|_| !is_exempt(effect, trace))?.iter().filter(fits);
        let (sibling, same, guard) =
            candidates.min_by_key(|(other, it, _)| (Reverse(shared(other)), it.verb != effect.verb))?;
        let message = format!(
            "{} {} with no identity guard on the way. Its sibling {} ({}) checks the acting user at {guard}.",
            trace.name,
            describe(effect),
            sibling.name,
            same.place
        );
        let mut finding = effect.place.finding(Rule::MissingMediation, severity(effect), message);
        finding.related = vec![guard.cited("the sibling's guard"), same.place.cited("the sibling's effect")];
        finding.related.dedup_by_key(|it| (it.path.clone(), it.line));
        Some(finding)
    }
}

/// A role or a permission that a sibling does not ask for may stand in for its guard. One that it asks for as well
/// plainly does not.
pub(super) fn asks_more((trace, effect): (&Trace, &Effect), (sibling, guarded): (&Trace, &Effect)) -> bool {
    // An administrator of one team is none of another, if the routes beside this one say so.
    let is_a_teams_admin = guarded.caller.is_privileged && guarded.is_scoped && sibling.place.0 == trace.place.0;
    (effect.caller.is_privileged && !is_a_teams_admin)
        || (effect.caller.is_permitted && !guarded.caller.is_permitted)
        || trace.entry.permissions.iter().any(|it| !sibling.entry.permissions.contains(it))
}

/// Across files they must be of one layer, and their kind of record must have a name.
fn are_siblings(a: &Trace, b: &Trace, effect: &Effect) -> bool {
    let is_served = a.entry.is_served;
    let is_one_layer = is_served == b.entry.is_served && (is_served || a.place.0.parent() == b.place.0.parent());
    !std::ptr::eq(a, b) && (a.place.0 == b.place.0 || (is_one_layer && effect.kind != "record"))
}

fn is_exempt(effect: &Effect, trace: &Trace) -> bool {
    let is_guarded_here = || trace.effects.iter().any(|other| other.guard != Guard::None);
    match effect.verb {
        Verb::Read | Verb::Refer => true,
        Verb::Create if effect.subject.is_none() => true,
        // A page that asks nobody to sign in is meant to be public.
        Verb::Send => !trace.entry.is_private(),
        // Such as the far side of a transfer.
        _ => effect.is_contribution && effect.changes.iter().all(|it| it.1 != Change::Down) && is_guarded_here(),
    }
}

/// To change a record and to delete it are one effect, since whoever may not do one may hardly do the other.
fn is_same(open: &Effect, guarded: &Effect) -> bool {
    match guarded.guard {
        // That one may not buy one's own listing says nothing about who may edit it.
        Guard::IsNot(_) if open.is_inverted() || open.verb != guarded.verb => false,
        Guard::IsNot(_) if open.verb != Verb::Create && open.changes != guarded.changes => false,
        _ if open.is_contribution => {
            open.verb == guarded.verb
                && guarded.is_contribution
                && open.changes.iter().all(|it| guarded.changes.contains(it))
        }
        _ if open.verb == Verb::Create => guarded.verb == Verb::Create && open.subject == guarded.subject,
        _ => open.verb == guarded.verb || (open.alters() && guarded.alters()),
    }
}
