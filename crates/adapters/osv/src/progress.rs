//! What a refresh tells its caller, on the way and at the end.

use std::fmt::Display;

use serde::Serialize;

use crate::IndexStatus;

const SKIPS_SHOWN: usize = 5;

/// How far a refresh has come.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Progress {
    /// The archive is arriving.
    #[non_exhaustive]
    Downloading {
        /// Bytes so far.
        done: u64,
        /// Bytes in all, if the server said.
        total: Option<u64>,
    },
    /// Records are being read.
    #[non_exhaustive]
    Importing {
        /// Records so far.
        done: u64,
        /// Records in all.
        total: u64,
    },
}

/// What a refresh did.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RefreshSummary {
    /// The indexes that it wrote, as they are now.
    #[serde(flatten)]
    pub status: IndexStatus,
    /// Records that were added or replaced.
    pub imported: u64,
    /// Records that could not be read.
    pub skipped: u64,
    /// The first few of those, each with the reason.
    pub skipped_examples: Vec<String>,
    /// Whether only the changes since the last refresh were fetched.
    pub incremental: bool,
}

impl RefreshSummary {
    /// Of this refresh and a later one.
    #[doc(hidden)]
    #[must_use]
    pub fn and(self, other: Self) -> Self {
        Self {
            status: IndexStatus::sum([&self.status, &other.status].into_iter()),
            imported: self.imported + other.imported,
            skipped: self.skipped + other.skipped,
            skipped_examples: self.skipped_examples.into_iter().chain(other.skipped_examples).collect(),
            incremental: self.incremental && other.incremental,
        }
    }
}

/// The records that could not be read.
#[derive(Default)]
pub(crate) struct Skips {
    pub count: u64,
    pub examples: Vec<String>,
}

impl Skips {
    pub(crate) fn add(&mut self, name: &str, why: &dyn Display) {
        self.count += 1;
        self.examples.extend((self.examples.len() < SKIPS_SHOWN).then(|| format!("{name}: {why}")));
    }
}
