//! What a request must get past on its way to a handler's effects.

use crate::ir::Name;
use crate::paths::Facts;
use crate::words::list;

#[derive(Default)]
pub(crate) struct Entry {
    /// It is given a request. Any other is a function that some handler may call with the actor.
    pub is_served: bool,
    /// `None` if it was not seen to be registered.
    pub route: Option<Route>,
    /// Middleware that was not run here may come before it.
    pub is_behind_more: bool,
    pub audience: Audience,
    /// Its middleware, guards and decorators that look at the actor.
    pub middleware: Vec<Middleware>,
    /// Those of them that ask what the actor may do.
    pub permissions: Vec<Middleware>,
    pub body: Body,
}

impl Entry {
    pub(crate) fn is_private(&self) -> bool {
        self.audience == Audience::Private
    }
}

#[derive(Default, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Audience {
    #[default]
    Unstated,
    /// It looks at who acts, or its middleware does.
    Private,
    /// It is marked so, as with `@Public()`.
    Public,
}

/// What a route's method says that it does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Route {
    Reads,
    Changes,
    /// A `POST`, or a handler for any method.
    Either,
}

impl Route {
    /// From the name of an HTTP method or of a kind of procedure.
    pub(crate) fn of(method: &str) -> Self {
        if list!("get httpget query subscription").has(method) {
            Self::Reads
        } else if list!("put patch delete del mutation httpput httppatch httpdelete").has(method) {
            Self::Changes
        } else {
            Self::Either
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Middleware {
    /// As it is written in the route.
    pub name: Name,
    /// `signedIn(Role.Editor)` asks for more than `signedIn()`.
    pub has_arguments: bool,
}

/// What a handler asks of the actor itself, and does not leave to its middleware.
#[derive(Default)]
pub(crate) struct Body {
    /// It tests anything about them.
    pub checks: bool,
    pub tests_a_role: bool,
    /// It checks a record against the very user, and not only against their team.
    pub is_personal: bool,
    /// The kinds of record that it ties to the very user. `None` for one whose kind is not known.
    pub users_own: Vec<Option<String>>,
    pub asked: Vec<Question>,
}

/// A call that asks what the actor may do.
pub(crate) struct Question {
    pub name: Name,
    /// Those that it makes, or that its result tells.
    pub checks: Facts,
    /// It is about a role or a permission, and not only about whose a record is.
    pub is_of_a_role: bool,
}

impl Body {
    pub(crate) fn asks(&self, name: &str) -> bool {
        self.asked.iter().any(|it| *it.name == *name)
    }
}
