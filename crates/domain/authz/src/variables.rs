//! Evaluates a module's variables when they are first used, since no module is ever run from its top.

use crate::ir::{Expr, Name, Symbol};
use crate::machine::{Machine, Mode};
use crate::paths::Paths;
use crate::value::{Foreign, Kind, Source, Value};

impl Machine<'_> {
    /// A variable that no statement has set is worked out from its definition.
    pub(crate) fn variable(&mut self, symbol: Symbol, name: &Name) -> Value {
        if let Some(slot) = self.slot(symbol) {
            return self.get(slot);
        }
        let module = self.module().clone();
        let definition = module.definitions.get(&symbol);
        let frame = if definition.is_some_and(|it| it.is_top_level) { self.top(&module) } else { self.frame };
        // This is also what a definition that uses itself sees.
        let supplied =
            Foreign { identity: Some((module.path.clone(), symbol)), ..Foreign::new(name, Source::Injected) };
        self.set((frame, symbol), supplied.clone().into());
        let Some(definition) = definition else { return supplied.into() };
        let value = self.load(frame, &definition.value);
        let is_collection = match &*definition.value {
            Expr::Array(items) => items.iter().all(|item| matches!(item, Expr::Object(_))),
            Expr::Object(entries) => entries.is_empty(),
            _ => false,
        };
        let additions = module.additions.get(&symbol);
        let value = match value.foreign() {
            _ if is_collection && additions.is_none() => Foreign { source: Source::Builtin, ..supplied }.into(),
            Some(_) if matches!(*definition.value, Expr::Supplied(..)) => supplied.into(),
            Some(made) if matches!(*definition.value, Expr::Call(_) | Expr::Import(_)) || &*made.name == "default" => {
                let identity = made.identity.clone().filter(|_| !matches!(*definition.value, Expr::Call(_)));
                let name = if &**name == "default" { &made.name } else { name };
                Foreign { name: name.clone(), identity: identity.or(supplied.identity), ..made.clone() }.into()
            }
            _ => value,
        };
        self.set((frame, symbol), value.clone());
        if let Kind::Object(id) = value.kind {
            for (name, expr) in additions.into_iter().flatten() {
                let member = self.load(frame, expr);
                self.put(id, name, member);
            }
        }
        value
    }

    /// Evaluates something that was built before the request came.
    pub(crate) fn load(&mut self, frame: usize, expr: &Expr) -> Value {
        let before =
            (self.frame, self.mode, self.line, self.site.clone(), std::mem::replace(&mut self.paths, Paths::any()));
        (self.frame, self.mode) = (frame, Mode::Loading);
        let value = self.evaluate(expr);
        (self.frame, self.mode, self.line, self.site, self.paths) = before;
        value
    }
}
