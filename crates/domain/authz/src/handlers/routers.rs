//! Finds the handlers with their middleware, and runs each.

use std::collections::HashSet;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::ir::{Call, Expr, Function, Module, Name, Parameter, Symbol};
use crate::machine::{Machine, Mode};
use crate::paths::Fact;
use crate::trace::Trace;
use crate::value::{Kind, Source, Value};
use crate::words::{ACTIVE_PARTY, ACTOR, List};
use crate::{Modules, Place};

const METHODS: List = List("get post put patch delete del all");
const HOOKS: [&str; 4] = ["onRequest", "preValidation", "preHandler", "handler"];

type Router = (RepoPath, Symbol);

/// A call that puts middleware before a router's routes, and may mount other routers behind that.
struct Use<'a> {
    module: &'a Arc<Module>,
    call: &'a Call,
    router: Router,
    mounted: Vec<Router>,
}

pub(crate) fn traces(files: &[Arc<Module>], modules: &dyn Modules) -> Vec<Trace> {
    let calls = || files.iter().flat_map(|module| module.registrations.iter().map(move |call| (module, &**call)));
    let uses: Vec<_> = calls().filter_map(|(module, call)| Use::of(modules, module, call)).collect();
    let mut traces: Vec<_> = calls().filter_map(|(module, call)| registered(modules, module, call, &uses)).collect();

    // A function that a handler calls is judged as part of it.
    let mut called: HashSet<_> = traces.iter().flat_map(|trace| &trace.entered).map(Arc::as_ptr).collect();
    let mut free = Vec::new();
    for module in files {
        let mut own: Vec<_> = module
            .definitions
            .iter()
            .filter(|(_, it)| it.is_top_level && matches!(*it.value, Expr::Function(_)))
            .collect();
        own.sort_by_key(|(symbol, _)| symbol.0);
        let own = own.into_iter().map(|(symbol, it)| (it.name.clone(), Expr::Var(*symbol, it.name.clone()), false));
        let mut roots = HashSet::new();
        for (name, expr, is_exported) in
            module.exports.iter().map(|(name, it)| (name.clone(), it.clone(), true)).chain(own)
        {
            let candidates = candidates(&mut Machine::new(modules, module, 1), &name, &expr);
            for (number, (name, _, function)) in candidates.into_iter().enumerate() {
                let is_new = !called.contains(&Arc::as_ptr(&function)) && roots.insert(Arc::as_ptr(&function));
                if is_new && is_endpoint(&name, &function, is_exported, module) {
                    free.extend(unregistered(modules, module, &name, &expr, number).map(|trace| (function, trace)));
                }
            }
        }
    }
    called.extend(
        free.iter().flat_map(|(root, trace)| trace.entered.iter().filter(|it| !Arc::ptr_eq(it, root))).map(Arc::as_ptr),
    );
    traces.extend(free.into_iter().filter(|(root, _)| !called.contains(&Arc::as_ptr(root))).map(|(_, trace)| trace));
    traces
}

impl<'a> Use<'a> {
    fn of(modules: &dyn Modules, module: &'a Arc<Module>, call: &'a Call) -> Option<Self> {
        let Expr::Member(receiver, method) = &call.callee else { return None };
        let is_hook = &**method == "addHook" && HOOKS.contains(&&**call.arguments.first()?.text()?);
        let mut machine =
            (is_hook || List("use param").has(method)).then(|| Machine::new(modules, module, call.line))?;
        let router = router(&mut machine, receiver)?;
        let mounted = call.arguments.iter().filter_map(|argument| self::router(&mut machine, argument)).collect();
        Some(Self { module, call, router, mounted })
    }

