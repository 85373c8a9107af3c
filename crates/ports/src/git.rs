use std::path::Path;
use std::sync::Arc;

use cap_std::fs::Dir;
use codegenie_types::{BranchName, Capabilities, CommitId, Contents, Files, RepoPath, Result};
use jiff::Timestamp;

pub trait GitOps: Send + Sync {
    /// Opens the repository that holds `project`, at the commit that is HEAD now.
    fn open(&self, project: &Path) -> Result<Arc<dyn Checkout>>;

    /// The same at an earlier HEAD. Fails with `git.base_gone` if neither HEAD nor a reference leads to it any more.
    fn open_at(&self, project: &Path, commit: &CommitId) -> Result<Arc<dyn Checkout>>;

    /// The working tree, and the commit at which HEAD left `base` or else the default branch. It writes nothing.
    fn compare(&self, project: &Path, base: Option<&str>) -> Result<Comparison>;
}

/// A change that somebody has made to a repository.
#[derive(Clone)]
pub struct Comparison {
    /// What the revision that it is compared with is called.
    pub base: String,
    /// If not, no common ancestor is known, and `before` is that revision itself.
    pub is_from_fork_point: bool,
    pub before: Arc<dyn Checkout>,
    /// A commit in memory of all that `git add --all` would take.
    pub after: Arc<dyn Checkout>,
    /// Each file that was added, altered or deleted, in the whole repository.
    pub changed: Vec<RepoPath>,
}

/// A repository's files: those of a commit, or those on disk.
pub trait SourceTree: Send + Sync {
    /// The project's folder on this machine.
    fn location(&self) -> &Path;

    /// The project's folder within the repository.
    fn project(&self) -> &RepoPath;

    /// Every file that could belong to the project.
    fn paths(&self) -> Result<Vec<RepoPath>>;

    /// The regular files in the project's folder that git tracks: no link, and nothing of a submodule's. Outside a
    /// repository, all files.
    fn tracked(&self) -> Result<Vec<RepoPath>>;

    /// `None` if there is no such file.
    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>>;

    /// Whether there is such a file or folder.
    fn contains(&self, path: &RepoPath) -> bool;

    /// Whether an ignore rule matches the path, tracked or not. If git cannot tell, one does.
    fn is_ignored(&self, path: &RepoPath) -> bool;
}

/// One commit of a repository.
///
/// No call runs a hook, a filter, a prompt or a credential helper, and none changes HEAD, the index or a file.
pub trait Checkout: SourceTree {
    fn commit(&self) -> &CommitId;

    /// The same commit, for the project in a `folder` of the repository's.
    fn for_project(&self, folder: &RepoPath) -> Arc<dyn Checkout>;

    /// Who git takes the user to be.
    fn identity(&self) -> Option<String>;

    /// The messages on each local branch whose name starts with `prefix`: its tip's, and those that this commit lacks.
    fn branch_messages(&self, prefix: &str) -> Result<Vec<String>>;

    /// Whether the commit or the index has this file or folder.
    fn is_tracked(&self, path: &RepoPath) -> bool;

    /// Whether the working copy of a file differs from the commit's.
    fn is_modified(&self, path: &RepoPath) -> bool;

    /// Writes the commit, with `changes` in place of its own files, into an empty folder: with initialised
    /// submodules, LFS content, and a `.git` of one commit that has nothing of the real one.
    ///
    /// Returns a note for each thing that it had to leave out.
    fn export(&self, changes: &Files, into: &Dir) -> Result<Vec<String>>;

    /// `changes` as a unified diff.
    fn diff(&self, changes: &Files) -> Result<Contents>;

    /// The files that a [`diff`](Self::diff) changes, as it leaves them.
    fn apply(&self, diff: &[u8]) -> Result<Files>;

    /// Creates a branch of `commits` on top of this one. They are dated `at`, so the same run gives the same commits.
    ///
    /// A branch that has the same trees on the same base is returned as it is. Any other of that name fails with
    /// `escalate.filesystem_race`.
    fn write_branch(
        &self,
        capabilities: &Capabilities,
        name: &BranchName,
        commits: &[Commit],
        at: Timestamp,
    ) -> Result<WrittenBranch>;

    /// The same for a branch that other projects' fixes may be on already: the `commits` go on top of those.
    ///
    /// A branch that has the files of the last one is returned as it is. One that is checked out, does not come from
    /// this commit or has changed one of the files otherwise fails with `escalate.filesystem_race`.
    fn extend_branch(
        &self,
        capabilities: &Capabilities,
        name: &BranchName,
        commits: &[Commit],
        at: Timestamp,
    ) -> Result<WrittenBranch>;
}

#[derive(Debug, Clone, Default)]
pub struct Commit {
    pub message: String,
    /// Laid over the commit before it. Each file's folder must exist there.
    pub changes: Files,
    pub removed: Vec<RepoPath>,
}

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct WrittenBranch {
    pub tip: CommitId,
    pub reused: bool,
    /// Why its commits are not signed, if the user's git would sign them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unsigned: Option<String>,
}
