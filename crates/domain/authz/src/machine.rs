//! The state of one handler's run: its variables, its objects, and what is known.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::Place;
use crate::access::Access;
use crate::ir::{Class, Expr, Function, Module, Name, Symbol};
use crate::keys::{Inputs, Keys};
use crate::paths::{Fact, Facts, Paths};
use crate::project::Project;
use crate::value::{Foreign, Kind, Source, Value};

pub(crate) struct Machine<'a> {
    pub project: &'a Project<'a>,
    frames: Vec<Frame>,
    /// The frame of each module's top level.
    pub tops: HashMap<RepoPath, usize>,
    pub frame: usize,
    pub objects: Vec<Vec<(Name, Value)>>,
    /// The objects that are classes, each with the frame in which its members are evaluated.
    pub classes: HashMap<usize, (Arc<Class>, usize)>,
    /// What middleware has left on the request.
    pub locals: HashMap<Name, Value>,
    /// Each assignment in the branches that are open, with the value that it replaced.
    pub trail: Vec<(Slot, Value)>,

    pub inputs: Inputs,
    pub facts: Vec<Fact>,
    pub paths: Paths,
    /// The checks that some branch has tested, and those on which some `throw` has depended.
    pub tested: Facts,
    pub enforced: Facts,
    pub exits: Exits,
    /// The paths on which `next` was called, if it was.
    pub passed_on: Option<Paths>,
    pub accesses: Vec<Access>,
    pub doubts: Vec<Doubt>,
    /// The calls that give a database something which the request chose, and are not understood.
    pub unknown_queries: Vec<(Place, Name)>,
    /// The access whose filter is being run as a function.
    pub predicate: Option<usize>,
    pub has_met_actor: bool,
    /// The handler itself has checked a record against the very user.
    pub is_personal: bool,
    /// The functions that the handler itself has called to ask what the actor may do.
    pub asked: Vec<Name>,
    /// It looks at a signature or a shared secret, as a webhook or a scheduled job does.
    pub has_met_secret: bool,
    /// It looks at a token. If it meets no actor by that, the token is a key to everything.
    pub has_met_credential: bool,

    pub mode: Mode,
    /// Until then, the handler and its middleware are being put together.
    pub has_request: bool,
    pub is_in_middleware: bool,
    pub stack: Vec<Arc<Function>>,
    pub entered: Vec<Arc<Function>>,
    pub unseen_calls: usize,
    pub steps: usize,
    pub depth: usize,
    /// The line that is being run, and the last one that was in `handler`.
    pub line: u32,
    pub site: Place,
    pub handler: Handler,
}

/// The middleware or the handler that is being run, inside any wrappers.
#[derive(Clone)]
pub(crate) struct Handler {
    pub path: RepoPath,
    pub lines: RangeInclusive<u32>,
    /// The machine's steps, and the depth of its stack, when it began.
    pub steps: usize,
    pub depth: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Building what a module defines. No request is being served, so nothing is an access.
    Loading,
    Serving,
    /// In a function that gets or checks something, where a write only keeps a cache or a count.
    Reading,
    /// In a `catch`, where a write only notes a failure.
    Recovering,
}

struct Frame {
    module: Arc<Module>,
    parent: Option<usize>,
    variables: HashMap<Symbol, Value>,
}

pub(crate) type Slot = (usize, Symbol);

/// The ways out of the current function and block.
#[derive(Default)]
pub(crate) struct Exits {
    pub returns: Vec<(Paths, Value)>,
    pub returns_promise: bool,
    pub breaks: Paths,
    /// The checks on which some `return` or `break` has depended.
    pub decided: Facts,
}

/// A call that may be a guard, and whose body cannot be seen.
pub(crate) struct Doubt {
    pub place: Place,
    pub callee: Name,
    pub source: Source,
    /// Those that it was given. With none, it may guard anything.
    pub keys: Keys,
}

impl<'a> Machine<'a> {
    const MAX_STEPS: usize = 50_000;

    pub(crate) fn new(project: &'a Project<'a>, module: &Arc<Module>, line: u32) -> Self {
        Self {
            project,
            frames: vec![Frame { module: module.clone(), parent: None, variables: HashMap::new() }],
            tops: [(module.path.clone(), 0)].into(),
            frame: 0,
            objects: Vec::new(),
            classes: HashMap::new(),
            locals: HashMap::new(),
            trail: Vec::new(),
            inputs: Inputs::default(),
            facts: Vec::new(),
            paths: Paths::any(),
            tested: 0,
            enforced: 0,
            exits: Exits::default(),
            passed_on: None,
            accesses: Vec::new(),
            doubts: Vec::new(),
            unknown_queries: Vec::new(),
            predicate: None,
            has_met_actor: false,
            is_personal: false,
            asked: Vec::new(),
            has_met_secret: false,
            has_met_credential: false,
            mode: Mode::Loading,
            has_request: false,
            is_in_middleware: false,
            stack: Vec::new(),
            entered: Vec::new(),
            unseen_calls: 0,
            steps: 0,
            depth: 0,
            line,
            site: Place(module.path.clone(), line),
            handler: Handler { path: module.path.clone(), lines: line..=line, steps: 0, depth: 0 },
        }
    }

    pub(crate) fn is_exhausted(&self) -> bool {
        self.steps > Self::MAX_STEPS || self.facts.len() == Paths::MAX_FACTS
    }

