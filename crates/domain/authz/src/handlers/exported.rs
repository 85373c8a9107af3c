//! Handlers that no call registers: Next.js routes and actions, GraphQL resolvers, and whatever takes a request.

use std::collections::HashSet;
use std::sync::Arc;

use super::steps::{Given, Step};
use crate::Place;
use crate::entry::{Entry, Route};
use crate::ir::{Expr, Function, Module, Name, Parameter};
use crate::machine::{Machine, Mode};
use crate::project::Project;
use crate::trace::Trace;
use crate::value::{Kind, Value};
use crate::words::{ACTIVE_PARTY, ACTOR, List, list};

const METHODS: [&str; 6] = ["GET", "POST", "PUT", "PATCH", "DELETE", "ALL"];

/// A function in a file's variable: the variable itself, what it wraps, or a member.
struct Candidate {
    name: Name,
    /// From the variable to it.
    members: Vec<Name>,
    function: Arc<Function>,
}

/// A function that one of the `registered` handlers calls, or another of these, is judged as part of that.
pub(super) fn traces(files: &[Arc<Module>], project: &Project, registered: &[Trace]) -> Vec<Trace> {
    let mut called: HashSet<_> = registered.iter().flat_map(|trace| &trace.entered).map(Arc::as_ptr).collect();
    let mut found = Vec::new();
    for module in files {
        let mut own: Vec<_> = module.definitions.iter().collect();
        own.retain(|(_, it)| it.is_top_level && matches!(*it.value, Expr::Function(_)));
        own.sort_by_key(|(symbol, _)| symbol.0);
        let own = own.into_iter().map(|(symbol, it)| (it.name.clone(), Expr::Var(*symbol, it.name.clone()), false));
        let exported = module.exports.iter().map(|(name, it)| (name.clone(), it.clone(), true));
        let mut seen = HashSet::new();
        for (name, expr, is_exported) in exported.chain(own) {
            for candidate in candidates(&mut Machine::new(project, module, 1), &name, &expr) {
                let function = Arc::as_ptr(&candidate.function);
                if !called.contains(&function) && seen.insert(function) && candidate.is_endpoint(is_exported, module) {
                    found.push((module, expr.clone(), candidate));
                }
            }
        }
    }
    // Those that take a request go first, which spares running the services that they call.
    found.sort_by_key(|(module, _, candidate)| !candidate.is_served(module));
    // What a factory makes may be registered in a way that cannot be followed.
    let known: HashSet<_> = found.iter().map(|(.., it)| Arc::as_ptr(&it.function)).collect();
    for module in files {
        for function in module.handlers.iter().filter(|it| !known.contains(&Arc::as_ptr(it))) {
            let name = function.name.clone().unwrap_or_else(|| "default".into());
            let candidate = Candidate { name, members: Vec::new(), function: function.clone() };
            found.push((module, Expr::Function(function.clone()), candidate));
        }
    }
    let mut traces = Vec::new();
    for (module, expr, candidate) in found {
        let function = Arc::as_ptr(&candidate.function);
        if let Some(trace) = (!called.contains(&function)).then(|| run(project, module, &expr, &candidate)).flatten() {
            called.extend(trace.entered.iter().map(Arc::as_ptr).filter(|it| *it != function));
            traces.push((function, trace));
        }
    }
    traces.into_iter().filter(|(function, _)| !called.contains(function)).map(|(_, trace)| trace).collect()
}

fn candidates(machine: &mut Machine, name: &Name, expr: &Expr) -> Vec<Candidate> {
    let (path, wrapped) = (machine.module().path.clone(), wrapped(machine.module(), expr));
    let (mut pending, mut found) = (vec![(machine.evaluate(expr), Vec::new())], Vec::new());
    while let Some((value, members)) = pending.pop() {
        let name: &Name = members.last().unwrap_or(name);
        // A wrapper may give `{method, path, handler}`.
        let is_a_route = wrapped.is_some() && members.is_empty() && machine.entry(&value, "handler").is_some();
        if let Kind::Object(id) = value.kind
            && !is_a_route
        {
            if members.is_empty() || (members.len() == 1 && ["Query", "Mutation"].contains(&&**name)) {
                let names = machine.member_names(id).into_iter().filter(|it| &**it != "constructor");
                pending.extend(names.map(|it| (machine.member(&value, &it), [&members[..], &[it]].concat())));
            }
        } else if let Some(Kind::Closure(last)) = machine.functions(&value, 0).pop().map(|it| it.kind) {
            let own = (machine.module_of(last.frame).path == path).then(|| last.function.clone());
            let function = wrapped.clone().filter(|_| members.is_empty()).or(own);
            found.extend(function.map(|function| Candidate { name: name.clone(), members: members.clone(), function }));
        }
    }
    found
}

