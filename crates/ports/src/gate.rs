//! The security gate, and the parser that it stands on.

use std::sync::Arc;

use async_trait::async_trait;
use codegenie_authz::Modules;
use codegenie_authz::ir::Module;
use codegenie_types::{Files, GateReport, RepoPath, Result};

use crate::{ModelStageConfig, SourceTree};

#[async_trait]
pub trait SecurityGate: Send + Sync {
    async fn review(&self, review: Review<'_>) -> Result<GateReport>;
}

pub struct Review<'a> {
    pub tree: Arc<dyn SourceTree>,
    /// Laid over the tree.
    pub changes: Files,
    pub files: Vec<RepoPath>,
    /// The source files that the change deleted.
    pub removed: Vec<RepoPath>,
    /// The files are those that a change touched, so handlers in the unchanged ones may depend on them.
    pub is_change: bool,
    pub progress: &'a (dyn Fn(&str) + Sync),
}

/// How far the gate looks.
#[derive(Debug, Clone, PartialEq, serde::Serialize, serde::Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct GateConfig {
    /// Which model is asked, and how. By default one that has `security_review`.
    pub model: ModelStageConfig,
    /// How often a model is asked about each file. 3 by default; with 0 the oracle runs alone.
    pub rolls: usize,
    /// How many imports away a file may be pulled in. 2 by default.
    pub depth: usize,
}

impl Default for GateConfig {
    fn default() -> Self {
        Self { model: ModelStageConfig::needing("security_review"), rolls: 3, depth: 2 }
    }
}

pub trait SourceReader: Send + Sync {
    /// It reads nothing but `tree`, with `changes` laid over that.
    fn open(&self, tree: Arc<dyn SourceTree>, changes: Files) -> Result<Arc<dyn Sources>>;
}

pub trait Sources: Modules + Send {
    fn paths(&self) -> Vec<&RepoPath>;

    /// Without a byte order mark, and with each line ending in a line feed. The error says why it cannot be read.
    fn text(&self, path: &RepoPath) -> Result<String, String>;

    /// The error says why it cannot be read, or where it does not parse.
    fn module(&self, path: &RepoPath) -> Result<Arc<Module>, String>;
}

/// Whether it is TypeScript or JavaScript that can run, and so no declaration file.
pub fn is_source(path: &RepoPath) -> bool {
    let path = path.as_str().to_ascii_lowercase();
    let (stem, extension) = path.rsplit_once('.').unwrap_or_default();
    ["ts", "tsx", "mts", "cts", "js", "jsx", "mjs", "cjs"].contains(&extension)
        && stem.rsplit_once('.').is_none_or(|it| it.1 != "d")
}

/// Whether it is source that somebody wrote: git does not ignore it, and it is not minified.
pub fn is_written(tree: &dyn SourceTree, path: &RepoPath) -> bool {
    is_source(path) && !path.as_str().contains(".min.") && !tree.is_ignored(path)
}
