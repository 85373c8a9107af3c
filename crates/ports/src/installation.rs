//! An installed project, and what can be run on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use async_trait::async_trait;
use codegenie_plan::Pin;
use codegenie_types::Result;
use serde::{Deserialize, Serialize};

use crate::{JailRun, Workplace};

#[async_trait]
pub trait Installation: Send + Sync {
    /// Every package found on disk, whatever the lockfile says.
    fn packages(&self) -> &[Pin];

    /// What the install had to leave out or ignore.
    fn notes(&self) -> &[String];

    /// A peer range that the change breaks, and that only the installed manifests show.
    fn new_peer_conflict(&self) -> Option<&str> {
        None
    }

    /// What the lock entry with this key says of itself.
    fn manual(&self, key: &str) -> Manual;

    /// Runs a `line` for `sh` in the project's folder, and watches whether it reads the code of the lock entries with
    /// these keys.
    async fn run(&self, task: Task, line: &str, watched: &[String], timeout: Duration) -> Result<TaskRun>;

    /// Imports each of these lock entries in a process of its own. Gives the error of each that throws, and `None` for
    /// each that loads. One that is not installed, or that it did not get to, is left out, and so is all that is compiled.
    async fn import(&self, _entries: &BTreeMap<String, Pin>) -> Result<BTreeMap<String, Option<String>>> {
        Ok(BTreeMap::new())
    }

    /// The jail of the tests, for an agent. Nothing that is written there reaches another installation.
    async fn workplace(&self) -> Result<Workplace<'_>>;

    /// The repository's files as they are now. Commands may have put anything there.
    fn files(&self) -> Result<cap_std::fs::Dir>;

    /// Makes these lock entries fail whatever loads or compiles them.
    fn break_packages(&self, keys: &[String]) -> Result<()>;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Task {
    /// Just as the project would run it.
    Build,
    /// With the project's scripts taken apart into steps, each of which runs whether or not those before it failed.
    BuildStepByStep,
    /// Just as the project would run them, with the plan's services.
    Tests,
    /// Also with the result of each single test.
    TestsStepByStep,
}

impl Task {
    pub fn is_build(self) -> bool {
        matches!(self, Self::Build | Self::BuildStepByStep)
    }

    pub fn has_steps(self) -> bool {
        matches!(self, Self::BuildStepByStep | Self::TestsStepByStep)
    }
}

#[derive(Debug)]
pub struct TaskRun {
    pub finished: Finished,
    pub loaded: BTreeSet<String>,
    /// Whether any of the project's own code was read.
    pub read_source: bool,
    /// Those that came to an end, if the task has steps.
    pub steps: Vec<StepRun>,
}

/// A command that has run, and what its package manager can tell of a failure.
#[derive(Debug)]
pub struct Finished {
    pub run: JailRun,
    /// The line of its output that names the cause.
    pub cause: Option<String>,
    /// A flag, or else a sentence. Where there is one, no opening of the jail is the answer.
    pub remedy: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepRun {
    pub line: String,
    /// From the project's folder, and empty for that.
    pub folder: String,
    /// Whether it is known not to be the task itself: among tests a lint or a compiler, and in a build a copy of files.
    pub is_chore: bool,
    pub passed: bool,
    /// The names of its single tests, as far as its runner tells them. A name may come more than once.
    pub passed_tests: Vec<String>,
    pub failed_tests: Vec<String>,
    /// The end of its output.
    #[serde(skip)]
    pub output: String,
}

/// What somebody needs of an installed package in order to adapt a project to it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Manual {
    pub documents: Vec<Document>,
    /// What source calls it, beside its name in the registry.
    pub import_names: BTreeSet<String>,
}

/// A changelog, or a declaration of types.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Document {
    /// From the package's folder.
    pub path: String,
    pub text: String,
    pub is_changelog: bool,
}
