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
    let tree = Worktree::open(repo.as_ref())?;
    let (manager, now) = (config.manager.as_deref(), Timestamp::now());
    codegenie_remediate::scan(&tree, &registry.0, &*vuln_index.0, manager, config.filters(), &[], now)
}
