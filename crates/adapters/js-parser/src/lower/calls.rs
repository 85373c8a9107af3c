//! Calls, some of which are imports, exports or routes.

use std::sync::Arc;

use codegenie_authz::ir::{Call, Constant, Expr, Name, Stmt};
use oxc_ast::ast::{self, Expression};
use oxc_span::GetSpan;

use super::Lowering;

const REGISTERING: [&str; 22] = [
    "get",
    "post",
    "put",
    "patch",
    "delete",
    "del",
    "all",
    "route",
    "use",
    "param",
    "addHook",
    "decorate",
    "mutation",
    "query",
    "action",
    "handler",
    "openapi",
    "set",
    "register",
    "subscription",
    "on",
    "methods",
];

impl Lowering<'_> {
    pub(super) fn call(&mut self, callee: &Expression, arguments: &[ast::Argument], is_new: bool) -> Expr {
        let line = self.line(callee.span().end.saturating_sub(1));
        let callee = self.expression(callee);
        let argument = |argument: &ast::Argument| match argument {
            ast::Argument::SpreadElement(it) => Expr::Spread(self.expression(&it.argument).into()),
            other => other.as_expression().map_or(Expr::UNKNOWN, |it| self.expression(it)),
        };
        let arguments: Vec<_> = arguments.iter().map(argument).collect();
        let name = callee.name().cloned().unwrap_or_default();
        // Besides `require`, these are what compilers write for imports, exports, decorators and async functions.
        let (callee, arguments) = match (&*name, &arguments[..]) {
            ("require", [Expr::Constant(Constant::Text(specifier))]) => return Expr::Import(specifier.clone()),
            (
                "__importDefault" | "__importStar" | "_interopRequireDefault" | "_interopRequireWildcard" | "__toESM",
                [module, ..],
            ) => {
                return module.clone();
            }
            ("__exportStar" | "_export_star", [Expr::Import(specifier), _]) => {
                self.module.stars.push(specifier.clone());
                return Expr::UNKNOWN;
            }
            ("defineProperty", [Expr::Global(_), Expr::Constant(Constant::Text(name)), Expr::Object(entries)]) => {
                return self.export_getters(
                    entries.iter().filter(|(key, _)| &**key == "get").map(|(_, getter)| (name, getter)),
                );
            }
            ("_export" | "__export", [_, Expr::Object(getters)]) => {
                return self.export_getters(getters.iter().map(|(name, getter)| (name, getter)));
            }
            ("__decorate", [Expr::Array(decorators), target, ..]) => {
                self.compiled_decorators(decorators, &arguments[1..], line);
                return target.clone();
            }
            ("__awaiter", [.., generator]) => (generator.clone(), Vec::new()),
            _ => (callee, arguments),
        };
        let call = Arc::new(Call { callee, arguments, is_new, line });
        if may_register(&call, &name) {
            self.module.registrations.push(call.clone());
        }
        Expr::Call(call)
    }

    fn export_getters<'e>(&mut self, getters: impl Iterator<Item = (&'e Name, &'e Expr)>) -> Expr {
        for (name, getter) in getters {
            if let Expr::Function(getter) = getter
                && let [Stmt::Return(value)] = &getter.body[..]
            {
                self.export(name, value.clone());
            }
        }
        Expr::UNKNOWN
    }
}

/// By its name, or as a project's own helper that is given a path and then a handler.
fn may_register(call: &Call, name: &str) -> bool {
    let Some((_, earlier)) = call.arguments.split_last() else { return false };
    (matches!(call.callee, Expr::Member(..)) && REGISTERING.contains(&name))
        || earlier.iter().any(|it| it.text().is_some_and(|text| text.starts_with('/')))
}
