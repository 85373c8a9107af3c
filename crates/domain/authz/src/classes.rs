//! Objects and classes. A class is one object, which stands for its instances too.

use std::sync::Arc;

use crate::ir::{Class, Expr, Name, Symbol};
use crate::machine::Machine;
use crate::value::{Closure, Foreign, Kind, Source, Value};
use crate::words::{self, List, WRAPPING, list};

/// What a repository calls the one table that it is for.
const OWN_TABLE: List = list!("model mongoosemodel repository repo collection table orm ormify");

impl Machine<'_> {
    /// Its members are evaluated when they are first used, or each handler would build every service.
    pub(crate) fn class(&mut self, class: &Arc<Class>) -> Value {
        let frame = self.frame_within(self.frame);
        self.classes.insert(self.objects.len(), (class.clone(), frame));
        let object = self.object(Vec::new());
        self.set((frame, Symbol::THIS), object.clone());
        object
    }

    pub(crate) fn class_name(&self, value: &Value) -> Option<&Name> {
        let Kind::Object(id) = value.kind else { return None };
        self.classes.get(&id).map(|(class, _)| &class.name)
    }

    /// What dependency injection gives: the class that is declared, or else the one that is named so.
    pub(crate) fn supplied(&mut self, name: &Name, declared: Option<&Expr>) -> Value {
        let declared = declared.map(|it| self.evaluate(it));
        let is_a_packages = declared.as_ref().and_then(Value::package).is_some();
        match (declared.filter(|it| self.class_name(it).is_some()), self.project.class(name)) {
            (Some(class), _) => class,
            _ if list!("req request").has(name) => Kind::Context.into(),
            (None, Some((module, symbol))) if !is_a_packages && words::parts(name).count() > 1 => {
                let frame = self.top(module);
                self.load(frame, &Expr::Var(symbol, name.clone()))
            }
            _ => Value::injected(name),
        }
    }

    pub(crate) fn construct(&mut self, class: &Value, arguments: &[Value]) -> Value {
        let paths = self.paths.clone();
        if let Kind::Closure(constructor) = self.member(class, &"constructor".into()).kind {
            let missing = constructor.function.parameters.len().saturating_sub(arguments.len());
            self.invoke(&constructor, &[arguments, &vec![Value::default(); missing]].concat());
        }
        self.paths = paths;
        class.clone()
    }

    pub(crate) fn property(&mut self, id: usize, object: &Value, name: &Name) -> Value {
        let class = self.class_name(object).cloned().unwrap_or_default();
        match self.own_or_inherited(id, name, 0) {
            Some(Value { kind: Kind::Closure(method), when, lineage }) if method.this.is_none() => {
                let bound = Closure { this: Some(object.clone()), ..(*method).clone() };
                Value { kind: Kind::Closure(bound.into()), when, lineage }
            }
            None | Some(Value { kind: Kind::Foreign(_), .. }) if !class.is_empty() && OWN_TABLE.has(name) => {
                Value::injected(&class)
            }
            Some(value) => value,
            None => match self.objects[id].iter().rfind(|(key, _)| key.is_empty()).map(|(_, spread)| spread.clone()) {
                Some(spread) if !matches!(spread.kind, Kind::Object(_)) => self.member(&spread, name),
                _ if class.is_empty() && WRAPPING.has(name) => object.clone(),
                // As for a model class, whose queries come from a parent that cannot be seen.
                _ => Value::from(Foreign { owner: class, ..Foreign::new(name, Source::Injected) })
                    .telling(object.lineage.checks),
            },
        }
    }

    fn own_or_inherited(&mut self, id: usize, name: &Name, depth: u8) -> Option<Value> {
        if let Some((_, value)) = self.objects[id].iter().rfind(|(key, _)| key == name) {
            return Some(value.clone());
        }
        let (class, frame) = self.classes.get(&id).cloned().filter(|_| depth < 8)?;
        if let Some((_, expr)) = class.members.iter().rfind(|(key, _)| key == name) {
            // This is also what a member that uses itself sees.
            self.objects[id].push((name.clone(), Value::injected(name)));
            let value = self.load(frame, expr);
            self.put(id, name, value);
            return self.own_or_inherited(id, name, depth);
        }
        match self.load(frame, class.parent.as_ref()?).kind {
            Kind::Object(parent) => self.own_or_inherited(parent, name, depth + 1),
            _ => None,
        }
    }

    /// What `this.name = value` or `object.name = value` does.
    pub(crate) fn assign_property(&mut self, id: usize, name: &Name, value: Value) {
        // An argument that says nothing leaves what the constructor declares.
        let declares = self.classes.get(&id).is_some_and(|(class, _)| class.members.iter().any(|(key, _)| key == name));
        if !declares || value.interest() > 2 || matches!(value.kind, Kind::Context) {
            self.put(id, name, value);
        }
    }

    /// Something foreign is from then on known by the property's name, as with `this.orders = new Map()`.
    pub(crate) fn put(&mut self, object: usize, name: &Name, value: Value) {
        let kind = match &value.kind {
            Kind::Foreign(foreign) => Kind::Foreign(Foreign { name: name.clone(), ..(**foreign).clone() }.into()),
            Kind::Unknown if value.when.is_none() => Value::injected(name).kind,
            other => other.clone(),
        };
        self.objects[object].push((name.clone(), Value { kind, ..value }));
    }

    /// The names of an object's members, or of a class's.
    pub(crate) fn member_names(&self, id: usize) -> Vec<Name> {
        let declared = self.classes.get(&id).into_iter().flat_map(|(class, _)| &class.members);
        let methods = declared.filter(|(_, it)| !matches!(it, Expr::Supplied(..))).map(|(name, _)| name);
        let mut names: Vec<_> = methods.chain(self.objects[id].iter().map(|(name, _)| name)).cloned().collect();
        names.sort();
        names.dedup();
        names
    }
}
