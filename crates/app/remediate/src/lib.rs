//! The scan, and the remediation workflow: its nodes, the orchestrator that walks them, and the runs that it leaves.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod advice;
mod approver;
mod bundle;
mod conclude;
mod context;
mod evidence;
mod fix;
mod history;
mod journal;
mod nodes;
mod orchestrator;
mod outcome;
mod planning;
mod plugins;
mod project_config;
mod proposal;
mod recheck;
mod render;
mod report;
mod resume;
mod scanner;
mod screening;
mod secrets;
mod tally;
mod transform;
mod triage;
mod trial;
mod validator;
mod walk;
mod workflow;
mod workshop;

pub use approver::{Answer, Approver};
pub use context::{ApplyContext, Options};
pub use history::History;
pub use journal::{Observer, Validation};
pub use orchestrator::{Orchestrator, Ports, Wrapper, open, person};
pub use outcome::{
    Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Validated, Waived,
};
pub use render::{gate_sarif, sarif};
pub use scanner::{resolve, scan};
pub use transform::Transform;
pub use triage::Filters;
pub use validator::{Stage6Validator, StageOutcome};
pub use workflow::{StageConfig, Stages};
