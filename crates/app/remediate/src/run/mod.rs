//! Starting, resuming, replaying and listing runs.

pub(crate) mod attend;
pub(crate) mod history;
pub(crate) mod init;
pub(crate) mod judge;
pub(crate) mod orchestrator;
pub(crate) mod project;
pub(crate) mod recheck;
pub(crate) mod replay;
pub(crate) mod resume;
mod several;
