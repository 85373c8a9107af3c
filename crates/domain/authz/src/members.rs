//! Reads and writes properties.

use std::sync::Arc;

use crate::access::Verb;
use crate::ir::{Constant, Expr, Module, Name};
use crate::link::exporter;
use crate::machine::Machine;
use crate::paths::Paths;
use crate::value::{Foreign, Kind, Source, Value};
use crate::words::{self, ROLE, WRAPPING, list};

impl Machine<'_> {
    pub(crate) fn member(&mut self, object: &Value, name: &Name) -> Value {
        let is_wrapping = || WRAPPING.has(name) || name.starts_with(|c: char| c.is_ascii_digit());
        let checks = object.lineage.checks;
        match &object.kind {
            Kind::Context => self.of_request(name),
            Kind::Arguments => self.argument(name),
            _ if object.is_credential() => self.credential(name),
            Kind::Actor(_) | Kind::Record(_) | Kind::Input(_) | Kind::Field(..) if is_wrapping() => object.clone(),
            Kind::Actor(field) if ROLE.touches(field) && !words::is_id(name) => self.actor(field).telling(checks),
            Kind::Actor(field) if &**name == "id" && !words::ACTOR.touches(field) => {
                self.actor(&format!("{field}_id").into()).telling(checks)
            }
            Kind::Actor(_) => self.actor(name).telling(checks),
            Kind::Record(access) if self.is_actors_own(*access) => self.actor(name),
            Kind::Input(key) => self.input(&format!("{key}.{name}")).telling(checks),
            // `membership?.role` is truthy only if `membership` is.
            Kind::Record(access) | Kind::Field(access, _) => {
                let name = match &object.kind {
                    Kind::Field(_, outer) if list!("id").has(name) => format!("{outer}_id").into(),
                    _ => name.clone(),
                };
                let when = object.when.as_ref().map(|when| [when[0].clone(), Paths::any()].into());
                let is_role = self.accesses[*access].scope.is_some() && ROLE.touches(&name);
                let permitted = if is_role { self.bit(crate::paths::Fact::Permitted) } else { 0 };
                let checks = self.accesses[*access].checks | permitted;
                Value { kind: Kind::Field(*access, name), when, lineage: object.lineage }.telling(checks)
            }
            Kind::Object(id) => self.property(*id, object, name),
            Kind::Array(items) => match name.parse::<usize>() {
                Ok(at) => items.get(at).cloned().unwrap_or_default().telling(checks),
                Err(_) => Value::default().tracing(self.lineage(object)),
            },
            Kind::Namespace(module) => self.export(module, name),
            Kind::Foreign(foreign) => {
                let inner =
                    Foreign { name: name.clone(), owner: foreign.name.clone(), identity: None, ..(**foreign).clone() };
                let inner = Value { kind: Kind::Foreign(inner.into()), ..object.clone() };
                self.decoration(foreign, name).unwrap_or(inner)
            }
            _ => Value::default().tracing(object.lineage),
        }
    }

    pub(crate) fn index(&mut self, object: &Value, index: Value) -> Value {
        if let Kind::OneOf(all) = &index.kind {
            let names = all.iter().filter_map(|(_, it)| if let Constant::Text(name) = it { Some(name) } else { None });
            let ends: Vec<_> = names.take(4).map(|name| (Paths::any(), self.member(object, name))).collect();
            if matches!(object.kind, Kind::Input(_)) && !ends.is_empty() {
                return self.join(ends, 0);
            }
        }
        match (object.foreign(), index.text()) {
            (_, Some(name)) => self.member(object, name),
            (Some(table), None)
                if table.source == Source::Builtin && table.identity.is_some() && index.interest() > 1 =>
            {
                self.access(Verb::Read, words::noun(&table.name), None, &[index], table)
            }
            // As in `permissions[user.role]` and `user.teams[teamId]`.
            _ => {
                let lineage = self.meeting(self.lineage(&index) | self.own_lineage(object));
                let item = self.item(object);
                if item.interest() < 4 { item.tracing(lineage) } else { item.telling(lineage.checks) }
            }
        }
    }

    /// One that stands for all of a list's.
    pub(crate) fn item(&mut self, list: &Value) -> Value {
        let Kind::Array(items) = &list.kind else { return self.member(list, &"0".into()) };
        let ends = items.iter().take(8).map(|it| (Paths::any(), it.clone())).collect();
        self.join(ends, 0).telling(list.lineage.checks)
    }

    pub(crate) fn export(&mut self, module: &Arc<Module>, name: &Name) -> Value {
        let owner = exporter(self.project.modules, module, name).unwrap_or_else(|| module.clone());
        let frame = self.top(&owner);
        match (owner.export(name), owner.export("default")) {
            (Some(expr), _) => self.load(frame, expr),
            (None, None) if &**name == "default" => Kind::Namespace(owner).into(),
            (None, Some(whole)) if self.depth < 100 => {
                self.depth += 1;
                let whole = self.load(frame, whole);
                let value = if &**name == "default" { whole } else { self.member(&whole, name) };
                self.depth -= 1;
                value
            }
            // A file that passes on a package's exports, as one that wraps a database's client does.
            (None, _) if !owner.stars.is_empty() => Value::injected(name),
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
                Kind::Context | Kind::Actor(_) => {
                    self.met.actor |= words::ACTOR.has(name);
                    self.locals.insert(name.clone(), value);
                }
                Kind::Object(id) => self.assign_property(id, name, value),
                Kind::Record(access) => self.draft(access, name, &value),
                _ => {}
            },
            _ => {}
        }
    }
}
