//! What codegenie's own drivers need beyond the public API. None of it is stable.

use std::path::Path;

pub use codegenie_event_log::EvaluationLog;
use codegenie_git::Libgit2;
pub use codegenie_git::{GitProgram, Identity, is_bare_repository};
use codegenie_ports::GitOps;
pub use codegenie_types::{CommitId, Digest, text};
use codegenie_types::{RepoPath, Result};
use jiff::Timestamp;

use crate::{AdvisoryId, AdvisoryIndex, Config, PluginRegistry, ScanReport};

/// Fails if git tracks the folder's `.codegenie`.
pub fn expect_untracked(folder: &Path) -> Result<()> {
    match codegenie_remediate::open(&Libgit2, folder) {
        Err(error) if error.id() != "git.not_a_repository" => Err(error),
        _ => Ok(()),
    }
}

/// Fails if the index cannot be used, or lacks one of the advisories.
pub fn expect_known(index: &AdvisoryIndex, advisories: &[AdvisoryId]) -> Result<()> {
    index.status().and_then(|_| codegenie_remediate::resolve(&*index.0, advisories)).map(drop)
}

/// The findings that a run would set out to remove, the commit that has them, and the hash of its lockfile.
pub fn scan_head(
    repo: &Path,
    only: &[AdvisoryId],
    index: &AdvisoryIndex,
    config: &Config,
    now: Timestamp,
) -> Result<(ScanReport, CommitId, Digest)> {
    let (head, plugins, manager) = (Libgit2.open(repo)?, PluginRegistry::standard(config), config.manager.as_deref());
    let report = codegenie_remediate::scan(&*head, &plugins.0, &*index.0, manager, config.filters(), only, now)?;
    let lockfile = RepoPath::default().join(&report.lockfile).map_or(Ok(None), |path| head.read(&path))?;
    Ok((report, head.commit().clone(), Digest::of_file(&lockfile.unwrap_or_default())))
}

pub fn git<'a>(config: &'a Config, folder: &'a Path) -> GitProgram<'a> {
    GitProgram { env: &config.host.env, folder }
}

/// Whose name goes on an answer that is given outside the project.
pub async fn person(config: &Config) -> String {
    let identity = git(config, ".".as_ref()).identity(false).await.map(|it| format!("{} <{}>", it.name, it.email));
    codegenie_remediate::person(config.names(), identity)
}

pub fn cache(config: &Config) -> &Path {
    &config.host.cache
}

/// Frees the packages that are cached for this project alone.
pub fn forget(config: &Config, project: &Path) {
    config.host.forget(project);
}
