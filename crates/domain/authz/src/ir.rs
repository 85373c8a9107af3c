//! The part of JavaScript that the oracle tells apart. Types are gone, and patterns are plain assignments.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::words::list;

pub type Name = Arc<str>;

/// A variable, unique in its module.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Symbol(pub usize);

impl Symbol {
    pub const THIS: Self = Self(usize::MAX);
}

#[derive(Debug, Default)]
pub struct Module {
    pub path: RepoPath,
    /// What each variable starts as, so that it can be evaluated when it is first used.
    pub definitions: HashMap<Symbol, Definition>,
    /// What `variable.name = value` adds to a variable's object, outside any function.
    pub additions: HashMap<Symbol, Vec<(Name, Expr)>>,
    /// `module.exports` itself is `default`.
    pub exports: Vec<(Name, Expr)>,
    /// The specifiers of `export * from`.
    pub stars: Vec<Name>,
    pub imports: Vec<Import>,
    /// The calls that may add a route, a middleware or a header, in the order of the source.
    pub registrations: Vec<Arc<Call>>,
    /// The key or the variable that holds what a registration gives, by its line.
    pub labels: HashMap<u32, Name>,
    pub decorators: Vec<Decorator>,
    /// Every function of `(req, res)`, however deep it lies.
    pub handlers: Vec<Arc<Function>>,
    pub methods: Vec<Method>,
    /// The lines of every function.
    pub functions: Vec<RangeInclusive<u32>>,
    /// Those that mention codegenie, each with the line that it ends on.
    pub comments: Vec<(u32, String)>,
    /// It starts with `"use server"`, which makes each export an endpoint.
    pub is_server_actions: bool,
}

#[derive(Debug)]
pub struct Definition {
    pub name: Name,
    pub value: Arc<Expr>,
    pub is_top_level: bool,
}

/// A function that may be called as `something.name(…)`.
#[derive(Debug)]
pub struct Method {
    /// The class or the variable that it is a member of, if that has a name.
    pub owner: Name,
    pub name: Name,
    pub function: Arc<Function>,
}

#[derive(Debug)]
pub struct Decorator {
    /// A variable that holds the class.
    pub class: Symbol,
    pub on: Decorated,
    pub name: Name,
    pub arguments: Vec<Expr>,
    pub line: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Decorated {
    Class,
    Method(Name),
    /// Of this method, from 0.
    Parameter(Name, usize),
}

/// One name that a module takes from another, however it is written.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Import {
    pub line: u32,
    pub specifier: Name,
    pub exported: Name,
    pub local: Name,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Constant {
    /// `null` and `undefined`.
    Nothing,
    Bool(bool),
    Number(f64),
    Text(Name),
}

#[derive(Debug, Clone)]
pub enum Expr {
    /// Something of no interest, with the parts of it that still run.
    Other(Vec<Expr>),
    Constant(Constant),
    Var(Symbol, Name),
    /// With a variable that holds the class around it, for where nothing has called its method.
    This(Option<Symbol>),
    /// What a constructor or a factory is given under this name, with the type that it declares.
    Supplied(Name, Option<Box<Expr>>),
    Global(Name),
    /// A whole module, by its specifier.
    Import(Name),
    Member(Box<Expr>, Name),
    /// `a[b]`
    Index(Box<[Expr; 2]>),
    Call(Arc<Call>),
    Await(Box<Expr>),
    Function(Arc<Function>),
    Class(Arc<Class>),
    /// An entry that is spread has an empty name.
    Object(Vec<(Name, Expr)>),
    Array(Vec<Expr>),
    Spread(Box<Expr>),
    /// Pieces of text and values, in turn.
    Template(Vec<Expr>),
    Not(Box<Expr>),
    Binary(Operator, Box<[Expr; 2]>, u32),
    /// `a ? b : c`
    Choice(Box<[Expr; 3]>),
    Assign(Box<[Expr; 2]>, u32),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Equal,
    Less,
    Add,
    Subtract,
    /// `a, b`
    Then,
}

#[derive(Debug)]
pub struct Call {
    pub callee: Expr,
    pub arguments: Vec<Expr>,
    pub is_new: bool,
    pub line: u32,
}

#[derive(Debug)]
pub struct Class {
    pub name: Name,
    pub parent: Option<Expr>,
    /// Static or not, and with what its constructor assigns to `this`.
    pub members: Vec<(Name, Expr)>,
}

#[derive(Debug)]
pub struct Function {
    pub name: Option<Name>,
    pub parameters: Vec<Parameter>,
    pub rest: Option<Symbol>,
    pub body: Vec<Stmt>,
    pub is_async: bool,
    pub is_arrow: bool,
    pub lines: RangeInclusive<u32>,
}

#[derive(Debug)]
pub struct Parameter {
    pub symbol: Symbol,
    /// Its own name, or else the keys of its pattern.
    pub name: Result<Name, Vec<Name>>,
}

#[derive(Debug)]
pub enum Stmt {
    Expr(Expr),
    Let(Symbol, Arc<Expr>),
    If(Expr, Vec<Stmt>, Vec<Stmt>),
    Return(Expr),
    Throw(Expr),
    Try(Vec<Stmt>, Option<Vec<Stmt>>),
    /// A block that `Break` leaves. It stands for loops too, since one pass shows what every pass checks.
    Once(Vec<Stmt>),
    Break,
}

impl Expr {
    pub const NOTHING: Self = Self::Constant(Constant::Nothing);
    pub const UNKNOWN: Self = Self::Other(Vec::new());

    #[must_use]
    pub fn member(self, name: &str) -> Self {
        Self::Member(self.into(), name.into())
    }

    /// The last name in `a.b.c`.
    pub fn name(&self) -> Option<&Name> {
        match self {
            Self::Var(_, name) | Self::Global(name) | Self::Member(_, name) => Some(name),
            _ => None,
        }
    }

    /// Of an object literal.
    pub fn entry(&self, name: &str) -> Option<&Self> {
        let Self::Object(entries) = self else { return None };
        entries.iter().rfind(|(key, _)| **key == *name).map(|(_, value)| value)
    }

    pub fn text(&self) -> Option<&Name> {
        if let Self::Constant(Constant::Text(text)) = self { Some(text) } else { None }
    }
}

impl Function {
    pub fn takes_request(&self) -> bool {
        self.parameters.first().is_some_and(|it| it.names().iter().any(|it| list!("req request ctx c").has(it)))
    }
}

impl Parameter {
    pub fn names(&self) -> &[Name] {
        self.name.as_ref().map_or_else(|keys| &keys[..], std::slice::from_ref)
    }
}

impl Module {
    pub fn export(&self, name: &str) -> Option<&Expr> {
        self.exports.iter().rev().find(|(exported, _)| **exported == *name).map(|(_, value)| value)
    }
}
