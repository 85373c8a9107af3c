//! The words that a run leaves behind: its commit message and its Markdown.

mod commit;
mod summary;

pub(crate) use commit::commit_message;
pub(crate) use summary::{handoff, summary};
