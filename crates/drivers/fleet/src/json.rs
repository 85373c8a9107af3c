//! `report.json`, written a row at a time.

use std::io::{self, Write};
use std::path::PathBuf;

use codegenie::{AdvisoryId, SCHEMA_VERSION};
use jiff::Timestamp;
use serde::ser::{Error, SerializeSeq};
use serde::{Serialize, Serializer};

use crate::{Job, Results, Totals};

/// What tells this document from a file of somebody else's.
pub(crate) const MARK: &str = "\"html_path\"";

#[derive(Serialize)]
struct Document<'a> {
    schema_version: u32,
    started_at: Timestamp,
    requested: &'a [AdvisoryId],
    /// False while the fixes are still to come.
    complete: bool,
    report_path: PathBuf,
    html_path: PathBuf,
    totals: Totals,
    repositories: Rows<'a>,
    advisories: Rows<'a>,
}

enum Rows<'a> {
    Repositories(&'a Results),
    Advisories(&'a Results),
}

impl Serialize for Rows<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut rows = serializer.serialize_seq(None)?;
        let failed = |error| codegenie::Error::new("state.unwritable", error);
        match self {
            Self::Repositories(results) => results.entries(|it| rows.serialize_element(&it).map_err(failed)),
            Self::Advisories(results) => results.advisories(|it| rows.serialize_element(&it).map_err(failed)),
        }
        .map_err(S::Error::custom)?;
        rows.end()
    }
}

pub(crate) fn write(
    out: &mut dyn Write,
    job: &Job,
    results: &Results,
    [report_path, html_path]: [PathBuf; 2],
    complete: bool,
) -> io::Result<()> {
    let document = Document {
        schema_version: SCHEMA_VERSION,
        started_at: job.now,
        requested: &job.request.only,
        complete,
        report_path,
        html_path,
        totals: results.totals().map_err(io::Error::other)?,
        repositories: Rows::Repositories(results),
        advisories: Rows::Advisories(results),
    };
    serde_json::to_writer_pretty(&mut *out, &document)?;
    writeln!(out)
}
