//! The security gate: chooses the files, runs both legs on them, and merges what they find.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod answer;
mod merge;
mod model;
mod prompt;
mod review;
mod scope;
mod suppress;
mod vocabulary;

use codegenie_types::RepoPath;

pub use crate::review::Gate;

fn path(text: &str) -> RepoPath {
    RepoPath::default().join(text).unwrap_or_default()
}
