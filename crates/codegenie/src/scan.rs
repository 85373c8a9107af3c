use std::path::Path;

use codegenie_git::Worktree;
use codegenie_types::Result;
use jiff::Timestamp;

use crate::{AdvisoryIndex, Config, PluginRegistry, ScanReport};

/// Lists the findings in the project in the folder `repo`, as its files are on disk.
///
/// It needs no network, no jail, no Node and no git, and it writes nothing.
pub fn scan(
    repo: impl AsRef<Path>,
    registry: &PluginRegistry,
    vuln_index: &AdvisoryIndex,
    config: &Config,
) -> Result<ScanReport> {
    codegenie_remediate::scan(
        &Worktree::open(repo.as_ref())?,
        &registry.0,
        &*vuln_index.0,
        config.manager.as_deref(),
        config.filters(),
        Timestamp::now(),
    )
}
