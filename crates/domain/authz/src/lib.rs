//! Finds missing mediation and identity collisions, by running each handler on symbols instead of values.
//!
//! A run follows calls into their bodies, and keeps what is known on every path to each access of a record. Names
//! only say what a thing from outside is: the acting user, a query, a table. They never make something a guard.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod access;
mod calls;
mod collision;
mod compare;
mod expressions;
mod foreign;
pub mod ir;
mod link;
mod machine;
mod mediation;
mod members;
mod methods;
mod paths;
mod place;
mod queries;
mod recording;
mod routes;
mod sql;
mod statements;
mod trace;
mod value;
pub mod words;

use std::sync::Arc;

use codegenie_types::{GateFinding, Unresolved};

use crate::ir::Module;
pub use crate::link::{Modules, Target, origin};
use crate::place::Place;

/// Judges the handlers that are in `scope` or use something there. The others in `neighbours` serve only as siblings.
///
/// It recurses up to some megabytes deep.
pub fn examine(
    scope: &[Arc<Module>],
    neighbours: &[Arc<Module>],
    modules: &dyn Modules,
) -> (Vec<GateFinding>, Vec<Unresolved>) {
    let traces = routes::traces(&[scope, neighbours].concat(), modules);
    let paths: std::collections::HashSet<_> = scope.iter().map(|module| &module.path).collect();
    let own: Vec<_> = traces.iter().filter(|trace| trace.files.iter().any(|path| paths.contains(path))).collect();
    let findings = own.iter().flat_map(|trace| mediation::findings(trace, &traces).chain(trace.collision.clone()));
    (findings.collect(), own.iter().flat_map(|trace| trace.unresolved.clone()).collect())
}
