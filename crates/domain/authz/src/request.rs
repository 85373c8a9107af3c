//! The request and the reply. This is where the actor and the request's choices are told apart.

use crate::access::Verb;
use crate::ir::Name;
use crate::machine::{Header, Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Foreign, Kind, Lineage, Source, Value};
use crate::words::{self, ACTOR, AUTHENTICATES, CONTEXT, CREDENTIALS, HANDLE, INPUT, List, ROLE, TENANT, list};

const REPLIES: List = list!(
    "send json end sendstatus redirect render sendfile download text html forbidden unauthorized notfound badrequest",
);
/// They give the request or the reply again.
const STEPS: List = list!(
    "status code type header setheader cookie clone switchtohttp getrequest getresponse getcontext getrootcontext",
);
/// Headers that anyone can get right.
const NO_SECRET: List = list!("origin referer host content accept agent requested forwarded idempotency");

impl Machine<'_> {
    pub(crate) fn input(&mut self, name: &str) -> Value {
        let name = Name::from(name);
        let lineage = Lineage { keys: self.inputs.key(&name), ..Lineage::default() };
        Value { kind: Kind::Input(name), when: None, lineage }
    }

    pub(crate) fn actor(&mut self, field: &Name) -> Value {
        self.met.actor = true;
        let kind = Kind::Actor(field.clone());
        let permitted = if ROLE.touches(field) && !words::is_id(field) { self.bit(Fact::Permitted) } else { 0 };
        if words::PRIVILEGED.touches(field) {
            return Value { kind, ..self.privilege() }.telling(permitted);
        }
        let when = ACTOR.has(field).then(|| [self.knowing(Fact::SignedIn), Paths::any()].into());
        Value { kind, when, lineage: Lineage::default() }.telling(permitted)
    }

    /// A test that the actor passes by being privileged.
    pub(crate) fn privilege(&mut self) -> Value {
        let permitted = self.bit(Fact::Permitted);
        Value::check(self.knowing(Fact::Privileged), Paths::any()).telling(permitted)
    }

    /// What is called `user` or `session`, comes from code that could not be followed, and was not chosen by the
    /// request, is the actor.
    pub(crate) fn known_by_name(&mut self, name: &Name, value: Value) -> Value {
        let is_unknown = matches!(value.kind, Kind::Unknown | Kind::Foreign(_)) && value.lineage.keys.is_empty();
        let is_made = value.foreign().is_none_or(|it| it.identity.is_none() && it.name != *name);
        if is_unknown && is_made && self.mode != Mode::Loading && ACTOR.has(name) {
            return self.actor(name).telling(value.lineage.checks);
        }
        value
    }

    pub(crate) fn of_request(&mut self, name: &Name) -> Value {
        let local = self.locals.get(name).cloned();
        let is_chosen = local.as_ref().is_some_and(|it| !self.lineage(it).keys.is_empty());
        let is_tenant = TENANT.has(name) || words::is_id(name);
        match local {
            _ if ACTOR.has(name) || ROLE.touches(name) || (is_tenant && !is_chosen) => self.actor(name),
            Some(value) => value,
            None if list!("input rawinput parsedinput args").has(name) => self.input("input"),
            None if INPUT.has(name) => self.input(name),
            None if let Some(part) = words::parts(name).last().filter(|it| list!("body query params").has(it)) => {
                self.input(&part.to_lowercase())
            }
            None if &**name == "signedCookies" => self.actor(&"user".into()),
            None if CREDENTIALS.has(name) => Kind::Actor("credential".into()).into(),
            None if CONTEXT.has(name) => Kind::Context.into(),
            None if &**name == "next" => Kind::Next.into(),
            None if list!("auth session user").touches(name) && !HANDLE.touches(name) => self.actor(&"user".into()),
            None => Value::injected(name),
        }
    }

    /// A header or a cookie. One that only names a user proves nothing, unless the server itself has set it.
    pub(crate) fn credential(&mut self, name: &Name) -> Value {
        let names_user = list!("user").touches(name) && list!("id email name").touches(name);
        if list!("signature sig secret hmac").touches(name) {
            self.met.header = Header::Secret;
        } else if list!("authorization key token").touches(name) && !NO_SECRET.touches(name) {
            self.met.header = self.met.header.max(Header::Token);
        }
        match name {
            _ if &**name == "user" => self.actor(name),
            _ if NO_SECRET.touches(name) => Value::default(),
            _ if !names_user => Kind::Actor("credential".into()).into(),
            _ if self.locals.contains_key(name) || self.project.sets_header(name) => self.actor(name),
            _ => self.input(&format!("{CLAIMED}{name}")),
        }
    }

    /// What a function that nothing here calls is given under this name.
    pub(crate) fn argument(&mut self, name: &Name) -> Value {
        match name {
            _ if ACTOR.has(name) || words::ACTIVE_PARTY.has(name) => self.actor(name),
            _ if CONTEXT.has(name) => Kind::Context.into(),
            _ if HANDLE.touches(name) => Value::injected(name),
            _ if list!("input args opts options params").has(name) => Kind::Arguments.into(),
            _ if words::is_id(name) || INPUT.has(name) || words::is_secret(name) || words::VALUE.touches(name) => {
                self.input(name)
            }
            _ => {
                let key = self.input(name);
                self.access(Verb::Read, words::noun(name), None, &[key], &Foreign::new(name, Source::Injected))
            }
        }
    }

    /// `None` if it is no method of a request or a reply that is known.
    pub(crate) fn of_context(&mut self, name: &Name, arguments: &[Value]) -> Option<Value> {
        let context = Value::from(Kind::Context);
        Some(match (&**name, arguments) {
            ("getRawInput" | "getArgs", []) => self.input("input"),
            ("json" | "text" | "formData" | "parseBody", []) => self.input("body"),
            ("valid", [part]) => self.input(part_of_request(part.text()?)),
            ("param" | "query", _) => {
                let part = self.input(part_of_request(name));
                arguments.first().map_or(part.clone(), |key| self.index(&part, key.clone()))
            }
            ("get" | "header", [key]) => match self.index(&context, key.clone()) {
                Value { kind: Kind::Foreign(_), .. } => self.credential(key.text().unwrap_or(name)),
                _ if key.text().is_some_and(|it| it.contains('-')) => self.credential(key.text()?),
                known => known,
            },
            ("set", [key, value]) => {
                self.locals.insert(key.text()?.clone(), value.clone());
                context
            }
            ("throw", _) => self.throw(),
            ("assert", [test, ..]) => self.assume(test),
            _ if STEPS.has(name) => context,
            _ if AUTHENTICATES.has(name) || ACTOR.has(name) => self.actor(&"user".into()),
            _ if REPLIES.has(name) => {
                self.send(arguments);
                self.learn(Fact::Replied);
                context
            }
            _ => return None,
        })
    }
}

/// From Hono's name for it.
fn part_of_request(name: &str) -> &'static str {
    match name {
        "param" => "params",
        "query" => "query",
        _ => "body",
    }
}

/// How the name of an input begins that only claims who the actor is.
pub(crate) const CLAIMED: &str = "headers.";
