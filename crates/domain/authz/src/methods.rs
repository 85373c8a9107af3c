//! The methods of promises, functions, strings and arrays.

use crate::access::{Standing, Verb};
use crate::ir::Name;
use crate::machine::{Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Change, Closure, Kind, Value};
use crate::words::{List, ROLE, list};

const SEARCHES: List = list!("some every find findindex filter");
const CONTAINS: List = list!("includes has indexof contains equals");

impl Machine<'_> {
    /// `None` if it is not one that is known.
    pub(crate) fn method(&mut self, receiver: &Value, name: &Name, arguments: &[Value]) -> Option<Value> {
        let first = arguments.first().cloned().unwrap_or_default();
        Some(match (&receiver.kind, &**name) {
            (_, "then" | "catch" | "finally") => self.chain(receiver, name, &first),
            (Kind::Closure(closure), "bind") if self.class_name(&first).is_some() => {
                let this = closure.this.clone().or(Some(first));
                Kind::Closure(Closure { this, ..(**closure).clone() }.into()).into()
            }
            (Kind::Closure(_) | Kind::Foreign(_), "bind") | (Kind::Array(_), "slice" | "flat" | "join") => {
                receiver.clone()
            }
            (Kind::Array(_), "sort" | "filter") if !first.is_closure() => receiver.clone(),
            (Kind::Closure(_), "call") => self.call_value(receiver, arguments.get(1..)?),
            (Kind::Closure(_), "apply") => match &arguments.get(1)?.kind {
                Kind::Array(all) => self.call_value(receiver, all),
                _ => self.call_value(receiver, &[Kind::Context.into(), Kind::Context.into(), Kind::Next.into()]),
            },
            (Kind::Context, _) => return self.of_context(name, arguments),
            (Kind::Record(_), "exec") if first.is_closure() => {
                self.call_value(&first, &[Value::default(), receiver.clone()])
            }
            (Kind::Record(access), _) if !first.is_closure() || list!("where andwhere save remove").has(name) => {
                self.of_record(*access, receiver, name, arguments)
            }
            (Kind::Promise(promise), _) if matches!(promise.1.kind, Kind::Record(_)) => {
                Kind::Promise((promise.0.clone(), self.method(&promise.1, name, arguments)?).into()).into()
            }
            (Kind::Array(items), _) if CONTAINS.has(name) && !items.is_empty() => self.contains(items, &first),
            (Kind::Actor(_) | Kind::Input(_) | Kind::Field(..), _) if CONTAINS.has(name) => {
                self.compare(receiver, &first)
            }
            (Kind::Actor(_) | Kind::Input(_), "get" | "getAll") if first.text().is_some() => {
                self.index(receiver, first)
            }
            (Kind::Field(access, field), "push" | "pull" | "splice") => {
                self.draft(*access, field, &Kind::Changed(Change::Up).into());
                Value::default()
            }
            (
                Kind::Actor(_) | Kind::Input(_) | Kind::Field(..) | Kind::Record(_) | Kind::Array(_) | Kind::Unknown,
                _,
            ) if first.is_closure() => self.for_each(receiver, name, &first),
            (Kind::Actor(_) | Kind::Input(_) | Kind::Field(..) | Kind::Template(_) | Kind::Constant(_), _) => {
                self.of_data(receiver, name, arguments)
            }
            (Kind::Array(items), "concat") => {
                Kind::Array(items.iter().chain(arguments).take(64).cloned().collect()).into()
            }
            (Kind::Array(_), _) => Value::default().tracing(self.lineage(receiver) | self.lineage_of_all(arguments)),
            _ => return None,
        })
    }

    fn contains(&mut self, items: &[Value], wanted: &Value) -> Value {
        items.iter().fold(Value::test(Paths::default(), Paths::any()), |so_far, item| {
            let test = self.compare(item, wanted);
            let ([any, none], [yes, no]) = (so_far.outcomes(), test.outcomes());
            Value::test(any.or(&yes), none.and(&no)).tracing(so_far.lineage | test.lineage)
        })
    }

    /// One item stands for them all.
    fn for_each(&mut self, list: &Value, name: &str, callback: &Value) -> Value {
        let item = self.item(list);
        let result = self.call_value(callback, std::slice::from_ref(&item));
        if SEARCHES.has(name) {
            self.note_if_unawaited(&result);
        }
        let item = if name == "filter" { self.actors_share(list, &result).unwrap_or(item) } else { item };
        match name {
            "some" | "every" => result.negated().negated(),
            _ if SEARCHES.has(name) => {
                Value { when: Some(result.outcomes().into()), ..item }.telling(result.lineage.checks)
            }
            "forEach" => Value::default(),
            "flatMap" if matches!(result.kind, Kind::Array(_)) => result,
            _ => Kind::Array([result].into()).into(),
        }
    }

    /// What is left where all records are loaded, and a `test` keeps only the actor's. The `list` itself stays whole.
    fn actors_share(&mut self, list: &Value, test: &Value) -> Option<Value> {
        let Kind::Record(all) = list.kind else { return None };
        let keeps_others = test.outcomes()[0].all_have(self.mask(|fact| matches!(fact, Fact::IsNot(..))));
        if !test.lineage.has_actor || keeps_others || !self.keys(list).is_empty() {
            return None;
        }
        let kept = self.derive(all, Verb::Read);
        (self.accesses[kept].scope, self.accesses[kept].standing) = (Some(self.here()), Standing::Void);
        Some(Kind::Record(kept).into())
    }

    /// Such as `id.trim()`, `user.isAdmin()` and `user.canRead(book)`.
    fn of_data(&mut self, receiver: &Value, name: &Name, arguments: &[Value]) -> Value {
        let (own, given) = (self.own_lineage(receiver), self.lineage_of_all(arguments));
        let is_actor = matches!(receiver.kind, Kind::Actor(_));
        if self.is_a_refusal(name) {
            self.throw()
        } else if (own.has_actor && !given.keys.is_empty()) || (given.has_actor && !own.keys.is_empty()) {
            let method = crate::value::Foreign::new(name, crate::value::Source::Injected);
            self.opaque(&method, own, arguments)
        } else if is_actor && (ROLE.touches(name) || list!("can").touches(name)) {
            self.privilege()
        } else if list!("startswith endswith match test").has(name) {
            Value::test(Paths::any(), Paths::any()).tracing(own | given)
        } else {
            receiver.clone()
        }
    }

    fn chain(&mut self, receiver: &Value, name: &str, callback: &Value) -> Value {
        let before = self.paths.clone();
        let mode = self.mode;
        let mut value = self.awaited(receiver.clone());
        if name == "then" {
            value = self.call_value(callback, &[value]);
            value = self.awaited(value);
        } else if name == "catch" && callback.is_closure() && mode != Mode::Loading {
            let fulfilled = (std::mem::replace(&mut self.paths, before.clone()), value);
            self.mode = Mode::Recovering;
            let recovered = self.call_value(callback, &[Value::default()]);
            let recovered = (self.awaited(recovered), self.paths.clone());
            let checks = fulfilled.0.decided & !before.decided;
            (self.mode, self.paths) = (mode, fulfilled.0.or(&recovered.1));
            if recovered.1.is_reachable() {
                self.paths.decided = recovered.1.decided;
            }
            value = self.join(vec![fulfilled, (recovered.1, recovered.0)], checks);
        }
        Kind::Promise((std::mem::replace(&mut self.paths, before), value).into()).into()
    }
}
