//! Branches: what each arm knows, and what is left of that where they join.
//!
//! Two things are kept. A *fact* is certain on a path. A *check* only decides whether a point is reached, which is
//! all that can be told of a guard that goes through code that cannot be followed. A check lasts past the end of its
//! branch only if a way out depended on it, so one whose result is dropped or merely logged guards nothing.

use crate::ir::{Constant, Expr, Name};
use crate::machine::{Machine, Slot};
use crate::paths::{Fact, Facts, Paths};
use crate::value::{Kind, Value};
use crate::words::list;

struct Arm {
    paths: Paths,
    value: Value,
    assigned: Vec<(Slot, Value)>,
}

impl Machine<'_> {
    /// Runs `arm` for a truthy and for a falsy `test`, and joins the results, the paths and the variables.
    pub(crate) fn branch(&mut self, test: &Value, mut arm: impl FnMut(&mut Self, bool) -> Value) -> Value {
        self.note_if_unawaited(test);
        let (before, mark, [truthy, falsy]) = (self.paths.clone(), self.trail.len(), test.outcomes());
        let checks = if truthy.is_reachable() && falsy.is_reachable() { test.lineage.checks } else { 0 };
        self.tested |= checks;
        if self.stack.len() <= self.handler.depth + 1 || self.is_in_handler() {
            self.heeded |= checks;
        }
        let outer = self.exits.open;
        self.exits.open |= checks;
        let arms = [(true, truthy), (false, falsy)].map(|(is_true, mut outcome)| {
            outcome.decided = checks;
            self.paths = before.and(&outcome);
            let value = if self.paths.is_reachable() { arm(self, is_true) } else { Value::nothing() };
            let undone = self.trail.split_off(mark).into_iter().rev();
            let assigned = undone.map(|(slot, old)| (slot, self.set(slot, old))).collect();
            Arm { paths: std::mem::take(&mut self.paths), value, assigned }
        });
        self.exits.open = outer;
        self.paths = arms[0].paths.or(&arms[1].paths);
        let goes_on_either_way = arms.iter().all(|it| it.paths.is_reachable());
        if goes_on_either_way {
            let lasting = (self.enforced | self.exits.decided) & !self.skippable(test, &arms, before.decided);
            self.paths.decided &= before.decided | lasting;
        }
        let told = if goes_on_either_way { checks } else { 0 };

        let mut slots: Vec<_> = arms.iter().flat_map(|arm| &arm.assigned).map(|(slot, _)| *slot).collect();
        slots.sort_by_key(|(frame, symbol)| (*frame, symbol.0));
        slots.dedup();
        for slot in slots {
            let end = |arm: &Arm| {
                let latest = arm.assigned.iter().find(|it| it.0 == slot).map(|it| it.1.clone());
                (arm.paths.clone(), latest.unwrap_or_else(|| self.get(slot)))
            };
            let value = self.join(arms.iter().map(end).collect(), told);
            self.assign(slot, value);
        }
        self.join(arms.into_iter().map(|arm| (arm.paths, arm.value)).collect(), told)
    }

    /// The checks that a test could switch off, if the request alone decides it. To leave out the very id that would
    /// be checked is no way around a check.
    fn switched_by(&self, test: &Value) -> Facts {
        let lineage = self.own_lineage(test);
        if lineage.keys.is_empty() || lineage.has_actor || lineage.has_record {
            return 0;
        }
        let chosen = self.inputs.with_related(lineage.keys, &[]);
        self.mask(|fact| matches!(fact, Fact::Is(keys, _) if !keys.meets(chosen)))
    }

    /// Those of them that only one arm makes.
    fn skippable(&self, test: &Value, arms: &[Arm; 2], before: Facts) -> Facts {
        match arms.each_ref().map(|arm| arm.paths.decided & !before) {
            [0, only] | [only, 0] => only & self.switched_by(test),
            _ => 0,
        }
    }

    /// `left && right`, or `left || right`.
    pub(crate) fn either(&mut self, is_and: bool, left: &Value, right: &Expr) -> Value {
        let mut other = Value::nothing();
        let mut result = self.branch(left, |machine, is_true| match is_true {
            _ if is_true == is_and => {
                other = machine.evaluate(right);
                other.clone()
            }
            true => Value { when: Some([Paths::any(), Paths::default()].into()), ..left.clone() },
            false => Value::nothing(),
        });
        // Beside a switch of the request's, a check must hold on every path, if that can be told.
        for (switch, check) in [(left, &other), (&other, left)] {
            let [truthy, falsy] = check.outcomes();
            result.lineage.checks &= !(self.switched_by(switch) & (truthy.union() | falsy.union()));
        }
        result
    }

    pub(crate) fn assign(&mut self, slot: Slot, value: Value) {
        let old = self.set(slot, value);
        self.trail.push((slot, old));
    }

    /// Goes on only where `test` is truthy.
    pub(crate) fn assume(&mut self, test: &Value) -> Value {
        self.branch(test, |machine, is_true| if is_true { Value::nothing() } else { machine.throw() })
    }

    pub(crate) fn throw(&mut self) -> Value {
        self.enforced |= std::mem::take(&mut self.paths).decided;
        Value::nothing()
    }

    /// Whether an unseen call always throws. Outside the branch of a check, `throwValidationError(body)` decides for itself.
    pub(crate) fn is_a_refusal(&self, name: &str) -> bool {
        name.starts_with("throw")
            && name.ends_with("Error")
            && !list!("if unless on").touches(name)
            && (self.exits.open != 0 || list!("permission forbidden unauthorized authorization").touches(name))
    }

    /// One value for several, which remembers on which paths it is truthy. `checks` chose among them.
    pub(crate) fn join(&mut self, ends: Vec<(Paths, Value)>, checks: Facts) -> Value {
        self.join_within(ends, checks, 2)
    }

    fn join_within(&mut self, mut ends: Vec<(Paths, Value)>, mut checks: Facts, depth: u8) -> Value {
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
        let length = |value: &Value| if let Kind::Array(items) = &value.kind { items.len() } else { 0 };
        let is_the_actors = |it: &Value| if length(it) > 0 { self.lineage(it).has_actor } else { self.is_actor(it) };
        let values = || ends.iter().map(|(_, value)| value);
        let best =
            values().rev().max_by_key(|it| (it.interest(), is_the_actors(it), length(it))).cloned().unwrap_or_default();
        // Only one is followed, so what checks it must cover the others.
        self.inputs.link(values().filter(|it| it.interest() > 4).map(|it| self.keys(it)).collect());
        let kind = match best.kind {
            Kind::Constant(_) | Kind::OneOf(_) => Kind::OneOf(ends.iter().flat_map(constants).take(16).collect()),
            Kind::Object(_) if depth > 0 && self.class_name(&best).is_none() => {
                self.join_objects(&ends, checks, depth - 1).kind
            }
            kind => kind,
        };
        checks |= ends.iter().fold(0, |all, (_, value)| all | value.lineage.checks);
        Value { kind, when: Some(when.into()), lineage: best.lineage }.telling(checks)
    }

    /// So that `result.ok` tells which `return` it came from.
    fn join_objects(&mut self, ends: &[(Paths, Value)], checks: Facts, depth: u8) -> Value {
        let entries =
            |value: &Value| if let Kind::Object(id) = value.kind { self.objects[id].clone() } else { Vec::new() };
        let all: Vec<_> = ends.iter().map(|(paths, value)| (paths, entries(value))).collect();
        let mut names: Vec<Name> = all.iter().flat_map(|(_, entries)| entries).map(|(name, _)| name.clone()).collect();
        names.sort();
        names.dedup();
        self.steps += names.len();
        let entry = |name: Name| {
            let own = |entries: &[(Name, Value)]| {
                entries.iter().rfind(|it| it.0 == name).map_or_else(Value::nothing, |it| it.1.clone())
            };
            let ends = all.iter().map(|(paths, entries)| ((*paths).clone(), own(entries))).collect();
            (name.clone(), self.join_within(ends, checks, depth))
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
