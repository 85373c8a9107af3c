//! The dependency graph, and the recipes that remove a vulnerable copy from it.
//!
//! Nothing here knows a package manager. A plan says which versions to lock and which ranges to edit; the package
//! manager lays the result out, and the caller rescans it.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod catalog;
mod delta;
mod edits;
mod graph;
mod obstacle;
mod recipes;
mod scan;
mod vet;

pub use catalog::{Catalog, Dependency, Listing, Release};
pub use delta::Delta;
pub use edits::{Edits, Move, Override, Raise};
pub use graph::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Pin, Site};
pub use obstacle::Obstacle;
pub use recipes::{Candidate, Goal, Plan, Planner, Policy};
pub use scan::{Exposure, Scan};
