use std::sync::Arc;

use codegenie_osv::{IndexStatus, Progress, RefreshSummary, SqliteIndex};
use codegenie_types::Result;
use jiff::Timestamp;

use crate::Config;

/// The local copy of the advisories. Clones share one connection.
#[derive(Clone)]
pub struct AdvisoryIndex(pub(crate) Arc<SqliteIndex>);

/// How much of the source [`AdvisoryIndex::refresh`] reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Refresh {
    /// Only what changed, where the source can tell; else everything.
    Changes,
    /// Everything.
    Full,
}

impl AdvisoryIndex {
    /// Opens the index. One that is absent, empty or damaged is an error.
    pub fn open(config: &Config) -> Result<Self> {
        SqliteIndex::open(&config.index_file).map(|index| Self(Arc::new(index)))
    }

    /// Opens the index, after building it from [`Config::advisory_source`] if there is none yet.
    pub async fn open_or_download(
        config: &Config,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<Self> {
        match Self::open(config) {
            Err(error) if error.id() == "vuln_index.absent" => {
                Self::refresh(config, Refresh::Full, progress).await.map_err(|error| {
                    error.with_hint("there is no advisory index, so nothing was checked; without a network, build one with `codegenie vuln-index refresh --from ZIP`")
                })?;
                Self::open(config)
            }
            opened => opened,
        }
    }

    /// Makes the index match [`Config::advisory_source`]. If that fails, the old index stays as it was.
    pub async fn refresh(
        config: &Config,
        extent: Refresh,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<RefreshSummary> {
        let (index, source) = (config.index_file.clone(), config.advisory_source.as_str().into());
        codegenie_osv::Refresh { index, source, full: extent == Refresh::Full, progress: Arc::new(progress) }
            .run()
            .await
    }

    /// What it holds.
    pub fn status(&self) -> &IndexStatus {
        self.0.status()
    }

    /// A warning if it was last refreshed more than seven days ago.
    pub fn staleness(&self) -> Option<String> {
        self.status().staleness(Timestamp::now())
    }
}
