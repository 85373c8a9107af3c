//! One ecosystem's index.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_advisory::{Advisory, without_twins};
use codegenie_types::{AdvisoryId, Ecosystem, Error, Escalation, PackageName, Result};
use jiff::{SignedDuration, Timestamp};
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

/// SQLite's `user_version`. Raising it takes a migration.
pub(crate) const FORMAT: u32 = 1;
pub(crate) const ABSENT: &str = "vuln_index.absent";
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
    /// When that was. Of several ecosystems, the one that has waited longest.
    pub refreshed_at: Timestamp,
    /// When the newest record was last changed.
    pub newest_record: Timestamp,
    /// The number of records for each ecosystem, by OSV's name for it.
    #[serde(default)]
    pub ecosystems: BTreeMap<String, u64>,
}

impl IndexStatus {
    pub(crate) fn sum<'a>(parts: impl Iterator<Item = &'a Self> + Clone) -> Self {
        let mut sources: Vec<_> = parts.clone().map(|it| it.source.as_str()).collect();
        sources.dedup();
        Self {
            records: parts.clone().map(|it| it.records).sum(),
            source: sources.join(" and "),
            refreshed_at: parts.clone().map(|it| it.refreshed_at).min().unwrap_or_default(),
            newest_record: parts.clone().map(|it| it.newest_record).max().unwrap_or_default(),
            ecosystems: parts.flat_map(|it| it.ecosystems.clone()).collect(),
        }
    }

    /// A warning if the last refresh was more than seven days before `now`.
    #[doc(hidden)]
    pub fn staleness(&self, now: Timestamp) -> Option<String> {
        let age = now.duration_since(self.refreshed_at);
        let days = age.as_hours() / 24;
        (age > STALE_AFTER)
            .then(|| format!("the advisory index is {days} days old; run `codegenie vuln-index refresh`"))
    }
}

pub(crate) struct SqliteIndex {
    ecosystem: Ecosystem,
    path: PathBuf,
    status: IndexStatus,
    connection: Mutex<Connection>,
    packages: Mutex<Cache>,
}

impl SqliteIndex {
    pub(crate) fn file(folder: &Path, ecosystem: Ecosystem) -> PathBuf {
        match ecosystem {
            Ecosystem::Npm => folder.join("advisories.sqlite"),
            Ecosystem::Cargo => folder.join("advisories-cargo.sqlite"),
            Ecosystem::PyPi => folder.join("advisories-pypi.sqlite"),
        }
    }

    /// Opens an index that exists and is not empty.
    pub(crate) fn open(folder: &Path, ecosystem: Ecosystem) -> Result<Self> {
        Self::at(&Self::file(folder, ecosystem), ecosystem)
    }

    pub(crate) fn at(path: &Path, ecosystem: Ecosystem) -> Result<Self> {
        if !path.metadata().is_ok_and(|file| file.len() > 0) {
            let message = format!("there is no advisory index for {ecosystem} yet, so nothing was checked");
            return Err(Error::new(ABSENT, message)
                .with_hint("`codegenie scan` fetches it, and `codegenie vuln-index refresh --from ZIP` imports one"));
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
        let mut status: IndexStatus = serde_json::from_str(&status).map_err(|error| corrupted(path, error))?;
        status.ecosystems = [(ecosystem.to_string(), status.records)].into();
        Ok(Self {
            ecosystem,
            path: path.to_owned(),
            status,
            connection: Mutex::new(connection),
            packages: Mutex::default(),
        })
    }

    pub(crate) fn status(&self) -> &IndexStatus {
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
        let keys: Vec<_> = new.iter().map(|package| self.ecosystem.canonical(package)).collect();
        let records = self.records(sql, &serde_json::json!(keys).to_string())?;
        let mut by_key = HashMap::<_, Vec<_>>::new();
        for record in records.iter().filter(|record| !record.withdrawn) {
            for key in record.affected.iter().map(|it| self.ecosystem.canonical(&it.package)).collect::<HashSet<_>>() {
                by_key.entry(key).or_default().push(record);
            }
        }
        for (package, key) in new.into_iter().zip(keys) {
            known.insert(package.clone(), self.flaws(package, by_key.get(&key).map_or(&[], Vec::as_slice)));
        }
        Ok(known)
    }

    /// The `records` on a package, with its name as it is spelled here.
    fn flaws(&self, package: &PackageName, records: &[&Advisory]) -> Vec<Arc<Advisory>> {
        let mut records: Vec<_> = records.iter().copied().cloned().collect();
        for entry in records.iter_mut().flat_map(|record| &mut record.affected) {
            if self.ecosystem.canonical(&entry.package) == self.ecosystem.canonical(package) {
                entry.package = package.clone();
            }
        }
        // npm has no database of its own.
        let flaws = if self.ecosystem == Ecosystem::Npm { records } else { without_twins(package, records) };
        flaws.into_iter().map(Arc::new).collect()
    }

    fn records(&self, sql: &str, key: &str) -> Result<Vec<Advisory>> {
        let connection = self.connection.lock().unwrap_or_else(PoisonError::into_inner);
        let query = || connection.prepare_cached(sql)?.query_map([key], |row| row.get(0))?.collect();
        let rows: rusqlite::Result<Vec<String>> = query();
        let parse = |json: &String| serde_json::from_str(json).map_err(|error| corrupted(&self.path, error));
        rows.map_err(|error| corrupted(&self.path, error))?.iter().map(parse).collect()
    }

    pub(crate) fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>> {
        self.records("SELECT record FROM aliases JOIN advisories USING (id) WHERE alias = ?1 ORDER BY id", id.as_str())
    }

    pub(crate) fn by_package(&self, package: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        Ok(self.cache_with(&[package])?.get(package).cloned().unwrap_or_default())
    }

    pub(crate) fn load(&self, packages: &[&PackageName]) -> Result<()> {
        self.cache_with(packages).map(drop)
    }
}

fn corrupted(path: &Path, cause: impl Display) -> Error {
    Escalation::VulnIndexCorrupted
        .error(format!("the advisory index {} is damaged, so nothing was checked: {cause}", path.display()))
        .with_hint("rebuild it with `codegenie vuln-index refresh --full`")
}
