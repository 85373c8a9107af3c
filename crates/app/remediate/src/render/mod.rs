//! The words that a run leaves behind: commit messages, Markdown and SARIF.

mod commit;
mod sarif;
mod summary;

pub(crate) use commit::commit_message;
pub use sarif::sarif;
pub(crate) use summary::{handoff, summary};
