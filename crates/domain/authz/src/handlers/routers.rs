//! Handlers that a call registers: the routes of Express, Koa, Hono and Fastify, and procedures like tRPC's.

use std::sync::Arc;

use codegenie_types::{RepoPath, Unresolved};

use super::steps::{Given, HOOKS, Step, name_of};
use crate::Place;
use crate::entry::{Entry, Route};
use crate::ir::{Call, Expr, Module, Name, Parameter, Symbol};
use crate::machine::Machine;
use crate::project::Project;
use crate::trace::Trace;
use crate::value::{Kind, Source, Value};
use crate::words::{List, list};

const METHODS: List = list!("get post put patch delete del all");
/// They end a chain such as `procedure.use(…).input(…)`, and are given its handler.
const PROCEDURES: List = list!("mutation query subscription action handler");

type Router = (RepoPath, Symbol);

/// A call that puts middleware before a router's routes, and may mount other routers behind that.
struct Use<'a> {
    module: &'a Arc<Module>,
    call: &'a Call,
    router: Router,
    /// Of the routes that it is for.
    prefixes: Vec<Name>,
    mounted: Vec<Router>,
}

/// With the routes whose handlers could not be found.
pub(super) fn traces(files: &[Arc<Module>], project: &Project) -> (Vec<Trace>, Vec<Unresolved>) {
    let calls = || files.iter().flat_map(|module| module.registrations.iter().map(move |call| (module, &**call)));
    let uses: Vec<_> = calls().filter_map(|(module, call)| Use::of(project, module, call)).collect();
    let (mut traces, mut lost) = (Vec::new(), Vec::new());
    for (module, call) in calls() {
        let (mut machine, place) = (Machine::new(project, module, call.line), Place(module.path.clone(), call.line));
        match procedure(&mut machine, call).or_else(|| route(&mut machine, call, &uses)) {
            Some((name, steps)) if steps.last().is_some_and(|it| it.function.is_closure()) => {
                let entry = Entry { route: method_of(call).map(|it| Route::of(it)), ..machine.serve(&steps) };
                traces.push(machine.into_trace(name, place, entry));
            }
            Some((name, steps)) if is_lost(&mut machine, call, steps.last()) => {
                lost.push(place.unresolved(&name, format!("the handler of {name} could not be found")));
            }
            _ => {}
        }
    }
    (traces, lost)
}

/// A package's handler is not the project's to check, and a client's `api.post('/notes', note)` is no route.
fn is_lost(machine: &mut Machine, call: &Call, handler: Option<&Step>) -> bool {
    let router = start_of(receiver_of(call));
    let is_a_router = list!("router app fastify").touches(&name_of(router))
        || machine.evaluate(router).package().is_some_and(|it| list!("express router hono fastify").touches(it));
    let has_handler = call.arguments.len() > 1 || (path(call).is_some() && call.arguments[0].text().is_none());
    let is_a_route = call.callee.name().is_some_and(|it| METHODS.has(it));
    is_a_router && is_a_route && has_handler && handler.is_none_or(|it| it.function.package().is_none())
}

impl<'a> Use<'a> {
    fn of(project: &Project, module: &'a Arc<Module>, call: &'a Call) -> Option<Self> {
        let Expr::Member(receiver, method) = &call.callee else { return None };
        let is_hook = &**method == "addHook" && HOOKS.contains(&&**call.arguments.first()?.text()?);
        let mut machine = (is_hook || is_mount(call) || list!("use param all").has(method))
            .then(|| Machine::new(project, module, call.line))?;
        let router = router(&mut machine, receiver)?;
        let mounted = call.arguments.iter().filter_map(|argument| self::router(&mut machine, argument)).collect();
        if &**method == "all" && !machine.steps_of(0, &call.arguments, &Given::Request).last().is_some_and(takes_next) {
            return None;
        }
        let first = machine.evaluate(call.arguments.first()?);
        let paths = if let Kind::Array(all) = &first.kind { all } else { std::slice::from_ref(&first) };
        let prefixes = paths.iter().filter_map(Value::text).filter(|_| !is_hook).cloned().collect();
        Some(Self { module, call, router, prefixes, mounted })
    }

    /// `route` is the path as its own router has it.
    fn covers(&self, route: &str) -> bool {
        if self.call.callee.name().is_some_and(|it| &**it == "param") {
            return route.split('/').filter_map(|it| it.strip_prefix(':')).any(|it| self.prefixes.contains(&it.into()));
        }
        self.prefixes.is_empty() || self.prefixes.iter().any(|prefix| is_below(route, prefix))
    }
}

fn is_below(route: &str, prefix: &str) -> bool {
    fn segments(path: &str) -> Vec<&str> {
        let named = path.split('/').map(|it| it.trim_end_matches('*')).filter(|it| !it.is_empty());
        named.map(|it| if it.starts_with(':') { ":" } else { it }).collect()
    }
    segments(route).starts_with(&segments(prefix))
}

fn takes_next(step: &Step) -> bool {
    let Kind::Closure(closure) = &step.function.kind else { return false };
    closure.function.parameters.iter().flat_map(Parameter::names).any(|it| &**it == "next")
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
    // A router that is mounted twice is as open as the mount with the least before it.
    let mount =
        uses.iter().filter(|it| depth < 4 && it.mounted.contains(router)).min_by_key(|it| it.call.arguments.len());
    let mut all = mount.map_or_else(Vec::new, |mount| {
        let prefix = mount.prefixes.first().map_or("", |it| it);
        let mut outer =
            before(uses, &mount.router, (mount.module, mount.call.line), &format!("{prefix}/{route}"), depth + 1);
        outer.push(mount);
        outer
    });
    let is_earlier = |it: &Use| {
        it.module.path != module.path
            || it.call.line < line
            || it.call.callee.name().is_some_and(|it| list!("addhook param").has(it))
    };
    all.extend(uses.iter().filter(|it| it.router == *router && is_earlier(it) && it.covers(route)));
    all
}

