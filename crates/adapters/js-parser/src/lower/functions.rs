use std::sync::Arc;

use codegenie_authz::ir::{Expr, Function, Name, Operator, Parameter, Stmt};
use oxc_ast::ast::{self, BindingPattern};
use oxc_span::Span;

use super::Lowering;

impl Lowering<'_> {
    pub(super) fn function(&mut self, function: &ast::Function) -> Expr {
        let body =
            |lowering: &mut Self| function.body.as_ref().map(|it| lowering.block(&it.statements)).unwrap_or_default();
        let name = function.id.as_ref().map(|id| id.name.as_str().into());
        // Compilers turn async functions into generators.
        let is_async = function.r#async || function.generator;
        let callable = self.callable(&function.params, function.span, body);
        self.noted(Function { name, is_async, ..callable })
    }

    pub(super) fn arrow(&mut self, arrow: &ast::ArrowFunctionExpression) -> Expr {
        let body = |lowering: &mut Self| match &arrow.body {
            ast::ArrowFunctionBody::FunctionBody(body) => lowering.block(&body.statements),
            other => Vec::from_iter(other.as_expression().map(|it| Stmt::Return(lowering.expression(it)))),
        };
        let callable = self.callable(&arrow.params, arrow.span, body);
        self.noted(Function { is_async: arrow.r#async, is_arrow: true, ..callable })
    }

    fn noted(&mut self, function: Function) -> Expr {
        let function = Arc::new(function);
        if let [Parameter { name: Ok(first), .. }, Parameter { name: Ok(second), .. }, ..] = &function.parameters[..]
            && ["req", "request"].contains(&&**first)
            && ["res", "response", "reply"].contains(&&**second)
        {
            self.module.handlers.push(function.clone());
        }
        Expr::Function(function)
    }

    fn callable(
        &mut self,
        given: &ast::FormalParameters,
        span: Span,
        lower: impl FnOnce(&mut Self) -> Vec<Stmt>,
    ) -> Function {
        let outer = std::mem::replace(&mut self.is_in_function, true);
        let mut body = Vec::new();
        let parameters = given.items.iter().map(|parameter| self.parameter(parameter, &mut body)).collect();
        let rest =
            given.rest.as_ref().and_then(|it| it.rest.argument.get_binding_identifier()).map(|id| self.symbol(id));
        body.extend(lower(self));
        self.is_in_function = outer;
        let lines = self.line(span.start)..=self.line(span.end);
        self.module.functions.push(lines.clone());
        Function { name: None, parameters, rest, body, is_async: false, is_arrow: false, lines }
    }

    fn parameter(&mut self, parameter: &ast::FormalParameter, body: &mut Vec<Stmt>) -> Parameter {
        let id = parameter.pattern.get_binding_identifier();
        let line = self.line(parameter.span.start);
        let symbol = match id {
            Some(id) => self.symbol(id),
            None => self.temporary(),
        };
        let name = Name::from(id.map_or("", |id| id.name.as_str()));
        let given = Expr::Var(symbol, name.clone());
        if let supplied @ Expr::Supplied(_, Some(_)) = self.supplied(&name, parameter.type_annotation.as_deref()) {
            self.define(symbol, &name, supplied);
        }
        if let Some(default) = &parameter.initializer {
            body.push(Stmt::Let(
                symbol,
                Expr::Binary(Operator::Or, [given.clone(), self.expression(default)].into(), line).into(),
            ));
        }
        if parameter.accessibility.is_some() || parameter.readonly {
            let property = Expr::This(None).member(&name);
            body.push(Stmt::Expr(Expr::Assign([property, given.clone()].into(), line)));
        }
        if id.is_some() {
            return Parameter { symbol, name: Ok(name) };
        }
        self.bind(&parameter.pattern, given, body);
        let properties =
            if let BindingPattern::ObjectPattern(object) = &parameter.pattern { &object.properties[..] } else { &[] };
        Parameter { symbol, name: Err(properties.iter().filter_map(|it| Some(it.key.static_name()?.into())).collect()) }
    }
}
