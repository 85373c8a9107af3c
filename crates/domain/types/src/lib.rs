//! The vocabulary that every layer shares: identifiers, errors, signals, risks and reports.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod branch;
mod capabilities;
mod check_plan;
mod contents;
mod digest;
mod ecosystem;
mod error;
mod finding;
mod gate;
mod id;
mod judgement;
mod line_mark;
mod path;
mod publication;
mod range;
mod repair;
mod report;
mod risk;
mod runs;
mod scan;
mod secret;
mod signal;
mod specifiers;
pub mod text;
mod version;

pub use branch::BranchName;
pub use capabilities::Capabilities;
pub use check_plan::{CheckPlan, Service, ServiceKind};
pub use contents::Contents;
pub use digest::Digest;
pub use ecosystem::Ecosystem;
pub use error::{Error, ErrorKind, Escalation, Result};
pub use finding::{Finding, Ignored, Justification, NotAssessed, Severity};
pub use gate::{GateFinding, GateReport, Leg, Related, Rule, Scoped, Unresolved, Verdict};
pub use id::{AdvisoryId, CommitId, PackageName, TransitionId, WorkflowId};
pub use judgement::{ChangeOutcome, JudgedProject, Judgement};
pub use line_mark::LineMark;
pub use path::{Files, RepoPath};
pub use publication::{Publication, PullRequest, PullRequestAction};
pub use range::Range;
pub use repair::{Brief, Receipt, Repair, Tool};
pub use report::{
    Attempt, Change, ChangedPackage, Fixed, OutcomeKind, ProjectOutcome, ProjectSummary, Reason, Recipe, Remaining,
    Report, SCHEMA_VERSION, StaleCopy,
};
pub use risk::{Approval, ApprovalMode, Concern, Risk, RiskLevel, RiskSignal, Tier};
pub use runs::{
    Artifact, ArtifactStatus, Audit, Damage, Divergence, Moment, Replay, RunDetails, RunStatus, RunSummary, StateId,
};
pub use scan::ScanReport;
pub use secret::is_secret;
pub use signal::{Confidence, Evidence, Failure, FailureReason, Signal, SignalKind};
pub use version::Version;

/// Gives a validated string type its `Display` and serde forms, so that deserializing validates too.
macro_rules! text_form {
    ($type:ty) => {
        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Display::fmt(&self.0, f)
            }
        }

        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
}
pub(crate) use text_form;

/// Gives a fieldless enum one spelling for each variant, shared by serde, `Display` and `as_str`.
#[macro_export]
macro_rules! keywords {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, serde::Serialize, serde::Deserialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// The word that stands for this value in JSON and YAML.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }
    };
}

/// Declares a record that users can read but not build, with a constructor for codegenie's own crates.
macro_rules! record {
    ($(#[$meta:meta])* $name:ident { $($(#[$doc:meta])* $field:ident: $type:ty,)+ } $(.. { $($(#[$later_doc:meta])* $later:ident: $later_type:ty,)+ })?) => {
        $(#[$meta])*
        #[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
        #[non_exhaustive]
        pub struct $name {
            $($(#[$doc])* pub $field: $type,)+
            $($($(#[$later_doc])* #[serde(default)] pub $later: $later_type,)+)?
        }

        impl $name {
            #[doc(hidden)]
            pub fn new($($field: $type),+) -> Self {
                Self { $($field,)+ $($($later: Default::default(),)+)? }
            }
        }
    };
}
pub(crate) use record;
