//! The methods of promises, requests, replies, strings and arrays.

use crate::ir::Name;
use crate::machine::{Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Kind, Value};
use crate::words::{AUTHENTICATES, List};

const REPLIES: List = List(
    "send json end sendstatus redirect render sendfile download text html forbidden unauthorized notfound badrequest",
);
const SEARCHES: List = List("some every find findindex filter");
const CONTAINS: List = List("includes has indexof contains equals");

impl Machine<'_> {
    /// `None` if it is not one that is known.
    pub(crate) fn method(&mut self, receiver: &Value, name: &Name, arguments: &[Value]) -> Option<Value> {
        let first = arguments.first().cloned().unwrap_or_default();
        Some(match (&receiver.kind, &**name) {
            (_, "then" | "catch" | "finally") => self.chain(receiver, name, &first),
            (Kind::Closure(_), "bind") => receiver.clone(),
            (Kind::Closure(_), "call") => self.call_value(receiver, arguments.get(1..)?),
            (Kind::Closure(_), "apply") => match &arguments.get(1)?.kind {
                Kind::Array(all) => self.call_value(receiver, all),
                _ => self.call_value(receiver, &[Kind::Context.into(), Kind::Context.into(), Kind::Next.into()]),
            },
            (Kind::Context, _) => return self.of_context(name, arguments),
            (Kind::Record(access), _) if !first.is_closure() || &**name == "where" => {
                self.of_record(*access, receiver, name, arguments)
            }
            (Kind::Promise(promise), _) if matches!(promise.1.kind, Kind::Record(_)) => {
                Kind::Promise((promise.0.clone(), self.method(&promise.1, name, arguments)?).into()).into()
            }
            (Kind::Array(items), _) if CONTAINS.has(name) => {
                let tests: Vec<_> = items.iter().map(|item| self.compare(item, &first).outcomes()).collect();
                let neither = [Paths::default(), Paths::any()];
                let [any, none] = tests.iter().fold(neither, |[any, none], [yes, no]| [any.or(yes), none.and(no)]);
                if items.is_empty() { Value::default() } else { Value::test(any, none) }
            }
            (Kind::Actor(_) | Kind::Input(_) | Kind::Field(..), _) if CONTAINS.has(name) => {
                self.compare(receiver, &first)
            }
            (Kind::Actor(_) | Kind::Input(_), "get" | "getAll") if first.text().is_some() => {
                self.index(receiver, first)
            }
            (Kind::Field(access, field), "push" | "pull" | "splice") => {
                self.draft(*access, field, &Kind::Changed(crate::value::Change::Up).into());
                Value::default()
            }
            (Kind::Actor(_) | Kind::Input(_) | Kind::Field(..) | Kind::Record(_) | Kind::Array(_), _)
                if first.is_closure() =>
            {
                let item = self.member(receiver, &"0".into());
                let result = self.call_value(&first, std::slice::from_ref(&item));
                match &**name {
                    _ if SEARCHES.has(name) => Value { kind: item.kind, ..result.negated().negated() },
                    "forEach" => Value::default(),
                    _ => Kind::Array([result].into()).into(),
                }
            }
            (Kind::Actor(_), _) if List("hasrole haspermission can isadmin").has(name) => {
                Value::test(self.knowing([Fact::Privileged]), Paths::any())
            }
            (Kind::Actor(_) | Kind::Input(_) | Kind::Field(..) | Kind::Template(_) | Kind::Constant(_), _) => {
                if List("startswith endswith match test").has(name) { Value::default() } else { receiver.clone() }
            }
            (Kind::Array(_), _) => Value::default(),
            _ => return None,
        })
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
            (self.mode, self.paths) = (mode, fulfilled.0.or(&recovered.1));
            value = self.join(vec![fulfilled, (recovered.1, recovered.0)]);
        }
        Kind::Promise((std::mem::replace(&mut self.paths, before), value).into()).into()
    }

    fn of_context(&mut self, name: &Name, arguments: &[Value]) -> Option<Value> {
        let context = Value::from(Kind::Context);
        Some(match (&**name, arguments) {
            ("json" | "text" | "formData" | "parseBody" | "getRawInput", []) | ("valid", _) => {
                Kind::Input(if &**name == "getRawInput" { "input" } else { "body" }.into()).into()
            }
            ("param" | "query", [key]) if key.text().is_some() => {
                self.index(&Kind::Input("params".into()).into(), key.clone())
            }
            ("get" | "header", [key]) => match self.index(&context, key.clone()) {
                Value { kind: Kind::Foreign(_), .. } => {
                    self.index(&Kind::Actor("credential".into()).into(), key.clone())
                }
                known => known,
            },
            ("set", [key, value]) => {
                self.locals.insert(key.text()?.clone(), value.clone());
                context
            }
            ("status" | "code" | "type" | "header" | "setHeader" | "cookie", _) => context,
            ("throw", _) => {
                self.paths = Paths::default();
                Value::default()
            }
            ("assert", [test, ..]) => self.assume(test),
            _ if AUTHENTICATES.has(name) => self.actor(&"user".into()),
            _ if REPLIES.has(name) => {
                self.send(arguments);
                self.learn(Fact::Replied);
                context
            }
            _ => return None,
        })
    }

    /// Goes on only where `test` is truthy.
    pub(crate) fn assume(&mut self, test: &Value) -> Value {
        self.branch(test, |machine, is_true| {
            machine.paths = if is_true { std::mem::take(&mut machine.paths) } else { Paths::default() };
            Value::NOTHING
        })
    }
}
