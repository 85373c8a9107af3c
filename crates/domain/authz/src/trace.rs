//! What one handler's run comes to.

use std::sync::Arc;

use codegenie_types::{GateFinding, RepoPath, Unresolved};

use crate::Place;
use crate::access::{Access, Standing, Verb};
use crate::ir::{Function, Name};
use crate::machine::{Doubt, Machine};
use crate::paths::Fact;
use crate::value::{Change, Kind, Source};

pub(crate) struct Trace {
    /// Such as `DELETE /orders/:id`.
    pub name: String,
    pub place: Place,
    pub effects: Vec<Effect>,
    pub collision: Option<GateFinding>,
    pub unresolved: Vec<Unresolved>,
    /// It has middleware, or looks at who acts.
    pub is_private: bool,
    /// It is given a request. Any other is a function that some handler may call with the actor.
    pub is_served: bool,
    pub entered: Vec<Arc<Function>>,
    /// Every file that the run took something from.
    pub files: Vec<RepoPath>,
}

/// Something that is done to a record which the request chose.
pub(crate) struct Effect {
    pub verb: Verb,
    pub kind: String,
    pub place: Place,
    pub guard: Guard,
    pub changes: Vec<(Name, Change)>,
    /// It only counts something, or signs the actor up, as handlers for anyone do.
    pub is_contribution: bool,
    /// Anyone but its owner may delete it.
    pub is_inverted: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Guard {
    /// The actor is shown to be a party on every path.
    Is(Place),
    IsNot(Place),
    /// A role or a secret lets it through, or something that cannot be seen may guard it.
    Waived,
    None,
}

impl Machine<'_> {
    pub(crate) fn into_trace(self, name: String, place: Place, has_middleware: bool) -> Trace {
        let is_real = |it: &&Access| it.standing == Standing::Real && it.paths.is_reachable();
        let real: Vec<_> = self.accesses.iter().filter(is_real).collect();
        let writes = real.iter().any(|it| !matches!(it.verb, Verb::Read | Verb::Send));
        let is_effect = |it: &&Access| match it.verb {
            Verb::Read => false,
            // A handler that writes is judged by its writes, and one that picks columns or rows has thought about it.
            Verb::Send => {
                !writes
                    && it.writes.is_empty()
                    && !it.filter.iter().any(|(_, it, _)| matches!(it.kind, Kind::Constant(_)))
            }
            _ => true,
        };
        let effects = real.iter().copied().filter(is_effect).filter(|it| !it.keys.is_empty()).map(|it| self.effect(it));
        let mut unresolved: Vec<_> =
            self.doubts.iter().enumerate().filter_map(|it| self.unresolved(it, &real)).collect();
        if self.is_exhausted() && (self.has_met_actor || writes) {
            let reason = "the handler is too large to follow to its end".to_owned();
            unresolved.push(Unresolved::new(place.0.to_string(), Some(place.1), Some(name.clone()), reason));
        }
        Trace {
            effects: effects.collect(),
            collision: self.collision(&name, &real),
            is_private: has_middleware || self.has_met_actor,
            is_served: true,
            entered: self.entered,
            files: self.tops.into_keys().collect(),
            name,
            place,
            unresolved,
        }
    }

    fn effect(&self, access: &Access) -> Effect {
        let names_actor = access.writes.iter().any(|(column, value, _)| {
            matches!(value.kind, Kind::Actor(_))
                && !crate::words::List("owner author user updated modified edited deleted").touches(column)
        });
        let only_counts = access.writes.iter().any(|(.., change)| *change != Change::Set)
            && access
                .writes
                .iter()
                .all(|(column, _, change)| *change != Change::Set || crate::words::List("at").touches(column));
        let guard = if access.is_by_secret { Guard::Waived } else { self.guard(access, &access.keys, true) };
        let is_excused = access.paths.all_have(self.mask(|fact| matches!(fact, Fact::Privileged | Fact::Doubt(_))));
        Effect {
            is_inverted: access.verb == Verb::Delete && matches!(guard, Guard::IsNot(_)) && !is_excused,
            verb: access.verb,
            kind: access.kind.clone(),
            place: access.place.clone(),
            guard,
            changes: access.writes.iter().map(|(column, _, change)| (column.clone(), *change)).collect(),
            is_contribution: names_actor || only_counts,
        }
    }

    /// How `keys` are guarded at an access.
    pub(crate) fn guard(&self, access: &Access, keys: &[Name], heeds_doubts: bool) -> Guard {
        let paths = &access.paths;
        let mut keys = keys.to_vec();
        for (number, fact) in self.facts.iter().enumerate() {
            match fact {
                Fact::Linked(a, b) if paths.all_have(1 << number) && (keys.contains(a) || keys.contains(b)) => {
                    keys.extend([a.clone(), b.clone()]);
                }
                _ => {}
            }
        }
        let privileged = self.mask(|fact| *fact == Fact::Privileged);
        let is = self.mask(|fact| matches!(fact, Fact::Is(key, _) if keys.contains(key)));
        let is_not = self.mask(|fact| matches!(fact, Fact::IsNot(key, _) if keys.contains(key)));
        let doubts = self.mask(|fact| heeds_doubts && matches!(fact, Fact::Doubt(_)));
        let place = |facts: u128| match self.facts.get((facts & paths.union()).trailing_zeros() as usize) {
            Some(Fact::Is(_, place) | Fact::IsNot(_, place)) if paths.all_have(facts | privileged) => {
                Some(place.clone())
            }
            _ => None,
        };
        let otherwise = if paths.all_have(privileged | doubts | is) { Guard::Waived } else { Guard::None };
        access
            .scope
            .clone()
            .or_else(|| place(is))
            .map(Guard::Is)
            .or_else(|| place(is_not).map(Guard::IsNot))
            .unwrap_or(otherwise)
    }

    /// A doubt is listed if something hangs on it. What is merely injected is everywhere, and counts only where no
    /// other guard is in sight.
    fn unresolved(&self, (number, doubt): (usize, &Doubt), accesses: &[&Access]) -> Option<Unresolved> {
        let Doubt { place, callee, source, decides } = doubt;
        let fact = self.mask(|fact| *fact == Fact::Doubt(number));
        let mut after = accesses.iter().filter(|it| it.verb != Verb::Read && it.paths.union() & fact != 0);
        let (matters, why) = match source {
            Source::Missing(from) => {
                (*decides || after.next().is_some(), format!("`{from}` could not be resolved or read"))
            }
            Source::Package(from) => {
                (*decides || after.next().is_some(), format!("it is given an identity, and is in the package `{from}`"))
            }
            Source::Injected | Source::Builtin => (
                after.any(|it| !it.keys.is_empty() && self.guard(it, &it.keys, false) == Guard::None),
                "its body is supplied from elsewhere, or lies too deep".to_owned(),
            ),
        };
        let reason = format!("`{callee}` may be a guard, but {why}");
        matters.then(|| Unresolved::new(place.0.to_string(), Some(place.1), Some(callee.to_string()), reason))
    }
}