/// The function in a call such as `withUser(async (request) => …)` or `withUser(handler)`.
fn wrapped(module: &Module, expr: &Expr) -> Option<Arc<Function>> {
    fn defined<'a>(module: &'a Module, expr: &'a Expr) -> &'a Expr {
        let Expr::Var(symbol, _) = expr else { return expr };
        module.definitions.get(symbol).map_or(expr, |it| &it.value)
    }
    let mut expr = defined(module, expr);
    for _ in 0..4 {
        let Expr::Call(call) = expr else { return None };
        expr = call
            .arguments
            .iter()
            .map(|it| defined(module, it))
            .rfind(|it| matches!(it, Expr::Function(_) | Expr::Call(_)))?;
        if let Expr::Function(function) = expr {
            return Some(function.clone());
        }
    }
    None
}

impl Candidate {
    fn takes(&self, names: List) -> bool {
        self.function.parameters.iter().flat_map(Parameter::names).any(|it| names.has(it))
    }

    /// `(parent, args, context)`
    fn is_resolver(&self) -> bool {
        let is_parent = |name: &Name| name.trim_matches('_').is_empty() || list!("parent root obj source").has(name);
        let is_in_a_map = self.members.len() > 1;
        is_in_a_map
            || matches!(&self.function.parameters[..], [Parameter { name: Ok(first), .. }, _, _, ..] if is_parent(first))
    }

    fn takes_request(&self) -> bool {
        let is_request = |it: &Parameter| match &it.name {
            Ok(name) => list!("req request").has(name) || (&**name == "ctx" && self.function.parameters.len() == 1),
            Err(keys) => keys.iter().any(|it| list!("ctx req request").has(it)),
        };
        self.function.parameters.first().is_some_and(is_request) || METHODS.contains(&&*self.name)
    }

    fn is_served(&self, module: &Module) -> bool {
        self.takes_request() || self.is_resolver() || module.is_server_actions
    }

    fn is_endpoint(&self, is_exported: bool, module: &Module) -> bool {
        let takes_actor = || [ACTOR, ACTIVE_PARTY, list!("c event context input")].into_iter().any(|it| self.takes(it));
        // A method of a service or a component of a page is called by something that has made its own checks.
        let is_plain = self.members.is_empty() && !module.path.as_str().ends_with('x');
        let is_ours = self.takes_request() || (is_plain && self.takes(list!("req request ctx")));
        is_ours || (is_exported && (self.is_served(module) || (is_plain && takes_actor())))
    }
}

fn run(project: &Project, module: &Arc<Module>, expr: &Expr, candidate: &Candidate) -> Option<Trace> {
    let Candidate { name, members, function } = candidate;
    let place = Place(module.path.clone(), *function.lines.start());
    let mut machine = Machine::new(project, module, place.1);
    let whole = machine.evaluate(expr);
    let value = members.iter().fold(whole, |object, name| machine.member(&object, name));
    let step = |function| Step::new(name, function, Given::Request);
    let mut steps: Vec<_> = machine.functions(&value, 0).into_iter().map(step).collect();
    let is_plain =
        |it: &Step| matches!(&it.function.kind, Kind::Closure(closure) if Arc::ptr_eq(&closure.function, function));
    if candidate.is_resolver() {
        steps.last_mut()?.given =
            Given::Arguments(vec![Value::default(), machine.input("input"), Kind::Context.into()]);
    } else if let ([only], false) = (&mut steps[..], candidate.takes_request())
        && is_plain(only)
    {
        machine.mode = Mode::Serving;
        let argument =
            |it: &Parameter| it.name.as_ref().map_or_else(|_| Kind::Arguments.into(), |name| machine.argument(name));
        only.given = Given::Arguments(function.parameters.iter().map(argument).collect());
    }
    let route = METHODS.contains(&&**name).then(|| Route::of(name));
    let is_behind_more = project.is_behind_middleware(module);
    let entry = Entry { is_served: candidate.is_served(module), route, is_behind_more, ..machine.serve(&steps) };
    let name = match (&**name, &function.name) {
        ("default", None) => format!("the handler on line {}", place.1),
        ("default", Some(own)) => format!("`{own}`"),
        _ => format!("`{name}`"),
    };
    (entry.is_served || machine.met.actor).then(|| machine.into_trace(name, place, entry))
}
