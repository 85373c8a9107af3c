//! What the use cases need from the world, in the domain's own types.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod agent;
mod conventions;
mod event_log;
mod forge;
mod gate;
mod git;
mod inference;
mod installation;
mod jail;
mod lockfiles;
mod package_manager;
mod registry;
mod releases;
mod remote;
mod repair;
mod vuln_index;
mod yaml;

pub use agent::{Agent, Shift, Workplace};
pub use conventions::{CiJob, CiStep, Containers, Conventions, Sourced};
pub use event_log::{EventLog, RunLog, STATE_DIR, StoredRun};
pub use forge::{Forge, Listing, NewPullRequest, PullRequestConfig, Standing};
pub use gate::{GateConfig, Review, SecurityGate, SourceReader, Sources, is_source, is_written};
pub use git::{Checkout, Commit, Comparison, GitOps, SourceTree, WrittenBranch};
pub use inference::{
    InferenceError, InferenceProvider, Message, ModelCard, ModelRouter, ModelStageConfig, Prompt, Reply, ToolCall,
    ToolSpec, Verbatim, estimate_tokens,
};
pub use installation::{Document, Finished, Installation, Manual, StepRun, Task, TaskRun};
pub use jail::{
    AllowedHost, JailOutcome, JailRun, JailSpec, Limits, Located, MachineProgram, Openings, SubprocessJail, Toolchain,
    Volume,
};
pub use lockfiles::{is_lockfile, is_requirements, locked_project, project_locked_by};
pub use package_manager::{
    Claim, CommitStep, Install, InstallMode, Listed, PackageManager, Plugin, Project, Published, ReleaseFilter, Relock,
    Renewal, Session, ToolIgnore, Twin,
};
pub use registry::{OwnPackage, Provenance, RegistryHost, RegistryStatus};
pub use releases::Releases;
pub use remote::{Branches, Remote, RemoteCommit};
pub use repair::{
    Alteration, Alterations, Assignment, Breakage, RepairConfig, RepairHost, RepairTask, Repairer, SourceEdit,
    TestResult,
};
pub use vuln_index::VulnIndex;
pub use yaml::yaml_documents;
