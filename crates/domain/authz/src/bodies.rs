//! Calls whose body can be seen: how far they are followed, and what their name adds where that shows too little.

use crate::ir::{Constant, Name};
use crate::machine::{Machine, Mode, Stage};
use crate::paths::{Fact, Paths};
use crate::queries::moves_value;
use crate::value::{Closure, Foreign, Kind, Lineage, Source, Value};
use crate::words::{self, AUTHENTICATES, GUARDING, PERMITS, list};

impl Machine<'_> {
    pub(crate) fn follow(&mut self, closure: &Closure, name: &Name, arguments: &[Value]) -> Value {
        let is_given_code = closure.is_wrapped || arguments.iter().any(Value::is_closure);
        if !is_given_code && self.is_too_deep(closure) {
            let owner = closure.this.as_ref().and_then(|it| self.class_name(it)).cloned().unwrap_or_default();
            let unseen = Foreign { owner, ..Foreign::new(name, Source::Injected) };
            return self.call_foreign(&unseen, Lineage::default(), arguments);
        }
        let (accesses, facts, unseen_calls) = (self.accesses.len(), self.facts.len(), self.unseen_calls);
        let (before, mode) = (self.paths.clone(), self.mode);
        if mode == Mode::Serving && only_reads(name) && !is_given_code {
            self.mode = Mode::Reading;
        }
        let mut result = self.invoke(closure, arguments);
        self.mode = mode;

        let has_compared = self.facts[facts..].iter().any(|it| matches!(it, Fact::IsNot(..)));
        if self.unseen_calls > unseen_calls && !has_compared && GUARDING.touches(name) {
            result = self.as_a_policy(&result, arguments);
        }
        // So that it is known for a check if it is tested without being awaited.
        if matches!(result.kind, Kind::Promise(_)) && PERMITS.touches(name) && self.lineage_of_all(arguments).has_actor
        {
            result = result.telling(self.bit(Fact::Permitted));
        }
        let value = result.settled();
        let did_nothing = (accesses, facts) == (self.accesses.len(), self.facts.len());
        let is_built = matches!(value.kind, Kind::Object(_) | Kind::Array(_) | Kind::Template(_));
        if self.mode == Mode::Loading || value.interest() > 3 || value.is_closure() {
            result
        } else if self.authenticates(name, arguments, value) {
            let actor = self.actor(&"user".into());
            match &result.kind {
                Kind::Promise(promise) if promise.0.is_reachable() => {
                    Kind::Promise((promise.0.clone(), actor).into()).into()
                }
                _ => actor,
            }
        } else if did_nothing && !is_built && closure.function.body.len() < 4 {
            self.as_a_query(name, arguments, before).unwrap_or(result)
        } else {
            result
        }
    }

    /// The more a handler has cost, the fewer calls deep it is followed. A guard that is missed so is a doubt.
    fn is_too_deep(&self, closure: &Closure) -> bool {
        // Middleware is run again for each route, so a long row of it is followed less far.
        let weight = if self.stage == Stage::Middleware && self.steps > 4_000 { 8 } else { 1 };
        let allowance = match (self.steps - self.handler.steps) * weight {
            0..3_000 => 10,
            3_000..8_000 => 3,
            _ => 1,
        };
        let is_callback = || closure.this.is_none() && !self.tops.values().any(|top| *top == closure.frame);
        self.stack.len() >= self.handler.depth + allowance
            && closure.function.lines.clone().count() > 12
            && !is_callback()
    }

    /// A policy that looks its rules up in a table is given the actor and the record, and loses them on the way. One
    /// that gives nothing back throws.
    fn as_a_policy(&mut self, result: &Value, arguments: &[Value]) -> Value {
        let checks = self.meeting(Lineage { checks: 0, ..self.lineage_of_all(arguments) }).checks;
        let value = result.settled().clone().telling(checks);
        let enforced = if matches!(value.kind, Kind::Constant(Constant::Nothing)) { checks } else { 0 };
        (self.tested, self.enforced) = (self.tested | enforced, self.enforced | enforced);
        if let Kind::Promise(promise) = &result.kind {
            return Kind::Promise((promise.0.clone().deciding(enforced), value).into()).into();
        }
        self.paths = std::mem::take(&mut self.paths).deciding(enforced);
        value
    }

    /// Whether a function that gave `value` is meant to give the actor.
    fn authenticates(&self, name: &str, arguments: &[Value], value: &Value) -> bool {
        let is_given_request = || arguments.iter().any(|it| matches!(it.kind, Kind::Context) || it.is_credential());
        let is_lost = || !self.lineage(value).has_actor && value.interest() > 0;
        let is_named_so =
            AUTHENTICATES.has(name) || (list!("auth authenticate").touches(name) && is_given_request() && is_lost());
        // What `authenticateAdmin` gives says more than who the caller is.
        is_named_so && !list!("admin").touches(name) && arguments.iter().all(|it| self.keys(it).is_empty())
    }

    /// A stub such as `deleteOrder(id)` does what its name says. It often only throws, so the run goes on from `before` it.
    fn as_a_query(&mut self, name: &str, arguments: &[Value], before: Paths) -> Option<Value> {
        let pays = moves_value(name);
        if !pays && !arguments.iter().any(|it| self.is_chosen_id(it)) {
            return None;
        }
        // That it is told who acts does not show that it checks.
        let counts = |it: &&Value| pays || !self.is_actor(it) || !self.keys(it).is_empty();
        let given: Vec<_> = arguments.iter().filter(counts).cloned().collect();
        let after = std::mem::replace(&mut self.paths, before);
        let found = self.query(&Foreign::new(name, Source::Injected), &given);
        if found.is_none() {
            self.paths = after;
        }
        found
    }
}

fn only_reads(name: &str) -> bool {
    let is_reader = words::parts(name).next().is_some_and(|it| list!("get find is has can").has(it));
    is_reader && !list!("and or").touches(name)
}
