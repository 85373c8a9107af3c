//! A handler takes an id from the request, and never checks it against the actor. No sibling has the same
//! effect, so what shows that it should is elsewhere.

use std::collections::{BTreeMap, HashMap};

use codegenie_types::{GateFinding, Rule, Severity};

use super::mediation::asks_more;
use super::wording::{describe, severity};
use crate::Place;
use crate::access::Verb;
use crate::effect::{Effect, Lookup};
use crate::guards::Guard;
use crate::trace::Trace;
use crate::words::PERSON;

/// With fewer handlers that check their ids, a project has no habit of it.
const HABIT: usize = 10;

pub(super) struct Owners<'a> {
    /// Where an id of each kind of record is checked.
    checked: BTreeMap<&'a str, Vec<(&'a Trace, &'a Effect, &'a Place)>>,
    /// Where each kind is created for the actor, or looked up as the actor's.
    owned: HashMap<&'a str, &'a Place>,
    /// Where each kind is returned only to its owner.
    private: HashMap<&'a str, &'a Place>,
    /// How many handlers check an id, and how many take one.
    habit: (usize, usize),
}

impl<'a> Owners<'a> {
    pub(super) fn of(all: &'a [Trace]) -> Self {
        let mut owners =
            Self { checked: BTreeMap::new(), owned: HashMap::new(), private: HashMap::new(), habit: (0, 0) };
        for trace in all.iter().filter(|it| it.entry.is_served) {
            for effect in &trace.effects {
                if let (Guard::Is(guard), Some(subject)) = (&effect.guard, &effect.subject) {
                    owners.checked.entry(subject).or_default().push((trace, effect, guard));
                }
            }
            for (kind, place) in &trace.owned {
                owners.owned.entry(kind).or_insert(place);
            }
            for (kind, place) in &trace.private {
                owners.private.entry(kind).or_insert(place);
            }
            if trace.entry.is_private() && trace.effects.iter().any(|it| it.subject.is_some()) {
                owners.habit = (owners.habit.0 + usize::from(trace.check.is_some()), owners.habit.1 + 1);
            }
        }
        owners
    }

    /// Other code ties this kind of record to the actor.
    pub(super) fn finding(&self, trace: &Trace, effect: &Effect) -> Option<GateFinding> {
        let subject = subject(trace, effect).filter(|it| effect.is_certain && *it != "record")?;
        // `attributeKeyId` may be the id of a `contactAttributeKey`.
        let is_alike = |it: &str| it == subject || (subject.contains(' ') && it.ends_with(subject));
        let shows = |(other, guarded, _): &&(&Trace, &Effect, &Place)| {
            // That only its author may edit a post does not show that others may not read it, or refer to it.
            let is_telling = effect.alters() || !other.writes || trace.check.is_some() || guarded.verb == Verb::Refer;
            // That a list may be filtered by any `labelId` does not show that labels have owners.
            let is_of_that_record = effect.verb != Verb::Refer || guarded.lookup != Lookup::Other;
            let is_a_peer = !std::ptr::eq(*other, trace) && !asks_more((trace, effect), (other, guarded));
            is_telling && is_of_that_record && is_a_peer
        };
        let checked = self.checked.iter().filter(|(it, _)| is_alike(it)).flat_map(|(_, all)| all).find(shows);
        let owned = || self.owned.get(subject).copied().filter(|_| effect.alters() && asks_nothing(trace, effect));
        let place = checked.map(|(.., guard)| *guard).or_else(owned)?;
        let mut finding = unchecked(trace, effect, &format!("Each `{subject}` has an owner, as {place} shows."));
        finding.related = vec![place.cited("where it is tied to the acting user")];
        Some(finding)
    }

    /// It returns every record of a kind that other code keeps to its owner.
    pub(super) fn unfiltered(&self, trace: &Trace) -> Option<GateFinding> {
        let entry = &trace.entry;
        if !entry.is_served || !entry.is_private() || !entry.permissions.is_empty() || entry.body.checks {
            return None;
        }
        let (kind, place, owned) =
            trace.listed.iter().find_map(|(kind, at)| Some((kind, at, self.private.get(&**kind)?)))?;
        let message =
            format!("{} lists every `{kind}`, whoever's it is. Each has an owner, as {owned} shows.", trace.name);
        let mut finding = place.finding(Rule::UncheckedRecord, Severity::Moderate, message);
        finding.related = vec![owned.cited("where it is tied to the acting user")];
        Some(finding)
    }

    /// Nothing is known of this kind of record, but the handler checks another id, or most handlers check theirs.
    pub(super) fn finding_by_habit(&self, trace: &Trace, effect: &Effect) -> Option<GateFinding> {
        subject(trace, effect).filter(|_| effect.verb != Verb::Refer)?;
        let (is_by_id, is_person) = (effect.lookup == Lookup::ById, PERSON.touches(&effect.kind));
        if let Some(check) = trace.check.as_ref() {
            let mut finding =
                unchecked(trace, effect, &format!("It checks another at {check}, and nothing ties the two."));
            finding.related = vec![check.cited("the check of another id")];
            let counts =
                is_by_id && effect.is_certain && !effect.caller.is_privileged && (effect.alters() || !is_person);
            return counts.then_some(finding);
        }
        let (checking, all) = self.habit;
        let is_habit = checking >= HABIT && checking * 3 >= all * 2;
        let why = if is_by_id && effect.is_certain && effect.alters() && effect.kind == "user" {
            "Anyone can name any user.".to_owned()
        } else if is_habit && effect.caller.is_signed_in && (is_by_id || effect.is_certain) {
            format!("{checking} of the {all} handlers that take an id do.")
        } else {
            return None;
        };
        (asks_nothing(trace, effect) && !trace.entry.body.checks).then(|| unchecked(trace, effect, &why))
    }
}

/// `None` where it need not be checked. A page that asks nobody to sign in is meant to be public.
fn subject<'e>(trace: &Trace, effect: &'e Effect) -> Option<&'e str> {
    let is_private = trace.entry.is_private() || effect.alters();
    let counts = trace.entry.is_served && is_private && effect.guard == Guard::None && !effect.is_contribution;
    // Any user may be named as an assignee or a recipient.
    let is_a_mention = |it: &str| effect.verb == Verb::Refer && (PERSON.touches(it) || !trace.entry.is_private());
    effect.subject.as_deref().filter(|it| counts && !is_a_mention(it))
}

fn unchecked(trace: &Trace, effect: &Effect, why: &str) -> GateFinding {
    let message =
        format!("{} {}, and never checks that id against the acting user. {why}", trace.name, describe(effect));
    effect.place.finding(Rule::UncheckedRecord, severity(effect), message)
}

fn asks_nothing(trace: &Trace, effect: &Effect) -> bool {
    !effect.caller.is_privileged && !effect.caller.is_permitted && trace.entry.permissions.is_empty()
}
