//! Calls whose body cannot be seen: the runtime's, a package's, or one that is missing.

use crate::access::Verb;
use crate::ir::Name;
use crate::keys::Keys;
use crate::machine::{Doubt, Header, Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Foreign, Kind, Lineage, Source, Value};
use crate::words::{self, AUTHENTICATES, GUARDING, INCIDENTAL, List, list};

/// They give back what they are given, in another form.
const CONVERSIONS: List = list!(
    "string number bigint parseint parsefloat objectid parse safeparse parseasync safeparseasync validate validateasync \
     resolve decodeuricomponent url urlsearchparams fromentries structuredclone stringify freeze set lower",
);
/// They name a table, for the calls that follow.
const TABLES: List = list!("collection from table model define getrepository getmodel knex db trx tx into");
/// A package's `ok(res, body)`.
const REPLIES: List = list!("ok json send respond reply success");
/// They run their callback once, and give what it gives.
const RUNNERS: List = list!("transaction execute run try span cache");

impl Machine<'_> {
    /// `receiver` is the lineage of what the callee is a member of.
    pub(crate) fn call_foreign(&mut self, callee: &Foreign, receiver: Lineage, arguments: &[Value]) -> Value {
        if let ("get" | "resolve", [class]) = (&*callee.name, arguments)
            && self.class_name(class).is_some()
        {
            return class.clone();
        }
        if self.mode == Mode::Loading {
            return self.while_loading(callee, arguments);
        }
        self.unseen_calls += 1;
        if self.met.header > Header::Plain && !self.met.has_used_header {
            let mut given = arguments.iter().flat_map(|it| self.columns(&"".into(), it));
            self.met.has_used_header = given.any(|(_, value, _)| value.is_credential());
        }
        let known = self.well_known(callee, arguments).or_else(|| self.statement(callee, arguments));
        known.or_else(|| self.query(callee, arguments)).unwrap_or_else(|| self.opaque(callee, receiver, arguments))
    }

    /// What is made from functions keeps them: a wrapped handler, or a procedure with its middleware.
    fn while_loading(&self, callee: &Foreign, arguments: &[Value]) -> Value {
        if let ("freeze" | "assign" | "promisify", Some(same)) = (&*callee.name, arguments.first()) {
            return same.clone();
        }
        let is_kept = |it: &&Value| match it.foreign() {
            Some(inner) => {
                !inner.held.is_empty() || (&*callee.name == "use" && matches!(inner.source, Source::Missing(_)))
            }
            None => it.is_closure() || &*callee.name == "prepare",
        };
        let is_schema = list!("input inputschema schema output refine transform meta superrefine").has(&callee.name);
        let kept = arguments.iter().filter(is_kept).filter(|_| !is_schema);
        let held = callee.held.iter().chain(kept).take(32).cloned().collect();
        let own = if is_schema || &*callee.name == "use" { &callee.owner } else { &callee.name };
        Foreign { name: self.table(callee, arguments).unwrap_or(own).clone(), held, ..callee.clone() }.into()
    }

    fn well_known(&mut self, callee: &Foreign, arguments: &[Value]) -> Option<Value> {
        let (name, owner) = (&*callee.name, &*callee.owner);
        let is_ours = matches!(callee.source, Source::Missing(_));
        let is_from = |packages: &[&str]| matches!(&callee.source, Source::Package(it) if packages.contains(&&**it));
        let is_assertion = !is_ours && (owner.ends_with("assert") || owner == "strict");
        Some(match (name, arguments) {
            ("assert" | "invariant", [test, ..]) if !is_ours => self.assume(test),
            ("ok", [test, ..]) if is_assertion => self.assume(test),
            ("equal" | "strictEqual" | "notEqual" | "notStrictEqual", [a, b, ..]) if is_assertion => {
                let test = self.compare(a, b);
                self.assume(&if name.starts_with("not") { test.negated() } else { test })
            }
            ("is" | "isEqual", [a, b]) if !is_ours => self.compare(a, b),
            ("includes", [list, item]) if !is_ours => self.method(list, &callee.name, std::slice::from_ref(item))?,
            ("Boolean", [test]) => test.negated().negated(),
            ("timingSafeEqual", _) => self.privilege(),
            ("notFound" | "redirect" | "forbidden" | "unauthorized" | "error", _)
                if is_from(&["next/navigation", "@sveltejs/kit"]) =>
            {
                self.throw()
            }
            ("reject", _) if owner == "Promise" => self.throw(),
            _ if self.is_a_refusal(name) => self.throw(),
            ("all", [Value { kind: Kind::Array(promises), .. }]) if owner == "Promise" => {
                let before = self.paths.clone();
                let values = promises.iter().map(|promise| self.awaited(promise.clone())).collect();
                Kind::Promise((std::mem::replace(&mut self.paths, before), Kind::Array(values).into()).into()).into()
            }
            ("json" | "Response" | "NextResponse", _) if owner.ends_with("Response") || name != "json" => {
                self.send(arguments);
                let status = arguments.get(1).and_then(|it| self.entry(it, "status"));
                self.object(Vec::from_iter(status.map(|it| ("status".into(), it))))
            }
            ("assign", [Value { kind: Kind::Record(access), .. }, changes]) => {
                self.draft(*access, &"".into(), changes);
                Value::default()
            }
            ("eq" | "ne" | "inArray", [column, value, ..]) if column.foreign().is_some() => {
                let value = if name == "ne" { self.object(vec![("not".into(), value.clone())]) } else { value.clone() };
                self.object(vec![(column.foreign()?.name.clone(), value)])
            }
            ("scope" | "unscoped", _) => Foreign { name: callee.owner.clone(), ..callee.clone() }.into(),
            ("and", _) => Kind::Array(arguments.into()).into(),
            ("or", _) => self.object(vec![("or".into(), Kind::Array(arguments.into()).into())]),
            ("verify" | "verifyAsync" | "decode", _) if list!("jwt jsonwebtoken jose").touches(owner) => {
                self.actor(&"user".into())
            }
            (_, [Value { kind: Kind::Context, .. }, reply @ ..]) if !is_ours && REPLIES.has(name) => {
                self.send(reply);
                Kind::Context.into()
            }
            ("user" | "userId" | "userAsync", []) if owner == "Meteor" => self.actor(&"user".into()),
            ("getRawInput", []) => self.input("input"),
            ("readBody" | "getQuery" | "matchedData", [Value { kind: Kind::Context, .. }]) => self.input("body"),
            ("create", [context @ Value { kind: Kind::Context, .. }]) if owner.ends_with("Context") => context.clone(),
            _ if AUTHENTICATES.has(name) && arguments.iter().all(|it| self.keys(it).is_empty()) => {
                self.actor(&if words::CREDENTIALS.has(name) { "credential" } else { "user" }.into())
            }
            (_, [token, ..]) if token.is_credential() && list!("update hash digest").touches(name) => token.clone(),
            (_, [value, ..]) if CONVERSIONS.has(name) && (name != "set" || owner.is_empty()) => value.clone(),
            _ => Foreign { name: self.table(callee, arguments)?.clone(), held: Vec::new(), ..callee.clone() }.into(),
        })
    }

    /// Runs its callbacks, and notes it if it could be a guard.
    pub(crate) fn opaque(&mut self, callee: &Foreign, receiver: Lineage, arguments: &[Value]) -> Value {
        if let Some(wrapped) = callee.held.iter().rfind(|it| it.is_closure()).filter(|_| callee.identity.is_some()) {
            return self.call_value(wrapped, arguments);
        }
        let mut has_callback = false;
        let mut lineage = receiver | self.lineage_of_all(arguments);
        if let Some(callback) = arguments.iter().rfind(|it| it.is_closure()).filter(|_| self.mode != Mode::Loading) {
            let before = self.paths.clone();
            let handle = Value::from(Foreign::new("tx", callee.source.clone())).tracing(receiver);
            let result = self.call_value(callback, &[handle.clone(), handle]);
            if RUNNERS.touches(&callee.name) {
                return result;
            }
            let result = self.awaited(result);
            (self.paths, lineage) = (before.deciding(self.paths.decided), lineage | self.lineage(&result));
            has_callback = true;
        }
        let made = Value::from(Foreign { identity: None, ..callee.clone() });
        let is_missing = matches!(callee.source, Source::Missing(_));
        if self.mode == Mode::Loading
            || (!is_missing && (INCIDENTAL.touches(&callee.name) || INCIDENTAL.touches(&callee.owner)))
        {
            return made;
        }
        if words::DATABASE.has(&callee.owner) && !lineage.keys.is_empty() {
            self.unknown_queries.push((self.here(), callee.name.clone()));
        }
        // An ability, as CASL has them, was built for the actor.
        lineage.has_actor |= list!("can cannot throwunlesscan").has(&callee.name);
        lineage = self.meeting(lineage);
        let is_named_as_guard = GUARDING.touches(&callee.name) || GUARDING.touches(&callee.owner);
        let is_given_request = arguments.iter().any(|it| matches!(it.kind, Kind::Context));
        if is_named_as_guard && lineage.has_actor && lineage.keys.is_empty() {
            lineage.checks |= self.bit(Fact::Permitted);
        }
        let is_doubtful = match callee.source {
            Source::Builtin => false,
            Source::Missing(_) => lineage.has_actor || !lineage.keys.is_empty(),
            Source::Injected | Source::Package(_) => {
                is_named_as_guard && (is_given_request || (lineage.has_actor && !lineage.keys.is_empty()))
            }
        };
        if is_doubtful {
            let keys = if is_given_request { Keys::NONE } else { lineage.keys };
            let doubt = self.doubt(callee, keys);
            if is_missing && lineage.has_actor {
                self.learn(doubt.clone());
            }
            lineage.checks |= self.bit(doubt);
        }
        // What wraps or converts one thing, such as `some(record)` or `toDto(record)`, is taken to give that thing.
        let mut telling =
            arguments.iter().filter(|it| it.interest() > 2 && !it.is_closure() && self.class_name(it).is_none());
        match (telling.next(), telling.next()) {
            (Some(only), None) if !is_doubtful && !has_callback && receiver.keys.is_empty() && !receiver.has_actor => {
                Value { when: Some([Paths::any(), Paths::any()].into()), ..only.clone() }.telling(lineage.checks)
            }
            _ => made.tracing(lineage),
        }
    }

    pub(crate) fn doubt(&mut self, callee: &Foreign, keys: Keys) -> Fact {
        let (place, source) = (self.here(), callee.source.clone());
        self.doubts.push(Doubt { place, callee: callee.name.clone(), source, keys });
        Fact::Doubt(self.doubts.len() - 1)
    }

    /// Notes the records that go out in a reply.
    pub(crate) fn send(&mut self, values: &[Value]) {
        self.heeded |= self.lineage_of_all(values).checks;
        for (_, value, _) in values.iter().flat_map(|value| self.columns(&"".into(), value)).collect::<Vec<_>>() {
            if let Kind::Record(access) = value.kind {
                let sent = self.derive(access, Verb::Send);
                self.accesses[sent].paths.decided |= value.lineage.checks;
            }
        }
    }

    /// The name of a table, a model or an entity's class.
    pub(crate) fn name_of<'v>(&'v self, value: &'v Value) -> Option<&'v Name> {
        let is_data = !value.lineage.keys.is_empty() || value.lineage.has_actor;
        value.text().or(value.foreign().filter(|_| !is_data).map(|it| &it.name)).or_else(|| self.class_name(value))
    }

    fn table<'v>(&'v self, callee: &Foreign, arguments: &'v [Value]) -> Option<&'v Name> {
        let names_a_table = TABLES.has(&callee.name) || list!("knex").touches(&callee.name);
        let first = arguments.first().filter(|_| names_a_table && callee.source != Source::Builtin)?;
        self.name_of(first).filter(|name| !name.contains(' '))
    }
}
