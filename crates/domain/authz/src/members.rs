//! Reads and writes properties. This is where the actor and the request's choices are told apart.

use std::sync::Arc;

use crate::access::Verb;
use crate::ir::{Expr, Module, Name};
use crate::link::exporter;
use crate::machine::Machine;
use crate::paths::{Fact, Paths};
use crate::value::{Closure, Foreign, Kind, Source, Value};
use crate::words::{self, ACTOR, CONTEXT, CREDENTIALS, HANDLE, INPUT, List, ROLE};

/// What a driver wraps rows in, and a validator its input.
const WRAPPING: List = List("rows length rowcount count size data value datavalues doc item");
/// Headers that anyone can get right.
const NO_SECRET: List = List("origin referer host content accept agent requested forwarded");

impl Machine<'_> {
    pub(crate) fn member(&mut self, object: &Value, name: &Name) -> Value {
        let is_wrapping = || WRAPPING.has(name) || name.starts_with(|c: char| c.is_ascii_digit());
        match &object.kind {
            Kind::Context => self.of_request(name),
            Kind::Arguments => self.argument(name),
            Kind::Actor(field) if &**field == "credential" && NO_SECRET.touches(name) => Value::default(),
            Kind::Actor(field) if &**field == "credential" && !words::split(name).contains(&"user".into()) => {
                object.clone()
            }
            Kind::Actor(_) | Kind::Record(_) | Kind::Input(_) | Kind::Field(..) if is_wrapping() => object.clone(),
            Kind::Actor(field) if ROLE.touches(field) => self.actor(field),
            Kind::Actor(_) => self.actor(name),
            Kind::Record(access) if self.is_actors_own(*access) => self.actor(name),
            Kind::Input(key) => Kind::Input(format!("{key}.{name}").into()).into(),
            // `membership?.role` is truthy only if `membership` is.
            Kind::Record(access) | Kind::Field(access, _) => {
                let name = match &object.kind {
                    Kind::Field(_, outer) if List("id").has(name) => format!("{outer}_id").into(),
                    _ => name.clone(),
                };
                let when = object.when.as_ref().map(|when| [when[0].clone(), Paths::any()].into());
                Value { kind: Kind::Field(*access, name), when }
            }
            Kind::Object(id) => self.property(*id, object, name),
            Kind::Array(_) if &**name == "length" => Value::default(),
            Kind::Array(items) => items.get(name.parse().unwrap_or(0)).cloned().unwrap_or_default(),
            Kind::Namespace(module) => self.export(module, name),
            Kind::Foreign(foreign) => {
                let inner =
                    Foreign { name: name.clone(), owner: foreign.name.clone(), identity: None, ..(**foreign).clone() };
                self.decoration(foreign, name).unwrap_or(Value { when: object.when.clone(), ..inner.into() })
            }
            _ => Value::default(),
        }
    }

    pub(crate) fn index(&mut self, object: &Value, index: Value) -> Value {
        match (object.foreign(), index.text()) {
            (_, Some(name)) => self.member(object, name),
            (Some(table), None) if table.source == Source::Builtin && table.identity.is_some() => {
                self.access(Verb::Read, words::noun(&words::split(&table.name)), None, &[index], table)
            }
            _ => self.member(object, &"0".into()),
        }
    }

    pub(crate) fn actor(&mut self, field: &Name) -> Value {
        self.has_met_actor = true;
        let is_flag = words::PRIVILEGED.touches(field);
        let when = is_flag.then(|| [self.knowing([Fact::Privileged]), Paths::any()].into());
        Value { kind: Kind::Actor(field.clone()), when }
    }

    /// Whether the record is the acting user, or their session.
    fn is_actors_own(&self, access: usize) -> bool {
        let access = &self.accesses[access];
        let by_actor = access.filter.iter().any(|(_, value, _)| matches!(value.kind, Kind::Actor(_)));
        by_actor
            && access.keys.is_empty()
            && List("user session profile customer token apikey").has(&access.kind.replace(' ', ""))
    }

    fn of_request(&mut self, name: &Name) -> Value {
        match self.locals.get(name) {
            _ if ACTOR.has(name) || ROLE.touches(name) || List("tenantid orgid organizationid accountid").has(name) => {
                self.actor(name)
            }
            Some(value) => value.clone(),
            None if INPUT.has(name) => Kind::Input(name.clone()).into(),
            None if CREDENTIALS.has(name) => Kind::Actor("credential".into()).into(),
            None if CONTEXT.has(name) => Kind::Context.into(),
            None if &**name == "next" => Kind::Next.into(),
            None => Value::injected(name),
        }
    }

    /// What a function that nothing here calls is given under this name.
    pub(crate) fn argument(&mut self, name: &Name) -> Value {
        match name {
            _ if ACTOR.has(name) || words::ACTIVE_PARTY.has(name) => self.actor(name),
            _ if CONTEXT.has(name) => Kind::Context.into(),
            _ if HANDLE.touches(name) => Value::injected(name),
            _ if List("input args opts options params").has(name) => Kind::Arguments.into(),
            _ if words::is_id(name) || INPUT.has(name) || words::SECRET.touches(name) || words::VALUE.touches(name) => {
                Kind::Input(name.clone()).into()
            }
            _ => {
                let kind = words::noun(&words::split(name));
                let key = Kind::Input(name.clone()).into();
                self.access(Verb::Read, kind, None, &[key], &Foreign::new(name, Source::Injected))
            }
        }
    }

    fn property(&mut self, id: usize, object: &Value, name: &Name) -> Value {
        let entry =
            |name: &str| self.objects[id].iter().rfind(|(key, _)| **key == *name).map(|(_, value)| value.clone());
        match (entry(name), entry("")) {
            (Some(Value { kind: Kind::Closure(method), .. }), _) if method.this.is_none() => {
                Kind::Closure(Closure { this: Some(object.clone()), ..(*method).clone() }.into()).into()
            }
            (Some(value), _) => value,
            (None, Some(spread)) if !matches!(spread.kind, Kind::Object(_)) => self.member(&spread, name),
            // As for a model class, whose queries come from a parent that cannot be seen.
            (None, _) => Foreign {
                owner: entry("name").and_then(|it| it.text().cloned()).unwrap_or_default(),
                ..Foreign::new(name, Source::Injected)
            }
            .into(),
        }
    }

    pub(crate) fn export(&mut self, module: &Arc<Module>, name: &Name) -> Value {
        let owner = exporter(self.modules, module, name).unwrap_or_else(|| module.clone());
        let frame = self.top(&owner);
        match (owner.export(name), owner.export("default")) {
            (Some(expr), _) => self.load(frame, expr),
            (None, None) if &**name == "default" => Kind::Namespace(owner).into(),
            (None, Some(whole)) if self.depth < 100 => {
                self.depth += 1;
                let whole = self.load(frame, whole);
                let value = self.member(&whole, name);
                self.depth -= 1;
                value
            }
            (None, _) => Foreign::new(name, Source::Missing(module.path.as_str().into())).into(),
        }
    }

    /// Fastify's `app.decorate(name, value)`, in the same file.
    fn decoration(&mut self, app: &Foreign, name: &Name) -> Option<Value> {
        let module = app.identity.as_ref().map(|_| self.module().clone())?;
        let is_it = |callee: &Expr| callee.name().is_some_and(|it| &**it == "decorate");
        let call = module
            .registrations
            .iter()
            .find(|it| is_it(&it.callee) && it.arguments.first().and_then(Expr::text) == Some(name))?;
        Some(self.load(self.frame, call.arguments.get(1)?))
    }

    pub(crate) fn store(&mut self, target: &Expr, value: Value) {
        match target {
            Expr::Var(symbol, _) => {
                let slot = self.slot(*symbol).unwrap_or((self.frame, *symbol));
                self.assign(slot, value);
            }
            Expr::Member(object, name) => match self.evaluate(object).kind {
                Kind::Context if &**name == "body" => self.send(&[value]),
                Kind::Context => _ = self.locals.insert(name.clone(), value),
                Kind::Object(id) => self.put(id, name, value),
                Kind::Record(access) => self.draft(access, name, &value),
                _ => {}
            },
            _ => {}
        }
    }

    /// Something foreign is from then on known by the property's name, as with `this.orders = new Map()`.
    pub(crate) fn put(&mut self, object: usize, name: &Name, value: Value) {
        let value = match &value.kind {
            Kind::Foreign(foreign) => Foreign { name: name.clone(), ..(**foreign).clone() }.into(),
            Kind::Unknown if value.when.is_none() => Value::injected(name),
            _ => value,
        };
        self.objects[object].push((name.clone(), value));
    }
}
