//! Removes known vulnerabilities from a repository's dependencies, shows in a sandbox that the project still installs
//! and passes its tests, and then writes a branch.
//!
//! # Fix
//!
//! ```no_run
//! # async fn example() -> Result<(), codegenie::Error> {
//! let config = codegenie::Config::from_environment()?;
//! let orchestrator = codegenie::RemediationOrchestrator::open(&config);
//! let outcome = orchestrator.run_all("path/to/repo", &[], None).await;
//! # Ok(())
//! # }
//! ```
//!
//! That takes on every finding, and [`RemediationOrchestrator::run`] one advisory. Each flag of the command is a field
//! of [`Config`]. A [`RemediationOutcome`] says how the run ended, and its [`Report`] is what `--format json` prints.
//!
//! A [`Publisher`] turns a run into a pull request.
//!
//! # Scan
//!
//! [`scan`] only lists the findings. It runs nothing, and writes nothing.
//!
//! ```no_run
//! # use codegenie::{AdvisoryIndex, Config, Error, PluginRegistry};
//! # async fn example(config: Config) -> Result<(), Error> {
//! let index = AdvisoryIndex::on_demand(&config, |_progress| {});
//! index.fetch_for("path/to/repo", &config).await;
//! for finding in codegenie::scan("path/to/repo", &PluginRegistry::standard(&config), &index, &config)?.findings {
//!     println!("{} {} has {}", finding.package, finding.version, finding.id);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Runs
//!
//! Each run is stored in the project's `.codegenie/` folder, where an [`EventLog`] reads it. An orchestrator can resume
//! one that was interrupted, and approve or reject one that waits for a person.
//!
//! ```no_run
//! # use codegenie::{Error, EventLog, RemediationOrchestrator, RunStatus};
//! # async fn example(orchestrator: RemediationOrchestrator) -> Result<(), Error> {
//! for run in EventLog::new().runs("path/to/repo")? {
//!     if run.status == RunStatus::Interrupted {
//!         println!("{:?}", orchestrator.resume("path/to/repo", run.run_id).await.branch);
//!     }
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # Runtime
//!
//! Everything async needs a Tokio runtime with I/O and time enabled. The library never prints or exits, and reads the
//! process's environment only in [`Config::from_environment`].
//!
//! # Stability
//!
//! What this page documents keeps working in later releases. Types may gain fields and variants. Hidden items, and the
//! `codegenie-*` crates behind this one, are internal.

#![warn(missing_docs)]

mod advisories;
mod config;
mod config_file;
mod doctor;
mod gate;
#[doc(hidden)]
pub mod internal;
mod models;
mod orchestrator;
mod publish;
mod runs;
mod scan;

/// For implementing [`Stage6Validator`] and [`Approver`].
pub use async_trait::async_trait;
pub use codegenie_osv::{IndexStatus, Progress as RefreshProgress, RefreshSummary};
pub use codegenie_ports::{
    AllowedHost, GateConfig, Limits, ModelStageConfig, OwnPackage, PullRequestConfig, RegistryHost, RepairConfig,
};
pub use codegenie_remediate::{
    Answer, ApplyContext, Approver, Planned, RemediationFailed, RemediationNotApplicable, RemediationOutcome,
    RequiresHumanReview, Stage6Validator, StageConfig, StageOutcome, Stages, Transform, TriedPlan, Validated,
    Validation, Waived, gate_sarif, openvex, sarif,
};
pub use codegenie_trust::TrustOutcome;
pub use codegenie_types::text::printable;
pub use codegenie_types::{
    AdvisoryId, Approval, ApprovalMode, Artifact, ArtifactStatus, Attempt, Audit, BranchName, Brief, Capabilities,
    Change, ChangeOutcome, ChangedPackage, CheckPlan, CommitId, Concern, Confidence, Damage, Digest, Divergence, Error,
    Evidence, Failure, FailureReason, Finding, Fixed, GateFinding, GateReport, Ignored, JudgedProject, Judgement,
    Justification, Leg, Moment, NotAssessed, OutcomeKind, ProjectOutcome, ProjectSummary, Publication, PullRequest,
    PullRequestAction, Reason, Receipt, Recipe, Related, Remaining, Repair, Replay, Report, Risk, RiskLevel,
    RiskSignal, Rule, RunDetails, RunStatus, RunSummary, SCHEMA_VERSION, ScanReport, Scoped, Service, ServiceKind,
    Severity, Signal, SignalKind, StaleCopy, StateId, Tier, Tool, Unresolved, Verdict, WorkflowId,
};
/// The type of every time in this API.
#[doc(no_inline)]
pub use jiff::Timestamp;

pub use crate::advisories::{AdvisoryIndex, Refresh};
pub use crate::config::{Config, GivenLimits};
pub use crate::doctor::{Check, CheckStatus, check_model, check_registries, doctor};
pub use crate::gate::Gate;
pub use crate::orchestrator::{PluginRegistry, RemediationOrchestrator, new_workflow_id};
pub use crate::publish::{Publisher, push};
pub use crate::runs::EventLog;
pub use crate::scan::{HeadScan, scan, scan_head};
