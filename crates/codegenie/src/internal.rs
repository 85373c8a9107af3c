//! What codegenie's own drivers need beyond the public API. None of it is stable.

use std::path::Path;

pub use codegenie_event_log::EvaluationLog;
use codegenie_git::Libgit2;
use codegenie_types::Result;

/// Locks the folder's log, unless git tracks it.
pub fn evaluation_log(folder: &Path) -> Result<EvaluationLog> {
    match codegenie_remediate::open(&Libgit2, folder) {
        Err(error) if error.id() != "git.not_a_repository" => Err(error),
        _ => EvaluationLog::open(folder),
    }
}
