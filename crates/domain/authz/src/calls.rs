//! Calls: into a body if there is one to see.

use std::sync::Arc;

use crate::ir::{Call, Constant, Expr, Name, Symbol};
use crate::machine::{Exits, Handler, Machine, Mode};
use crate::paths::{Fact, Paths};
use crate::value::{Closure, Foreign, Kind, Lineage, Source, Value};
use crate::words::{AUTHENTICATES, GUARDING, List, list};

const MAX_STACK: usize = 24;
/// Their bodies hold no guard, and what they write is no effect.
const BOOKKEEPING: List = list!("logger log telemetry analytics posthog sentry metric tracer track");

impl Machine<'_> {
    pub(crate) fn call(&mut self, Call { callee, arguments, is_new, line }: &Call) -> Value {
        let name = callee.name().cloned().unwrap_or_default();
        let (receiver, owner, mut function) = match callee {
            Expr::Member(object, name) => {
                let receiver = self.evaluate(object);
                // To call a method of an input picks no field of it.
                let is_data = matches!(receiver.kind, Kind::Input(_) | Kind::Actor(_));
                let function = if is_data { Value::default() } else { self.member(&receiver, name) };
                (Some(receiver), object.name(), function)
            }
            Expr::Var(symbol, name) => (None, None, self.variable(*symbol, name)),
            other => (None, None, self.evaluate(other)),
        };
        let mut arguments = self.list(arguments);
        self.go_to(*line);
        if let Kind::Namespace(module) = &function.kind {
            function = self.export(module, &"default".into());
        }
        if !self.has_request {
            arguments.iter_mut().for_each(mark_as_wrapped);
        }
        if let (Expr::Member(list, _), Some(Kind::Array(items)), "push") =
            (callee, receiver.as_ref().map(|it| &it.kind), &*name)
        {
            self.store(list, Kind::Array(items.iter().chain(&arguments).take(64).cloned().collect()).into());
        }
        let is_near = self.has_request && !self.is_in_middleware && self.stack.len() <= self.handler.depth + 2;
        if is_near && crate::words::PERMITS.touches(&name) && !crate::words::is_id(&name) {
            let given =
                self.lineage_of_all(&arguments) | receiver.as_ref().map(|it| self.own_lineage(it)).unwrap_or_default();
            self.asked.extend((given.has_actor || given.checks != 0).then(|| name.clone()));
        }
        // Signing in must not use up what the handler's own work may cost.
        if self.stack.len() == self.handler.depth + 1 && !self.is_in_middleware && self.steps < 15_000 {
            self.handler.steps = self.steps;
        }
        let is_data = |it: &&Value| matches!(it.kind, Kind::Object(_)) && function.foreign().is_some();
        let of_receiver = receiver.as_ref().filter(is_data).map(|it| self.lineage(it)).unwrap_or_default();
        let is_bookkeeping = || {
            let first = crate::words::parts(&name).next().unwrap_or_default();
            (BOOKKEEPING.has(first) || owner.is_some_and(|it| list!("logger telemetry analytics").touches(it)))
                && !arguments.iter().any(Value::is_closure)
        };
        match &function.kind {
            Kind::Object(_) if *is_new => self.construct(&function, &arguments),
            Kind::Closure(constructor) if *is_new => {
                let this = self.object(Vec::new());
                self.invoke(&Closure { this: Some(this.clone()), ..(**constructor).clone() }, &arguments);
                this
            }
            Kind::Closure(_) if self.mode != Mode::Loading && is_bookkeeping() => Value::default(),
            Kind::Closure(closure) => self.call_known(closure, &name, &arguments),
            Kind::Next => self.pass_on(arguments.first()),
            // `cached(() => …)()`, whose callback has been run.
            _ if matches!(callee, Expr::Call(_)) && arguments.is_empty() && function.foreign().is_none() => function,
            _ => receiver.and_then(|it| self.method(&it, &name, &arguments)).unwrap_or_else(|| match &function.kind {
                Kind::Foreign(foreign) => self.call_foreign(foreign, function.lineage | of_receiver, &arguments),
                _ => {
                    let unknown =
                        Foreign { owner: owner.cloned().unwrap_or_default(), ..Foreign::new(&name, Source::Injected) };
                    self.call_foreign(&unknown, self.own_lineage(&function), &arguments)
                }
            }),
        }
    }

    pub(crate) fn call_value(&mut self, function: &Value, arguments: &[Value]) -> Value {
        match &function.kind {
            Kind::Closure(closure) => self.invoke(closure, arguments),
            Kind::Foreign(foreign) => self.call_foreign(foreign, function.lineage, arguments),
            Kind::Next => self.pass_on(arguments.first()),
            _ => Value::default(),
        }
    }

    /// Where a body shows nothing of what it returns or writes, the name is all there is to go by.
    fn call_known(&mut self, closure: &Closure, name: &Name, arguments: &[Value]) -> Value {
        if self.is_too_deep(closure, arguments) {
            let owner = closure.this.as_ref().and_then(|it| self.class_name(it)).cloned().unwrap_or_default();
            let unseen = Foreign { owner, ..Foreign::new(name, Source::Injected) };
            return self.call_foreign(&unseen, Lineage::default(), arguments);
        }
        let (accesses, facts, before) = (self.accesses.len(), self.facts.len(), self.paths.clone());
        let unseen_calls = self.unseen_calls;
        let mode = self.mode;
        if mode == Mode::Serving && only_reads(name) && !closure.is_wrapped && !arguments.iter().any(Value::is_closure)
        {
            self.mode = Mode::Reading;
        }
        let mut result = self.invoke(closure, arguments);
        self.mode = mode;
        let is_understood =
            self.unseen_calls == unseen_calls || self.facts[facts..].iter().any(|it| matches!(it, Fact::IsNot(..)));
        if !is_understood && GUARDING.touches(name) {
            result = self.as_a_policy(result, arguments);
        }
        let (after, value) = match &result.kind {
            Kind::Promise(promise) => (Some(promise.0.clone()), &promise.1),
            _ => (None, &result),
        };
        let guess = if self.mode == Mode::Loading || value.interest() > 3 || value.is_closure() {
            None
        } else if self.authenticates(name, arguments, value) {
            Some(self.actor(&"user".into()))
        } else if (accesses, facts) == (self.accesses.len(), self.facts.len())
            && closure.function.body.len() < 4
            && !matches!(value.kind, Kind::Object(_) | Kind::Array(_) | Kind::Template(_))
            && (crate::queries::moves_value(name) || arguments.iter().any(|it| self.is_chosen_id(it)))
        {
            let now = std::mem::replace(&mut self.paths, before);
            let given: Vec<_> =
                arguments.iter().filter(|it| !self.is_actor(it) || !self.keys(it).is_empty()).cloned().collect();
            let is_whole = given.len() == arguments.len() || crate::queries::moves_value(name);
            let guess = self.query(&Foreign::new(name, Source::Injected), if is_whole { arguments } else { &given });
            // A stub often only throws.
            self.paths = if guess.is_some() { std::mem::take(&mut self.paths) } else { now };
            return guess.unwrap_or(result);
        } else {
            None
        };
        match (guess, after) {
            (Some(guess), Some(after)) if after.is_reachable() => Kind::Promise((after, guess).into()).into(),
            (guess, _) => guess.unwrap_or(result),
        }
    }

    /// Whether a function that gave `value` is meant to give the actor.
    fn authenticates(&self, name: &str, arguments: &[Value], value: &Value) -> bool {
        let is_given_request = || arguments.iter().any(|it| matches!(it.kind, Kind::Context) || it.is_credential());
        let is_lost = || !self.lineage(value).has_actor && value.interest() > 0;
        let is_named_so =
            AUTHENTICATES.has(name) || (list!("auth authenticate").touches(name) && is_given_request() && is_lost());
        is_named_so && arguments.iter().all(|it| self.keys(it).is_empty())
    }

    /// A policy that looks its rules up in a table is given the actor and the record, and loses them on the way.
    fn as_a_policy(&mut self, result: Value, arguments: &[Value]) -> Value {
        let asked = Lineage { checks: 0, ..self.lineage_of_all(arguments) };
        let checks = self.meeting(asked).checks;
        let (mut after, value) = match &result.kind {
            Kind::Promise(promise) => (**promise).clone(),
            _ => (self.paths.clone(), result.clone()),
        };
        if matches!(value.kind, Kind::Constant(Constant::Nothing)) {
            (self.tested, self.enforced) = (self.tested | checks, self.enforced | checks);
            after = after.deciding(checks);
        }
        if matches!(result.kind, Kind::Promise(_)) {
            return Kind::Promise((after, value.telling(checks)).into()).into();
        }
        self.paths = after;
        value.telling(checks)
    }

    /// The more a handler has cost, the fewer calls deep it is followed. A guard that is missed so is a doubt.
    fn is_too_deep(&self, closure: &Closure, arguments: &[Value]) -> bool {
        // Middleware is run again for each route, so a long row of it is followed less far.
        let weight = if self.is_in_middleware && self.steps > 4_000 { 8 } else { 1 };
        let allowance = match (self.steps - self.handler.steps) * weight {
            0..3_000 => 10,
            3_000..8_000 => 3,
            _ => 1,
        };
        let is_callback = closure.this.is_none() && !self.tops.values().any(|top| *top == closure.frame);
        let is_given_code = closure.is_wrapped || is_callback || arguments.iter().any(Value::is_closure);
        self.stack.len() >= self.handler.depth + allowance
            && closure.function.lines.clone().count() > 12
            && !is_given_code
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
        if self.stack.is_empty() && self.mode == Mode::Serving {
            for (paths, value) in &returns {
                self.paths = paths.clone();
                self.send(std::slice::from_ref(value));
            }
        }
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

fn only_reads(name: &str) -> bool {
    let is_reader = crate::words::parts(name).next().is_some_and(|it| list!("get find is has can").has(it));
    is_reader && !list!("and or").touches(name)
}

fn mark_as_wrapped(value: &mut Value) {
    if let Kind::Closure(closure) = &value.kind {
        value.kind = Kind::Closure(Closure { is_wrapped: true, ..(**closure).clone() }.into());
    }
}
