//! What one handler's run comes to.

use std::sync::Arc;

use codegenie_types::{GateFinding, RepoPath, Unresolved};

use crate::Place;
use crate::access::{Access, Column, Standing, Verb};
use crate::guards::Guard;
use crate::ir::{Function, Name};
use crate::keys::Keys;
use crate::machine::Machine;
use crate::paths::Fact;
use crate::request::CLAIMED;
use crate::value::{Change, Kind};
use crate::words::{self, list};

#[derive(Debug)]
pub(crate) struct Trace {
    /// Such as `DELETE /orders/:id`.
    pub name: String,
    pub place: Place,
    pub entry: Entry,
    /// What it does to records that the request chose.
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

/// What stands between a request and a handler.
#[derive(Debug, Default)]
pub(crate) struct Entry {
    /// It is given a request. Any other is a function that some handler may call with the actor.
    pub is_served: bool,
    /// It looks at who acts, or its middleware does.
    pub is_private: bool,
    /// The names of its middleware and guards that look at the actor.
    pub middleware: Vec<Name>,
    /// Those, and the decorators, that ask what the actor may do.
    pub permissions: Vec<Name>,
    /// The handler's own body asks that.
    pub checks_itself: bool,
    /// The functions that it calls to do so.
    pub asked: Vec<Name>,
    pub tests_a_role: bool,
    /// It checks a record against the very user, and not only against their team.
    pub is_personal: bool,
}

#[derive(Debug)]
pub(crate) struct Effect {
    pub verb: Verb,
    pub kind: String,
    /// What the request chose it by.
    pub keys: Keys,
    /// The kind of record whose id the request gave: `post` for the comments with some `postId`.
    pub subject: Option<String>,
    pub place: Place,
    pub guard: Guard,
    /// Only an administrator gets there.
    pub is_privileged: bool,
    /// Getting there depends on some role or permission.
    pub is_permitted: bool,
    /// Nobody gets there without signing in.
    pub is_signed_in: bool,
    /// The query itself is narrowed to the actor's records.
    pub is_scoped: bool,
    pub lookup: Lookup,
    /// It is surely a query, and not only named like one.
    pub is_certain: bool,
    pub changes: Vec<(Name, Change)>,
    /// It only counts something, or signs the actor up, as handlers for anyone do.
    pub is_contribution: bool,
    /// Anyone but its owner may delete it.
    pub is_inverted: bool,
    /// The header that it takes for the actor.
    pub claim: Option<Name>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Lookup {
    /// By its own id, straight from the request.
    ById,
    /// By that, and as the actor's very own, and not merely their team's.
    ByIdAndUser,
    Other,
}

impl Effect {
    pub(crate) fn alters(&self) -> bool {
        matches!(self.verb, Verb::Update | Verb::Delete)
    }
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
            |it: &&Access| !matches!(it.verb, Verb::Read | Verb::Send) && (it.is_certain || self.is_chosen(it));
        let writes = real[real.partition_point(|it| it.is_in_middleware)..].iter().any(is_write);
        // A handler that writes is judged by its writes, and one that picks columns or rows has thought about it.
        let is_whole = |it: &Access| {
            !writes && it.writes.is_empty() && !it.filter.iter().any(|(_, it, _)| matches!(it.kind, Kind::Constant(_)))
        };
        let effects = real.iter().filter(|it| self.is_chosen(it) && (it.verb != Verb::Send || is_whole(it)));
        let is_owned = |it: &&&Access| {
            let names_actor = |(column, value, _): &Column| self.is_actor(value) && names_owner(column);
            it.filter.iter().chain(it.writes.iter().filter(|_| it.verb == Verb::Create)).any(names_actor)
        };
        let mut unresolved: Vec<_> = (0..self.doubts.len()).filter_map(|it| self.unresolved(it, &real)).collect();
        unresolved.extend(self.unknown_queries.iter().map(|(place, callee)| {
            place.unresolved(callee, format!("`{callee}` is a call of a database that the oracle does not know"))
        }));
        if self.is_exhausted() && (self.has_met_actor || writes) {
            unresolved.push(place.unresolved(&name, "the handler is too large to follow to its end".to_owned()));
        }
        let is_for_admins = [&*name, place.0.as_str()].iter().any(|it| list!("admin").touches(it));
        Trace {
            effects: effects.map(|it| self.effect(it, is_for_admins)).collect(),
            owned: real.iter().filter(is_owned).map(|it| (it.kind.clone(), it.place.clone())).collect(),
            writes,
            collision: self.collision(&name, &real),
            entry,
            entered: self.entered,
            files: self.tops.into_keys().collect(),
            name,
            place,
            unresolved,
        }
    }

