//! Writes records in one transaction.

use std::path::Path;

use codegenie_advisory::{Advisory, OsvRecord};
use codegenie_types::{Ecosystem, Error, Result};
use jiff::Timestamp;
use rusqlite::Connection;

use crate::IndexStatus;
use crate::index::FORMAT;
use crate::progress::Skips;

const SCHEMA: &str = "
    CREATE TABLE status (json TEXT NOT NULL);
    CREATE TABLE advisories (id TEXT PRIMARY KEY, record TEXT NOT NULL);
    CREATE TABLE aliases (alias TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (alias, id)) WITHOUT ROWID;
    CREATE TABLE packages (package TEXT NOT NULL, id TEXT NOT NULL, PRIMARY KEY (package, id)) WITHOUT ROWID;";

/// Dropping it without [`commit`](Self::commit) changes nothing.
pub(crate) struct Writer {
    pub ecosystem: Ecosystem,
    pub imported: u64,
    connection: Connection,
    newest: Timestamp,
}

impl Writer {
    /// Starts an index in an empty file that nobody else can see yet, and that so needs no journal.
    pub(crate) fn create(path: &Path, ecosystem: Ecosystem) -> Result<Self> {
        let setup = format!("PRAGMA journal_mode = OFF; PRAGMA user_version = {FORMAT}; BEGIN; {SCHEMA}");
        Self::open(path, ecosystem, &setup, Timestamp::UNIX_EPOCH)
    }

    pub(crate) fn update(path: &Path, ecosystem: Ecosystem, status: &IndexStatus) -> Result<Self> {
        Self::open(path, ecosystem, "BEGIN IMMEDIATE", status.newest_record)
    }

    fn open(path: &Path, ecosystem: Ecosystem, setup: &str, newest: Timestamp) -> Result<Self> {
        let connection = Connection::open(path).map_err(unwritable)?;
        connection.execute_batch(&format!("PRAGMA cache_size = -32000; {setup}")).map_err(unwritable)?;
        Ok(Self { ecosystem, imported: 0, connection, newest })
    }

    /// Stores the record in the file called `name`, or adds it to the `skips`.
    pub(crate) fn add(&mut self, name: &str, record: &OsvRecord, skips: &mut Skips) -> Result<()> {
        match record.advisory(self.ecosystem) {
            Ok(advisory) => {
                self.store(&advisory).map_err(unwritable)?;
                self.newest = self.newest.max(advisory.modified);
                self.imported += 1;
            }
            Err(why) => skips.add(name, &why),
        }
        Ok(())
    }

    fn store(&self, advisory: &Advisory) -> rusqlite::Result<()> {
        let id = advisory.id.as_str();
        let run = |sql, first: &str, second: &str| self.connection.prepare_cached(sql)?.execute([first, second]);
        let record = json(advisory)?;
        if run("INSERT OR IGNORE INTO advisories VALUES (?1, ?2)", id, &record)? == 0 {
            let old = self.connection.query_row("SELECT record FROM advisories WHERE id = ?1", [id], |row| row.get(0));
            let old = old.ok().and_then(|old: String| serde_json::from_str(&old).ok());
            for (table, key) in old.iter().flat_map(|old| keys(old, self.ecosystem)) {
                run(table.delete, &key, id)?;
            }
            run("UPDATE advisories SET record = ?2 WHERE id = ?1", id, &record)?;
        }
        keys(advisory, self.ecosystem).try_for_each(|(table, key)| run(table.insert, &key, id).map(drop))
    }

    /// `None`, and nothing is written, if no record names a package.
    pub(crate) fn commit(self, source: String) -> Result<Option<IndexStatus>> {
        let Self { ecosystem, connection, newest, .. } = self;
        let count = "SELECT count(*) FROM advisories WHERE EXISTS (SELECT 1 FROM packages)";
        let records = connection.query_row(count, [], |row| row.get::<_, u32>(0)).map_err(unwritable)?.into();
        if records == 0 {
            return Ok(None);
        }
        let ecosystems = [(ecosystem.to_string(), records)].into();
        let status = IndexStatus { records, source, refreshed_at: Timestamp::now(), newest_record: newest, ecosystems };
        let finish = || {
            connection.execute("DELETE FROM status", [])?;
            connection.execute("INSERT INTO status VALUES (?1)", [json(&status)?])?;
            connection.execute_batch("COMMIT")
        };
        finish().map_err(unwritable)?;
        Ok(Some(status))
    }
}

struct Table {
    insert: &'static str,
    delete: &'static str,
}

/// Every key under which a record can be looked up.
fn keys(advisory: &Advisory, ecosystem: Ecosystem) -> impl Iterator<Item = (&'static Table, String)> {
    const ALIASES: Table = Table {
        insert: "INSERT OR IGNORE INTO aliases VALUES (?1, ?2)",
        delete: "DELETE FROM aliases WHERE alias = ?1 AND id = ?2",
    };
    const PACKAGES: Table = Table {
        insert: "INSERT OR IGNORE INTO packages VALUES (?1, ?2)",
        delete: "DELETE FROM packages WHERE package = ?1 AND id = ?2",
    };
    let ids = advisory.aliases.iter().chain([&advisory.id]).map(|id| (&ALIASES, id.to_string()));
    ids.chain(advisory.affected.iter().map(move |entry| (&PACKAGES, ecosystem.canonical(&entry.package))))
}

fn json(value: &impl serde::Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(|error| rusqlite::Error::ToSqlConversionFailure(error.into()))
}

pub(crate) fn unwritable(error: impl std::error::Error) -> Error {
    Error::caused("vuln_index.unwritable", "could not write the advisory index, so it was left as it was", &error)
}
