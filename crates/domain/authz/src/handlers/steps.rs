//! Runs a handler behind its middleware.

use crate::entry::{Audience, Entry, Middleware};
use crate::ir::{Expr, Name};
use crate::keys::Keys;
use crate::machine::{Machine, Mode, Stage};
use crate::paths::Fact;
use crate::value::{Closure, Kind, Source, Value};
use crate::words::{List, PERMITS, PRIVILEGED, SIGNS_IN, list};

pub(super) const HOOKS: [&str; 4] = ["onRequest", "preValidation", "preHandler", "handler"];
const ADMINS: List = list!("admin administrator superadmin superuser sudo");

pub(super) struct Step {
    /// As it is written in the route.
    pub name: Name,
    pub function: Value,
    pub given: Given,
    /// What it was made with, such as the roles in `requireRole('admin')`.
    pub marks: Vec<Value>,
    pub has_arguments: bool,
}

impl Step {
    pub(super) fn new(name: &str, function: Value, given: Given) -> Self {
        Self { name: name.into(), function, given, marks: Vec::new(), has_arguments: false }
    }
}

#[derive(Clone)]
pub(super) enum Given {
    /// `(request, reply, next)`
    Request,
    /// The same, and the value of this parameter of the path.
    Parameter(Name),
    /// The request, to a guard whose result says whether it may pass.
    Question,
    Arguments(Vec<Value>),
}

/// `checkAccess` for `checkAccess('notes')`, and `auth` for `this.auth.bind(this)`.
pub(super) fn name_of(expr: &Expr) -> Name {
    match expr {
        Expr::Call(call) => match &call.callee {
            Expr::Member(function, method) if &**method == "bind" => name_of(function),
            callee => name_of(callee),
        },
        Expr::Spread(inner) => name_of(inner),
        other => other.name().cloned().unwrap_or_default(),
    }
}

