//! The words that a run leaves behind: commit messages, Markdown, its timeline, and SARIF.

mod commit;
mod sarif;
mod summary;
mod timeline;

pub(crate) use commit::{Verdict, anchor, commit_message, repair_message};
pub use sarif::{gate_sarif, sarif};
pub(crate) use summary::{handoff, summary};
pub(crate) use timeline::moment;
