//! The advisory index: OSV's npm records in SQLite.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod download;
mod index;
mod refresh;
mod source;
mod writer;

pub use index::{IndexStatus, SqliteIndex};
pub use refresh::{Progress, Refresh, RefreshSummary};
pub use source::{DEFAULT_SOURCE, Source};
