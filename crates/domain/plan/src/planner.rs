//! What the planner is given, and what it gives back.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use codegenie_advisory::Advisory;
use codegenie_types::{AdvisoryId, Recipe, Version};
use jiff::Timestamp;

use crate::goal::Goal;
use crate::{Catalog, Edits, Graph, Needs, NodeId, Obstacle, ReleaseAge, Scan};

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
    pub accepted: Accepted,
    /// For a bundled copy, try a few nearby releases of its owner before the latest. Each try is a download.
    pub probe_bundles: bool,
}

/// The advisories that a fix may bring in. Malware is never among them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Accepted {
    Named(Vec<AdvisoryId>),
    /// For seeing what that would gain.
    Any,
}

impl Default for Accepted {
    fn default() -> Self {
        Self::Named(Vec::new())
    }
}

impl Accepted {
    pub fn covers(&self, advisory: &Advisory) -> bool {
        match self {
            _ if advisory.malware => false,
            Self::Named(ids) => ids.iter().any(|id| advisory.is_known_as(id)),
            Self::Any => true,
        }
    }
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Majors {
    Never,
    /// After every other recipe.
    Propose,
}

pub struct Planner<'a> {
    pub graph: &'a Graph,
    /// The advisories that the project has already. A fix may bring in no other, unless that is accepted.
    pub known: &'a Scan,
    pub catalog: &'a Catalog,
    pub policy: &'a Policy,
    pub settled: &'a Settled,
}

/// The plans that needed nothing more. They hold while one question is asked again of a catalog that only grows.
#[derive(Default)]
pub struct Settled(Mutex<HashMap<Asked, Plan>>);

type Asked = (NodeId, Vec<AdvisoryId>, Majors);

impl Settled {
    pub(crate) fn get_or(
        &self,
        goal: &Goal,
        majors: Majors,
        search: impl FnOnce() -> Result<Plan, Needs>,
    ) -> Result<Plan, Needs> {
        let asked = (goal.copy, goal.advisories.iter().map(|it| it.id.clone()).collect(), majors);
        let mut plans = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(plan) = plans.get(&asked) {
            return Ok(plan.clone());
        }
        search().inspect(|plan| _ = plans.insert(asked, plan.clone()))
    }
}
