//! The advisory index: OSV's npm records in SQLite.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod download;
mod index;
mod progress;
mod refresh;
mod source;
mod writer;

pub use index::{IndexStatus, SqliteIndex};
pub use progress::{Progress, RefreshSummary};
pub use refresh::Refresh;
pub use source::{DEFAULT_SOURCE, Source};
