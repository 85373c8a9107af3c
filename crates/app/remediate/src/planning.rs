//! Feeds the pure planner the registry metadata that it asks for.

use std::sync::Arc;

use codegenie_plan::{Candidate, Catalog, Goal, Graph, Listing, Obstacle, Plan, Planner, Policy, Scan};
use codegenie_ports::{PackageManager, ReleaseFilter, VulnIndex};
use codegenie_types::{Error, Result};
use futures::future::try_join_all;
use jiff::{SignedDuration, Timestamp};

use crate::Options;

/// Far more than a real closure, and an end to a registry that invents packages for ever.
const MAX_PACKAGES: usize = 20_000;

pub(crate) struct Planning<'a> {
    pub manager: &'a dyn PackageManager,
    pub index: &'a dyn VulnIndex,
    pub graph: &'a Graph,
    pub known: &'a Scan,
    pub policy: Policy,
}

pub(crate) fn policy(options: &Options, manager: &dyn PackageManager, now: Timestamp) -> Policy {
    let min_release_age = options.min_release_age.try_into().unwrap_or(SignedDuration::MAX);
    Policy { now, min_release_age, runtime: manager.runtime().clone(), allow_major: options.allow_major }
}

pub(crate) fn release_filter(options: &Options, now: Timestamp) -> ReleaseFilter {
    let age = options.min_release_age;
    ReleaseFilter { published_before: (!age.is_zero()).then(|| now.checked_sub(age).unwrap_or(Timestamp::MIN)) }
}

impl Planning<'_> {
    /// Up to `count` candidates for the goal, the best first.
    pub(crate) async fn candidates(&self, goal: &Goal, count: usize) -> Result<Result<Vec<Candidate>, Obstacle>> {
        let mut catalog = Catalog::new();
        while catalog.len() < MAX_PACKAGES {
            let planner = Planner { graph: self.graph, known: self.known, catalog: &catalog, policy: &self.policy };
            let names = match planner.plan(goal, count) {
                Plan::Candidates(candidates) => return Ok(Ok(candidates)),
                Plan::Blocked(obstacle) => return Ok(Err(obstacle)),
                Plan::Needs(names) => names,
            };
            let releases = try_join_all(names.iter().map(|name| self.manager.releases(name))).await?;
            for (name, releases) in names.into_iter().zip(releases) {
                let advisories = self.index.by_package(&name)?;
                catalog.insert(name, Arc::new(Listing { releases, advisories }));
            }
        }
        Err(Error::new("input.too_large", format!("fixing {} involves more than {MAX_PACKAGES} packages", goal.pin)))
    }
}
