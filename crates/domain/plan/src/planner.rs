//! What the planner is given, and what it gives back.

use codegenie_types::{Recipe, Version};
use jiff::Timestamp;

use crate::goal::Goal;
use crate::{Catalog, Edits, Graph, Obstacle, ReleaseAge, Scan};

#[derive(Debug, Clone)]
pub struct Policy {
    pub now: Timestamp,
    /// A release must meet them all.
    pub release_ages: Vec<ReleaseAge>,
    /// The runtime that the tests will run on. It stands in for a project that names no minimum.
    pub runtime: Version,
    /// Without it, a major is not proposed while waiting out the release age would do. With it, a version may need
    /// as new a runtime as the tests run on.
    pub allow_major: bool,
    /// For a bundled copy, try a few nearby releases of its owner before the latest. Each try is a download.
    pub probe_bundles: bool,
}

/// The planner's answer for one goal.
pub type Plan = Result<Candidate, Obstacle>;

/// One way to reach a goal.
#[derive(Debug, Clone)]
pub struct Candidate {
    pub goal: Goal,
    pub recipe: Recipe,
    pub edits: Edits,
    pub remarks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Majors {
    Never,
    /// After every other recipe.
    Propose,
}

pub struct Planner<'a> {
    pub graph: &'a Graph,
    /// The advisories that the project has already. A fix may bring in no other.
    pub known: &'a Scan,
    pub catalog: &'a Catalog,
    pub policy: &'a Policy,
}
