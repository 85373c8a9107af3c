//! A read or a write of a record: what chose it, what it changes, and what was known by then.

use crate::Place;
use crate::ir::Name;
use crate::keys::Keys;
use crate::paths::{Facts, Paths};
use crate::value::{Change, Kind, Source, Value};
use crate::words::{self, list};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Verb {
    Read,
    /// A record goes out in the reply.
    Send,
    Create,
    Update,
    Delete,
    /// A call such as `refund(…)`, whose own name is the kind.
    Pay,
    /// Its id is stored in another record.
    Refer,
}

pub(crate) type Column = (Name, Value, Change);

#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub verb: Verb,
    pub kind: String,
    pub filter: Vec<Column>,
    pub writes: Vec<Column>,
    pub keys: Keys,
    /// Those of them that identify something in its filter, unlike another record's name or state.
    pub identifying: Keys,
    /// The checks that what it finds can tell, since it also asked for the actor's memberships or the like.
    pub checks: Facts,
    /// Where its filter was narrowed to the actor's own records.
    pub scope: Option<Place>,
    /// It was found by something like a token, and not by an id that anyone can guess.
    pub is_by_secret: bool,
    /// It is surely a query, and not only named like one.
    pub is_certain: bool,
    pub is_in_middleware: bool,
    pub standing: Standing,
    pub paths: Paths,
    pub place: Place,
    pub source: Source,
    pub record: Option<usize>,
}

impl Access {
    pub(crate) fn is_bookkeeping(&self) -> bool {
        self.verb == Verb::Create && list!("log audit activity session token").touches(&self.kind)
    }

    /// Each id from the request that it stores, as an access of the record which that names.
    pub(crate) fn references(&self) -> impl Iterator<Item = Self> {
        let is_write = matches!(self.verb, Verb::Create | Verb::Update) && self.is_certain;
        let counts = is_write && !self.is_in_middleware && !self.is_bookkeeping();
        self.writes.iter().filter(move |_| counts).filter_map(|column @ (name, value, _)| {
            let Kind::Input(key) = &value.kind else { return None };
            let id = [name, key].into_iter().find(|it| words::ends_in_id(it))?;
            Some(Self {
                verb: Verb::Refer,
                kind: words::named_by(id)?,
                filter: vec![column.clone()],
                writes: Vec::new(),
                keys: value.lineage.keys,
                scope: None,
                ..self.clone()
            })
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Real,
    /// A change to an object, which counts once that is saved.
    Draft,
    /// It has been saved since, or only notes a failure.
    Void,
}
