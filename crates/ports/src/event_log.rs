use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_types::{Event, Result, WorkflowId};

/// The folder in a project that holds its runs.
pub const STATE_DIR: &str = ".codegenie";

pub trait EventLog: Send + Sync {
    /// Opens a run's folder, and holds the project's lock until the log is dropped.
    ///
    /// Fails with `run.locked` while another run holds it.
    fn begin(&self, project: &Path, run: WorkflowId) -> Result<Arc<dyn RunLog>>;
}

/// One run's record. Whatever a call accepts has reached the operating system when it returns.
pub trait RunLog: Send + Sync {
    /// Appends to the run's own stream, or to the chained one that [spans runs](Event::spans_runs).
    ///
    /// A chain that does not verify takes nothing more, and fails with `escalate.audit_chain_corrupted`.
    fn emit(&self, event: &Event) -> Result<()>;

    /// Where [`attach`](Self::attach) puts a file of this name.
    fn path(&self, name: &str) -> PathBuf;

    /// Stores a file with the run, whole or not at all.
    fn attach(&self, name: &str, contents: &str) -> Result<()>;
}
