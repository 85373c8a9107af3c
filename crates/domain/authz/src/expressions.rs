//! Evaluates expressions.

use std::rc::Rc;

use crate::Target;
use crate::ir::{Constant, Expr, Name, Operator, Symbol};
use crate::machine::Machine;
use crate::paths::Paths;
use crate::value::{Change, Closure, Foreign, Kind, Source, Value};
use crate::words::{List, list};

const MAX_DEPTH: usize = 400;
/// Arrays, objects and text can double at each step.
const MAX_ITEMS: usize = 256;

const BUILTINS: List = list!(
    "array bigint boolean buffer console date error json map math number object promise reflect regexp response set string \
     symbol typeerror url urlsearchparams weakmap weakset crypto decodeuricomponent encodeuricomponent fetch isfinite isnan \
     parsefloat parseint process queuemicrotask require setimmediate setinterval settimeout structuredclone",
);

impl Machine<'_> {
    pub(crate) fn evaluate(&mut self, expr: &Expr) -> Value {
        self.steps += 1;
        if self.depth > MAX_DEPTH || self.is_exhausted() {
            return Value::default();
        }
        self.depth += 1;
        let value = self.value_of(expr);
        self.depth -= 1;
        value
    }

    fn value_of(&mut self, expr: &Expr) -> Value {
        match expr {
            Expr::Other(parts) => {
                let parts = self.list(parts);
                Value::default().tracing(self.lineage_of_all(&parts))
            }
            Expr::Constant(constant) => Kind::Constant(constant.clone()).into(),
            Expr::Var(symbol, name) => {
                let value = self.variable(*symbol, name);
                self.known_by_name(name, value)
            }
            Expr::This(class) => match (self.slot(Symbol::THIS), class) {
                (None, Some(class)) => self.variable(*class, &"this".into()),
                _ => self.variable(Symbol::THIS, &"this".into()),
            },
            Expr::Supplied(name, declared) => self.supplied(name, declared.as_deref()),
            Expr::Global(name) if &**name == "exports" => Kind::Namespace(self.module().clone()).into(),
            Expr::Global(name) if BUILTINS.has(name) => Foreign::new(name, Source::Builtin).into(),
            Expr::Global(name) => Value::injected(name),
            Expr::Import(specifier) => self.import(specifier),
            Expr::Member(object, name) => {
                let object = self.evaluate(object);
                self.member(&object, name)
            }
            Expr::Index(parts) => {
                let [object, index] = parts.each_ref().map(|part| self.evaluate(part));
                self.index(&object, index)
            }
            Expr::Call(call) => self.call(call),
            Expr::Await(inner) => {
                let value = self.evaluate(inner);
                self.awaited(value)
            }
            Expr::Function(function) => {
                let closure = Closure { function: function.clone(), frame: self.frame, this: None, is_wrapped: false };
                Kind::Closure(closure.into()).into()
            }
            Expr::Class(class) => self.class(class),
            Expr::Object(entries) => self.literal(entries),
            Expr::Array(items) => Kind::Array(self.list(items).into()).into(),
            Expr::Spread(inner) => self.evaluate(inner),
            Expr::Template(parts) => template(self.list(parts)),
            Expr::Not(inner) => {
                let value = self.evaluate(inner);
                self.note_if_unawaited(&value);
                value.negated()
            }
            Expr::Binary(operator, operands, line) => self.binary(*operator, operands, *line),
            Expr::Choice(parts) => {
                let test = self.evaluate(&parts[0]);
                self.branch(&test, |machine, is_true| machine.evaluate(&parts[if is_true { 1 } else { 2 }]))
            }
            Expr::Assign(sides, line) => {
                let value = self.evaluate(&sides[1]);
                self.go_to(*line);
                self.store(&sides[0], value.clone());
                value
            }
        }
    }

    pub(crate) fn list(&mut self, items: &[Expr]) -> Vec<Value> {
        let mut values = Vec::new();
        for item in items.iter().take(MAX_ITEMS) {
            match (item, self.evaluate(item)) {
                (Expr::Spread(_), Value { kind: Kind::Array(all), .. }) => values.extend(all.iter().cloned()),
                (_, value) => values.push(value),
            }
        }
        values.truncate(MAX_ITEMS);
        values
    }

    pub(crate) fn awaited(&mut self, value: Value) -> Value {
        let Kind::Promise(promise) = &value.kind else { return value };
        self.unawaited.retain(|(tested, _)| !Rc::ptr_eq(tested, promise));
        self.paths = self.paths.and(&promise.0);
        promise.1.clone()
    }

    fn import(&self, specifier: &Name) -> Value {
        let source = match self.project.modules.resolve(&self.module().path, specifier) {
            Target::Module(module) => return Kind::Namespace(module).into(),
            Target::Builtin => Source::Builtin,
            Target::Package => Source::Package(specifier.clone()),
            Target::Broken(_) | Target::Missing => Source::Missing(specifier.clone()),
        };
        Foreign::new(specifier, source).into()
    }

    fn literal(&mut self, entries: &[(Name, Expr)]) -> Value {
        let mut all = Vec::new();
        for (name, expr) in entries.iter().take(MAX_ITEMS) {
            match self.evaluate(expr) {
                Value { kind: Kind::Object(id), .. } if name.is_empty() => all.extend(self.objects[id].iter().cloned()),
                value => all.push((name.clone(), value)),
            }
        }
        all.truncate(MAX_ITEMS);
        self.object(all)
    }

    fn binary(&mut self, operator: Operator, [left, right]: &[Expr; 2], line: u32) -> Value {
        let left = self.evaluate(left);
        if matches!(operator, Operator::And | Operator::Or) {
            return self.either(operator == Operator::And, &left, right);
        }
        let right = self.evaluate(right);
        let is_text = |value: &Value| value.text().is_some() || matches!(value.kind, Kind::Template(_));
        self.line = line;
        match (operator, &left.kind, &right.kind) {
            (Operator::Equal, ..) => self.compare(&left, &right),
            // `0 < rows.length`, `-1 < index` and `rows.length < 1`.
            (Operator::Less, Kind::Constant(Constant::Number(0.0 | -1.0)), _) => right.negated().negated(),
            (Operator::Less, _, Kind::Constant(Constant::Number(0.0 | 1.0))) => left.negated(),
            (Operator::Add, ..) if is_text(&left) || is_text(&right) => template(vec![left, right]),
            (Operator::Add, ..) => Kind::Changed(Change::Up).into(),
            (Operator::Subtract, ..) => Kind::Changed(Change::Down).into(),
            (Operator::Then, ..) => right,
            _ => Value::test(Paths::any(), Paths::any()).tracing(self.own_lineage(&left) | self.own_lineage(&right)),
        }
    }
}

/// A value that is only turned into text is still that value.
fn template(parts: Vec<Value>) -> Value {
    let spliced = |part: Value| if let Kind::Template(inner) = part.kind { inner.to_vec() } else { vec![part] };
    let mut parts: Vec<_> =
        parts.into_iter().flat_map(spliced).filter(|it| it.text().is_none_or(|it| !it.is_empty())).collect();
    parts.truncate(MAX_ITEMS);
    if parts.len() == 1 { parts.remove(0) } else { Kind::Template(parts.into()).into() }
}
