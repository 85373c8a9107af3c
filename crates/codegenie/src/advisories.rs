use std::path::Path;
use std::sync::{Arc, OnceLock};

use codegenie_git::Worktree;
use codegenie_osv::{DEFAULT_SOURCE, IndexStatus, Indexes, Progress, RefreshSummary, Source};
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, Ecosystem, Result};
use jiff::Timestamp;

use crate::Config;

/// The local copy of the advisories, with an index for each ecosystem. Clones share their connections.
///
/// One that is absent, empty or damaged fails whatever uses it, so a run records that like any other failure.
#[derive(Clone)]
pub struct AdvisoryIndex {
    pub(crate) indexes: Arc<Indexes>,
    status: OnceLock<IndexStatus>,
}

/// How much of the source [`AdvisoryIndex::refresh`] reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refresh {
    /// Only what changed, where the source can tell; else everything, unless that would lose most of the index.
    Changes,
    /// Everything, whatever is lost.
    Full,
}

impl AdvisoryIndex {
    /// Opens the index as it is.
    pub fn open(config: &Config) -> Self {
        Self::with(config, None)
    }

    /// Opens it so that an ecosystem's index is built from [`Config::advisory_source`] when a run first needs it, or
    /// when [`fetch_for`](Self::fetch_for) does.
    pub fn on_demand(config: &Config, progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        Self::with(config, Some(refresh(config, &config.advisory_source, Refresh::Full, progress)))
    }

    /// [`on_demand`](Self::on_demand), after building now what the source is known to have and the index lacks.
    pub async fn open_or_download(config: &Config, progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        let index = Self::on_demand(config, progress);
        let is_export = Source::from(config.advisory_source.as_str()).export_of().is_some();
        if is_export || index.indexes.present().is_empty() {
            for ecosystem in Ecosystem::ALL {
                index.indexes.fetch(ecosystem).await;
            }
        }
        index
    }

    fn with(config: &Config, download: Option<codegenie_osv::Refresh>) -> Self {
        Self { indexes: Arc::new(Indexes::open(&config.index_folder, download)), status: OnceLock::new() }
    }

    /// Builds those that [`scan`](crate::scan) needs for the folder `repo`. If that fails, so does the scan.
    pub async fn fetch_for(&self, repo: impl AsRef<Path>, config: &Config) {
        if self.indexes.present() == Ecosystem::ALL {
            return;
        }
        let needed = Worktree::open(repo.as_ref()).map(|tree| config.search(&config.plugins()).ecosystems(&tree));
        for ecosystem in needed.unwrap_or_default() {
            self.indexes.fetch(ecosystem).await;
        }
    }

    /// Makes the index match [`Config::advisory_source`]. If that is an export in OSV's layout, each ecosystem that has
    /// an index is read from its own. One that fails stays as it was.
    pub async fn refresh(
        config: &Config,
        extent: Refresh,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<RefreshSummary> {
        let all = refresh(config, &config.advisory_source, extent, progress);
        let Some(named) = all.source.export_of() else { return all.run().await };
        let mut others = Self::open(config).indexes.present();
        // Nobody has asked for the default's ecosystem.
        let first = others.first().copied().filter(|_| config.advisory_source == DEFAULT_SOURCE).unwrap_or(named);
        others.retain(|it| *it != first);
        let mut summary = all.only(first).run().await?;
        for ecosystem in others {
            summary = summary.and(all.only(ecosystem).run().await?);
        }
        Ok(summary)
    }

    /// Replaces the index of each ecosystem that the zip, folder or URL has records for, and keeps the others.
    pub async fn import(
        config: &Config,
        source: &str,
        extent: Refresh,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<RefreshSummary> {
        refresh(config, source, extent, progress).run().await
    }

    /// What it holds, or why it cannot be used.
    pub fn status(&self) -> Result<&IndexStatus> {
        let status = self.indexes.status()?;
        Ok(self.status.get_or_init(|| status))
    }

    /// Fails if it lacks one of the advisories, even after it has fetched what it may.
    pub async fn expect_known(&self, advisories: &[AdvisoryId]) -> Result<()> {
        let known = || codegenie_remediate::resolve(&*self.indexes, advisories).map(drop);
        for ecosystem in Ecosystem::ALL {
            if known().is_err() {
                self.indexes.fetch(ecosystem).await;
            }
        }
        known()
    }

    /// A warning if it was last refreshed more than seven days ago.
    pub fn staleness(&self) -> Option<String> {
        self.status().ok()?.staleness(Timestamp::now())
    }
}

fn refresh(
    config: &Config,
    source: &str,
    extent: Refresh,
    progress: impl Fn(Progress) + Send + Sync + 'static,
) -> codegenie_osv::Refresh {
    codegenie_osv::Refresh {
        folder: config.index_folder.clone(),
        source: source.into(),
        ecosystems: Ecosystem::ALL.into(),
        full: extent == Refresh::Full,
        network: config.network(),
        progress: Arc::new(progress),
    }
}
