//! Finds faults of authorization, by running each handler on symbols instead of values.
//!
//! A run follows calls into their bodies, and keeps what is known on every path to each access of a record. Names
//! say what a thing from outside is: the acting user, a query, a table. A name alone never makes a body that could
//! be followed a guard.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod access;
mod bodies;
mod branches;
mod calls;
mod classes;
mod collision;
mod columns;
mod compare;
mod effect;
mod entry;
mod expressions;
mod foreign;
mod guards;
mod handlers;
pub mod ir;
mod keys;
mod lineage;
mod link;
mod machine;
mod members;
mod methods;
mod namesakes;
mod paths;
mod place;
mod project;
mod queries;
mod questions;
mod recording;
mod request;
mod rules;
mod sql;
mod statements;
mod trace;
mod unknown;
mod value;
mod variables;
pub mod words;

use std::collections::HashSet;
use std::sync::Arc;

use codegenie_types::{GateFinding, Unresolved};

use crate::ir::Module;
pub use crate::link::{Modules, Target, origin};
use crate::place::Place;
use crate::project::Project;

pub struct Examination {
    pub findings: Vec<GateFinding>,
    pub unresolved: Vec<Unresolved>,
    pub handlers: usize,
    /// The lines at which a handler reads or writes a record that the request chose.
    pub effects: usize,
}

/// Judges the handlers that are in `scope` or use something there. The others in `neighbours` serve only as siblings.
///
/// It recurses up to some megabytes deep.
pub fn examine(scope: &[Arc<Module>], neighbours: &[Arc<Module>], modules: &dyn Modules) -> Examination {
    let files = [scope, neighbours].concat();
    let (mut traces, mut unresolved) = handlers::traces(&files, &Project::new(&files, modules));
    rules::discount_signing_in(&mut traces);
    let paths: HashSet<_> = scope.iter().map(|module| module.path.as_str()).collect();
    let own: Vec<_> = traces.iter().filter(|it| it.files.iter().any(|path| paths.contains(path.as_str()))).collect();
    unresolved.retain(|it| paths.contains(&*it.path));
    unresolved.extend(own.iter().flat_map(|trace| trace.unresolved.clone()));
    unresolved.extend(scope.iter().flat_map(|module| unknown::uses(module)));
    let effects: HashSet<_> = own.iter().flat_map(|trace| &trace.effects).map(|it| &it.place).collect();
    Examination { findings: rules::findings(&own, &traces), unresolved, handlers: own.len(), effects: effects.len() }
}
