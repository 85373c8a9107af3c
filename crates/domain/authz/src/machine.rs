//! The state of one handler's run: its variables, its objects, and what is known.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::access::Access;
use crate::ir::{Expr, Function, Module, Name, Symbol};
use crate::paths::{Fact, Paths};
use crate::value::{Foreign, Kind, Source, Value};
use crate::{Modules, Place};

pub(crate) struct Machine<'a> {
    pub modules: &'a dyn Modules,
    frames: Vec<Frame>,
    /// The frame of each module's top level.
    pub tops: HashMap<RepoPath, usize>,
    pub frame: usize,
    pub objects: Vec<Vec<(Name, Value)>>,
    /// What middleware has left on the request.
    pub locals: HashMap<Name, Value>,
    /// Each assignment in the branches that are open, with the value that it replaced.
    pub trail: Vec<(Slot, Value)>,

    pub facts: Vec<Fact>,
    pub paths: Paths,
    pub exits: Exits,
    /// The paths on which `next` was called, if it was.
    pub passed_on: Option<Paths>,
    pub accesses: Vec<Access>,
    pub doubts: Vec<Doubt>,
    /// The access whose filter is being run as a function.
    pub predicate: Option<usize>,
    pub has_met_actor: bool,

    pub mode: Mode,
    pub stack: Vec<Arc<Function>>,
    pub entered: Vec<Arc<Function>>,
    pub steps: usize,
    pub depth: usize,
    /// The line that is being run, and the last one that was in `handler`.
    pub line: u32,
    pub site: Place,
    /// The innermost function that was given the request.
    pub handler: (RepoPath, RangeInclusive<u32>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    /// Building what a module defines. No request is being served, so nothing is an access.
    Loading,
    Serving,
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
}

/// A call that may be a guard, and whose body cannot be seen.
pub(crate) struct Doubt {
    pub place: Place,
    pub callee: Name,
    pub source: Source,
    /// It is a middleware, or a branch depends on it.
    pub decides: bool,
}

impl<'a> Machine<'a> {
    const MAX_STEPS: usize = 50_000;

    pub(crate) fn new(modules: &'a dyn Modules, module: &Arc<Module>, line: u32) -> Self {
        Self {
            modules,
            frames: vec![Frame { module: module.clone(), parent: None, variables: HashMap::new() }],
            tops: [(module.path.clone(), 0)].into(),
            frame: 0,
            objects: Vec::new(),
            locals: HashMap::new(),
            trail: Vec::new(),
            facts: Vec::new(),
            paths: Paths::any(),
            exits: Exits::default(),
            passed_on: None,
            accesses: Vec::new(),
            doubts: Vec::new(),
            predicate: None,
            has_met_actor: false,
            mode: Mode::Loading,
            stack: Vec::new(),
            entered: Vec::new(),
            steps: 0,
            depth: 0,
            line,
            site: Place(module.path.clone(), line),
            handler: (module.path.clone(), line..=line),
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
        if self.handler.1.contains(&line) && self.handler.0 == self.module().path {
            self.site = self.here();
        }
    }

    /// The one path that has all of these.
    pub(crate) fn knowing(&mut self, facts: impl IntoIterator<Item = Fact>) -> Paths {
        let mut bits = 0;
        for fact in facts {
            let number = self.facts.iter().position(|known| *known == fact).unwrap_or(self.facts.len());
            if number < Paths::MAX_FACTS {
                self.facts.extend((number == self.facts.len()).then_some(fact));
                bits |= 1 << number;
            }
        }
        Paths::with(bits)
    }

    pub(crate) fn learn(&mut self, fact: Fact) {
        self.paths = self.knowing([fact]).and(&self.paths);
    }

    /// The facts that pass, as bits.
    pub(crate) fn mask(&self, passes: impl Fn(&Fact) -> bool) -> u128 {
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
        let value = match value.foreign() {
            _ if is_collection => Foreign { source: Source::Builtin, ..supplied }.into(),
            Some(made) if matches!(*definition.value, Expr::Call(_) | Expr::Import(_)) || &*made.name == "default" => {
                let identity = made.identity.clone().filter(|_| !matches!(*definition.value, Expr::Call(_)));
                let name = if &**name == "default" { &made.name } else { name };
                Foreign { name: name.clone(), identity: identity.or(supplied.identity), ..made.clone() }.into()
            }
            _ => value,
        };
        self.set((frame, symbol), value.clone());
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
