//! Feeds the pure planner the registry metadata that it asks for.

use std::sync::Arc;

use codegenie_plan::{Catalog, Listing, Needs, Planner, Policy};
use codegenie_ports::VulnIndex;
use codegenie_types::{Error, Result};
use jiff::{SignedDuration, Timestamp};

use crate::Transform;
use crate::evidence::Releases;
use crate::workshop::Workshop;

/// Far more than a real closure, and an end to a registry that invents packages for ever.
const MAX_PACKAGES: usize = 20_000;

pub(crate) struct Planning<'a> {
    pub workshop: &'a Workshop,
    pub index: &'a dyn VulnIndex,
    pub now: Timestamp,
}

impl Planning<'_> {
    /// Asks a planner for `tree` the question, again and again, until the catalog has all that the answer rests on.
    pub(crate) async fn answer<T>(
        &self,
        tree: &Transform,
        catalog: &mut Catalog,
        question: impl Fn(&Planner) -> Result<T, Needs>,
    ) -> Result<T> {
        let options = self.workshop.options();
        let policy = Policy {
            now: self.now,
            min_release_age: options.min_release_age.try_into().unwrap_or(SignedDuration::MAX),
            runtime: self.workshop.runtime(tree.bundle()).await?.clone(),
            allow_major: options.takes_majors(),
            probe_bundles: tree.bundle().only().is_some(),
        };
        while catalog.len() < MAX_PACKAGES {
            let names = match question(&Planner { graph: tree.graph(), known: tree.scan(), catalog, policy: &policy }) {
                Ok(answer) => return Ok(answer),
                Err(names) => names,
            };
            self.index.load(&Vec::from_iter(&names))?;
            for Releases(name, releases) in self.workshop.releases(tree.bundle(), &names).await? {
                let advisories = self.index.by_package(&name)?;
                catalog.insert(name, Arc::new(Listing { releases, advisories }));
            }
        }
        Err(Error::new("input.too_large", format!("the plan involves more than the limit of {MAX_PACKAGES} packages")))
    }
}
