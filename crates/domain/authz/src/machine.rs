//! The state of one handler's run: its variables, its objects, and what is known.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::rc::Rc;
use std::sync::Arc;

use codegenie_types::RepoPath;
use rustc_hash::FxHashMap;

use crate::Place;
use crate::access::Access;
use crate::entry::Body;
use crate::ir::{Class, Function, Module, Name, Symbol};
use crate::keys::{Inputs, Keys};
use crate::paths::{Fact, Facts, Paths};
use crate::project::Project;
use crate::value::{Kind, Source, Value};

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
    /// Those that the handler itself has tested, or that went into its reply.
    pub heeded: Facts,
    pub exits: Exits,
    /// The paths on which `next` was called, if it was.
    pub passed_on: Option<Paths>,
    pub accesses: Vec<Access>,
    pub doubts: Vec<Doubt>,
    /// The calls that give a database something which the request chose, and are not understood.
    pub unknown_queries: Vec<(Place, Name)>,
    /// The promises of checks that have been tested and not awaited since, and where.
    pub unawaited: Vec<(Rc<(Paths, Value)>, Place)>,
    /// The access whose filter is being run as a function.
    pub predicate: Option<usize>,
    pub met: Met,
    pub body: Body,

    pub mode: Mode,
    pub stage: Stage,
    pub stack: Vec<Arc<Function>>,
    pub entered: Vec<Arc<Function>>,
    /// How many calls have had no body to follow.
    pub unseen_calls: usize,
    /// Whether the call that ended last had one.
    pub has_seen_last_call: bool,
    pub steps: usize,
    pub depth: usize,
    /// The line that is being run, and the last one that was in `handler`.
    pub line: u32,
    pub site: Place,
    pub handler: Handler,
}

/// What the run has looked at of who is calling.
#[derive(Default)]
pub(crate) struct Met {
    pub actor: bool,
    pub header: Header,
    /// It has compared a header with something, or handed one on. That it is there proves nothing.
    pub has_used_header: bool,
}

/// The most telling one that has been read.
#[derive(Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Header {
    #[default]
    Plain,
    Token,
    /// A signature or a shared secret, as a webhook or a scheduled job has.
    Secret,
}

impl Met {
    /// A token that leads to no actor is a key to everything.
    pub(crate) fn is_a_machine(&self) -> bool {
        self.has_used_header && (self.header == Header::Secret || (self.header == Header::Token && !self.actor))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stage {
    /// The handler and its middleware are being put together.
    Assembly,
    Middleware,
    Handler,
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
    variables: FxHashMap<Symbol, Value>,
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
    /// Those that the branches which are open have tested.
    pub open: Facts,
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
            frames: vec![Frame { module: module.clone(), parent: None, variables: FxHashMap::default() }],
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
            heeded: 0,
            exits: Exits::default(),
            passed_on: None,
            accesses: Vec::new(),
            doubts: Vec::new(),
            unknown_queries: Vec::new(),
            unawaited: Vec::new(),
            predicate: None,
            met: Met::default(),
            body: Body::default(),
            mode: Mode::Loading,
            stage: Stage::Assembly,
            stack: Vec::new(),
            entered: Vec::new(),
            unseen_calls: 0,
            has_seen_last_call: false,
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

    /// In the handler's own lines, and not in something that it calls.
    pub(crate) fn is_in_handler(&self) -> bool {
        self.handler.lines.contains(&self.line) && self.handler.path == self.module().path
    }

    pub(crate) fn here(&self) -> Place {
        Place(self.module().path.clone(), self.line)
    }

    pub(crate) fn go_to(&mut self, line: u32) {
        self.line = line;
        if self.is_in_handler() {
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

    /// Goes on only where these checks have passed, for a call that throws otherwise.
    pub(crate) fn enforce(&mut self, checks: Facts) {
        (self.tested, self.enforced) = (self.tested | checks, self.enforced | checks);
        self.paths = std::mem::take(&mut self.paths).deciding(checks);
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
        self.frames.push(Frame { module, parent: Some(parent), variables: FxHashMap::default() });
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

    pub(crate) fn top(&mut self, module: &Arc<Module>) -> usize {
        *self.tops.entry(module.path.clone()).or_insert_with(|| {
            self.frames.push(Frame { module: module.clone(), parent: None, variables: FxHashMap::default() });
            self.frames.len() - 1
        })
    }
}
