//! The scan, and the remediation workflow: five nodes, and the orchestrator that walks them.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod advice;
mod bundle;
mod conclude;
mod context;
mod journal;
mod nodes;
mod orchestrator;
mod outcome;
mod planning;
mod project_config;
mod render;
mod scanner;
mod secrets;
mod transform;
mod triage;
mod trial;
mod validator;
mod workshop;

pub use context::{ApplyContext, Options};
pub use journal::Observer;
pub use orchestrator::{Orchestrator, Ports, Wrapper};
pub use outcome::{
    Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Validated,
};
pub use render::sarif;
pub use scanner::scan;
pub use transform::Transform;
pub use triage::Filters;
pub use validator::{Stage6Validator, StageOutcome};
