use std::time::Duration;

use codegenie_ports::{Limits, Openings};
use codegenie_types::{Attempt, Capabilities, WorkflowId};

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
    /// How many more candidates may be installed and tested after the first.
    pub max_retries: usize,
    pub limits: Limits,
    pub openings: Openings,
}
