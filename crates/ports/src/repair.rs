//! Where the remediation, which knows no model, meets the repair, which knows no package manager.

use std::collections::BTreeMap;

use async_trait::async_trait;
use codegenie_ledger::{Event, Question};
use codegenie_types::{CheckPlan, Digest, Ecosystem, Error, Files, PackageName, RepoPath, Result, Tool, Version};
use futures::future::BoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Agent, Checkout, Comparison, Manual, ModelStageConfig, Shift};

#[async_trait]
pub trait Repairer: Send + Sync {
    /// Edits the project's source until it passes. Returns how many attempts it began, and the edits or why it gave up.
    /// The outer error ends the run.
    ///
    /// It must be a function of `task` and of what `host` answers, since a run is resumed by deriving it again.
    async fn repair(&self, task: RepairTask<'_>, host: &dyn RepairHost) -> Result<(usize, Result<SourceEdit, Error>)>;

    /// What somebody else needs in order to do that, in Markdown: the failure, the call sites and the changelog.
    fn brief(&self, breakage: &Breakage) -> Result<String>;

    /// Those files of somebody else's change that alter the project's check, each with how. No repair could do that.
    fn tampering(&self, change: &Comparison, ecosystem: Ecosystem, plan: &CheckPlan) -> Result<Vec<String>>;
}

/// An upgrade that fails the project's checks.
pub struct Breakage<'a> {
    pub checkout: &'a dyn Checkout,
    pub ecosystem: Ecosystem,
    pub plan: CheckPlan,
    /// What earlier repairs made of the source.
    pub edited: Files,
    pub package: &'a PackageName,
    pub from: &'a Version,
    pub to: &'a Version,
    pub failure: TestResult,
    /// That of the new version.
    pub manual: Manual,
}

pub struct RepairTask<'a> {
    /// It installs, and fails the build or the tests.
    pub breakage: Breakage<'a>,
    pub config: &'a RepairConfig,
    /// What earlier repairs took of the run's tokens.
    pub tokens_used: usize,
}

/// What the jail made of a tree.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TestResult {
    pub passed: bool,
    pub detail: String,
    /// The failed command's output.
    pub log: String,
}

/// Edits that have passed [`RepairHost::validate`].
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SourceEdit {
    pub files: Files,
    /// Who wrote them.
    pub models: Vec<String>,
}

/// The run that a repair is part of.
#[async_trait]
pub trait RepairHost: Send + Sync {
    /// Installs and tests the upgrade with `edits`. `None` once the run's budget of test runs is spent.
    async fn test(&self, edits: &Files) -> Result<Option<TestResult>>;

    /// Judges it on every signal, from a clean install.
    async fn validate(&self, edits: &Files) -> Result<TestResult>;

    /// Has `agent` work on an installed copy of the upgrade, which lacks all that the user has let into the jail.
    /// Nothing is recorded, so it is for use inside an observation.
    async fn employ(&self, agent: &dyn Agent, assignment: Assignment<'_>) -> Result<(Shift, Alterations)>;

    /// The recorded answer, or else the one that `ask` gets, which is then recorded.
    async fn observe(&self, question: Question, key: Digest, ask: BoxFuture<'_, Result<Value>>) -> Result<Value>;

    fn emit(&self, event: Event) -> Result<()>;

    fn progress(&self, activity: &str);
}

pub struct Assignment<'a> {
    pub task: &'a str,
    /// Those of earlier attempts.
    pub edits: &'a Files,
    /// The files that it must not see.
    pub withheld: &'a [RepoPath],
    /// How many it may use.
    pub tokens: usize,
}

/// What an agent did to the repository's files. New ones that git would ignore are left out.
pub type Alterations = BTreeMap<RepoPath, Alteration>;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Alteration {
    Edited(String),
    /// It is a link now, too large, or not text.
    Unreadable,
    /// It has the agent's key in it.
    Leaking,
    Added,
    Removed,
}

/// The limits on a model's repairs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct RepairConfig {
    /// Which model is asked, and how. By default one that has `code_repair`.
    pub model: ModelStageConfig,
    /// For each upgrade. 3 by default.
    pub max_attempts: usize,
    /// For all prompts and replies of a run. 400,000 by default.
    pub max_tokens: usize,
    /// How many earlier turns a newly packed prompt tells. 10 by default.
    pub keep_last: usize,
    /// All four by default.
    pub allowed_tools: Vec<Tool>,
}

impl Default for RepairConfig {
    fn default() -> Self {
        Self {
            model: ModelStageConfig::needing("code_repair"),
            max_attempts: 3,
            max_tokens: 400_000,
            keep_last: 10,
            allowed_tools: vec![Tool::ReadFile, Tool::Search, Tool::EditFile, Tool::RunTests],
        }
    }
}