fn procedure(machine: &mut Machine, call: &Call) -> Option<(String, Vec<Step>)> {
    let (Expr::Member(receiver, method), [_]) = (&call.callee, &call.arguments[..]) else { return None };
    let built = PROCEDURES.has(method).then(|| machine.evaluate(receiver))?;
    let base = name_of(start_of(receiver));
    // `publicProcedure` is only where a chain starts.
    let step = |function| Step::new(base.trim_start_matches("public"), function, Given::Request);
    let mut steps: Vec<_> = machine.functions(&built, 0).into_iter().map(step).collect();
    let handler = machine.steps_of(0, &call.arguments, &Given::Request);
    // A command line's `program.action(…)` and a pool's `query(…)` have no such names.
    let is_procedure = list!("procedure proc client action").touches(&base) || list!("mutation query").has(method);
    (built.foreign().is_some() && is_procedure && !handler.is_empty()).then(|| {
        steps.extend(handler);
        let label = machine.module().labels.get(&call.line);
        (label.map_or_else(|| format!("the {method} on line {}", call.line), |it| format!("`{it}`")), steps)
    })
}

fn route(machine: &mut Machine, call: &Call, uses: &[Use]) -> Option<(String, Vec<Step>)> {
    let method = call.callee.name().filter(|_| !is_mount(call))?;
    let is_known = METHODS.has(method) || list!("route openapi").has(method);
    let path = path(call).filter(|_| is_known || !list!("use register set param").has(method));
    let is_certain = is_known && path.is_some();
    let any = || call.arguments[0].text().cloned().unwrap_or_else(|| "/…".into());
    let path = path.or_else(|| is_known.then(any))?;
    let own = machine.steps_of(0, &call.arguments, &Given::Request);
    // `cache.get(key, callback)` has the shape of a route whose path is computed.
    if !is_certain && !own.last().is_some_and(takes_request) {
        return None;
    }

    let (module, mut steps) = (machine.module().clone(), Vec::new());
    let applying = router(machine, receiver_of(call)).map(|it| before(uses, &it, (&module, call.line), &path, 0));
    for Use { module, call, .. } in applying.into_iter().flatten().filter(|it| !is_mount(it.call)) {
        let parameter = call.arguments[0].text().filter(|_| call.callee.name().is_some_and(|it| &**it == "param"));
        let frame = machine.top(module);
        steps.extend(machine.steps_of(
            frame,
            &call.arguments,
            &parameter.cloned().map_or(Given::Request, Given::Parameter),
        ));
    }
    // As in `new Hono().use(…).get(…)` and `router.route('/').all(…).get(…)`.
    let earlier = chain(receiver_of(call)).filter(|it| it.callee.name().is_some_and(|it| list!("use all").has(it)));
    for call in earlier.collect::<Vec<_>>().into_iter().rev() {
        steps.extend(machine.steps_of(0, &call.arguments, &Given::Request));
    }
    if own.is_empty() {
        steps.clear();
    }
    steps.extend(own);
    let method = method_of(call)?;
    let name = if METHODS.has(method) { format!("`{} {path}`", method.to_uppercase()) } else { format!("`{path}`") };
    Some((name, steps))
}

/// From the options, as in `route({method: 'put', …})`, or else the call's own name.
fn method_of(call: &Call) -> Option<&Name> {
    call.arguments.first().and_then(|options| options.entry("method")?.text()).or(call.callee.name())
}

/// Hono's `app.route('/notes', notes)`.
fn is_mount(call: &Call) -> bool {
    call.callee.name().is_some_and(|it| &**it == "route") && call.arguments.len() == 2
}

fn takes_request(step: &Step) -> bool {
    matches!(&step.function.kind, Kind::Closure(closure) if closure.function.takes_request())
}

fn receiver_of(call: &Call) -> &Expr {
    if let Expr::Member(receiver, _) = &call.callee { receiver } else { &call.callee }
}

/// The calls in `a.b(…).c(…)`, the last first.
fn chain(expr: &Expr) -> impl Iterator<Item = &Call> {
    fn as_call(expr: &Expr) -> Option<&Call> {
        if let Expr::Call(call) = expr { Some(call) } else { None }
    }
    std::iter::successors(as_call(expr), |call| as_call(receiver_of(call)))
}

/// The `a` in `a.b(…).c(…)`.
fn start_of(expr: &Expr) -> &Expr {
    chain(expr).last().map_or(expr, receiver_of)
}

/// From the call itself, its options, or the `route(…)` that it follows.
fn path(call: &Call) -> Option<Name> {
    let text = |expr: &Expr| expr.text().filter(|it| it.starts_with(['/', '*'])).cloned();
    let own = |call: &Call| {
        call.arguments.iter().take(3).find_map(|argument| match argument {
            Expr::Object(_) => argument.entry("url").or(argument.entry("path")).and_then(text),
            Expr::Array(paths) => paths.last().and_then(text),
            Expr::Template(_) if call.arguments.len() > 1 => Some("/…".into()),
            other => text(other),
        })
    };
    own(call).or_else(|| chain(receiver_of(call)).find_map(own))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_covers_whole_segments() {
        for prefix in ["", "*", "/admin", "/admin/*", "/admin*", "/admin/:any"] {
            assert!(is_below("/admin/:id/notes", prefix), "{prefix}");
        }
        for prefix in ["/adm", "/admin/notes", "/admin/:id/notes/:other"] {
            assert!(!is_below("/admin/:id/notes", prefix), "{prefix}");
        }
    }
}
