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
    pub requested: AdvisoryId,
    /// Every exposure.
    pub scan: Scan,
    /// Those that the run is to remove.
    pub targets: Scan,
}

pub(crate) fn scan(graph: &Graph, index: &dyn VulnIndex) -> Result<Scan> {
    Scan::of(graph, |package| index.by_package(package))
}