    /// `route` is the path as its own router has it.
    fn covers(&self, route: &str) -> bool {
        let segments = |path: &'_ str| {
            path.split('/')
                .filter(|it| !it.is_empty() && *it != "*")
                .map(|it| if it.starts_with(':') { ":".into() } else { it.to_owned() })
                .collect::<Vec<_>>()
        };
        match (self.call.callee.name().map(|it| &**it), self.call.arguments.first().and_then(Expr::text)) {
            (Some("param"), Some(name)) => route.split('/').any(|it| it.strip_prefix(':') == Some(name)),
            (Some("use"), Some(prefix)) => segments(route).starts_with(&segments(prefix)),
            _ => true,
        }
    }
}

/// The router at the start of a chain such as `router.route('/').get(…)`.
fn router(machine: &mut Machine, mut expr: &Expr) -> Option<Router> {
    while let Expr::Call(call) = expr {
        let Expr::Member(receiver, _) = &call.callee else { return None };
        expr = receiver;
    }
    let mut value = machine.evaluate(expr);
    if let Kind::Namespace(module) = &value.kind {
        value = machine.export(module, &"default".into());
    }
    value.foreign().filter(|it| it.held.is_empty() && !matches!(it.source, Source::Missing(_)))?.identity.clone()
}

/// The uses that come before a route or a mount, the outermost first.
fn before<'a>(
    uses: &'a [Use],
    router: &Router,
    (module, line): (&Module, u32),
    route: &str,
    depth: u8,
) -> Vec<&'a Use<'a>> {
    let mount = uses.iter().find(|it| depth < 4 && it.mounted.contains(router));
    let mut all = mount.map_or_else(Vec::new, |mount| {
        let prefix = mount.call.arguments.first().and_then(Expr::text).map_or("", |it| it);
        let mut outer =
            before(uses, &mount.router, (mount.module, mount.call.line), &format!("{prefix}/{route}"), depth + 1);
        outer.push(mount);
        outer
    });
    let is_earlier = |it: &Use| {
        it.module.path != module.path || it.call.line < line || it.call.callee.name().is_some_and(|it| &**it != "use")
    };
    all.extend(uses.iter().filter(|it| it.router == *router && is_earlier(it) && it.covers(route)));
    all
}

fn registered(modules: &dyn Modules, module: &Arc<Module>, call: &Call, uses: &[Use]) -> Option<Trace> {
    let Expr::Member(receiver, method) = &call.callee else { return None };
    let mut machine = Machine::new(modules, module, call.line);
    let mut steps = Vec::new();
    let mut is_certain = true;
    let name = if List("mutation query").has(method) {
        let procedure = machine.evaluate(receiver);
        let procedure = procedure.foreign().filter(|_| call.arguments.len() == 1)?;
        steps.extend(matches!(procedure.source, Source::Missing(_)).then(|| (procedure.clone().into(), None)));
        steps.extend(procedure.held.iter().map(|it| (it.clone(), None)));
        format!("the {method} on line {}", call.line)
    } else {
        let route = path(call);
        let is_computed = call.arguments.len() > 1 && call.arguments[0].text().is_none();
        is_certain = route.is_some();
        let route =
            route.or(is_computed.then(|| "/…".into())).filter(|_| METHODS.has(method) || &**method == "route")?;
        let applying = router(&mut machine, receiver).map(|it| before(uses, &it, (module, call.line), &route, 0));
        for Use { module, call, .. } in applying.into_iter().flatten() {
            let key = call
                .arguments
                .first()
                .and_then(Expr::text)
                .filter(|_| call.callee.name().is_some_and(|it| &**it == "param"));
            let frame = machine.top(module);
            steps.extend(call.arguments.iter().map(|it| (machine.load(frame, it), key.cloned())));
        }
        if &**method == "route" { format!("`{route}`") } else { format!("`{} {route}`", method.to_uppercase()) }
    };
    steps.extend(machine.list(&call.arguments).into_iter().map(|it| (it, None)));
    let steps: Vec<_> = steps
        .into_iter()
        .flat_map(|(it, key)| machine.functions(&it, 0).into_iter().map(move |it| (it, key.clone())))
        .collect();
    let Kind::Closure(handler) = &steps.last()?.0.kind else { return None };
    // `cache.get(key, callback)` has the shape of a route whose path is computed.
    let first = handler.function.parameters.first().and_then(|it| it.name.as_ref().ok());
    if !is_certain && !first.is_some_and(|name| List("req request ctx c").has(name)) {
        return None;
    }
    machine.serve(&steps);
    Some(machine.into_trace(name, Place(module.path.clone(), call.line), steps.len() > 1))
}

