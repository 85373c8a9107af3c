use std::collections::{HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_advisory::Advisory;
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, Error, Escalation, PackageName, Result};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

/// SQLite's `user_version`. Raising it takes a migration.
pub(crate) const FORMAT: u32 = 1;
const STALE_AFTER: SignedDuration = SignedDuration::from_hours(7 * 24);
/// Past so many packages the cache starts afresh, so that it does not grow with a fleet.
const MAX_CACHED: usize = 20_000;

type Cache = HashMap<PackageName, Vec<Arc<Advisory>>>;

/// What an index holds and where that came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct IndexStatus {
    /// The number of records, withdrawn ones included. Never 0.
    pub records: u64,
    /// The zip, folder or URL of the last refresh, without credentials.
    pub source: String,
    /// When that was.
    pub refreshed_at: Timestamp,
    /// When the newest record was last changed.
    pub newest_record: Timestamp,
}

impl IndexStatus {
    /// A warning if the last refresh was more than seven days before `now`.
    #[doc(hidden)]
    pub fn staleness(&self, now: Timestamp) -> Option<String> {
        let age = now.duration_since(self.refreshed_at);
        let days = age.as_hours() / 24;
        (age > STALE_AFTER)
            .then(|| format!("the advisory index is {days} days old; run `codegenie vuln-index refresh`"))
    }
}

pub struct SqliteIndex {
    path: PathBuf,
    status: IndexStatus,
    connection: Mutex<Connection>,
    packages: Mutex<Cache>,
}

impl SqliteIndex {
    /// Opens an index that exists and is not empty.
    pub fn open(path: &Path) -> Result<Self> {
        if !path.metadata().is_ok_and(|file| file.len() > 0) {
            return Err(Error::new("vuln_index.absent", "there is no advisory index yet, so nothing was checked")
                .with_hint("run `codegenie vuln-index refresh`"));
        }
        let damaged = |error| corrupted(path, error);
        // Writable where the file is, so that SQLite can roll back an update that was killed.
        let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE).map_err(damaged)?;
        let format: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0)).map_err(damaged)?;
        if format > FORMAT {
            return Err(Error::new("vuln_index.too_new", format!("a later codegenie wrote {}", path.display()))
                .with_hint("upgrade codegenie, or rebuild the index with `codegenie vuln-index refresh --full`"));
        }
        let sql = "SELECT json FROM status WHERE EXISTS (SELECT 1 FROM advisories) AND EXISTS (SELECT 1 FROM packages)";
        let status: String = connection.query_row(sql, [], |row| row.get(0)).map_err(|error| match error {
            rusqlite::Error::QueryReturnedNoRows => corrupted(path, "it is empty"),
            error => damaged(error),
        })?;
        let status = serde_json::from_str(&status).map_err(|error| corrupted(path, error))?;
        Ok(Self { path: path.to_owned(), status, connection: Mutex::new(connection), packages: Mutex::default() })
    }

    pub fn status(&self) -> &IndexStatus {
        &self.status
    }

    /// When each record was last changed. `None` if the index is damaged.
    pub(crate) fn dates(&self) -> Option<HashMap<AdvisoryId, Timestamp>> {
        self.pairs("SELECT id, json_extract(record, '$.modified') FROM advisories")
    }

    /// The records that name a package. `None` if the index is damaged.
    pub(crate) fn usable_ids(&self) -> Option<HashSet<AdvisoryId>> {
        Some(self.pairs::<String>("SELECT id, package FROM packages")?.into_keys().collect())
    }

    fn pairs<T: FromStr>(&self, sql: &str) -> Option<HashMap<AdvisoryId, T>> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let mut statement = connection.prepare(sql).ok()?;
        let rows = statement.query_map([], |row| <(String, String)>::try_from(row)).ok()?;
        rows.map(|row| row.ok().and_then(|(id, value)| id.parse().ok().zip(value.parse().ok()))).collect()
    }

    fn cache_with(&self, packages: &[&PackageName]) -> Result<MutexGuard<'_, Cache>> {
        let mut known = self.packages.lock().unwrap_or_else(PoisonError::into_inner);
        if packages.iter().all(|package| known.contains_key(*package)) {
            return Ok(known);
        }
        if known.len() > MAX_CACHED {
            known.clear();
        }
        let new: HashSet<_> = packages.iter().copied().filter(|package| !known.contains_key(*package)).collect();
        let sql = "SELECT record FROM advisories WHERE id IN
            (SELECT id FROM packages WHERE package IN (SELECT value FROM json_each(?1))) ORDER BY id";
        let records = self.records(sql, &serde_json::json!(new).to_string())?;
        known.extend(new.iter().map(|package| ((*package).clone(), Vec::new())));
        for record in records.into_iter().filter(|record| !record.withdrawn).map(Arc::new) {
            for package in
                record.affected.iter().map(|entry| &entry.package).filter(|it| new.contains(it)).collect::<HashSet<_>>()
            {
                known.entry(package.clone()).or_default().push(record.clone());
            }
        }
        Ok(known)
    }

    fn records(&self, sql: &str, key: &str) -> Result<Vec<Advisory>> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let query = || connection.prepare_cached(sql)?.query_map([key], |row| row.get(0))?.collect();
        let rows: rusqlite::Result<Vec<String>> = query();
        let parse = |json: &String| serde_json::from_str(json).map_err(|error| corrupted(&self.path, error));
        rows.map_err(|error| corrupted(&self.path, error))?.iter().map(parse).collect()
    }
}

impl VulnIndex for SqliteIndex {
    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>> {
        self.records("SELECT record FROM aliases JOIN advisories USING (id) WHERE alias = ?1 ORDER BY id", id.as_str())
    }

    fn by_package(&self, package: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        Ok(self.cache_with(&[package])?.get(package).cloned().unwrap_or_default())
    }

    fn load(&self, packages: &[&PackageName]) -> Result<()> {
        self.cache_with(packages).map(drop)
    }

    /// A full refresh puts another file in its place, so it takes a new connection.
    fn catch_up(&self) -> Result<()> {
        let Self { connection, .. } = Self::open(&self.path)?;
        let mut known = self.packages.lock().unwrap_or_else(PoisonError::into_inner);
        known.clear();
        *self.connection.lock().unwrap_or_else(PoisonError::into_inner) =
            connection.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(())
    }

    fn staleness(&self, now: Timestamp) -> Option<String> {
        self.status.staleness(now)
    }
}

fn corrupted(path: &Path, cause: impl Display) -> Error {
    Escalation::VulnIndexCorrupted
        .error(format!("the advisory index {} is damaged, so nothing was checked: {cause}", path.display()))
        .with_hint("rebuild it with `codegenie vuln-index refresh --full`")
}
