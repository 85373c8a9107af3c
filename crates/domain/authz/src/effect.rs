//! What a handler does to a record that the request chose, in the terms that the rules compare.

use crate::Place;
use crate::access::{Access, Column, Verb};
use crate::guards::Guard;
use crate::ir::Name;
use crate::keys::Keys;
use crate::machine::Machine;
use crate::paths::Fact;
use crate::request::CLAIMED;
use crate::value::{Change, Kind};
use crate::words::{self, list, named_by};

pub(crate) struct Effect {
    pub verb: Verb,
    pub kind: String,
    /// What the request chose it by.
    pub keys: Keys,
    /// The kind of record whose id the request gave: `post` for the comments with some `postId`.
    pub subject: Option<String>,
    pub lookup: Lookup,
    pub place: Place,
    pub guard: Guard,
    pub caller: Caller,
    /// The query itself is narrowed to the actor's records.
    pub is_scoped: bool,
    /// It is surely a query, and not only named like one.
    pub is_certain: bool,
    pub changes: Vec<(Name, Change)>,
    /// It only counts something, or signs the actor up, as handlers for anyone do.
    pub is_contribution: bool,
    /// The header that it takes for the actor.
    pub claim: Option<Name>,
}

/// What is known of whoever gets to an effect.
pub(crate) struct Caller {
    pub is_signed_in: bool,
    /// Getting there depends on some role or permission.
    pub is_permitted: bool,
    /// They are an administrator.
    pub is_privileged: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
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

    /// Anyone but its owner may delete it.
    pub(crate) fn is_inverted(&self) -> bool {
        self.verb == Verb::Delete && matches!(self.guard, Guard::IsNot(_)) && !self.caller.is_permitted
    }
}

impl Machine<'_> {
    /// Many calls are named like queries. One that is not surely a query counts only if it is given an id.
    pub(crate) fn is_chosen(&self, access: &Access) -> bool {
        let chooses = if matches!(access.verb, Verb::Create | Verb::Pay) { &access.writes } else { &access.filter };
        let is_by_id = |(column, value, _): &Column| {
            let is_id = !matches!(value.kind, Kind::Record(_)) && (column.is_empty() || words::is_id(column));
            self.is_chosen_id(value) && (is_id || access.verb == Verb::Pay)
        };
        !access.keys.is_empty() && !access.is_bookkeeping() && (access.is_certain || chooses.iter().any(is_by_id))
    }

    /// In a part of the server that `is_for_admins`, a check that is of no record is taken to be for that role.
    pub(crate) fn effect(&self, access: &Access, is_for_admins: bool) -> Effect {
        // What middleware loads is judged by what the handler does with it.
        let is_loaded = access.is_in_middleware && access.verb == Verb::Read;
        let guard = match self.guard(access, access.keys) {
            Guard::None if access.is_by_secret || self.met.is_a_machine() || is_loaded => Guard::Waived,
            guard => guard,
        };
        let (keys, decided) = (self.related(access, access.keys), self.decided(access));
        let of_records = self.mask(|fact| matches!(fact, Fact::Is(..) | Fact::IsNot(..) | Fact::Tie(_)));
        Effect {
            verb: access.verb,
            kind: access.kind.clone(),
            keys,
            subject: self.subject(access),
            lookup: self.lookup(access),
            place: access.place.clone(),
            guard,
            caller: Caller {
                is_signed_in: access.paths.all_have(self.mask(|fact| *fact == Fact::SignedIn)),
                is_permitted: decided & self.mask(|fact| *fact == Fact::Permitted) != 0,
                is_privileged: self.is_privileged(access) || (is_for_admins && decided & !of_records != 0),
            },
            is_scoped: access.scope.is_some(),
            is_certain: access.is_certain || is_named_for_its_id(access),
            changes: access.writes.iter().map(|(column, _, change)| (column.clone(), *change)).collect(),
            is_contribution: is_contribution(access),
            claim: self.claim(keys),
        }
    }

    /// A header that names a user is proved if that user is looked up by a token as well.
    fn claim(&self, keys: Keys) -> Option<Name> {
        let header = self.inputs.names(keys).find_map(|it| it.strip_prefix(CLAIMED))?;
        let proves = |it: &Access| it.keys.meets(keys) && it.filter.iter().any(|(_, value, _)| value.is_credential());
        (!self.accesses.iter().any(proves)).then(|| header.into())
    }

    fn lookup(&self, Access { filter, kind, .. }: &Access) -> Lookup {
        let is_id = |(column, value, _): &Column| match &value.kind {
            Kind::Input(key) => {
                let is_own = words::ends_in_id(column) && words::noun(column) == *kind;
                list!("id").has(column) || is_own || (column.is_empty() && words::is_id(key))
            }
            _ => false,
        };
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
            // Another system's id.
            _ if list!("external").touches(column) => None,
            Kind::Input(key) if words::is_id(column) || (column.is_empty() && words::is_id(key)) => {
                let own = || (access.verb != Verb::Create).then(|| access.kind.clone());
                named_by(column).or_else(own)
            }
            Kind::Input(key) if words::is_id(key) => named_by(key),
            Kind::Record(found) | Kind::Field(found, _) if self.is_chosen_id(value) => {
                let found = &self.accesses[*found];
                let is_by_id = self.inputs.names(found.keys).any(|it| words::is_id(it));
                (is_by_id && found.verb == Verb::Read).then(|| found.kind.clone())
            }
            _ => None,
        })
    }
}

/// As in `deleteTag(tagId)`.
fn is_named_for_its_id(access: &Access) -> bool {
    let names_it = |key: &str| words::ends_in_id(key) && named_by(key).is_some_and(|it| access.kind.starts_with(&it));
    access.filter.iter().any(|(_, value, _)| matches!(&value.kind, Kind::Input(key) if names_it(key)))
}

fn is_contribution(Access { verb, writes, .. }: &Access) -> bool {
    let signs_up = |(column, value, _): &Column| {
        matches!(value.kind, Kind::Actor(_))
            && !list!("owner author user updated modified edited deleted").touches(column)
    };
    let only_counts = writes.iter().any(|(.., change)| *change != Change::Set)
        && writes.iter().all(|(column, _, change)| *change != Change::Set || list!("at").touches(column));
    only_counts || (*verb != Verb::Create && writes.iter().any(signs_up))
}
