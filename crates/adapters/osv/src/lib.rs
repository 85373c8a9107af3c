//! The advisory index: OSV's records in SQLite, with one file for each ecosystem.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod download;
mod index;
mod indexes;
mod progress;
mod refresh;
mod source;
mod writer;

pub use index::IndexStatus;
pub use indexes::Indexes;
pub use progress::{Progress, RefreshSummary};
pub use refresh::Refresh;
pub use source::{DEFAULT_SOURCE, Source};
