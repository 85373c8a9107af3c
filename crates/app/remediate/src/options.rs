use std::collections::BTreeSet;
use std::time::Duration;

use codegenie_ledger::Record;
use codegenie_ports::{Limits, Openings, OwnPackage};
use codegenie_types::{AdvisoryId, ApprovalMode, Attempt, BranchName, Capabilities, Ecosystem, Severity, WorkflowId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::stages::Stages;

/// Which findings the user leaves out.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Filters {
    /// A finding of unknown severity is never below it.
    pub min_severity: Option<Severity>,
    pub omit_dev: bool,
}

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
    /// The time that release ages are judged by, and that commits bear. By default, when the run starts.
    pub now: Option<Timestamp>,
}

impl ApplyContext {
    /// A context with the default capabilities and no attempts.
    pub fn new(workflow_id: WorkflowId) -> Self {
        Self { workflow_id, capabilities: Capabilities::default(), prior_attempts: Vec::new(), now: None }
    }
}

/// What the user chose. It is stored with the run, so a new field needs a serde default.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub struct Options {
    pub allow_major: bool,
    /// The advisories that a fix may bring in.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub accept: Vec<AdvisoryId>,
    pub approval: ApprovalMode,
    /// The plugin to use, whatever the project's files say.
    #[serde(default)]
    pub manager: Option<String>,
    pub min_release_age: Duration,
    #[serde(default)]
    pub build_command: Option<String>,
    pub test_command: Option<String>,
    #[serde(default)]
    pub require_green: bool,
    /// The branch that the run adds its commits to, if it is one of several projects' runs.
    #[serde(default)]
    pub shared_branch: Option<BranchName>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub commit_prefix: Option<String>,
    pub dry_run: bool,
    #[serde(default)]
    pub repair: bool,
    /// The only model that may be asked, as the user named it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    pub filters: Filters,
    #[serde(default)]
    pub own_packages: Vec<OwnPackage>,
    pub stages: Stages,
    /// When the search stops. Confirming what it has by then may take one or two more.
    pub max_test_runs: usize,
    pub limits: Limits,
    #[serde(default = "Limits::for_compiling")]
    pub compiling_limits: Limits,
    pub openings: Openings,
    /// The names of the user's variables, for hints.
    #[serde(skip)]
    pub exported: BTreeSet<String>,
}

impl Options {
    /// Those that a run began with, if they can be read.
    pub fn of(record: &Record) -> Option<Self> {
        Settings::deserialize(&record.run.request.as_ref()?.settings).ok().map(|settings| settings.options)
    }

    pub(crate) fn limits_for(&self, ecosystem: Ecosystem) -> Limits {
        match ecosystem {
            Ecosystem::Npm => self.limits,
            Ecosystem::Cargo | Ecosystem::PyPi => self.compiling_limits,
        }
    }

    /// Whether a run over many findings plans majors.
    pub(crate) fn takes_majors(&self) -> bool {
        self.allow_major || self.approval == ApprovalMode::Yolo
    }
}

/// All that a later process must know in order to decide as the first one would.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(crate) struct Settings {
    pub options: Options,
    pub capabilities: Capabilities,
    pub prior_attempts: Vec<Attempt>,
    /// Who started the run.
    pub by: String,
    /// The names of the variables that the jail gets.
    pub env: Vec<String>,
    /// How many validators an embedding tool put around the built-in one.
    pub wrappers: usize,
}
