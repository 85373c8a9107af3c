//! Sibling handlers reach the same effect on the same kind of record, and only some check who is asking.

use codegenie_types::{GateFinding, Leg, Rule, Severity};

use crate::access::Verb;
use crate::trace::{Effect, Guard, Trace};
use crate::value::Change;

/// At most one for each kind of record.
pub(crate) fn findings<'a>(trace: &'a Trace, all: &'a [Trace]) -> impl Iterator<Item = GateFinding> + 'a {
    let mut seen = Vec::new();
    let open = trace
        .effects
        .iter()
        .filter(|effect| (effect.guard == Guard::None || effect.is_inverted) && !is_exempt(effect, trace));
    open.filter_map(move |effect| {
        let others = all.iter().filter(|other| !std::ptr::eq(*other, trace) && are_siblings(trace, other, effect));
        let guarded = others.flat_map(|other| other.effects.iter().map(move |it| (other, it))).filter_map(
            |(other, it)| match &it.guard {
                Guard::Is(guard) if is_same(effect, it) => Some((other, it, guard)),
                // That one may not buy one's own listing says nothing about who may edit it.
                Guard::IsNot(guard)
                    if !effect.is_inverted
                        && is_same(effect, it)
                        && it.verb == effect.verb
                        && it.changes == effect.changes =>
                {
                    Some((other, it, guard))
                }
                _ => None,
            },
        );
        let shared = |other: &Trace| {
            other.place.0.as_str().bytes().zip(trace.place.0.as_str().bytes()).take_while(|(a, b)| a == b).count()
        };
        let (sibling, same, guard) =
            guarded.min_by_key(|(other, it, _)| (std::cmp::Reverse(shared(other)), it.verb != effect.verb))?;
        if seen.contains(&&effect.kind) {
            return None;
        }
        seen.push(&effect.kind);
        let message = format!(
            "{} {} with no identity guard on the way. Its sibling {} ({}) checks the acting user at {guard}.",
            trace.name,
            describe(effect),
            sibling.name,
            same.place
        );
        let severity = if effect.verb == Verb::Send { Severity::Moderate } else { Severity::High };
        let mut finding = GateFinding::new(
            effect.place.0.to_string(),
            effect.place.1,
            Rule::MissingMediation,
            severity,
            Leg::Oracle,
            message,
        );
        finding.related = vec![guard.cited("the sibling's guard"), same.place.cited("the sibling's effect")];
        finding.related.dedup_by_key(|it| (it.path.clone(), it.line));
        Some(finding)
    })
}

/// Across files they must be of one layer, and their kind of record must have a name.
fn are_siblings(a: &Trace, b: &Trace, effect: &Effect) -> bool {
    let is_one_layer = a.is_served == b.is_served && (a.is_served || a.place.0.parent() == b.place.0.parent());
    a.place.0 == b.place.0 || (is_one_layer && effect.kind != "record")
}

fn is_exempt(effect: &Effect, trace: &Trace) -> bool {
    let is_guarded_here = || trace.effects.iter().any(|other| other.guard != Guard::None);
    match effect.verb {
        // A page that asks nobody to sign in is meant to be public.
        Verb::Send => !trace.is_private,
        // Such as the far side of a transfer.
        _ => effect.is_contribution && effect.changes.iter().all(|it| it.1 != Change::Down) && is_guarded_here(),
    }
}

/// To change a record and to delete it are one effect, since whoever may not do one may hardly do the other.
fn is_same(open: &Effect, guarded: &Effect) -> bool {
    let alters = |effect: &Effect| matches!(effect.verb, Verb::Update | Verb::Delete);
    let is_alike = if open.is_contribution {
        open.verb == guarded.verb
            && guarded.is_contribution
            && open.changes.iter().all(|it| guarded.changes.contains(it))
    } else {
        open.verb == guarded.verb || (alters(open) && alters(guarded))
    };
    is_alike && open.kind == guarded.kind
}

fn describe(Effect { verb, kind, .. }: &Effect) -> String {
    match verb {
        Verb::Pay => format!("calls `{kind}` on a record that the request chose"),
        Verb::Create => format!("creates a `{kind}` for a record that the request chose"),
        Verb::Delete => format!("deletes the `{kind}` that the request chose"),
        Verb::Update => format!("changes the `{kind}` that the request chose"),
        Verb::Read | Verb::Send => format!("returns the `{kind}` that the request chose"),
    }
}
