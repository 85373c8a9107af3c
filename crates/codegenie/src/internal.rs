//! Plumbing that codegenie's own drivers share with it, where another program would bring its own: a way to run `git`,
//! a log for the benches, and words. None of it is stable.

use std::path::Path;

pub use codegenie_event_log::EvaluationLog;
use codegenie_git::Libgit2;
pub use codegenie_git::{GitProgram, Identity, is_bare_repository};
use codegenie_ports::GitOps;
pub use codegenie_types::text;

use crate::{CommitId, Config, Error, NotAssessed};

pub fn git<'a>(config: &'a Config, folder: &'a Path) -> GitProgram<'a> {
    GitProgram { env: &config.host.env, folder }
}

/// What a folder holds at HEAD.
pub struct Layout {
    pub commit: CommitId,
    /// Whether it is to be taken as a project itself.
    pub is_project: bool,
    /// The folders of the projects below it, from it.
    pub below: Vec<String>,
    /// The lockfiles in no project's folder. Empty unless there are projects below.
    pub unread: Vec<NotAssessed>,
}

pub fn layout(config: &Config, folder: &Path) -> Result<Layout, Error> {
    let head = Libgit2::default().open(folder)?;
    let mut projects = config.search(&config.plugins()).projects(&*head)?;
    // Whoever scans a folder is told of any other lockfile in it.
    projects.dedup_by(|a, b| a.relative() == b.relative());
    Ok(Layout {
        commit: head.commit().clone(),
        is_project: projects.first().is_none_or(|first| first.relative().is_none()),
        below: projects.iter().filter_map(|it| it.relative().map(str::to_owned)).collect(),
        unread: if projects.is_empty() { Vec::new() } else { codegenie_remediate::unread(&*head, &projects, &[])? },
    })
}

/// Whose name goes on an answer that is given outside the project.
pub async fn person(config: &Config) -> String {
    let identity = git(config, ".".as_ref()).identity(false).await.map(|it| format!("{} <{}>", it.name, it.email));
    codegenie_remediate::person(config.names(), identity)
}
