//! Repositories through libgit2, which runs no hook, external filter, prompt or credential helper.
//!
//! Everything is read from objects and built from trees. The index and the status machinery are left alone: they are
//! the user's, and libgit2 misreads sparse and split ones.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod author;
mod branch;
mod content;
mod export;
mod head;
mod index;
mod line_ends;
mod program;
mod remote;
mod root;
mod snapshot;
mod worktree;

use codegenie_types::{Error, RepoPath, Result};
use git2::ErrorCode;

pub use crate::head::Libgit2;
pub use crate::program::{GitProgram, Identity};
pub use crate::remote::Origin;
pub use crate::root::is_bare_repository;
pub use crate::worktree::Worktree;

/// The largest file that is read into memory to be parsed. The largest real lockfiles are a tenth of it.
const MAX_FILE_BYTES: u64 = 128 << 20;

fn check_size(path: &RepoPath, size: u64) -> Result<()> {
    let too_large = || {
        Error::lasting("input.too_large", format!("{path} is larger than the limit of {} MiB", MAX_FILE_BYTES >> 20))
    };
    if size > MAX_FILE_BYTES { Err(too_large()) } else { Ok(()) }
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn failed(error: git2::Error) -> Error {
    let failure = Error::new("git.failed", format!("git: {}", error.message()));
    match (error.class(), error.code()) {
        (git2::ErrorClass::Odb, ErrorCode::NotFound) => {
            failure.with_hint("in a partial clone, fetch HEAD's missing files first: `git archive HEAD >/dev/null`")
        }
        _ => failure,
    }
}
