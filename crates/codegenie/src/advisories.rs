use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_osv::{IndexStatus, Progress, RefreshSummary, Source, SqliteIndex};
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, PackageName, Result};
use jiff::Timestamp;

use crate::Config;

/// The local copy of the advisories. Clones share one connection.
///
/// One that is absent, empty or damaged fails whatever uses it, so a run records that like any other failure.
#[derive(Clone)]
pub struct AdvisoryIndex(pub(crate) Arc<Opened>);

pub(crate) struct Opened(Result<SqliteIndex>);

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
        Self(Arc::new(Opened(SqliteIndex::open(&config.index_file))))
    }

    /// Opens the index, after building it from [`Config::advisory_source`] if there is none yet.
    pub async fn open_or_download(config: &Config, progress: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        let index = Self::open(config);
        if !index.status().is_err_and(|error| error.id() == "vuln_index.absent") {
            return index;
        }
        let hint = "there is no advisory index, so nothing was checked; offline, run `codegenie vuln-index refresh --from ZIP`";
        let built = Self::refresh(config, Refresh::Full, progress).await.map_err(|error| error.with_hint(hint));
        Self(Arc::new(Opened(built.and_then(|_| SqliteIndex::open(&config.index_file)))))
    }

    /// Makes the index match [`Config::advisory_source`]. If that fails, the old index stays as it was.
    pub async fn refresh(
        config: &Config,
        extent: Refresh,
        progress: impl Fn(Progress) + Send + Sync + 'static,
    ) -> Result<RefreshSummary> {
        let source = Source::from(config.advisory_source.as_str());
        let network = config.network();
        let index = config.index_file.clone();
        let full = extent == Refresh::Full;
        codegenie_osv::Refresh { index, source, full, network, progress: Arc::new(progress) }.run().await
    }

    /// What it holds, or why it cannot be used.
    pub fn status(&self) -> Result<&IndexStatus> {
        Ok(self.0.index()?.status())
    }

    /// Fails if the index cannot be used, or lacks one of the advisories.
    pub fn expect_known(&self, advisories: &[AdvisoryId]) -> Result<()> {
        self.status().and_then(|_| codegenie_remediate::resolve(&*self.0, advisories)).map(drop)
    }

    /// A warning if it was last refreshed more than seven days ago.
    pub fn staleness(&self) -> Option<String> {
        self.0.staleness(Timestamp::now())
    }
}

impl Opened {
    fn index(&self) -> Result<&SqliteIndex> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

impl VulnIndex for Opened {
    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>> {
        self.index()?.by_id(id)
    }

    fn by_package(&self, package: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        self.index()?.by_package(package)
    }

    fn load(&self, packages: &[&PackageName]) -> Result<()> {
        self.index()?.load(packages)
    }

    fn catch_up(&self) -> Result<()> {
        self.index()?.catch_up()
    }

    fn staleness(&self, now: Timestamp) -> Option<String> {
        self.index().ok()?.staleness(now)
    }
}
