//! Files that a merge left unresolved.

use codegenie_types::{Error, RepoPath};

/// The error for a file that a merge left unresolved. `kind` begins its id.
pub fn conflict_markers(kind: &str, path: &RepoPath, text: &str) -> Option<Error> {
    let line = 1 + text.lines().position(|line| line.starts_with("<<<<<<<"))?;
    let error = Error::lasting(
        &format!("{kind}.conflict_markers"),
        format!("{path} has merge conflict markers at line {line}"),
    );
    Some(error.with_hint("resolve the conflict and commit the result"))
}
