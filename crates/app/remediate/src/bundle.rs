use std::sync::Arc;

use codegenie_plan::{Graph, Scan};
use codegenie_ports::{Checkout, Plugin, Project, VulnIndex};
use codegenie_types::{AdvisoryId, Result};

use crate::project_config::ProjectConfig;

/// What a run works from: one commit's dependency graph, and the advisories on it.
pub(crate) struct Bundle {
    pub checkout: Arc<dyn Checkout>,
    pub plugin: Arc<dyn Plugin>,
    pub project: Project,
    pub config: ProjectConfig,
    /// Empty for every finding.
    pub requested: Vec<AdvisoryId>,
    /// Every exposure.
    pub scan: Scan,
    /// Those that the run is to remove.
    pub targets: Scan,
    /// Other versions with those same advisories, which a filter or an ignore leaves out.
    pub set_aside: Scan,
}

impl Bundle {
    /// The id, if the run is about exactly one. Such a run removes every copy of a package or leaves it alone, and
    /// may propose a major. Any other takes what it can get.
    pub(crate) fn only(&self) -> Option<&AdvisoryId> {
        self.requested.first().filter(|_| self.requested.len() == 1)
    }
}

pub(crate) fn scan(graph: &Graph, index: &dyn VulnIndex) -> Result<Scan> {
    index.load(&graph.pins().map(|(_, pin)| &pin.name).collect::<Vec<_>>())?;
    Scan::of(graph, |package| index.by_package(package))
}
