//! Methods that decorators make into routes or GraphQL resolvers, as in Nest.

use std::sync::Arc;

use super::steps::{Given, Step, name_of};
use crate::Place;
use crate::entry::{Entry, Route};
use crate::ir::{Decorated, Decorator, Expr, Module, Name, Parameter};
use crate::machine::Machine;
use crate::project::Project;
use crate::trace::Trace;
use crate::value::{Kind, Value};
use crate::words::{ACTOR, CONTEXT, List, TENANT, list};

const ROUTES: List =
    list!("get post put patch delete all query mutation httpget httppost httpput httppatch httpdelete");
/// They are given the guards or the middleware to run first.
const RUNS_FIRST: List = list!("useguards usemiddleware usebefore middlewares");

pub(super) fn traces<'a>(module: &'a Arc<Module>, project: &'a Project) -> impl Iterator<Item = Trace> + 'a {
    module.decorators.iter().filter(|it| ROUTES.has(&it.name)).filter_map(|route| trace(module, project, route))
}

fn trace(module: &Arc<Module>, project: &Project, route: &Decorator) -> Option<Trace> {
    let Decorated::Method(method) = &route.on else { return None };
    let on = |target: Decorated| module.decorators.iter().filter(move |it| it.class == route.class && it.on == target);
    let mut machine = Machine::new(project, module, route.line);
    let class = machine.variable(route.class, &"this".into());
    let function = machine.member(&class, method);
    let Kind::Closure(closure) = &function.kind else { return None };

    let mut steps = Vec::new();
    for decorator in on(Decorated::Class).chain(on(route.on.clone())) {
        steps.extend(machine.steps_for(decorator));
    }
    let argument = |(number, parameter): (usize, &Parameter)| {
        machine.decorated_argument(parameter, on(Decorated::Parameter(method.clone(), number)).next())
    };
    let arguments = closure.function.parameters.iter().enumerate().map(argument).collect();
    steps.push(Step::new(method, function.clone(), Given::Arguments(arguments)));
    let entry = Entry { route: Some(Route::of(&route.name)), ..machine.serve(&steps) };
    let name = format!("`{}.{method}`", machine.class_name(&class)?);
    Some(machine.into_trace(name, Place(module.path.clone(), *closure.function.lines.start()), entry))
}

impl Machine<'_> {
    fn steps_for(&mut self, Decorator { name, arguments, .. }: &Decorator) -> Vec<Step> {
        // Swagger's decorators only describe.
        if name.starts_with("Api") || ROUTES.has(name) {
            return Vec::new();
        } else if !RUNS_FIRST.has(name) {
            // It only leaves its arguments for some guard to read.
            return vec![Step { marks: self.list(arguments), ..Step::new(name, Value::default(), Given::Request) }];
        }
        let mut steps = Vec::new();
        for argument in arguments {
            let guard = self.evaluate(argument);
            if self.class_name(&guard).is_some() {
                let function = Some(self.member(&guard, &"canActivate".into())).filter(Value::is_closure);
                steps.push(Step::new(&name_of(argument), function.unwrap_or_default(), Given::Question));
            } else {
                steps.extend(self.steps_of(self.frame, std::slice::from_ref(argument), &Given::Request));
            }
        }
        steps
    }

    fn decorated_argument(&mut self, parameter: &Parameter, decorator: Option<&Decorator>) -> Value {
        let own = parameter.name.clone().unwrap_or_default();
        let Some(Decorator { name, arguments, .. }) = decorator else {
            return if CONTEXT.has(&own) || own.is_empty() { Kind::Context.into() } else { Value::default() };
        };
        let key = arguments.iter().find_map(|it| match it {
            Expr::Object(_) => it.entry("name")?.text(),
            other => other.text(),
        });
        let part = |machine: &mut Self, part: &str| {
            machine.input(&key.map_or_else(|| part.to_owned(), |key| format!("{part}.{key}")))
        };
        match &**name {
            _ if CONTEXT.has(name) => Kind::Context.into(),
            _ if list!("args arg").has(name) => part(self, "input"),
            _ if list!("body").touches(name) => part(self, "body"),
            _ if list!("query").touches(name) => part(self, "query"),
            _ if list!("param path").touches(name) => part(self, "params"),
            _ if list!("header").touches(name) => self.credential(key.unwrap_or(name)),
            _ if ACTOR.touches(name) || ACTOR.has(&own) || TENANT.touches(name) => {
                self.actor(key.unwrap_or(&Name::from("user")))
            }
            _ => Value::default(),
        }
    }
}
