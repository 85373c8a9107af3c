use std::path::Path;

use codegenie_git::{Libgit2, Worktree};
use codegenie_ports::GitOps;
use codegenie_types::{AdvisoryId, CommitId, Digest, RepoPath, Result};
use jiff::Timestamp;

use crate::{AdvisoryIndex, Config, PluginRegistry, ScanReport};

/// Lists the findings in the project in the folder `repo`, as its files are on disk, or in the projects below it: see
/// [`Config::recursive`].
///
/// It needs no network, no jail, no package manager and no git, and it writes nothing.
pub fn scan(
    repo: impl AsRef<Path>,
    registry: &PluginRegistry,
    vuln_index: &AdvisoryIndex,
    config: &Config,
) -> Result<ScanReport> {
    let tree = Worktree::open(repo.as_ref())?;
    let scope = config.scope(&[], Timestamp::now());
    codegenie_remediate::scan_all(&tree, config.search(&registry.0), &*vuln_index.indexes, &scope)
}

/// What [`scan_head`] found, and where.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct HeadScan {
    /// The findings.
    pub report: ScanReport,
    /// The commit that has them.
    pub commit: CommitId,
    /// The hash of its lockfile.
    pub lockfile: Digest,
}

/// Lists the findings that a run for the advisories in `only`, or for all, would set out to remove: those at HEAD.
pub fn scan_head(
    repo: &Path,
    only: &[AdvisoryId],
    index: &AdvisoryIndex,
    config: &Config,
    now: Timestamp,
) -> Result<HeadScan> {
    let head = Libgit2::default().open(repo)?;
    let (plugins, scope) = (config.plugins(), config.scope(only, now));
    let report = codegenie_remediate::scan(&*head, &plugins, &*index.indexes, config.manager.as_deref(), scope)?;
    let lockfile = RepoPath::default().join(&report.lockfile).map_or(Ok(None), |path| head.read(&path))?;
    Ok(HeadScan { report, commit: head.commit().clone(), lockfile: Digest::of_file(&lockfile.unwrap_or_default()) })
}