/// From the call itself, its options, or the `route(…)` that it follows.
fn path(call: &Call) -> Option<Name> {
    let own = match call.arguments.first()? {
        Expr::Object(options) => options.iter().find(|(key, _)| &**key == "url").and_then(|(_, it)| it.text()).cloned(),
        Expr::Template(_) if call.arguments.len() > 1 => Some("/…".into()),
        first => first.text().filter(|it| it.starts_with(['/', '*'])).cloned(),
    };
    own.or_else(|| match &call.callee {
        Expr::Member(receiver, _) => {
            if let Expr::Call(earlier) = &**receiver {
                path(earlier)
            } else {
                None
            }
        }
        _ => None,
    })
}

/// The functions in an export: itself, what it wraps, or its methods. Each has a name, its steps, and its own body.
fn candidates(machine: &mut Machine, name: &Name, expr: &Expr) -> Vec<(Name, Vec<Value>, Arc<Function>)> {
    let value = machine.evaluate(expr);
    let path = machine.module().path.clone();
    let wrapped = machine.wrapped(expr);
    let members = match value.kind {
        Kind::Object(id) => {
            let names: Vec<_> =
                machine.objects[id].iter().map(|(name, _)| name.clone()).filter(|it| &**it != "constructor").collect();
            names
                .into_iter()
                .map(|name| (machine.member(&value, &name), name))
                .filter(|it| !matches!(it.0.kind, Kind::Object(_)))
                .collect()
        }
        _ => vec![(value, name.clone())],
    };
    let candidate = |(value, name): (Value, Name)| {
        let steps = machine.functions(&value, 0);
        let Kind::Closure(last) = &steps.last()?.kind else { return None };
        let function =
            wrapped.clone().or((machine.module_of(last.frame).path == path).then(|| last.function.clone()))?;
        Some((name, steps, function))
    };
    members.into_iter().filter_map(candidate).collect()
}

fn is_endpoint(name: &str, function: &Function, is_exported: bool, module: &Module) -> bool {
    let mut names =
        function.parameters.iter().flat_map(|it| it.name.as_ref().map_or_else(|keys| &keys[..], std::slice::from_ref));
    let is_method = METHODS.has(name) && name.chars().all(char::is_uppercase);
    names.any(|it| {
        List("req request ctx").has(it)
            || (is_exported && (ACTOR.has(it) || ACTIVE_PARTY.has(it) || List("c event context input").has(it)))
    }) || (is_exported && (is_method || module.is_server_actions))
}

fn unregistered(modules: &dyn Modules, module: &Arc<Module>, name: &Name, expr: &Expr, number: usize) -> Option<Trace> {
    let mut machine = Machine::new(modules, module, 1);
    let (_, steps, function) = candidates(&mut machine, name, expr).into_iter().nth(number)?;
    let is_request = |it: &Parameter| {
        it.name
            .as_ref()
            .map_or_else(|keys| keys.iter().any(|it| List("ctx request").has(it)), |it| List("req request").has(it))
    };
    let place = Place(module.path.clone(), *function.lines.start());
    machine.go_to(place.1);
    let is_served =
        function.parameters.iter().any(is_request) || (METHODS.has(name) && name.chars().all(char::is_uppercase));
    if let ([Value { kind: Kind::Closure(closure), .. }], false) = (&steps[..], is_served) {
        machine.mode = Mode::Serving;
        let argument =
            |it: &Parameter| it.name.as_ref().map_or_else(|_| Kind::Arguments.into(), |name| machine.argument(name));
        let arguments: Vec<_> = closure.function.parameters.iter().map(argument).collect();
        machine.invoke(closure, &arguments);
    } else {
        machine.serve(&steps.iter().map(|it| (it.clone(), None)).collect::<Vec<_>>());
    }
    let name = function.name.as_ref().filter(|_| &**name == "default").unwrap_or(name);
    let is_handler = is_served || machine.has_met_actor || module.is_server_actions;
    is_handler.then(|| Trace {
        is_served: is_served || module.is_server_actions,
        ..machine.into_trace(format!("`{name}`"), place, steps.len() > 1)
    })
}

