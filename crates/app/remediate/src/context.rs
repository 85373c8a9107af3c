use std::time::Duration;

use codegenie_ports::{Limits, Openings};
use codegenie_types::{Attempt, Capabilities, WorkflowId};

use crate::Filters;

/// Who a run is, what it may do, and what it has tried.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct ApplyContext {
    /// Names the run and its folder.
    pub workflow_id: WorkflowId,
    /// Which registries it may use, and whether it may write a branch.
    pub capabilities: Capabilities,
    /// The candidates that did not pass before the one that is being validated, oldest first.
    pub prior_attempts: Vec<Attempt>,
}

impl ApplyContext {
    /// A context with the default capabilities and no attempts.
    pub fn new(workflow_id: WorkflowId) -> Self {
        Self { workflow_id, capabilities: Capabilities::default(), prior_attempts: Vec::new() }
    }
}

/// What the user chose.
#[derive(Debug, Clone)]
pub struct Options {
    pub allow_major: bool,
    pub min_release_age: Duration,
    pub test_command: Option<String>,
    pub dry_run: bool,
    pub filters: Filters,
    /// How many more upgrades of one package may be tried after its first has failed.
    pub max_retries: usize,
    /// When the search stops. Confirming what it has by then may take one or two more.
    pub max_test_runs: usize,
    /// For one candidate's install and tests together.
    pub validate_timeout: Option<Duration>,
    pub limits: Limits,
    pub openings: Openings,
}
