//! Calls whose body cannot be seen: the runtime's, a package's, or one that is missing.

use crate::access::Verb;
use crate::machine::{Doubt, Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Foreign, Kind, Source, Value};
use crate::words::{self, AUTHENTICATES, INCIDENTAL, List};

/// They give back what they are given, in another form.
const CONVERSIONS: List = List(
    "string number bigint parseint parsefloat objectid parse safeparse parseasync safeparseasync validate validateasync \
     resolve decodeuricomponent url urlsearchparams fromentries structuredclone stringify freeze set lower",
);
/// They name a table, for the calls that follow.
const TABLES: List = List("collection from table model define getrepository knex db trx tx into");

impl Machine<'_> {
    pub(crate) fn call_foreign(&mut self, callee: &Foreign, arguments: &[Value]) -> Value {
        if self.mode == Mode::Loading {
            return Self::while_loading(callee, arguments);
        }
        let known = self.well_known(callee, arguments).or_else(|| self.statement(callee, arguments));
        known.or_else(|| self.query(callee, arguments)).unwrap_or_else(|| self.opaque(callee, arguments))
    }

    /// What is made from functions keeps them: a wrapped handler, or a procedure with its middleware.
    fn while_loading(callee: &Foreign, arguments: &[Value]) -> Value {
        if let ("freeze" | "assign" | "promisify", Some(same)) = (&*callee.name, arguments.first()) {
            return same.clone();
        }
        let is_kept = |it: &&Value| match it.foreign() {
            Some(inner) => {
                !inner.held.is_empty() || (&*callee.name == "use" && matches!(inner.source, Source::Missing(_)))
            }
            None => it.is_closure() || &*callee.name == "prepare",
        };
        let is_schema = List("input output refine transform meta superrefine").has(&callee.name);
        let held = callee
            .held
            .iter()
            .chain(arguments.iter().filter(is_kept).filter(|_| !is_schema))
            .take(32)
            .cloned()
            .collect();
        let name = table(callee, arguments)
            .unwrap_or(if is_schema || &*callee.name == "use" { &callee.owner } else { &callee.name })
            .clone();
        let identity = callee.identity.clone();
        Foreign { name, identity, held, ..callee.clone() }.into()
    }

    fn well_known(&mut self, callee: &Foreign, arguments: &[Value]) -> Option<Value> {
        let name = &*callee.name;
        let owner = &*callee.owner;
        let is_ours = matches!(callee.source, Source::Missing(_));
        let is_chosen = |it: &Value| !self.keys(it).is_empty();
        let is_assertion = !is_ours && (owner.ends_with("assert") || owner == "strict");
        Some(match (name, arguments) {
            ("assert" | "invariant", [test, ..]) if !is_ours => self.assume(test),
            ("ok", [test, ..]) if is_assertion => self.assume(test),
            ("equal" | "strictEqual" | "notEqual" | "notStrictEqual", [a, b, ..]) if is_assertion => {
                let test = self.compare(a, b);
                self.assume(&if name.starts_with("not") { test.negated() } else { test })
            }
            ("is" | "isEqual", [a, b]) if !is_ours => self.compare(a, b),
            ("includes", [list, item]) if !is_ours => {
                self.method(list, &callee.name, std::slice::from_ref(item)).unwrap_or_default()
            }
            ("Boolean", [test]) => test.negated().negated(),
            ("timingSafeEqual", _) => Value::test(self.knowing([Fact::Privileged]), Paths::any()),
            ("notFound" | "redirect" | "forbidden" | "unauthorized" | "error", _) if matches!(&callee.source, Source::Package(it) if [&**it, owner] == ["next/navigation"; 2] || &**it == "@sveltejs/kit") =>
            {
                self.paths = Paths::default();
                Value::default()
            }
            ("all", [Value { kind: Kind::Array(promises), .. }]) if owner == "Promise" => {
                let before = self.paths.clone();
                let values = promises.iter().map(|promise| self.awaited(promise.clone())).collect();
                Kind::Promise((std::mem::replace(&mut self.paths, before), Kind::Array(values).into()).into()).into()
            }
            ("json" | "Response" | "NextResponse", _) if owner.ends_with("Response") || name != "json" => {
                self.send(arguments);
                Foreign::new(name, Source::Builtin).into()
            }
            ("assign", [Value { kind: Kind::Record(access), .. }, changes]) => {
                self.draft(*access, &"".into(), changes);
                Value::default()
            }
            ("eq" | "ne" | "inArray", [column, value, ..]) if column.foreign().is_some() => {
                let value = if name == "ne" { self.object(vec![("not".into(), value.clone())]) } else { value.clone() };
                self.object(vec![(column.foreign()?.name.clone(), value)])
            }
            ("and" | "or", _) => Kind::Array(arguments.into()).into(),
            ("verify" | "decode", _) if List("jwt jsonwebtoken jose").touches(owner) => self.actor(&"user".into()),
            ("readBody" | "getQuery" | "matchedData", [Value { kind: Kind::Context, .. }]) => {
                Kind::Input("body".into()).into()
            }
            _ if AUTHENTICATES.has(name) && !arguments.iter().any(is_chosen) => {
                self.actor(&if words::CREDENTIALS.has(name) { "credential" } else { "user" }.into())
            }
            (_, [value, ..]) if CONVERSIONS.has(name) && (name != "set" || owner.is_empty()) => value.clone(),
            _ => Foreign { name: table(callee, arguments)?.clone(), held: Vec::new(), ..callee.clone() }.into(),
        })
    }

    /// Runs its callbacks, and notes it if it could be a guard.
    pub(crate) fn opaque(&mut self, callee: &Foreign, arguments: &[Value]) -> Value {
        if let Some(wrapped) = callee.held.iter().rfind(|it| it.is_closure()).filter(|_| callee.identity.is_some()) {
            return self.call_value(wrapped, arguments);
        }
        if let Some(callback) = arguments.iter().rfind(|it| it.is_closure()).filter(|_| self.mode != Mode::Loading) {
            let before = self.paths.clone();
            let handle = Value::from(Foreign::new("tx", callee.source.clone()));
            let result = self.call_value(callback, &[handle.clone(), handle]);
            if List("transaction withtransaction").has(&callee.name) {
                return result;
            }
            self.paths = before;
        }
        let given: Vec<_> =
            arguments.iter().flat_map(|it| self.columns(&"".into(), it)).map(|(_, value, _)| value).collect();
        let is_identity = |it: &Value| match &it.kind {
            Kind::Actor(_) => self.is_actor(it),
            Kind::Field(_, name) => words::PARTY.touches(name),
            _ => false,
        };
        let knows_actor = callee.knows_actor || given.iter().any(is_identity);
        let could_tell = match callee.source {
            Source::Builtin => false,
            Source::Missing(_) => {
                knows_actor
                    || given.iter().any(|it| matches!(it.kind, Kind::Context | Kind::Record(_) | Kind::Input(_)))
            }
            Source::Injected | Source::Package(_) => knows_actor,
        };
        let is_incidental = !matches!(callee.source, Source::Missing(_))
            && (INCIDENTAL.touches(&callee.name) || INCIDENTAL.touches(&callee.owner));
        let made = Foreign { knows_actor, identity: None, doubt: None, ..callee.clone() };
        if !could_tell || is_incidental || self.mode == Mode::Loading {
            return made.into();
        }
        let doubt = self.doubt(callee, false);
        if knows_actor && matches!(callee.source, Source::Missing(_)) {
            self.learn(Fact::Doubt(doubt));
        }
        let either = self.knowing([Fact::Doubt(doubt)]);
        Value { when: Some([either.clone(), either].into()), ..Foreign { doubt: Some(doubt), ..made }.into() }
    }

    pub(crate) fn doubt(&mut self, callee: &Foreign, decides: bool) -> usize {
        self.doubts.push(Doubt {
            place: self.here(),
            callee: callee.name.clone(),
            source: callee.source.clone(),
            decides,
        });
        self.doubts.len() - 1
    }

    /// Notes the records that go out in a reply.
    pub(crate) fn send(&mut self, values: &[Value]) {
        for (_, value, _) in values.iter().flat_map(|value| self.columns(&"".into(), value)).collect::<Vec<_>>() {
            if let Kind::Record(access) = value.kind {
                self.derive(access, Verb::Send);
            }
        }
    }
}

fn table<'a>(callee: &Foreign, arguments: &'a [Value]) -> Option<&'a crate::ir::Name> {
    let first = arguments.first().filter(|_| TABLES.has(&callee.name) && callee.source != Source::Builtin)?;
    first.text().or(first.foreign().map(|it| &it.name)).filter(|name| !name.contains(' '))
}
