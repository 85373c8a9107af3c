use codegenie_authz::ir::{Call, Constant, Expr, Name, Operator, Symbol};
use oxc_ast::ast::{
    self, AssignmentOperator, BinaryOperator, Expression as E, LogicalOperator, MemberExpression, UnaryOperator,
};
use oxc_span::GetSpan;

use super::{Lowering, MAX_DEPTH};

fn text(text: &str) -> Expr {
    Expr::Constant(Constant::Text(text.into()))
}

fn is_exports(expr: &Expr) -> bool {
    matches!(expr, Expr::Global(name) if &**name == "exports")
}

/// `Note` in `Note.prototype` and `Note.statics`.
fn owner(object: &Expr) -> Option<&Name> {
    match object {
        Expr::Member(inner, name) if ["prototype", "statics", "methods"].contains(&&**name) => inner.name(),
        other => other.name(),
    }
}

fn not(inner: Expr) -> Expr {
    Expr::Not(inner.into())
}

impl Lowering<'_> {
    pub(super) fn expression(&mut self, expression: &E) -> Expr {
        if self.depth > MAX_DEPTH {
            return Expr::UNKNOWN;
        }
        self.depth += 1;
        let lowered = self.lower(expression.get_inner_expression());
        self.depth -= 1;
        lowered
    }

    fn lower(&mut self, expression: &E) -> Expr {
        let start = expression.span().start;
        match expression {
            E::BooleanLiteral(it) => Expr::Constant(Constant::Bool(it.value)),
            E::NullLiteral(_) => Expr::NOTHING,
            E::NumericLiteral(it) => Expr::Constant(Constant::Number(it.value)),
            E::StringLiteral(it) => text(&it.value),
            E::TemplateLiteral(it) => self.template(it),
            E::Identifier(it) => self.reference(it),
            E::ThisExpression(_) => Expr::This(self.class.as_ref().map(|it| it.symbol)),
            E::Super(_) => self.class.as_ref().and_then(|it| it.parent.clone()).unwrap_or(Expr::UNKNOWN),
            E::ArrayExpression(it) => {
                let item = |item: &ast::ArrayExpressionElement| match item {
                    ast::ArrayExpressionElement::SpreadElement(it) => {
                        Expr::Spread(self.expression(&it.argument).into())
                    }
                    other => other.as_expression().map_or(Expr::NOTHING, |it| self.expression(it)),
                };
                Expr::Array(it.elements.iter().map(item).collect())
            }
            E::ObjectExpression(it) => {
                let entry = |entry: &ast::ObjectPropertyKind| match entry {
                    ast::ObjectPropertyKind::SpreadProperty(it) => ("".into(), self.expression(&it.argument)),
                    ast::ObjectPropertyKind::ObjectProperty(it) => (self.key(&it.key), self.expression(&it.value)),
                };
                let entries: Vec<_> = it.properties.iter().map(entry).collect();
                for (name, value) in &entries {
                    self.note_name(None, name, value);
                }
                Expr::Object(entries)
            }
            E::ArrowFunctionExpression(it) => self.arrow(it),
            E::FunctionExpression(it) => self.function(it),
            E::ClassExpression(it) => self.class(it),
            E::AssignmentExpression(it) => self.assignment(it),
            E::UpdateExpression(it) => {
                let operator =
                    if it.operator == ast::UpdateOperator::Increment { Operator::Add } else { Operator::Subtract };
                let sides = [self.target(&it.argument), self.binary(operator, Expr::UNKNOWN, Expr::UNKNOWN, start)];
                Expr::Assign(sides.into(), self.line(start))
            }
            E::AwaitExpression(it) => match self.expression(&it.argument) {
                module @ Expr::Import(_) => module,
                other => Expr::Await(other.into()),
            },
            E::YieldExpression(it) => {
                Expr::Await(it.argument.as_ref().map_or(Expr::NOTHING, |it| self.expression(it)).into())
            }
            E::ImportExpression(it) => self.expression(&it.source).text().cloned().map_or(Expr::UNKNOWN, Expr::Import),
            E::BinaryExpression(it) => self.operation(it),
            E::LogicalExpression(it) => {
                let (left, right) = (self.expression(&it.left), self.expression(&it.right));
                self.binary(
                    if it.operator == LogicalOperator::And { Operator::And } else { Operator::Or },
                    left,
                    right,
                    start,
                )
            }
            E::UnaryExpression(it) => self.unary(it),
            E::ConditionalExpression(it) => {
                Expr::Choice([&it.test, &it.consequent, &it.alternate].map(|it| self.expression(it)).into())
            }
            E::SequenceExpression(it) => {
                let mut all: Vec<_> = it.expressions.iter().map(|it| self.expression(it)).collect();
                let last = all.pop().unwrap_or(Expr::UNKNOWN);
                // `(0, module.f)()` is how compilers call an import.
                if matches!(all[..], [Expr::Constant(_)]) {
                    last
                } else {
                    self.binary(Operator::Then, Expr::Other(all), last, start)
                }
            }
            E::CallExpression(it) => self.call(&it.callee, &it.arguments, false),
            E::NewExpression(it) => self.call(&it.callee, &it.arguments, true),
            E::TaggedTemplateExpression(it) => {
                let callee = self.expression(&it.tag);
                let arguments = vec![self.template(&it.quasi)];
                Expr::Call(Call { callee, arguments, is_new: false, line: self.line(start) }.into())
            }
            E::ChainExpression(it) => match &it.expression {
                ast::ChainElement::CallExpression(it) => self.call(&it.callee, &it.arguments, false),
                ast::ChainElement::TSNonNullExpression(it) => self.expression(&it.expression),
                other => other.as_member_expression().map_or(Expr::UNKNOWN, |it| self.property(it)),
            },
            other => other.as_member_expression().map_or(Expr::UNKNOWN, |it| self.property(it)),
        }
    }

    pub(super) fn reference(&self, id: &ast::IdentifierReference) -> Expr {
        match id.reference_id.get().and_then(|it| self.scoping.get_reference(it).symbol_id()) {
            Some(symbol) => Expr::Var(Symbol(symbol.index()), id.name.as_str().into()),
            None if id.name == "undefined" => Expr::NOTHING,
            None => Expr::Global(id.name.as_str().into()),
        }
    }

    /// Sequelize's `[Op.ne]` is known by its last name.
    fn key(&mut self, key: &ast::PropertyKey) -> Name {
        let computed = || self.expression(key.as_expression()?).name().cloned();
        key.static_name().map(Into::into).or_else(computed).unwrap_or_else(|| "?".into())
    }

    fn template(&mut self, template: &ast::TemplateLiteral) -> Expr {
        let mut values = template.expressions.iter().map(|it| self.expression(it));
        let mut parts: Vec<_> =
            template.quasis.iter().flat_map(|it| [Some(text(&it.value.raw)), values.next()]).flatten().collect();
        if parts.len() == 1 { parts.remove(0) } else { Expr::Template(parts) }
    }

    fn property(&mut self, member: &MemberExpression) -> Expr {
        let object = self.expression(member.object());
        match member {
            MemberExpression::StaticMemberExpression(it) => {
                self.member(object, &it.property.name, it.property.span.start)
            }
            MemberExpression::PrivateFieldExpression(it) => object.member(&it.field.name),
            MemberExpression::ComputedMemberExpression(it) => match self.expression(&it.expression) {
                Expr::Constant(Constant::Number(at)) => object.member(&at.to_string()),
                Expr::Constant(Constant::Text(name)) => self.member(object, &name, it.span.start),
                index => Expr::Index([object, index].into()),
            },
        }
    }

    fn binary(&self, operator: Operator, left: Expr, right: Expr, offset: u32) -> Expr {
        Expr::Binary(operator, [left, right].into(), self.line(offset))
    }

    fn operation(&mut self, binary: &ast::BinaryExpression) -> Expr {
        use BinaryOperator as B;
        let a = self.expression(&binary.left);
        let b = self.expression(&binary.right);
        let at = binary.span.start;
        match binary.operator {
            B::Equality | B::StrictEquality => self.binary(Operator::Equal, a, b, at),
            B::Inequality | B::StrictInequality => not(self.binary(Operator::Equal, a, b, at)),
            B::LessThan => self.binary(Operator::Less, a, b, at),
            B::GreaterThan => self.binary(Operator::Less, b, a, at),
            B::GreaterEqualThan => not(self.binary(Operator::Less, a, b, at)),
            B::LessEqualThan => not(self.binary(Operator::Less, b, a, at)),
            B::Addition => self.binary(Operator::Add, a, b, at),
            B::Subtraction => self.binary(Operator::Subtract, a, b, at),
            _ => Expr::Other(vec![a, b]),
        }
    }

    fn unary(&mut self, unary: &ast::UnaryExpression) -> Expr {
        match (unary.operator, self.expression(&unary.argument)) {
            (UnaryOperator::LogicalNot, inner) => not(inner),
            (UnaryOperator::UnaryPlus, inner) => inner,
            (UnaryOperator::Void, Expr::Constant(_)) => Expr::NOTHING,
            (UnaryOperator::UnaryNegation, Expr::Constant(Constant::Number(it))) => {
                Expr::Constant(Constant::Number(-it))
            }
            (UnaryOperator::UnaryNegation, inner) => {
                self.binary(Operator::Subtract, Expr::UNKNOWN, inner, unary.span.start)
            }
            (UnaryOperator::Delete, Expr::Index(parts)) => {
                let ([object, index], line) = (*parts, self.line(unary.span.start));
                Expr::Call(Call { callee: object.member("delete"), arguments: vec![index], is_new: false, line }.into())
            }
            (_, inner) => Expr::Other(vec![inner]),
        }
    }

    fn target(&mut self, target: &ast::SimpleAssignmentTarget) -> Expr {
        match target {
            ast::SimpleAssignmentTarget::AssignmentTargetIdentifier(id) => self.reference(id),
            other => match (other.as_member_expression(), other.get_expression()) {
                (Some(member), _) => self.property(member),
                (_, inner) => inner.map_or(Expr::UNKNOWN, |it| self.expression(it)),
            },
        }
    }

    fn assignment(&mut self, assignment: &ast::AssignmentExpression) -> Expr {
        let target = assignment.left.as_simple_assignment_target().map_or(Expr::UNKNOWN, |it| self.target(it));
        let value = self.expression(&assignment.right);
        let at = assignment.span.start;
        if let Expr::Member(object, name) = &target {
            self.note_name(owner(object), name, &value);
        }
        let value = match (assignment.operator, &target) {
            (AssignmentOperator::Assign, whole) if is_exports(whole) => {
                let entries = if let Expr::Object(entries) = &value { &entries[..] } else { &[] };
                self.module.stars.extend(entries.iter().filter_map(|entry| match entry {
                    (key, Expr::Import(specifier)) if key.is_empty() => Some(specifier.clone()),
                    _ => None,
                }));
                return self.export("default", value);
            }
            (AssignmentOperator::Assign, Expr::Member(whole, name)) if is_exports(whole) => {
                return self.export(name, value);
            }
            (AssignmentOperator::Assign, Expr::Var(symbol, name)) if !self.is_in_function => {
                self.define(*symbol, name, value.clone());
                value
            }
            (AssignmentOperator::Assign, Expr::Member(object, name)) if !self.is_in_function => {
                return self.add_member(object, name, value);
            }
            (AssignmentOperator::Assign, _) => value,
            (AssignmentOperator::Addition, _) => self.binary(Operator::Add, target.clone(), value, at),
            (AssignmentOperator::Subtraction, _) => self.binary(Operator::Subtract, Expr::UNKNOWN, value, at),
            (AssignmentOperator::LogicalAnd, _) => self.binary(Operator::And, target.clone(), value, at),
            (AssignmentOperator::LogicalOr | AssignmentOperator::LogicalNullish, _) => {
                self.binary(Operator::Or, target.clone(), value, at)
            }
            _ => Expr::Other(vec![value]),
        };
        Expr::Assign([target, value].into(), self.line(at))
    }

    /// As in `controller.show = …`, or `Posts.edit = …` after `const Posts = module.exports`.
    fn add_member(&mut self, object: &Expr, name: &Name, value: Expr) -> Expr {
        let Expr::Var(symbol, _) = object else { return value };
        if self.module.definitions.get(symbol).is_some_and(|it| is_exports(&it.value)) {
            return self.export(name, value);
        }
        self.module.additions.entry(*symbol).or_default().push((name.clone(), value.clone()));
        value
    }
}
