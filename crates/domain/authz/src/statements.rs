//! Runs statements, and joins the branches that they make.

use crate::ir::{Constant, Name, Stmt};
use crate::machine::{Machine, Mode, Slot};
use crate::paths::{Fact, Paths};
use crate::value::{Kind, Value};

impl Machine<'_> {
    pub(crate) fn run(&mut self, statements: &[Stmt]) {
        self.depth += 1;
        for statement in statements {
            if self.paths.is_reachable() && !self.is_exhausted() {
                self.step(statement);
            }
        }
        self.depth -= 1;
    }

    fn step(&mut self, statement: &Stmt) {
        match statement {
            Stmt::Expr(expr) => {
                // A call whose result is dropped can guard only by throwing.
                if let Some(doubt) = self.evaluate(expr).foreign().and_then(|it| it.doubt) {
                    self.learn(Fact::Doubt(doubt));
                }
            }
            Stmt::Let(symbol, expr) => {
                let value = self.evaluate(expr);
                self.set((self.frame, *symbol), value);
            }
            Stmt::If(test, then, otherwise) => {
                let test = self.evaluate(test);
                self.branch(&test, |machine, is_true| {
                    machine.run(if is_true { then } else { otherwise });
                    Value::NOTHING
                });
            }
            Stmt::Return(expr) => {
                let value = self.evaluate(expr);
                self.exits.returns_promise |= matches!(value.kind, Kind::Promise(_));
                let value = self.awaited(value);
                self.exits.returns.push((std::mem::take(&mut self.paths), value));
            }
            Stmt::Throw(expr) => {
                self.evaluate(expr);
                self.paths = Paths::default();
            }
            // Whatever was checked in the block may be what threw.
            Stmt::Try(block, Some(handler)) => {
                self.branch(&Value::default(), |machine, is_block| {
                    let mode = machine.mode;
                    machine.mode = if is_block || mode == Mode::Loading { mode } else { Mode::Recovering };
                    machine.run(if is_block { block } else { handler });
                    machine.mode = mode;
                    Value::NOTHING
                });
            }
            Stmt::Try(block, None) => self.run(block),
            Stmt::Once(body) => {
                let outer = std::mem::take(&mut self.exits.breaks);
                self.run(body);
                self.paths = self.paths.or(&std::mem::replace(&mut self.exits.breaks, outer));
            }
            Stmt::Break => self.exits.breaks = self.exits.breaks.or(&std::mem::take(&mut self.paths)),
        }
    }

    /// Runs `arm` for a truthy and for a falsy `test`, and joins the results, the paths and the variables.
    pub(crate) fn branch(&mut self, test: &Value, mut arm: impl FnMut(&mut Self, bool) -> Value) -> Value {
        let (before, mark, [truthy, falsy]) = (self.paths.clone(), self.trail.len(), test.outcomes());
        let hangs_on = (truthy.union() | falsy.union()) & !before.union();
        for (number, fact) in self.facts.iter().enumerate() {
            if let Fact::Doubt(doubt) = fact {
                self.doubts[*doubt].decides |= hangs_on & 1 << number != 0;
            }
        }
        let mut arms = Vec::new();
        for (is_true, outcome) in [(true, truthy), (false, falsy)] {
            self.paths = before.and(&outcome);
            let value = if self.paths.is_reachable() { arm(self, is_true) } else { Value::NOTHING };
            let undone = self.trail.split_off(mark).into_iter().rev();
            let assigned: Vec<_> = undone.map(|(slot, old)| (slot, self.set(slot, old))).collect();
            arms.push((std::mem::take(&mut self.paths), value, assigned));
        }
        let mut slots: Vec<_> = arms.iter().flat_map(|arm| &arm.2).map(|(slot, _)| *slot).collect();
        slots.sort_by_key(|(frame, symbol)| (*frame, symbol.0));
        slots.dedup();
        for slot in slots {
            let latest = |assigned: &[(Slot, Value)]| assigned.iter().find(|it| it.0 == slot).map(|it| it.1.clone());
            let ends =
                arms.iter().map(|(paths, _, assigned)| (paths.clone(), latest(assigned).unwrap_or(self.get(slot))));
            let value = self.join(ends.collect());
            self.assign(slot, value);
        }
        self.paths = arms[0].0.or(&arms[1].0);
        self.join(arms.into_iter().map(|(paths, value, _)| (paths, value)).collect())
    }

    pub(crate) fn assign(&mut self, slot: Slot, value: Value) {
        let old = self.set(slot, value);
        self.trail.push((slot, old));
    }

    /// One value for several, which remembers on which paths it is truthy.
    pub(crate) fn join(&mut self, ends: Vec<(Paths, Value)>) -> Value {
        self.join_within(ends, 2)
    }

    fn join_within(&mut self, mut ends: Vec<(Paths, Value)>, depth: u8) -> Value {
        ends.retain(|(paths, _)| paths.is_reachable());
        if ends.len() < 2 {
            return ends.pop().unwrap_or_default().1;
        }
        let mut when = [Paths::default(), Paths::default()];
        for (paths, value) in &ends {
            // An error or a response, as in `return NextResponse.json(…)`.
            let is_made = value.when.is_none() && matches!(value.kind, Kind::Foreign(_) | Kind::Context);
            let outcomes = if is_made { [Paths::any(), Paths::default()] } else { value.outcomes() };
            when = [0, 1].map(|side| when[side].or(&paths.and(&outcomes[side])));
        }
        let best =
            ends.iter().map(|(_, value)| value).rev().max_by_key(|value| value.interest()).cloned().unwrap_or_default();
        let kind = match best.kind {
            Kind::Constant(_) | Kind::OneOf(_) => Kind::OneOf(ends.iter().flat_map(constants).take(16).collect()),
            Kind::Object(_) if depth > 0 => self.join_objects(&ends, depth - 1).kind,
            kind => kind,
        };
        Value { kind, when: Some(when.into()) }
    }

    /// So that `result.ok` tells which `return` it came from.
    fn join_objects(&mut self, ends: &[(Paths, Value)], depth: u8) -> Value {
        let entries =
            |value: &Value| if let Kind::Object(id) = value.kind { self.objects[id].clone() } else { Vec::new() };
        let all: Vec<_> = ends.iter().map(|(paths, value)| (paths, entries(value))).collect();
        let mut names: Vec<Name> = all.iter().flat_map(|(_, entries)| entries).map(|(name, _)| name.clone()).collect();
        names.sort();
        names.dedup();
        self.steps += names.len();
        let entry = |name: Name| {
            let own = |entries: &[(Name, Value)]| {
                entries.iter().rfind(|it| it.0 == name).map_or(Value::NOTHING, |it| it.1.clone())
            };
            let value =
                self.join_within(all.iter().map(|(paths, entries)| ((*paths).clone(), own(entries))).collect(), depth);
            (name, value)
        };
        let entries = names.into_iter().take(64).map(entry).collect();
        self.object(entries)
    }
}

fn constants((paths, value): &(Paths, Value)) -> Vec<(Paths, Constant)> {
    match &value.kind {
        Kind::Constant(constant) => vec![(paths.clone(), constant.clone())],
        Kind::OneOf(all) => all.iter().map(|(own, constant)| (own.and(paths), constant.clone())).collect(),
        _ => Vec::new(),
    }
}