impl Machine<'_> {
    /// The function that is written in a call such as `withUser(async (request) => …)`.
    fn wrapped(&self, expr: &Expr) -> Option<Arc<Function>> {
        let defined =
            if let Expr::Var(symbol, _) = expr { &self.module().definitions.get(symbol)?.value } else { expr };
        let inner = |expr: &'_ Expr| {
            if let Expr::Call(call) = expr {
                call.arguments.iter().rfind(|it| matches!(it, Expr::Function(_) | Expr::Call(_))).cloned()
            } else {
                None
            }
        };
        std::iter::successors(inner(defined), inner)
            .find_map(|it| if let Expr::Function(function) = it { Some(function) } else { None })
    }

    /// What runs, in order, for one argument of a route.
    fn functions(&mut self, value: &Value, depth: u8) -> Vec<Value> {
        let inner = match &value.kind {
            _ if depth > 4 => Vec::new(),
            Kind::Closure(_) => return vec![value.clone()],
            Kind::Array(all) => all.to_vec(),
            Kind::Namespace(module) if module.export("default").is_some() => {
                vec![self.export(module, &"default".into())]
            }
            Kind::Object(id) => HOOKS
                .iter()
                .filter_map(|hook| Some(self.objects[*id].iter().find(|it| *it.0 == **hook)?.1.clone()))
                .collect(),
            Kind::Foreign(foreign) => {
                let is_unseen = match foreign.source {
                    Source::Missing(_) => true,
                    Source::Injected => foreign.held.is_empty() && !crate::words::AUTHENTICATES.has(&foreign.name),
                    Source::Builtin | Source::Package(_) => false,
                };
                let held: Vec<_> = foreign.held.iter().flat_map(|it| self.functions(it, depth + 1)).take(32).collect();
                return is_unseen.then(|| value.clone()).into_iter().chain(held).collect();
            }
            _ => Vec::new(),
        };
        inner.iter().flat_map(|it| self.functions(it, depth + 1)).take(64).collect()
    }

    /// Each step goes on where the one before called `next`, or else where it ended without a reply.
    fn serve(&mut self, steps: &[(Value, Option<Name>)]) {
        self.mode = Mode::Serving;
        for (step, parameter) in steps {
            let Kind::Closure(closure) = &step.kind else {
                if let Some(doubt) = step.foreign().map(|it| self.doubt(it, true)) {
                    self.learn(Fact::Doubt(doubt));
                }
                continue;
            };
            let second = closure.function.parameters.get(1).and_then(|it| it.name.as_ref().ok());
            let second = if second.is_some_and(|it| &**it == "next") { Kind::Next } else { Kind::Context };
            let chosen = parameter.as_ref().map_or(Kind::Unknown, |it| Kind::Input(format!("params.{it}").into()));
            let result = self.invoke(closure, &[Kind::Context, second, Kind::Next, chosen].map(Value::from));
            self.awaited(result);
            let unanswered = self.paths.without(self.mask(|fact| *fact == Fact::Replied));
            self.paths = self.passed_on.take().unwrap_or(unanswered);
        }
    }
}
