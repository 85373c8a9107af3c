//! The indexes of all ecosystems, as one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use async_trait::async_trait;
use codegenie_advisory::Advisory;
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, Ecosystem, Error, PackageName, Result};
use jiff::Timestamp;

use crate::index::{ABSENT, SqliteIndex};
use crate::{IndexStatus, Refresh};

type Opened = BTreeMap<Ecosystem, Result<Arc<SqliteIndex>>>;

pub struct Indexes {
    folder: PathBuf,
    /// How to get one that is absent. Its lock keeps two runs from doing so at once.
    download: Option<tokio::sync::Mutex<Refresh>>,
    opened: Mutex<Opened>,
}

impl Indexes {
    pub fn open(folder: &Path, download: Option<Refresh>) -> Self {
        Self { folder: folder.to_owned(), download: download.map(Into::into), opened: open_all(folder).into() }
    }

    /// The ecosystems that have an index, be it damaged.
    pub fn present(&self) -> Vec<Ecosystem> {
        Ecosystem::ALL.into_iter().filter(|it| !self.is_absent(*it)).collect()
    }

    /// All of them together. It fails if there is none, or if one is damaged.
    pub fn status(&self) -> Result<IndexStatus> {
        let usable = self.usable()?;
        self.fault().filter(|error| error.escalation().is_some()).map_or(Ok(()), Err)?;
        Ok(IndexStatus::sum(usable.iter().map(|index| index.status())))
    }

    fn of(&self, ecosystem: Ecosystem) -> Result<Arc<SqliteIndex>> {
        self.opened()[&ecosystem].clone()
    }

    fn is_absent(&self, ecosystem: Ecosystem) -> bool {
        self.of(ecosystem).is_err_and(|error| error.id() == ABSENT)
    }

    /// At least one.
    fn usable(&self) -> Result<Vec<Arc<SqliteIndex>>> {
        let usable: Vec<_> = self.opened().values().flatten().cloned().collect();
        let none = || {
            Error::new(ABSENT, "there is no advisory index yet, so nothing was checked")
                .with_hint("run `codegenie vuln-index refresh`")
        };
        if usable.is_empty() { Err(self.fault().unwrap_or_else(none)) } else { Ok(usable) }
    }

    /// Why one is damaged, or could not be fetched.
    fn fault(&self) -> Option<Error> {
        self.opened().values().filter_map(|it| it.as_ref().err()).find(|error| error.id() != ABSENT).cloned()
    }

    fn opened(&self) -> MutexGuard<'_, Opened> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn open_all(folder: &Path) -> Opened {
    Ecosystem::ALL.map(|ecosystem| (ecosystem, SqliteIndex::open(folder, ecosystem).map(Arc::new))).into()
}

#[async_trait]
impl VulnIndex for Indexes {
    async fn fetch(&self, ecosystem: Ecosystem) {
        let Some(download) = &self.download else { return };
        let download = download.lock().await;
        if self.is_absent(ecosystem) {
            let hint = format!(
                "there is no advisory index for {ecosystem}, so nothing was checked; offline, run \
                 `codegenie vuln-index refresh --from ZIP`"
            );
            let built = download.only(ecosystem).run().await.map_err(|error| error.with_hint(hint));
            self.opened()
                .insert(ecosystem, built.and_then(|_| SqliteIndex::open(&self.folder, ecosystem).map(Arc::new)));
        }
    }

    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>> {
        let found = self.usable()?.iter().map(|index| index.by_id(id)).collect::<Result<Vec<_>>>()?.concat();
        self.fault().filter(|error| found.is_empty() && error.escalation().is_some()).map_or(Ok(found), Err)
    }

    fn by_package(&self, ecosystem: Ecosystem, package: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        self.of(ecosystem)?.by_package(package)
    }

    fn load(&self, ecosystem: Ecosystem, packages: &[&PackageName]) -> Result<()> {
        self.of(ecosystem)?.load(packages)
    }

    /// A full refresh puts another file in an index's place, so this takes new connections.
    fn catch_up(&self) {
        *self.opened() = open_all(&self.folder);
    }

    fn staleness(&self, ecosystem: Ecosystem, now: Timestamp) -> Option<String> {
        self.of(ecosystem).ok()?.status().staleness(now)
    }
}
