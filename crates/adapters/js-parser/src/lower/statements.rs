use codegenie_authz::ir::{Constant, Expr, Name, Operator, Stmt, Symbol};
use oxc_ast::ast::{self, BindingPattern, Declaration, Statement};

use super::{Lowering, MAX_DEPTH};

impl Lowering<'_> {
    pub(super) fn block(&mut self, statements: &[Statement]) -> Vec<Stmt> {
        let mut out = Vec::new();
        self.depth += 1;
        for statement in statements.iter().take(if self.depth > MAX_DEPTH { 0 } else { usize::MAX }) {
            self.statement(statement, &mut out);
        }
        self.depth -= 1;
        out
    }

    fn single(&mut self, statement: &Statement) -> Vec<Stmt> {
        self.block(std::slice::from_ref(statement))
    }

    fn statement(&mut self, statement: &Statement, out: &mut Vec<Stmt>) {
        let lowered = match statement {
            Statement::BlockStatement(block) => return out.extend(self.block(&block.body)),
            Statement::ExpressionStatement(it) => Stmt::Expr(self.expression(&it.expression)),
            Statement::IfStatement(it) => Stmt::If(
                self.expression(&it.test),
                self.single(&it.consequent),
                it.alternate.as_ref().map(|it| self.single(it)).unwrap_or_default(),
            ),
            Statement::ReturnStatement(it) => {
                Stmt::Return(it.argument.as_ref().map_or(Expr::NOTHING, |it| self.expression(it)))
            }
            Statement::ThrowStatement(it) => Stmt::Throw(self.expression(&it.argument)),
            Statement::BreakStatement(_) | Statement::ContinueStatement(_) => Stmt::Break,
            Statement::TryStatement(it) => {
                let block = self.block(&it.block.body);
                let handler = it.handler.as_ref().map(|it| self.block(&it.body.body));
                out.push(Stmt::Try(block, handler));
                return out.extend(it.finalizer.iter().flat_map(|it| self.block(&it.body)));
            }
            Statement::ForOfStatement(it) => self.each(&it.left, &it.right, &it.body, it.r#await),
            Statement::ForInStatement(it) => self.each(&it.left, &it.right, &it.body, false),
            Statement::ForStatement(it) => {
                if let Some(ast::ForStatementInit::VariableDeclaration(variables)) = &it.init {
                    self.variables(variables, Some(&Expr::UNKNOWN), out);
                }
                Stmt::Once(self.single(&it.body))
            }
            Statement::WhileStatement(it) => Stmt::Once(vec![Stmt::If(
                Expr::Other(vec![self.expression(&it.test)]),
                self.single(&it.body),
                Vec::new(),
            )]),
            Statement::DoWhileStatement(it) => Stmt::Once(self.single(&it.body)),
            Statement::LabeledStatement(it) => Stmt::Once(self.single(&it.body)),
            Statement::SwitchStatement(it) => self.switch(it),
            other => {
                other.as_declaration().into_iter().for_each(|it| self.declaration(it, out));
                return other.as_module_declaration().into_iter().for_each(|it| self.module_declaration(it, out));
            }
        };
        out.push(lowered);
    }

    fn each(&mut self, left: &ast::ForStatementLeft, right: &ast::Expression, body: &Statement, awaits: bool) -> Stmt {
        let mut out = Vec::new();
        let item = Expr::Index([self.expression(right), Expr::UNKNOWN].into());
        let item = if awaits { Expr::Await(item.into()) } else { item };
        if let ast::ForStatementLeft::VariableDeclaration(variables) = left {
            self.variables(variables, Some(&item), &mut out);
        }
        out.extend(self.single(body));
        Stmt::Once(out)
    }

    /// A case that falls through after doing something is taken to end there.
    fn switch(&mut self, switch: &ast::SwitchStatement) -> Stmt {
        let symbol = self.temporary();
        let value = self.expression(&switch.discriminant);
        let mut out = vec![Stmt::Let(symbol, value.into())];
        let mut otherwise = Vec::new();
        for cases in switch.cases.split_inclusive(|case| !case.consequent.is_empty()) {
            let mut body = cases.last().map(|case| self.block(&case.consequent)).unwrap_or_default();
            body.push(Stmt::Break);
            let line = self.line(cases[0].span.start);
            let binary = |operator, a, b| Expr::Binary(operator, [a, b].into(), line);
            let tests = cases.iter().take(16).map(|case| {
                Some(binary(Operator::Equal, Expr::Var(symbol, "".into()), self.expression(case.test.as_ref()?)))
            });
            match tests
                .collect::<Option<Vec<_>>>()
                .and_then(|all| all.into_iter().reduce(|a, b| binary(Operator::Or, a, b)))
            {
                Some(test) => out.push(Stmt::If(test, body, Vec::new())),
                None => otherwise = body,
            }
        }
        out.extend(otherwise);
        Stmt::Once(out)
    }

    pub(super) fn declaration(&mut self, declaration: &Declaration, out: &mut Vec<Stmt>) {
        let (id, value) = match declaration {
            Declaration::VariableDeclaration(variables) => return self.variables(variables, None, out),
            Declaration::FunctionDeclaration(it) if it.body.is_some() => (it.id.as_ref(), self.function(it)),
            Declaration::ClassDeclaration(it) => (it.id.as_ref(), self.class(it)),
            Declaration::TSEnumDeclaration(it) => {
                let names = it.body.members.iter().map(|member| member.id.static_name().as_str().into());
                (
                    Some(&it.id),
                    Expr::Object(
                        names.map(|name: Name| (name.clone(), Expr::Constant(Constant::Text(name)))).collect(),
                    ),
                )
            }
            Declaration::TSImportEqualsDeclaration(it) => match &it.module_reference {
                ast::TSModuleReference::ExternalModuleReference(from) => {
                    (Some(&it.id), Expr::Import(from.expression.value.as_str().into()))
                }
                _ => return,
            },
            _ => return,
        };
        out.extend(id.map(|id| self.bind_name(id, value)));
    }

    fn variables(&mut self, variables: &ast::VariableDeclaration, given: Option<&Expr>, out: &mut Vec<Stmt>) {
        for variable in variables.declarations.iter().filter(|_| !variables.declare) {
            let value = given.cloned().or_else(|| Some(self.expression(variable.init.as_ref()?)));
            self.bind(&variable.id, value.unwrap_or(Expr::NOTHING), out);
        }
    }

    pub(super) fn bind_name(&mut self, id: &ast::BindingIdentifier, value: Expr) -> Stmt {
        match &value {
            Expr::Import(specifier) => self.note_import(specifier.clone(), "default", &id.name, id.span.start),
            Expr::Member(_, name) => {
                let line = self.line(id.span.start);
                if let Some(import) =
                    self.module.imports.last_mut().filter(|it| it.exported == *name && it.line == line)
                {
                    import.local = id.name.as_str().into();
                }
            }
            _ => {}
        }
        let symbol = self.symbol(id);
        self.define(symbol, &id.name, value)
    }

    pub(super) fn bind(&mut self, pattern: &BindingPattern, value: Expr, out: &mut Vec<Stmt>) {
        let (parts, rest): (Vec<_>, _) = match pattern {
            BindingPattern::BindingIdentifier(id) => return out.push(self.bind_name(id, value)),
            _ if self.depth > MAX_DEPTH => return,
            BindingPattern::AssignmentPattern(it) => {
                let either =
                    Expr::Binary(Operator::Or, [value, self.expression(&it.right)].into(), self.line(it.span.start));
                return self.bind(&it.left, either, out);
            }
            BindingPattern::ObjectPattern(it) => {
                let keys = it
                    .properties
                    .iter()
                    .map(|it| (it.key.static_name().unwrap_or_default().into_owned(), &it.value, it.span.start));
                (keys.collect(), it.rest.as_ref())
            }
            BindingPattern::ArrayPattern(it) => {
                let items = it
                    .elements
                    .iter()
                    .enumerate()
                    .filter_map(|(at, item)| Some((at.to_string(), item.as_ref()?, it.span.start)));
                (items.collect(), it.rest.as_ref())
            }
        };
        let whole: Symbol = self.temporary();
        out.push(self.define(whole, "", value));
        self.depth += 1;
        for (key, pattern, offset) in parts {
            let part = self.member(Expr::Var(whole, "".into()), &key, offset);
            self.bind(pattern, part, out);
        }
        if let Some(rest) = rest {
            self.bind(&rest.argument, Expr::Var(whole, "".into()), out);
        }
        self.depth -= 1;
    }
}
