//! Writes records in one transaction.

use std::path::Path;

use codegenie_advisory::Advisory;
use codegenie_types::{Error, Result};
use jiff::Timestamp;
use rusqlite::Connection;

use crate::index::FORMAT;
use crate::{IndexStatus, RefreshSummary};

const ECOSYSTEM: &str = "npm";
const SKIPS_SHOWN: usize = 5;

const SCHEMA: &str = "
    CREATE TABLE status (json TEXT NOT NULL);
    CREATE TABLE advisories (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE aliases (alias TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (alias, id)) WITHOUT ROWID;
    CREATE TABLE packages (package TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (package, id)) WITHOUT ROWID;";

/// Dropping it without [`commit`](Self::commit) changes nothing.
pub(crate) struct Writer {
    connection: Connection,
    newest: Timestamp,
    imported: u64,
    skipped: u64,
    skips: Vec<String>,
}

impl Writer {
    /// Starts an index in an empty file that nobody else can see yet, and that so needs no journal.
    pub(crate) fn create(path: &Path) -> Result<Self> {
        let setup = format!("PRAGMA journal_mode = OFF; PRAGMA user_version = {FORMAT}; BEGIN; {SCHEMA}");
        Self::open(path, &setup, Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn update(path: &Path, status: &IndexStatus) -> Result<Self> {
        Self::open(path, "BEGIN IMMEDIATE", status.newest_record)
    }

    fn open(path: &Path, setup: &str, newest: Timestamp) -> Result<Self> {
        let connection = Connection::open(path).map_err(unwritable)?;
        connection.execute_batch(&format!("PRAGMA cache_size = -32000; {setup}")).map_err(unwritable)?;
        Ok(Self { connection, newest, imported: 0, skipped: 0, skips: Vec::new() })
    }

    /// Stores one record, or counts it as skipped if it could not be read or is not a record.
    pub(crate) fn add(&mut self, name: &str, json: std::io::Result<String>) -> Result<()> {
        let parse = |json: String| Advisory::from_osv(&json, ECOSYSTEM).map_err(|bad| bad.to_string());
        match json.map_err(|error| error.to_string()).and_then(parse) {
            Ok(advisory) => {
                self.store(&advisory).map_err(unwritable)?;
                self.newest = self.newest.max(advisory.modified);
                self.imported += 1;
            }
            Err(why) => {
                self.skipped += 1;
                self.skips.extend((self.skips.len() < SKIPS_SHOWN).then(|| format!("{name}: {why}")));
            }
        }
        Ok(())
    }

    fn store(&self, advisory: &Advisory) -> rusqlite::Result<()> {
        let id = advisory.id.as_str();
        let run = |sql, first: &str, second: &str| self.connection.prepare_cached(sql)?.execute([first, second]);
        let record = json(advisory)?;
        if run("INSERT OR IGNORE INTO advisories VALUES (?1, ?2)", id, &record)? == 0 {
            let old = self.connection.query_row("SELECT record FROM advisories WHERE id = ?1", [id], |row| row.get(0));
            for (table, key) in old.ok().and_then(|old: String| serde_json::from_str(&old).ok()).iter().flat_map(keys) {
                run(table.delete, key, id)?;
            }
            run("UPDATE advisories SET record = ?2 WHERE id = ?1", id, &record)?;
        }
        keys(advisory).try_for_each(|(table, key)| run(table.insert, key, id).map(drop))
    }

    pub(crate) fn commit(self, source: String, incremental: bool) -> Result<RefreshSummary> {
        let Self { connection, newest, imported, skipped, skips } = self;
        let count = "SELECT count(*) FROM advisories WHERE EXISTS (SELECT 1 FROM packages)";
        let records = connection.query_row(count, [], |row| row.get::<_, u32>(0)).map_err(unwritable)?.into();
        if records == 0 {
            let why = skips.first().map_or_else(String::new, |skip| format!(" ({skipped} skipped; {skip})"));
            let message = format!("{source} has no usable npm advisory{why}, so the index was left as it was");
            return Err(Error::new("vuln_index.empty_source", message));
        }
        let status = IndexStatus { records, source, refreshed_at: Timestamp::now(), newest_record: newest };
        let finish = || {
            connection.execute("DELETE FROM status", [])?;
            connection.execute("INSERT INTO status VALUES (?1)", [json(&status)?])?;
            connection.execute_batch("COMMIT")
        };
        finish().map_err(unwritable)?;
        Ok(RefreshSummary { status, imported, skipped, skipped_examples: skips, incremental })
    }
}

struct Table {
    insert: &'static str,
    delete: &'static str,
}

/// Every key under which a record can be looked up.
fn keys(advisory: &Advisory) -> impl Iterator<Item = (&'static Table, &str)> {
    const ALIASES: Table = Table {
        insert: "INSERT OR IGNORE INTO aliases VALUES (?1, ?2)",
        delete: "DELETE FROM aliases WHERE alias = ?1 AND id = ?2",
    };
    const PACKAGES: Table = Table {
        insert: "INSERT OR IGNORE INTO packages VALUES (?1, ?2)",
        delete: "DELETE FROM packages WHERE package = ?1 AND id = ?2",
    };
    let ids = advisory.aliases.iter().chain([&advisory.id]).map(|id| (&ALIASES, id.as_str()));
    ids.chain(advisory.affected.iter().map(|entry| (&PACKAGES, entry.package.as_str())))
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(crate) fn unwritable(error: impl std::error::Error) -> Error {
    Error::caused("vuln_index.unwritable", "could not write the advisory index, so it was left as it was", &error)
}