    /// Many calls are named like queries. One that is not surely a query counts only if it is given an id.
    fn is_chosen(&self, access: &Access) -> bool {
        let chooses = if matches!(access.verb, Verb::Create | Verb::Pay) { &access.writes } else { &access.filter };
        let is_by_id = |(column, value, _): &Column| {
            let is_id = !matches!(value.kind, Kind::Record(_)) && (column.is_empty() || words::is_id(column));
            self.is_chosen_id(value) && (is_id || access.verb == Verb::Pay)
        };
        let is_bookkeeping =
            access.verb == Verb::Create && list!("log audit activity session token").touches(&access.kind);
        !access.keys.is_empty() && !is_bookkeeping && (access.is_certain || chooses.iter().any(is_by_id))
    }

    /// In a part of the server that `is_for_admins`, any check that fails the request is taken to be for that role.
    fn effect(&self, access: &Access, is_for_admins: bool) -> Effect {
        let names_actor = access.writes.iter().any(|(column, value, _)| {
            matches!(value.kind, Kind::Actor(_))
                && !list!("owner author user updated modified edited deleted").touches(column)
        });
        let only_counts = access.writes.iter().any(|(.., change)| *change != Change::Set)
            && access.writes.iter().all(|(column, _, change)| *change != Change::Set || list!("at").touches(column));
        let is_for_machines = self.has_met_secret || (self.has_met_credential && !self.has_met_actor);
        // What middleware loads is judged by what the handler does with it.
        let is_loaded = access.is_in_middleware && access.verb == Verb::Read;
        let guard = match self.guard(access, access.keys) {
            Guard::None if access.is_by_secret || is_for_machines || is_loaded => Guard::Waived,
            guard => guard,
        };
        let is_permitted = self.decided(access) & self.mask(|fact| *fact == Fact::Permitted) != 0;
        let claim = self.inputs.names(self.inputs.with_related(access.keys)).find_map(|it| it.strip_prefix(CLAIMED));
        Effect {
            is_inverted: access.verb == Verb::Delete && matches!(guard, Guard::IsNot(_)) && !is_permitted,
            verb: access.verb,
            kind: access.kind.clone(),
            keys: self.inputs.with_related(access.keys),
            subject: self.subject(access),
            place: access.place.clone(),
            guard,
            is_privileged: self.is_privileged(access) || (is_for_admins && self.decided(access) != 0),
            is_permitted,
            is_signed_in: access.paths.all_have(self.mask(|fact| *fact == Fact::SignedIn)),
            is_scoped: access.scope.is_some(),
            lookup: self.lookup(access),
            is_certain: access.is_certain,
            changes: access.writes.iter().map(|(column, _, change)| (column.clone(), *change)).collect(),
            is_contribution: (names_actor && access.verb != Verb::Create) || only_counts,
            claim: claim.map(Name::from),
        }
    }

    fn lookup(&self, Access { filter, .. }: &Access) -> Lookup {
        let is_id = |(column, value, _): &Column| matches!(&value.kind, Kind::Input(key) if list!("id").has(column) || (column.is_empty() && words::is_id(key)));
        let is_user =
            |(column, value, _): &Column| self.is_actor(value) && list!("user author creator owner").touches(column);
        match (filter.iter().any(is_id), filter.iter().any(is_user)) {
            (true, true) => Lookup::ByIdAndUser,
            (true, false) => Lookup::ById,
            (false, _) => Lookup::Other,
        }
    }

    fn subject(&self, access: &Access) -> Option<String> {
        let columns = if access.verb == Verb::Create { &access.writes } else { &access.filter };
        columns.iter().filter(|it| it.2 == Change::Set).find_map(|(column, value, _)| match &value.kind {
            _ if list!("external").touches(column) => None,
            Kind::Input(key) if words::is_id(column) || (column.is_empty() && words::is_id(key)) => {
                let referred = words::noun(column.rsplit('.').next().unwrap_or_default());
                let is_own = referred.is_empty() || referred == "slug";
                if is_own { (access.verb != Verb::Create).then(|| access.kind.clone()) } else { Some(referred) }
            }
            Kind::Input(key) if words::is_id(key) => {
                Some(words::noun(key.rsplit('.').next()?)).filter(|it| !it.is_empty())
            }
            Kind::Record(found) | Kind::Field(found, _) if self.is_chosen_id(value) => {
                let found = &self.accesses[*found];
                let is_by_id = self.inputs.names(found.keys).any(|it| words::is_id(it) || it.starts_with("params"));
                (is_by_id && found.verb == Verb::Read).then(|| found.kind.clone())
            }
            _ => None,
        })
    }
}

fn names_owner(column: &str) -> bool {
    [words::PARTY, words::TENANT].iter().any(|it| it.touches(column))
}
