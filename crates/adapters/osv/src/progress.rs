//! What a refresh tells its caller, on the way and at the end.

use serde::Serialize;

use crate::IndexStatus;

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
    /// The index as it is now.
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
