//! A read or a write of a record: what chose it, what it changes, and what was known by then.

use crate::Place;
use crate::ir::Name;
use crate::keys::Keys;
use crate::paths::{Facts, Paths};
use crate::value::{Change, Source, Value};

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
}

pub(crate) type Column = (Name, Value, Change);

#[derive(Debug, Clone)]
pub(crate) struct Access {
    pub verb: Verb,
    pub kind: String,
    pub filter: Vec<Column>,
    pub writes: Vec<Column>,
    pub keys: Keys,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Standing {
    Real,
    /// A change to an object, which counts once that is saved.
    Draft,
    /// It has been saved since, or only notes a failure.
    Void,
}
