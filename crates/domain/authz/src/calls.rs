//! Calls: into a body if there is one to see.

use std::sync::Arc;

use crate::ir::{Call, Expr, Name, Symbol};
use crate::machine::{Exits, Machine, Mode};
use crate::paths::Paths;
use crate::value::{Closure, Foreign, Kind, Source, Value};
use crate::words::AUTHENTICATES;

const MAX_CALL_DEPTH: usize = 10;

impl Machine<'_> {
    pub(crate) fn call(&mut self, Call { callee, arguments, is_new, line }: &Call) -> Value {
        let name = callee.name().cloned().unwrap_or_default();
        let (receiver, mut function) = match callee {
            Expr::Member(object, name) => {
                let object = self.evaluate(object);
                let function = self.member(&object, name);
                (object, function)
            }
            other => (Value::default(), self.evaluate(other)),
        };
        let arguments = self.list(arguments);
        self.go_to(*line);
        if let Kind::Namespace(module) = &function.kind {
            function = self.export(module, &"default".into());
        }
        match &function.kind {
            Kind::Object(class) if *is_new => self.construct(*class, &arguments),
            Kind::Closure(closure) => self.call_known(closure, &name, &arguments),
            Kind::Next => self.pass_on(arguments.first()),
            _ => self.method(&receiver, &name, &arguments).unwrap_or_else(|| self.call_value(&function, &arguments)),
        }
    }

    pub(crate) fn call_value(&mut self, function: &Value, arguments: &[Value]) -> Value {
        match &function.kind {
            Kind::Closure(closure) => self.invoke(closure, arguments),
            Kind::Foreign(foreign) => self.call_foreign(foreign, arguments),
            Kind::Next => self.pass_on(arguments.first()),
            _ => Value::default(),
        }
    }

    /// Where a body shows nothing of what it returns or writes, the name is all there is to go by.
    fn call_known(&mut self, closure: &Closure, name: &Name, arguments: &[Value]) -> Value {
        let (accesses, facts, before) = (self.accesses.len(), self.facts.len(), self.paths.clone());
        // The more a handler has cost, the fewer calls deep it is followed. A guard that is missed so is a doubt.
        let allowance = if self.steps < 2_000 {
            MAX_CALL_DEPTH
        } else if self.steps < 6_000 {
            3
        } else {
            1
        };
        if self.stack.len() >= allowance && closure.function.lines.clone().count() > 12 {
            return self.call_foreign(&Foreign::new(name, Source::Injected), arguments);
        }
        let result = self.invoke(closure, arguments);
        let (after, value) = match &result.kind {
            Kind::Promise(promise) => (Some(promise.0.clone()), &promise.1),
            _ => (None, &result),
        };
        let guess = if self.mode == Mode::Loading || value.interest() > 3 || value.is_closure() {
            None
        } else if AUTHENTICATES.has(name) && arguments.iter().all(|it| self.keys(it).is_empty()) {
            Some(self.actor(&"user".into()))
        } else if (accesses, facts) == (self.accesses.len(), self.facts.len()) && closure.function.body.len() < 4 {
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

    pub(crate) fn invoke(&mut self, Closure { function, frame, this }: &Closure, arguments: &[Value]) -> Value {
        if self.stack.len() > MAX_CALL_DEPTH || self.stack.iter().filter(|it| Arc::ptr_eq(it, function)).count() > 1 {
            let name = function.name.as_deref().unwrap_or("a nested function");
            return self.opaque(&Foreign::new(name, Source::Injected), arguments);
        }
        let outer = self.frame;
        let before = self.paths.clone();
        let line = self.line;
        let exits = std::mem::take(&mut self.exits);
        let site = self.site.clone();
        let handler = self.handler.clone();
        self.frame = self.frame_within(*frame);
        if self.stack.is_empty() || arguments.iter().any(|it| matches!(it.kind, Kind::Context)) {
            self.handler = (self.module().path.clone(), function.lines.clone());
        }
        for (number, parameter) in function.parameters.iter().enumerate() {
            self.set((self.frame, parameter.symbol), arguments.get(number).cloned().unwrap_or(Value::NOTHING));
        }
        if let Some(rest) = function.rest {
            self.set(
                (self.frame, rest),
                Kind::Array(arguments.get(function.parameters.len()..).unwrap_or_default().into()).into(),
            );
        }
        if let Some(this) = this.as_ref().filter(|_| !function.is_arrow) {
            self.set((self.frame, Symbol::THIS), this.clone());
        }
        self.entered.push(function.clone());
        self.stack.push(function.clone());
        self.run(&function.body);
        self.stack.pop();

        let Exits { mut returns, returns_promise, .. } = std::mem::replace(&mut self.exits, exits);
        returns.push((std::mem::take(&mut self.paths), Value::NOTHING));
        if self.stack.is_empty() && self.mode == Mode::Serving {
            for (paths, value) in &returns {
                self.paths = paths.clone();
                self.send(std::slice::from_ref(value));
            }
        }
        (self.frame, self.line, self.site, self.handler) = (outer, line, site, handler);
        let after = returns.iter().fold(Paths::default(), |all, (paths, _)| all.or(paths));
        let value = self.join(returns);
        // What an async function has checked holds only for a caller that waits for it.
        if function.is_async || returns_promise {
            self.paths = before;
            Kind::Promise((after, value).into()).into()
        } else {
            self.paths = after;
            value
        }
    }

    fn construct(&mut self, class: usize, arguments: &[Value]) -> Value {
        let this = Value::from(Kind::Object(class));
        let paths = self.paths.clone();
        if let Kind::Closure(constructor) = self.member(&this, &"constructor".into()).kind {
            let missing = constructor.function.parameters.len().saturating_sub(arguments.len());
            self.invoke(&constructor, &[arguments, &vec![Value::default(); missing]].concat());
        }
        self.paths = paths;
        this
    }

    /// Express takes any argument for an error. tRPC takes `{ctx}`, which it adds to the context.
    fn pass_on(&mut self, argument: Option<&Value>) -> Value {
        let added = match argument.map(|it| &it.kind) {
            Some(Kind::Object(id)) => {
                self.objects[*id].iter().find(|(name, _)| &**name == "ctx").map(|it| it.1.kind.clone())
            }
            None | Some(Kind::Constant(crate::ir::Constant::Nothing)) => Some(Kind::Unknown),
            Some(_) => None,
        };
        if let Some(Kind::Object(id)) = added {
            self.locals.extend(self.objects[id].iter().cloned());
        }
        let passing = if added.is_some() { self.paths.clone() } else { Paths::default() };
        self.passed_on = Some(self.passed_on.take().unwrap_or_default().or(&passing));
        Value::default()
    }
}
