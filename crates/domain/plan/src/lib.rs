//! The dependency graph, the recipes that remove a vulnerable copy from it, and the search for a set that passes.
//!
//! Nothing here knows a package manager. A plan says which versions to lock and which ranges to edit; the package
//! manager lays the result out, and the caller rescans it.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod age;
mod catalog;
mod delta;
mod edits;
mod family;
mod goal;
mod graph;
mod obstacle;
mod pick;
mod planner;
mod recipes;
mod rules;
mod scan;
mod search;
mod tried;
mod upgrade;
mod vet;
mod wave;

pub use age::ReleaseAge;
pub use catalog::{Catalog, Dependency, Listing, Need, Needs, Release};
pub use delta::Delta;
pub use edits::{Edits, Move, Override, Raise};
pub use goal::Goal;
pub use graph::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Pin, Site};
pub use obstacle::Obstacle;
pub use planner::{Accepted, Candidate, Majors, Plan, Planner, Policy, Settled};
pub use rules::{Copies, Rules};
pub use scan::{Scan, VulnerableCopy};
pub use search::{Background, Clue, EVEN_ODDS, ProbeResult, Search, Suspicion};
pub use tried::Tried;
pub use upgrade::Upgrade;
pub use wave::for_each;
