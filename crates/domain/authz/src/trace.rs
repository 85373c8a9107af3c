//! What one handler's run comes to.

use std::sync::Arc;

use codegenie_types::{GateFinding, RepoPath, Unresolved};

use crate::Place;
use crate::access::{Access, Column, Standing, Verb};
use crate::effect::Effect;
use crate::entry::{Entry, Route};
use crate::guards::Guard;
use crate::ir::Function;
use crate::machine::Machine;
use crate::paths::Fact;
use crate::value::Kind;
use crate::words::{self, List, PARTY, TENANT, list};

pub(crate) struct Trace {
    /// Such as `DELETE /orders/:id`.
    pub name: String,
    pub place: Place,
    pub entry: Entry,
    pub effects: Vec<Effect>,
    /// Where it checks some id against the actor.
    pub check: Option<Place>,
    /// The kinds of record that it creates for the actor, or looks up as the actor's.
    pub owned: Vec<(String, Place)>,
    /// Those of them that it returns only to their owner.
    pub private: Vec<(String, Place)>,
    /// The kinds of record of which it returns all that there are.
    pub listed: Vec<(String, Place)>,
    pub writes: bool,
    /// What it writes is the acting user's very own, and not merely their team's.
    pub writes_own: bool,
    /// A signature or a token may be what lets a caller in.
    pub takes_a_secret: bool,
    /// Where it takes the promise of a check for its answer.
    pub unawaited: Option<Place>,
    pub collision: Option<GateFinding>,
    pub unresolved: Vec<Unresolved>,
    pub entered: Vec<Arc<Function>>,
    /// Every file that the run took something from.
    pub files: Vec<RepoPath>,
}

impl Trace {
    /// By its method, or else by what it was seen to do.
    pub(crate) fn changes(&self) -> bool {
        match self.entry.route {
            Some(Route::Reads) => false,
            Some(Route::Changes) => true,
            Some(Route::Either) | None => self.writes,
        }
    }

    pub(crate) fn is_named(&self, words: List) -> bool {
        is_named(words, &self.name, &self.place)
    }
}

/// Whether one of the words is in a handler's name or its file's path.
fn is_named(words: List, name: &str, place: &Place) -> bool {
    words.touches(name) || words.touches(place.0.as_str())
}

impl Machine<'_> {
    pub(crate) fn into_trace(self, name: String, place: Place, entry: Entry) -> Trace {
        let is_real = |it: &&Access| it.standing == Standing::Real && it.paths.is_reachable();
        let real: Vec<_> = self.accesses.iter().filter(is_real).collect();
        let is_write =
            |it: &&Access| !matches!(it.verb, Verb::Read | Verb::Send) && (it.is_certain || self.is_chosen(it));
        let written = || real.iter().copied().filter(is_write);
        let writes = written().any(|it| !it.is_in_middleware);
        let is_written = |kind: &Option<String>| kind.as_ref().is_none_or(|kind| written().any(|it| it.kind == *kind));
        let effects = self.effects(&real, writes, is_named(list!("admin cron"), &name, &place));
        let kind_and_place = |it: &&Access| (it.kind.clone(), it.place.clone());

        let mut unresolved: Vec<_> = (0..self.doubts.len()).filter_map(|it| self.unresolved(it, &real)).collect();
        unresolved.extend(self.unknown_queries.iter().map(|(place, callee)| {
            place.unresolved(callee, format!("`{callee}` is a call of a database that the oracle does not know"))
        }));
        if self.is_exhausted() && (self.met.actor || writes) {
            unresolved.push(place.unresolved(&name, "the handler is too large to follow to its end".to_owned()));
        }
        let owned = || real.iter().filter(|it| self.names_its_owner(it));
        Trace {
            check: self.some_check(&effects),
            owned: owned().map(kind_and_place).collect(),
            private: owned().filter(|it| it.verb == Verb::Send).map(kind_and_place).collect(),
            listed: real.iter().filter(|it| !writes && sends_all(it)).map(kind_and_place).collect(),
            writes_own: entry.body.users_own.iter().any(is_written),
            takes_a_secret: self.met.has_used_header || real.iter().any(|it| it.is_by_secret),
            collision: self.collision(&name, &real),
            unawaited: self.unawaited.into_iter().next().map(|(_, place)| place),
            entered: self.entered,
            files: self.tops.into_keys().collect(),
            name,
            place,
            entry,
            effects,
            writes,
            unresolved,
        }
    }

    fn effects(&self, accesses: &[&Access], writes: bool, is_for_admins: bool) -> Vec<Effect> {
        // A handler that writes is judged by its writes, and one that picks columns or rows has thought about it.
        let is_whole = |it: &Access| {
            !writes && it.writes.is_empty() && !it.filter.iter().any(|(_, it, _)| matches!(it.kind, Kind::Constant(_)))
        };
        let chosen = accesses.iter().filter(|it| self.is_chosen(it) && (it.verb != Verb::Send || is_whole(it)));
        let references: Vec<_> = accesses.iter().flat_map(|it| it.references()).collect();
        chosen.copied().chain(&references).map(|it| self.effect(it, is_for_admins)).collect()
    }

    /// That of an effect, or else one that guards nothing in sight.
    fn some_check(&self, effects: &[Effect]) -> Option<Place> {
        let guard = |it: &Effect| if let Guard::Is(place) = &it.guard { Some(place.clone()) } else { None };
        let is_of_an_id =
            |fact: &Fact| matches!(fact, Fact::Is(keys, _) if self.inputs.names(*keys).any(|it| words::is_id(it)));
        effects.iter().find_map(guard).or_else(|| self.place(self.enforced & self.mask(is_of_an_id)))
    }

    fn names_its_owner(&self, access: &Access) -> bool {
        let is_owner =
            |(column, value, _): &Column| self.is_actor(value) && (PARTY.touches(column) || TENANT.touches(column));
        access.filter.iter().any(is_owner) || (access.verb == Verb::Create && access.writes.iter().any(is_owner))
    }
}

/// Only the size of a page, an order or a state narrows what it found.
fn sends_all(access: &Access) -> bool {
    const PUBLIC: List = list!("public published visibility");
    let chooses_nothing = |(column, value, _): &Column| match value.kind {
        Kind::Constant(_) => !PUBLIC.touches(column) && !value.text().is_some_and(|it| PUBLIC.touches(it)),
        _ => list!("take skip limit offset page").has(column),
    };
    let is_unchecked = access.scope.is_none() && access.paths.decided == 0;
    access.verb == Verb::Send && access.is_certain && is_unchecked && access.filter.iter().all(chooses_nothing)
}
