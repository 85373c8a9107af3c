//! What one handler's run comes to.

use std::sync::Arc;

use codegenie_types::{GateFinding, RepoPath, Unresolved};

use crate::Place;
use crate::access::{Access, Column, Standing, Verb};
use crate::effect::Effect;
use crate::guards::Guard;
use crate::ir::{Function, Name};
use crate::machine::{Body, Machine};
use crate::value::Kind;
use crate::words::{PARTY, TENANT, list};

pub(crate) struct Trace {
    /// Such as `DELETE /orders/:id`.
    pub name: String,
    pub place: Place,
    pub entry: Entry,
    pub effects: Vec<Effect>,
    /// The kinds of record that it creates for the actor, or looks up as the actor's.
    pub owned: Vec<(String, Place)>,
    pub writes: bool,
    pub collision: Option<GateFinding>,
    pub unresolved: Vec<Unresolved>,
    pub entered: Vec<Arc<Function>>,
    /// Every file that the run took something from.
    pub files: Vec<RepoPath>,
}

/// What a request must get past.
#[derive(Default)]
pub(crate) struct Entry {
    /// It is given a request. Any other is a function that some handler may call with the actor.
    pub is_served: bool,
    /// It looks at who acts, or its middleware does.
    pub is_private: bool,
    /// The names of its middleware, guards and decorators that look at the actor.
    pub middleware: Vec<Name>,
    /// Those of them that ask what the actor may do.
    pub permissions: Vec<Name>,
    pub body: Body,
}

impl Trace {
    /// Where it checks some id against the actor.
    pub(crate) fn check(&self) -> Option<&Place> {
        self.effects.iter().find_map(|it| if let Guard::Is(place) = &it.guard { Some(place) } else { None })
    }
}

impl Machine<'_> {
    pub(crate) fn into_trace(self, name: String, place: Place, entry: Entry) -> Trace {
        let is_real = |it: &&Access| it.standing == Standing::Real && it.paths.is_reachable();
        let real: Vec<_> = self.accesses.iter().filter(is_real).collect();
        let is_write =
            |it: &Access| !matches!(it.verb, Verb::Read | Verb::Send) && (it.is_certain || self.is_chosen(it));
        let writes = real.iter().any(|it| !it.is_in_middleware && is_write(it));
        // A handler that writes is judged by its writes, and one that picks columns or rows has thought about it.
        let is_whole = |it: &Access| {
            !writes && it.writes.is_empty() && !it.filter.iter().any(|(_, it, _)| matches!(it.kind, Kind::Constant(_)))
        };
        let effects = real.iter().filter(|it| self.is_chosen(it) && (it.verb != Verb::Send || is_whole(it)));
        let is_for_admins = [&*name, place.0.as_str()].iter().any(|it| list!("admin").touches(it));
        let owned = real.iter().filter(|it| self.names_its_owner(it));

        let mut unresolved: Vec<_> = (0..self.doubts.len()).filter_map(|it| self.unresolved(it, &real)).collect();
        unresolved.extend(self.unknown_queries.iter().map(|(place, callee)| {
            place.unresolved(callee, format!("`{callee}` is a call of a database that the oracle does not know"))
        }));
        if self.is_exhausted() && (self.met.actor || writes) {
            unresolved.push(place.unresolved(&name, "the handler is too large to follow to its end".to_owned()));
        }
        Trace {
            effects: effects.map(|it| self.effect(it, is_for_admins)).collect(),
            owned: owned.map(|it| (it.kind.clone(), it.place.clone())).collect(),
            collision: self.collision(&name, &real),
            entered: self.entered,
            files: self.tops.into_keys().collect(),
            name,
            place,
            entry,
            writes,
            unresolved,
        }
    }

    fn names_its_owner(&self, access: &Access) -> bool {
        let is_owner =
            |(column, value, _): &Column| self.is_actor(value) && (PARTY.touches(column) || TENANT.touches(column));
        access.filter.iter().any(is_owner) || (access.verb == Verb::Create && access.writes.iter().any(is_owner))
    }
}
