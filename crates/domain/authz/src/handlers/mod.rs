//! Finds the handlers with their middleware, and runs each.

mod decorated;
mod exported;
mod messages;
mod routers;
mod steps;

use std::sync::Arc;

use codegenie_types::Unresolved;

use crate::ir::Module;
use crate::project::Project;
use crate::trace::Trace;

/// With the routes whose handlers could not be found.
pub(crate) fn traces(files: &[Arc<Module>], project: &Project) -> (Vec<Trace>, Vec<Unresolved>) {
    let (mut traces, lost) = routers::traces(files, project);
    traces.extend(files.iter().flat_map(|module| decorated::traces(module, project)));
    traces.extend(files.iter().flat_map(|module| messages::traces(module, project)));
    traces.extend(exported::traces(files, project, &traces));
    (traces, lost)
}
