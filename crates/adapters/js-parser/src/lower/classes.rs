//! Classes, with what is injected into them and the decorators on them.

use std::sync::Arc;

use codegenie_authz::ir::{Class, Constant, Decorated, Decorator, Definition, Expr, Name, Stmt, Symbol};
use oxc_ast::ast::{self, ClassElement, MethodDefinitionKind, TSType, TSTypeName};

use super::{Enclosing, Lowering};

impl Lowering<'_> {
    pub(super) fn class(&mut self, class: &ast::Class) -> Expr {
        let symbol = self.temporary();
        let name = Name::from(class.id.as_ref().map_or("", |id| id.name.as_str()));
        let parent = class.heritage.as_ref().map(|it| self.expression(&it.expression));
        let outer = self.class.replace(Enclosing { symbol, parent: parent.clone() });
        self.decorators(&class.decorators, symbol, &Decorated::Class);
        let mut members = Vec::new();
        for element in &class.body.body {
            match element {
                ClassElement::MethodDefinition(it) if it.value.body.is_some() => self.method(it, symbol, &mut members),
                ClassElement::PropertyDefinition(it) => {
                    let Some(name) = it.key.name().map(Name::from) else { continue };
                    let value = match &it.value {
                        Some(value) => self.expression(value),
                        None => self.supplied(&name, it.type_annotation.as_deref()),
                    };
                    members.push(self.field(name, value));
                }
                _ => {}
            }
        }
        self.class = outer;
        for (member, value) in &members {
            self.note_name(Some(&name), member, value);
        }
        let class = Expr::Class(Class { name: name.clone(), parent, members }.into());
        self.module.definitions.insert(symbol, Definition { name, value: class.clone().into(), is_top_level: true });
        class
    }

    fn method(&mut self, method: &ast::MethodDefinition, class: Symbol, members: &mut Vec<(Name, Expr)>) {
        let Some(name) = method.key.name().map(Name::from).filter(|_| !method.kind.is_accessor()) else { return };
        self.decorators(&method.decorators, class, &Decorated::Method(name.clone()));
        for (number, parameter) in method.value.params.items.iter().enumerate() {
            self.decorators(&parameter.decorators, class, &Decorated::Parameter(name.clone(), number));
        }
        let value = self.function(&method.value);
        if let (MethodDefinitionKind::Constructor, Expr::Function(constructor)) = (method.kind, &value) {
            for (name, value) in constructor.body.iter().filter_map(assignment_to_this) {
                members.push(self.field(name.clone(), self.as_supplied(name, value)));
            }
        }
        members.push((name, value));
    }

    /// What a constructor stores, when nothing in sight calls it.
    fn as_supplied(&self, name: &Name, value: &Expr) -> Expr {
        match value {
            Expr::Var(symbol, _) if !self.module.definitions.contains_key(symbol) => Expr::Supplied(name.clone(), None),
            other => other.clone(),
        }
    }

    /// Through a variable, which gives a router or a map its name and its identity.
    fn field(&mut self, name: Name, value: Expr) -> (Name, Expr) {
        if !matches!(value, Expr::Call(_)) {
            return (name, value);
        }
        let symbol = self.temporary();
        let definition = Definition { name: name.clone(), value: Arc::new(value), is_top_level: false };
        self.module.definitions.insert(symbol, definition);
        (name.clone(), Expr::Var(symbol, name))
    }

    pub(super) fn supplied(&self, name: &Name, annotation: Option<&ast::TSTypeAnnotation>) -> Expr {
        let declared = annotation.and_then(|it| match &it.type_annotation {
            TSType::TSTypeReference(reference) => match &reference.type_name {
                TSTypeName::IdentifierReference(id) => Some(self.reference(id).into()),
                _ => None,
            },
            _ => None,
        });
        Expr::Supplied(name.clone(), declared)
    }

    fn decorators(&mut self, decorators: &[ast::Decorator], class: Symbol, on: &Decorated) {
        for decorator in decorators {
            let (value, line) = (self.expression(&decorator.expression), self.line(decorator.span.start));
            self.decorate(&value, class, on.clone(), line);
        }
    }

    fn decorate(&mut self, value: &Expr, class: Symbol, on: Decorated, line: u32) {
        let (callee, arguments) = match value {
            Expr::Call(call) => (&call.callee, call.arguments.clone()),
            bare => (bare, Vec::new()),
        };
        let decorator = |name: &Name| Decorator { class, on, name: name.clone(), arguments, line };
        self.module.decorators.extend(callee.name().map(decorator));
    }

    /// TypeScript compiles decorators to `__decorate([…], Class)` and `__decorate([…], Class.prototype, "method", null)`.
    pub(super) fn compiled_decorators(&mut self, decorators: &[Expr], target: &[Expr], line: u32) {
        let (class, method) = match target {
            [Expr::Var(class, _)] => (*class, None),
            [Expr::Member(class, _), Expr::Constant(Constant::Text(method)), _] => match **class {
                Expr::Var(class, _) => (class, Some(method)),
                _ => return,
            },
            _ => return,
        };
        for decorator in decorators {
            match (parameter_decorator(decorator), method) {
                (Some((number, inner)), Some(method)) => {
                    self.decorate(inner, class, Decorated::Parameter(method.clone(), number), line);
                }
                _ => self.decorate(decorator, class, method.cloned().map_or(Decorated::Class, Decorated::Method), line),
            }
        }
    }
}

/// `__param(0, Body())`
fn parameter_decorator(value: &Expr) -> Option<(usize, &Expr)> {
    let Expr::Call(call) = value else { return None };
    match (&**call.callee.name()?, &call.arguments[..]) {
        ("__param", [Expr::Constant(Constant::Number(number)), inner]) => {
            Some((number.to_string().parse().ok()?, inner))
        }
        _ => None,
    }
}

fn assignment_to_this(statement: &Stmt) -> Option<(&Name, &Expr)> {
    let Stmt::Expr(Expr::Assign(sides, _)) = statement else { return None };
    let [Expr::Member(object, name), value] = &**sides else { return None };
    // `this.method = this.method.bind(this)` leaves the method as it is.
    let is_binding = matches!(value, Expr::Call(call) if call.callee.name().is_some_and(|it| &**it == "bind"));
    (matches!(**object, Expr::This(_)) && !is_binding).then_some((name, value))
}
