//! Calls: into a body if there is one to see.

use std::sync::Arc;

use crate::ir::{Call, Constant, Expr, Symbol};
use crate::machine::{Exits, Handler, Machine, Mode, Stage};
use crate::paths::Paths;
use crate::value::{Closure, Foreign, Kind, Lineage, Source, Value};
use crate::words::{self, List, list};

const MAX_STACK: usize = 24;

impl Machine<'_> {
    pub(crate) fn call(&mut self, call @ Call { callee, arguments, line, .. }: &Call) -> Value {
        let name = callee.name().cloned().unwrap_or_default();
        let (receiver, mut function) = match callee {
            Expr::Member(object, name) => {
                let receiver = self.evaluate(object);
                // To call a method of an input picks no field of it.
                let is_data = matches!(receiver.kind, Kind::Input(_) | Kind::Actor(_));
                let function = if is_data { Value::default() } else { self.member(&receiver, name) };
                (Some(receiver), function)
            }
            Expr::Var(symbol, name) => (None, self.variable(*symbol, name)),
            other => (None, self.evaluate(other)),
        };
        let mut arguments = self.list(arguments);
        self.go_to(*line);
        if let Kind::Namespace(module) = &function.kind {
            function = self.export(module, &"default".into());
        }
        if self.stage == Stage::Assembly {
            arguments.iter_mut().for_each(mark_as_wrapped);
        } else if self.stage == Stage::Handler && self.stack.len() == self.handler.depth + 1 && self.steps < 15_000 {
            // Signing in must not use up what the handler's own work may cost.
            self.handler.steps = self.steps;
        }
        if let (Expr::Member(list, _), Some(Value { kind: Kind::Array(items), .. }), "push") =
            (callee, &receiver, &*name)
        {
            self.store(list, Kind::Array(items.iter().chain(&arguments).take(64).cloned().collect()).into());
        }
        let apply = |machine: &mut Self| machine.apply(call, receiver.as_ref(), function, &arguments);
        let (entered, is_a_question) = (self.entered.len(), self.is_a_question(&name, receiver.as_ref(), &arguments));
        let result = if is_a_question { self.ask(&name, apply) } else { apply(self) };
        self.has_seen_last_call = self.entered.len() > entered;
        result
    }

    /// Makes a call whose parts have been evaluated.
    fn apply(&mut self, call: &Call, receiver: Option<&Value>, function: Value, arguments: &[Value]) -> Value {
        let name = call.callee.name().cloned().unwrap_or_default();
        let owner = if let Expr::Member(object, _) = &call.callee { object.name().cloned() } else { None };
        let owner = owner.unwrap_or_default();
        let is_unseen = matches!(function.kind, Kind::Unknown | Kind::Foreign(_) | Kind::Field(..));
        if let Some(result) =
            receiver.filter(|_| is_unseen).and_then(|it| self.call_namesake(it, &owner, &name, arguments))
        {
            return result;
        }
        let is_serving = self.mode != Mode::Loading;
        match &function.kind {
            Kind::Object(_) if call.is_new => self.construct(&function, arguments),
            Kind::Foreign(model) if call.is_new && is_serving && function.is_of_mongoose() && &*name != "ObjectId" => {
                self.document(model, arguments)
            }
            Kind::Closure(constructor) if call.is_new => {
                let this = self.object(Vec::new());
                self.invoke(&Closure { this: Some(this.clone()), ..(**constructor).clone() }, arguments);
                this
            }
            Kind::Closure(_) if is_serving && is_bookkeeping(&owner, &name, arguments) => Value::default(),
            Kind::Closure(closure) => self.follow(closure, &name, arguments),
            Kind::Next => self.pass_on(arguments.first()),
            // `cached(() => …)()`, whose callback has been run.
            _ if matches!(call.callee, Expr::Call(_)) && arguments.is_empty() && function.foreign().is_none() => {
                function
            }
            _ => {
                let unknown = Foreign { owner, ..Foreign::new(&name, Source::Injected) };
                self.call_unseen(receiver, &function, &unknown, arguments)
            }
        }
    }

    /// `unknown` stands for a `function` of which not even the source is known.
    fn call_unseen(
        &mut self,
        receiver: Option<&Value>,
        function: &Value,
        unknown: &Foreign,
        arguments: &[Value],
    ) -> Value {
        receiver.and_then(|it| self.method(it, &unknown.name, arguments)).unwrap_or_else(|| {
            let object = receiver.filter(|it| matches!(it.kind, Kind::Object(_)));
            let lineage = function.lineage | object.map(|it| self.lineage(it)).unwrap_or_default();
            self.call_foreign(function.foreign().unwrap_or(unknown), lineage, arguments)
        })
    }

    pub(crate) fn call_value(&mut self, function: &Value, arguments: &[Value]) -> Value {
        match &function.kind {
            Kind::Closure(closure) => self.invoke(closure, arguments),
            Kind::Foreign(foreign) => self.call_foreign(foreign, function.lineage, arguments),
            Kind::Next => self.pass_on(arguments.first()),
            _ => Value::default(),
        }
    }

    pub(crate) fn invoke(&mut self, closure: &Closure, arguments: &[Value]) -> Value {
        let Closure { function, frame, this, is_wrapped } = closure;
        if self.stack.len() > MAX_STACK || self.stack.iter().filter(|it| Arc::ptr_eq(it, function)).count() > 1 {
            let name = function.name.as_deref().unwrap_or("a nested function");
            return self.opaque(&Foreign::new(name, Source::Injected), Lineage::default(), arguments);
        }
        let (outer, line, site, handler) = (self.frame, self.line, self.site.clone(), self.handler.clone());
        let (before, exits) = (self.paths.clone(), std::mem::take(&mut self.exits));
        self.frame = self.frame_within(*frame);
        let contexts = arguments.iter().filter(|it| matches!(it.kind, Kind::Context)).count();
        if self.stack.is_empty() || *is_wrapped || contexts > 1 {
            let (path, lines) = (self.module().path.clone(), function.lines.clone());
            self.handler = Handler { path, lines, steps: self.steps, depth: self.stack.len() };
        }
        for (number, parameter) in function.parameters.iter().enumerate() {
            self.set((self.frame, parameter.symbol), arguments.get(number).cloned().unwrap_or_else(Value::nothing));
        }
        if let Some(rest) = function.rest {
            let others = arguments.get(function.parameters.len()..).unwrap_or_default();
            self.set((self.frame, rest), Kind::Array(others.into()).into());
        }
        if let Some(this) = this.as_ref().filter(|_| !function.is_arrow) {
            self.set((self.frame, Symbol::THIS), this.clone());
        }
        self.entered.push(function.clone());
        self.stack.push(function.clone());
        self.run(&function.body);
        self.stack.pop();

        let Exits { mut returns, returns_promise, decided, .. } = std::mem::replace(&mut self.exits, exits);
        returns.push((std::mem::take(&mut self.paths), Value::nothing()));
        (self.frame, self.line, self.site, self.handler) = (outer, line, site, handler);
        let mut after = returns.iter().fold(Paths::default(), |all, (paths, _)| all.or(paths));
        // A check that only chose a `return` is the caller's to act on.
        after.decided &= before.decided | self.enforced;
        let value = self.join(returns, decided & !before.decided);
        // What an async function has checked holds only for a caller that waits for it.
        if function.is_async || returns_promise {
            self.paths = before;
            Kind::Promise((after, value).into()).into()
        } else {
            self.paths = after;
            value
        }
    }

    /// Express takes any argument for an error. tRPC takes `{ctx}`, which it adds to the context.
    fn pass_on(&mut self, argument: Option<&Value>) -> Value {
        let added = match argument.map(|it| (it, &it.kind)) {
            Some((options, Kind::Object(_))) => self.entry(options, "ctx").or_else(|| self.entry(options, "context")),
            None | Some((_, Kind::Constant(Constant::Nothing))) => Some(Value::default()),
            Some(_) => None,
        };
        if let Some(Kind::Object(id)) = added.as_ref().map(|it| &it.kind) {
            self.locals.extend(self.objects[*id].iter().cloned());
        }
        let passing = if added.is_some() { self.paths.clone() } else { Paths::default() };
        self.passed_on = Some(self.passed_on.take().unwrap_or_default().or(&passing));
        Value::default()
    }
}

/// Its body holds no guard, and what it writes is no effect.
pub(crate) fn is_bookkeeping(owner: &str, name: &str, arguments: &[Value]) -> bool {
    const VERBS: List = list!("logger log telemetry analytics posthog sentry metric tracer track");
    let is_named_so = words::parts(name).next().is_some_and(|it| VERBS.has(it));
    (is_named_so || list!("logger telemetry analytics").touches(owner)) && !arguments.iter().any(Value::is_closure)
}

fn mark_as_wrapped(value: &mut Value) {
    if let Kind::Closure(closure) = &value.kind {
        value.kind = Kind::Closure(Closure { is_wrapped: true, ..(**closure).clone() }.into());
    }
}
