//! What a repository's own files say of how a project is built and tested.

use std::collections::BTreeMap;

use codegenie_types::{RepoPath, Service, ServiceKind};

/// A job of the repository's CI, as far as its file spells it out.
#[derive(Debug, Clone, Default)]
pub struct CiJob {
    pub file: RepoPath,
    /// Each release of Node that it runs on.
    pub node: Vec<String>,
    /// And of Python.
    pub python: Vec<String>,
    pub steps: Vec<CiStep>,
    pub containers: Containers,
}

/// What starts beside a project's tests.
#[derive(Debug, Clone, Default)]
pub struct Containers {
    pub services: Vec<Service>,
    /// Those that the jail has no server for, each with its ports.
    pub others: BTreeMap<String, Vec<u16>>,
}

/// What a job gives one shell to run.
#[derive(Debug, Clone)]
pub struct CiStep {
    pub folder: RepoPath,
    pub line: String,
    /// `None` for a value that only the CI knows, such as a secret.
    pub env: BTreeMap<String, Option<String>>,
}

/// A value, and the file or the flag that it comes from.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Sourced<T> {
    pub value: T,
    pub source: String,
}

impl<T> Sourced<T> {
    pub fn new(value: T, source: impl Into<String>) -> Self {
        Self { value, source: source.into() }
    }
}

/// What an ecosystem makes of a project's manifests and of its CI.
#[derive(Debug, Default)]
#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub struct Conventions {
    pub node: Option<Sourced<String>>,
    pub python: Option<Sourced<String>>,
    /// `None` where there is only one way to install.
    pub install: Option<Sourced<String>>,
    pub build: Option<Sourced<String>>,
    /// Whether the build only compiles these very tests, and so is of no use beside others.
    pub builds_the_tests: bool,
    pub tests: Option<Sourced<String>>,
    /// The same tests after the CI's migrations and seeds, which may wipe whatever database they reach.
    pub tests_on_new_data: Option<Sourced<String>>,
    /// The job that runs the tests or else the build, cut off after the last step that does.
    pub job: Option<CiJob>,
    /// Whether that job, or the test script, starts the services of a compose file.
    pub starts_containers: bool,
    /// Whether the project has something that reads a `.env`.
    pub reads_env_file: bool,
    /// Whether that refuses a variable which has no value.
    pub refuses_empty_variables: bool,
    /// The servers that it has a client for.
    pub clients: Vec<ServiceKind>,
}
