use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Edits, Graph, Pin, Release};
use codegenie_types::{Capabilities, Files, NotAssessed, PackageName, RepoPath, Result, Version};
use jiff::Timestamp;

use crate::{Checkout, JailRun, Limits, Openings, SubprocessJail};

/// One ecosystem's package manager.
#[async_trait]
pub trait Plugin: Send + Sync {
    fn name(&self) -> &'static str;

    /// Whether the project is of this plugin's kind, even if it is broken.
    fn serves(&self, checkout: &dyn Checkout) -> bool;

    /// Reads the project with `changes` laid over the commit. It runs nothing and uses no network.
    fn read(&self, checkout: &dyn Checkout, changes: &Files) -> Result<Project>;

    /// Finds the package manager and makes sure that it runs in the jail.
    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>>;
}

#[derive(Debug)]
pub struct Project {
    pub graph: Graph,
    pub lockfile: RepoPath,
    /// Every file that was read, the lockfile among them.
    pub sources: Vec<RepoPath>,
    pub not_assessed: Vec<NotAssessed>,
    pub notes: Vec<String>,
}

/// What one run gives its package manager.
#[derive(Clone)]
pub struct Session {
    pub checkout: Arc<dyn Checkout>,
    pub jail: Arc<dyn SubprocessJail>,
    pub capabilities: Capabilities,
    pub limits: Limits,
    pub openings: Openings,
}

/// A package manager at work on one project. It runs only in the jail.
///
/// An error is a fault of the machine or the registry. What is the change's fault comes back as a value.
#[async_trait]
pub trait PackageManager: Send + Sync {
    /// The version of the runtime that the tests run on.
    fn runtime(&self) -> &Version;

    /// A package's published versions, lowest first. Empty when the registry does not have it.
    async fn releases(&self, package: &PackageName) -> Result<Arc<[Release]>>;

    /// Applies `edits` to the project as `base` left it. Entries that do not trace to an edit stay byte for byte.
    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock>;

    /// Installs the project with `changes` from nothing, and then runs its install scripts without a network.
    async fn install(&self, changes: &Files) -> Result<Install>;
}

/// What the package manager may choose from for a package that the plan did not foresee.
#[derive(Debug, Clone, Copy)]
pub struct ReleaseFilter {
    pub published_before: Option<Timestamp>,
}

#[derive(Debug)]
pub enum Relock {
    /// Every file that differs from the commit.
    Locked(Files),
    Refused(String),
}

pub enum Install {
    Installed(Box<dyn Installation>),
    Failed(JailRun),
}

#[async_trait]
pub trait Installation: Send + Sync {
    /// Every package found on disk, whatever the lockfile says.
    fn packages(&self) -> &[Pin];

    /// What the install had to leave out or ignore.
    fn notes(&self) -> &[String];

    /// The project's own way to run its tests. `None` if it has none.
    fn test_command(&self) -> Option<TestCommand>;

    async fn test(&self, command: &TestCommand) -> Result<JailRun>;
}

/// A line for `sh -c`, run in the project's folder.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestCommand(pub String);