impl Machine<'_> {
    /// What runs, in order, for the arguments of a route.
    pub(super) fn steps_of(&mut self, frame: usize, arguments: &[Expr], given: &Given) -> Vec<Step> {
        let mut steps = Vec::new();
        for argument in arguments {
            if let Expr::Array(inner) = argument {
                steps.extend(self.steps_of(frame, inner, given));
                continue;
            } else if let Expr::Object(options) = argument {
                // The project's own router enforces `{permission: EDIT}` somewhere out of sight.
                let is_asked = |(key, value): &&(Name, Expr)| {
                    let is_none = value.name().or(value.text()).is_some_and(|it| list!("none").has(it));
                    let is_empty = matches!(value, Expr::Array(all) if all.is_empty());
                    list!("permission permissions role roles").has(key) && !is_none && !is_empty
                };
                steps.extend(
                    options.iter().filter(is_asked).map(|(key, _)| Step::new(key, Value::default(), Given::Request)),
                );
                let hooks: Vec<_> = HOOKS.iter().filter_map(|hook| argument.entry(hook)).cloned().collect();
                steps.extend(self.steps_of(frame, &hooks, given));
                continue;
            }
            let (value, name) = (self.load(frame, argument), name_of(argument));
            let marks: Vec<_> = match argument {
                Expr::Call(call) if PERMITS.touches(&name) => {
                    call.arguments.iter().map(|it| self.load(frame, it)).collect()
                }
                _ => Vec::new(),
            };
            let has_arguments = matches!(argument, Expr::Call(call) if !call.arguments.is_empty());
            let step =
                |function| Step { marks: marks.clone(), has_arguments, ..Step::new(&name, function, given.clone()) };
            steps.extend(self.functions(&value, 0).into_iter().map(step));
        }
        steps
    }

    /// The functions in a value, and what cannot be seen.
    pub(super) fn functions(&mut self, value: &Value, depth: u8) -> Vec<Value> {
        let inner = match &value.kind {
            _ if depth > 4 => Vec::new(),
            Kind::Closure(_) => return vec![value.clone()],
            Kind::Array(all) => all.to_vec(),
            Kind::Namespace(module) if module.export("default").is_some() => {
                vec![self.export(module, &"default".into())]
            }
            Kind::Object(_) => HOOKS.iter().filter_map(|hook| self.entry(value, hook)).collect(),
            Kind::Foreign(foreign) => {
                let is_unseen = foreign.held.is_empty() || matches!(foreign.source, Source::Missing(_));
                let held: Vec<_> = foreign.held.iter().flat_map(|it| self.functions(it, depth + 1)).take(32).collect();
                return is_unseen.then(|| value.clone()).into_iter().chain(held).collect();
            }
            _ => Vec::new(),
        };
        inner.iter().flat_map(|it| self.functions(it, depth + 1)).take(64).collect()
    }

    /// The last step is the handler.
    pub(super) fn serve(&mut self, steps: &[Step]) -> Entry {
        let mut entry = Entry { is_served: true, ..Entry::default() };
        let Some((handler, middleware)) = steps.split_last() else { return entry };
        (self.mode, self.stage) = (Mode::Serving, Stage::Middleware);
        let mut tested = 0;
        for step in middleware {
            self.take(step);
            self.note_middleware(step, &mut entry);
            tested |= std::mem::take(&mut self.tested);
        }
        self.stage = Stage::Handler;
        self.take(handler);
        if steps.iter().any(|it| list!("public").touches(&it.name)) {
            entry.audience = Audience::Public;
        } else if self.met.actor {
            entry.audience = Audience::Private;
        }
        let of_records = self.mask(|fact| matches!(fact, Fact::Is(..) | Fact::IsNot(..)));
        let of_the_actor = self.tested & self.mask(|fact| !matches!(fact, Fact::Tie(_)));
        (self.body.checks, self.body.tests_a_role) = (of_the_actor != 0, of_the_actor & !of_records != 0);
        self.body.asked.retain(|it| it.checks & self.tested != 0);
        self.tested |= tested;
        Entry { body: std::mem::take(&mut self.body), ..entry }
    }

    /// What a step that has just been taken asks of the actor. Where it cannot be seen, its name must tell.
    fn note_middleware(&mut self, step: &Step, entry: &mut Entry) {
        let roles = self.mask(|fact| matches!(fact, Fact::Permitted | Fact::Privileged));
        let asks_for_a_role = roles & self.paths.decided & self.tested != 0;
        let is_unseen = !step.function.is_closure();
        let is_a_packages = step.function.package().is_some();
        let names_a_caller = SIGNS_IN.touches(&step.name) || (is_a_packages && list!("user key").touches(&step.name));
        let signs_in = names_a_caller && !list!("optional").touches(&step.name);
        let is_named_so = PERMITS.touches(&step.name) && !list!("token log").touches(&step.name);
        let middleware = Middleware { name: step.name.clone(), has_arguments: step.has_arguments };
        if asks_for_a_role || (is_named_so && !is_a_packages && (is_unseen || self.met.actor)) {
            entry.permissions.push(middleware.clone());
        }
        if asks_for_a_role || [PERMITS, SIGNS_IN, list!("procedure client")].iter().any(|it| it.touches(&step.name)) {
            entry.middleware.push(middleware);
        }
        if (asks_for_a_role || is_unseen) && self.is_for_admins(step) {
            self.learn(Fact::Privileged);
        }
        if signs_in && is_unseen {
            self.learn(Fact::SignedIn);
        }
        if signs_in || !entry.permissions.is_empty() {
            entry.audience = Audience::Private;
        }
    }

    /// As in `requireAdmin` and `@Roles(Role.Admin)`.
    fn is_for_admins(&self, step: &Step) -> bool {
        let roles: Vec<_> = step.marks.iter().flat_map(|it| self.columns(&"".into(), it)).collect();
        let is_admin = |(_, role, _): &crate::access::Column| self.name_of(role).is_some_and(|it| PRIVILEGED.has(it));
        (ADMINS.touches(&step.name) && !list!("or").touches(&step.name))
            || (!roles.is_empty() && roles.iter().all(is_admin))
    }

    /// It goes on where the step called `next`, or else where it ended without a reply.
    fn take(&mut self, Step { name, function, given, .. }: &Step) {
        let Kind::Closure(closure) = &function.kind else {
            let may_guard = |it: &&crate::value::Foreign| match it.source {
                Source::Missing(_) => true,
                Source::Injected => {
                    PERMITS.touches(name)
                        || (list!("guard middleware load resolve").touches(name) && !SIGNS_IN.touches(name))
                }
                Source::Builtin | Source::Package(_) => false,
            };
            if let Some(unseen) = function.foreign().filter(may_guard) {
                let doubt = self.doubt(unseen, Keys::NONE);
                self.tested |= self.bit(doubt.clone());
                self.learn(doubt);
            }
            return;
        };
        let before = self.paths.clone();
        let arguments = self.arguments(closure, given);
        let result = self.invoke(closure, &arguments);
        let result = self.awaited(result);
        if matches!(given, Given::Question) {
            self.assume(&result);
        }
        let unanswered = self.paths.without(self.mask(|fact| *fact == Fact::Replied));
        self.paths = self.passed_on.take().unwrap_or(unanswered.deciding(result.lineage.checks));
        // No middleware lets nobody through, so the way through it was lost.
        if !self.paths.is_reachable() {
            self.paths = before.deciding(self.tested);
        }
    }

    fn arguments(&mut self, closure: &Closure, given: &Given) -> Vec<Value> {
        let second = closure.function.parameters.get(1).and_then(|it| it.name.as_ref().ok());
        let second = if second.is_some_and(|it| &**it == "next") { Kind::Next } else { Kind::Context };
        let usual = [Kind::Context, second, Kind::Next].map(Value::from).to_vec();
        match given {
            Given::Arguments(arguments) => arguments.clone(),
            Given::Parameter(name) => [usual, vec![self.input(&format!("params.{name}"))]].concat(),
            Given::Request | Given::Question => usual,
        }
    }
}
