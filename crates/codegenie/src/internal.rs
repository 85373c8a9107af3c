//! Plumbing that codegenie's own drivers share with it, where another program would bring its own: a way to run `git`,
//! a log for the benches, and words. None of it is stable.

use std::path::Path;

pub use codegenie_event_log::EvaluationLog;
pub use codegenie_git::{GitProgram, Identity, is_bare_repository};
pub use codegenie_types::text;

use crate::Config;

pub fn git<'a>(config: &'a Config, folder: &'a Path) -> GitProgram<'a> {
    GitProgram { env: &config.host.env, folder }
}

/// Whose name goes on an answer that is given outside the project.
pub async fn person(config: &Config) -> String {
    let identity = git(config, ".".as_ref()).identity(false).await.map(|it| format!("{} <{}>", it.name, it.email));
    codegenie_remediate::person(config.names(), identity)
}
