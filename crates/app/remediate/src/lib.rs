//! The scan and the fix. Each module builds only on those that are listed before it here.
//!
//! | Module | Job |
//! |---|---|
//! | `ports`, `stages`, `options` | What a run is given, and what the user chose |
//! | `scan` | Which project is there, and what it has |
//! | `check_plan` | How it is built and tested |
//! | `candidate` | A change, and what it removes |
//! | `record` | A run's events and the answers that it got |
//! | `check` | Installing and testing a change |
//! | `report` | How a run ended, in data and in words |
//! | `fix` | The workflow graph, and its nodes |
//! | `publish` | Turning a run that has ended into a pull request |
//! | `run` | Starting, resuming, replaying and listing runs |
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod candidate;
mod check;
mod check_plan;
mod fix;
mod options;
mod ports;
mod publish;
mod record;
mod report;
mod run;
mod scan;
mod stages;

pub use candidate::transform::Transform;
pub use check::validator::{Stage6Validator, StageOutcome, Wrapper};
pub use fix::approver::{Answer, Approver};
pub use options::{ApplyContext, Filters, Options};
pub use ports::Ports;
pub use publish::Publisher;
pub use record::journal::{Observer, Validation};
pub use report::openvex::openvex;
pub use report::outcome::{
    Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome, RequiresHumanReview, Validated, Waived,
};
pub use report::sarif::{gate_sarif, sarif};
pub use run::history::RunHistory;
pub use run::init::TriedPlan;
pub use run::judge::Terms;
pub use run::orchestrator::{Orchestrator, person};
pub use run::project::{Head, open};
pub use run::resume::refusal;
pub use scan::list::{resolve, scan, scan_all};
pub use scan::projects::{Search, unread};
pub use scan::triage::Scope;
pub use stages::{StageConfig, Stages};