    pub(crate) fn module(&self) -> &Arc<Module> {
        self.module_of(self.frame)
    }

    pub(crate) fn module_of(&self, frame: usize) -> &Arc<Module> {
        &self.frames[frame].module
    }

    pub(crate) fn here(&self) -> Place {
        Place(self.module().path.clone(), self.line)
    }

    pub(crate) fn go_to(&mut self, line: u32) {
        self.line = line;
        if self.handler.lines.contains(&line) && self.handler.path == self.module().path {
            self.site = self.here();
        }
    }

    pub(crate) fn bit(&mut self, fact: Fact) -> Facts {
        let number = self.facts.iter().position(|known| *known == fact).unwrap_or(self.facts.len());
        if number == Paths::MAX_FACTS {
            return 0;
        }
        self.facts.extend((number == self.facts.len()).then_some(fact));
        1 << number
    }

    /// The one path that has it.
    pub(crate) fn knowing(&mut self, fact: Fact) -> Paths {
        Paths::with(self.bit(fact))
    }

    pub(crate) fn learn(&mut self, fact: Fact) {
        self.paths = self.knowing(fact).and(&self.paths);
    }

    /// The facts that pass, as bits.
    pub(crate) fn mask(&self, passes: impl Fn(&Fact) -> bool) -> Facts {
        self.facts.iter().enumerate().filter(|(_, fact)| passes(fact)).fold(0, |bits, (number, _)| bits | 1 << number)
    }

    pub(crate) fn object(&mut self, entries: Vec<(Name, Value)>) -> Value {
        self.objects.push(entries);
        Kind::Object(self.objects.len() - 1).into()
    }

    pub(crate) fn frame_within(&mut self, parent: usize) -> usize {
        let module = self.frames[parent].module.clone();
        self.frames.push(Frame { module, parent: Some(parent), variables: HashMap::new() });
        self.frames.len() - 1
    }

    pub(crate) fn set(&mut self, (frame, symbol): Slot, value: Value) -> Value {
        self.frames[frame].variables.insert(symbol, value).unwrap_or_default()
    }

    pub(crate) fn get(&self, (frame, symbol): Slot) -> Value {
        self.frames[frame].variables.get(&symbol).cloned().unwrap_or_default()
    }

    pub(crate) fn slot(&self, symbol: Symbol) -> Option<Slot> {
        let mut frames = std::iter::successors(Some(self.frame), |frame| self.frames[*frame].parent);
        frames.find(|frame| self.frames[*frame].variables.contains_key(&symbol)).map(|frame| (frame, symbol))
    }

    /// A variable that no statement has set is worked out from its definition.
    pub(crate) fn variable(&mut self, symbol: Symbol, name: &Name) -> Value {
        if let Some(slot) = self.slot(symbol) {
            return self.get(slot);
        }
        let module = self.module().clone();
        let definition = module.definitions.get(&symbol);
        let frame = if definition.is_some_and(|it| it.is_top_level) { self.top(&module) } else { self.frame };
        // This is also what a definition that uses itself sees.
        let supplied =
            Foreign { identity: Some((module.path.clone(), symbol)), ..Foreign::new(name, Source::Injected) };
        self.set((frame, symbol), supplied.clone().into());
        let Some(definition) = definition else { return supplied.into() };
        let value = self.load(frame, &definition.value);
        let is_collection = match &*definition.value {
            Expr::Array(items) => items.iter().all(|item| matches!(item, Expr::Object(_))),
            Expr::Object(entries) => entries.is_empty(),
            _ => false,
        };
        let additions = module.additions.get(&symbol);
        let value = match value.foreign() {
            _ if is_collection && additions.is_none() => Foreign { source: Source::Builtin, ..supplied }.into(),
            Some(_) if matches!(*definition.value, Expr::Supplied(..)) => supplied.into(),
            Some(made) if matches!(*definition.value, Expr::Call(_) | Expr::Import(_)) || &*made.name == "default" => {
                let identity = made.identity.clone().filter(|_| !matches!(*definition.value, Expr::Call(_)));
                let name = if &**name == "default" { &made.name } else { name };
                Foreign { name: name.clone(), identity: identity.or(supplied.identity), ..made.clone() }.into()
            }
            _ => value,
        };
        self.set((frame, symbol), value.clone());
        if let Kind::Object(id) = value.kind {
            for (name, expr) in additions.into_iter().flatten() {
                let member = self.load(frame, expr);
                self.put(id, name, member);
            }
        }
        value
    }

    pub(crate) fn top(&mut self, module: &Arc<Module>) -> usize {
        *self.tops.entry(module.path.clone()).or_insert_with(|| {
            self.frames.push(Frame { module: module.clone(), parent: None, variables: HashMap::new() });
            self.frames.len() - 1
        })
    }

    /// Evaluates something that was built before the request came.
    pub(crate) fn load(&mut self, frame: usize, expr: &Expr) -> Value {
        let before =
            (self.frame, self.mode, self.line, self.site.clone(), std::mem::replace(&mut self.paths, Paths::any()));
        (self.frame, self.mode) = (frame, Mode::Loading);
        let value = self.evaluate(expr);
        (self.frame, self.mode, self.line, self.site, self.paths) = before;
        value
    }
}
