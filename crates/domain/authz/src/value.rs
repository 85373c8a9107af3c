//! The symbols that a handler is run on.

use std::rc::Rc;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::ir::{Constant, Function, Module, Name, Symbol};
use crate::keys::Keys;
use crate::paths::{Facts, Paths};
use crate::words::{ACTOR, list};

#[derive(Debug, Clone, Default)]
pub(crate) struct Value {
    pub kind: Kind,
    /// What follows from its being truthy, and from its being falsy.
    pub when: Option<Rc<[Paths; 2]>>,
    pub lineage: Lineage,
}

/// What a value was worked out from. This outlasts the steps that cannot be followed.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Lineage {
    pub has_actor: bool,
    pub has_record: bool,
    pub keys: Keys,
    /// The checks whose outcome it tells.
    pub checks: Facts,
}

impl std::ops::BitOr for Lineage {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self {
            has_actor: self.has_actor || other.has_actor,
            has_record: self.has_record || other.has_record,
            keys: self.keys | other.keys,
            checks: self.checks | other.checks,
        }
    }
}

#[derive(Debug, Clone, Default)]
pub(crate) enum Kind {
    #[default]
    Unknown,
    Constant(Constant),
    /// Constants, each with the paths that give it.
    OneOf(Rc<[(Paths, Constant)]>),
    Template(Rc<[Value]>),
    /// A number that has been raised or lowered.
    Changed(Change),
    /// The request, the reply, or something that carries them.
    Context,
    /// An object of arguments to a function that no request is given to.
    Arguments,
    /// The acting user, or this field of theirs.
    Actor(Name),
    /// A value that the request chose, such as `params.id`.
    Input(Name),
    /// What the access with this number found.
    Record(usize),
    Field(usize, Name),
    Object(usize),
    Array(Rc<[Value]>),
    Closure(Rc<Closure>),
    Foreign(Rc<Foreign>),
    Namespace(Arc<Module>),
    /// What is known once it has been awaited, and its value.
    Promise(Rc<(Paths, Value)>),
    /// Passes a request on to the next handler.
    Next,
}

/// What is done with a column.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Change {
    Set,
    Up,
    Down,
    /// In a filter: it must differ.
    Not,
    /// In a filter: a row may match something else instead, beside an `OR`.
    Optional,
}

#[derive(Debug, Clone)]
pub(crate) struct Closure {
    pub function: Arc<Function>,
    pub frame: usize,
    pub this: Option<Value>,
    /// It was given to a wrapper before the request came, as a handler is.
    pub is_wrapped: bool,
}

/// Something whose code cannot be seen.
#[derive(Debug, Clone)]
pub(crate) struct Foreign {
    pub name: Name,
    /// The name of what it is a member of.
    pub owner: Name,
    pub source: Source,
    /// The variable that first held it, which tells one router from another.
    pub identity: Option<(RepoPath, Symbol)>,
    /// The functions that it was made from, or the text of a prepared statement.
    pub held: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Source {
    Builtin,
    /// A parameter or a global that something else supplies.
    Injected,
    Package(Name),
    /// An import that leads nowhere.
    Missing(Name),
}

impl From<Kind> for Value {
    fn from(kind: Kind) -> Self {
        Self { kind, ..Self::default() }
    }
}

impl From<Foreign> for Value {
    fn from(foreign: Foreign) -> Self {
        Kind::Foreign(foreign.into()).into()
    }
}

impl Foreign {
    pub(crate) fn new(name: &str, source: Source) -> Self {
        let name = name.into();
        let owner = "".into();
        Self { name, owner, source, identity: None, held: Vec::new() }
    }
}

impl Value {
    pub(crate) fn nothing() -> Self {
        Kind::Constant(Constant::Nothing).into()
    }

    pub(crate) fn test(truthy: Paths, falsy: Paths) -> Self {
        Self { when: Some([truthy, falsy].into()), ..Self::default() }
    }

    /// A test that is itself the check of these facts.
    pub(crate) fn check(truthy: Paths, falsy: Paths) -> Self {
        let checks = truthy.union() | falsy.union();
        Self::test(truthy, falsy).telling(checks)
    }

    pub(crate) fn telling(mut self, checks: Facts) -> Self {
        self.lineage.checks |= checks;
        self
    }

    pub(crate) fn tracing(self, lineage: Lineage) -> Self {
        Self { lineage: self.lineage | lineage, ..self }
    }

    pub(crate) fn injected(name: &str) -> Self {
        Foreign::new(name, Source::Injected).into()
    }

    /// What follows from its being truthy, and from its being falsy.
    pub(crate) fn outcomes(&self) -> [Paths; 2] {
        match (&self.when, &self.kind) {
            (Some(when), _) => (**when).clone(),
            (_, Kind::Constant(Constant::Nothing | Constant::Bool(false) | Constant::Number(0.0))) => {
                [Paths::default(), Paths::any()]
            }
            (_, Kind::Constant(Constant::Text(text))) if text.is_empty() => [Paths::default(), Paths::any()],
            (_, Kind::Constant(_) | Kind::Template(_) | Kind::Object(_) | Kind::Closure(_) | Kind::Promise(_)) => {
                [Paths::any(), Paths::default()]
            }
            _ => [Paths::any(), Paths::any()],
        }
    }

    /// Itself, or what it gives once it is awaited.
    pub(crate) fn settled(&self) -> &Self {
        if let Kind::Promise(promise) = &self.kind { &promise.1 } else { self }
    }

    pub(crate) fn negated(&self) -> Self {
        let [truthy, falsy] = self.outcomes();
        Self { lineage: self.lineage, ..Self::test(falsy, truthy) }
    }

    pub(crate) fn text(&self) -> Option<&Name> {
        if let Kind::Constant(Constant::Text(text)) = &self.kind { Some(text) } else { None }
    }

    pub(crate) fn foreign(&self) -> Option<&Foreign> {
        if let Kind::Foreign(foreign) = &self.kind { Some(foreign) } else { None }
    }

    /// The actor's own identity, and not that of their team.
    pub(crate) fn is_the_user(&self) -> bool {
        matches!(&self.kind, Kind::Actor(field) if ACTOR.has(field) || list!("id sub email").has(field))
    }

    /// The package that it comes from.
    pub(crate) fn package(&self) -> Option<&Name> {
        if let Source::Package(name) = &self.foreign()?.source { Some(name) } else { None }
    }

    pub(crate) fn is_of_mongoose(&self) -> bool {
        self.package().is_some_and(|it| &**it == "mongoose")
    }

    /// A header or a cookie, before anything has said whose it is.
    pub(crate) fn is_credential(&self) -> bool {
        matches!(&self.kind, Kind::Actor(field) if &**field == "credential")
    }

    pub(crate) fn is_closure(&self) -> bool {
        matches!(self.kind, Kind::Closure(_))
    }

    /// Of several that a variable may hold, the highest is followed.
    pub(crate) fn interest(&self) -> u8 {
        match self.kind {
            Kind::Constant(_) | Kind::OneOf(_) => 0,
            Kind::Unknown | Kind::Foreign(_) if !self.lineage.keys.is_empty() || self.lineage.has_actor => 3,
            Kind::Unknown => 1,
            Kind::Foreign(_) | Kind::Context | Kind::Template(_) => 2,
            Kind::Actor(_) => 4,
            Kind::Input(_) | Kind::Record(_) | Kind::Field(..) => 5,
            _ => 3,
        }
    }
}
