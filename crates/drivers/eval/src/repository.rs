//! A case's repository in a temporary folder. The rubric reads it with libgit2 itself, and not through the fixer's code.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use codegenie::Error;
use git2::build::CheckoutBuilder;
use git2::{BranchType, IndexAddOption, Oid, Repository, Signature, StatusOptions, Time};
use tempfile::TempDir;

use crate::Result;

/// Its HEAD is detached and it starts with no branch, so any branch is a fixer's.
pub(crate) struct Scratch {
    repository: Repository,
    base: Oid,
    project: PathBuf,
    _folder: TempDir,
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
fn failed(error: git2::Error) -> Error {
    Error::new("git.failed", format!("git: {}", error.message()))
}

impl Scratch {
    /// The files in `folder`, or else those of its `revision`.
    pub(crate) fn of(folder: &Path, revision: Option<&str>) -> Result<Self> {
        match revision {
            Some(revision) => Self::at(folder, revision),
            None => Self::new("".as_ref(), |repository| commit_folder(repository, folder)),
        }
    }

    pub(crate) fn at(source: &Path, revision: &str) -> Result<Self> {
        let (source, project) = enclosing(source).map_err(failed)?;
        Self::new(&project, |repository| {
            let commit = source.revparse_single(revision)?.peel_to_commit()?;
            let mut pack = source.packbuilder()?;
            pack.insert_tree(commit.tree_id())?;
            pack.write(&repository.path().join("objects/pack"), 0)?;
            commit_tree(repository, commit.tree_id())
        })
    }

    fn new(project: &Path, fill: impl FnOnce(&Repository) -> Result<Oid, git2::Error>) -> Result<Self> {
        let folder =
            tempfile::tempdir().map_err(|error| Error::caused("state.unwritable", "a temporary folder", &error))?;
        let build = || {
            let repository = Repository::init(folder.path())?;
            repository.config()?.set_bool("core.autocrlf", false)?;
            repository.config()?.set_str("core.excludesFile", "/dev/null")?;
            let base = fill(&Repository::open(folder.path())?)?;
            repository.set_head_detached(base)?;
            repository.checkout_head(Some(CheckoutBuilder::new().force()))?;
            Ok((repository, base))
        };
        let (repository, base) = build().map_err(failed)?;
        Ok(Self { repository, base, project: folder.path().join(project), _folder: folder })
    }

    /// The project's folder.
    pub(crate) fn path(&self) -> &Path {
        &self.project
    }

    /// A file, by its path from the repository's root.
    pub(crate) fn read(&self, file: &Path) -> Option<String> {
        std::fs::read_to_string(self.repository.workdir()?.join(file)).ok()
    }

    pub(crate) fn branches(&self) -> Result<Vec<String>> {
        let branches = self.repository.branches(Some(BranchType::Local)).map_err(failed)?;
        branches
            .map(|it| Ok(String::from_utf8_lossy(it?.0.name_bytes()?).into()))
            .collect::<Result<_, _>>()
            .map_err(failed)
    }

    /// Whether HEAD, the index and the files are as they were.
    pub(crate) fn is_untouched(&self) -> Result<bool> {
        let changes = self.repository.statuses(Some(StatusOptions::new().include_untracked(true))).map_err(failed)?;
        Ok(changes.is_empty() && self.repository.refname_to_id("HEAD").map_err(failed)? == self.base)
    }

    /// The files that a branch changes, and how many lines it adds and removes.
    pub(crate) fn diff(&self, branch: &str) -> Result<(Vec<PathBuf>, usize)> {
        let diff = || {
            let old = self.repository.find_commit(self.base)?;
            let new = self.repository.revparse_single(branch)?;
            let diff = self.repository.diff_tree_to_tree(Some(&old.tree()?), Some(&new.peel_to_tree()?), None)?;
            let files = diff.deltas().filter_map(|it| it.new_file().path().map(Into::into));
            let stats = diff.stats()?;
            Ok((files.collect(), stats.insertions() + stats.deletions()))
        };
        diff().map_err(failed)
    }
}

pub(crate) fn expect_revision(folder: &Path, revision: &str) -> Result<()> {
    enclosing(folder).and_then(|(it, _)| it.revparse_single(revision)?.peel_to_commit().map(drop)).map_err(failed)
}

/// The repository that holds a folder, and the folder's path in it.
fn enclosing(folder: &Path) -> Result<(Repository, PathBuf), git2::Error> {
    let repository = Repository::discover(folder)?;
    let within = || Some(folder.canonicalize().ok()?.strip_prefix(repository.workdir()?).ok()?.to_owned());
    let within = within().unwrap_or_default();
    Ok((repository, within))
}

/// What git tracks of the folder, and whatever else it does not ignore.
fn commit_folder(repository: &Repository, folder: &Path) -> Result<Oid, git2::Error> {
    repository.set_workdir(folder, false)?;
    repository.add_ignore_rule("node_modules/\n.codegenie/")?;
    let mut index = repository.index()?;
    let outer = enclosing(folder).ok().filter(|(outer, within)| outer.is_path_ignored(within.join("a")) == Ok(false));
    let mut is_skipped = |file: &Path, _: &[u8]| {
        outer.iter().any(|(outer, within)| outer.is_path_ignored(within.join(file)) == Ok(true)).into()
    };
    index.add_all(["*"], IndexAddOption::DEFAULT, Some(&mut is_skipped))?;
    if let Some((outer, within)) = &outer {
        for entry in outer.index()?.iter() {
            let file = Path::new(OsStr::from_bytes(&entry.path)).strip_prefix(within).ok();
            file.filter(|file| folder.join(file).is_file()).map(|file| index.add_path(file)).transpose()?;
        }
    }
    commit_tree(repository, index.write_tree()?)
}

fn commit_tree(repository: &Repository, tree: Oid) -> Result<Oid, git2::Error> {
    let author = Signature::new("codegenie", "codegenie@localhost", &Time::new(0, 0))?;
    repository.commit(None, &author, &author, "The case", &repository.find_tree(tree)?, &[])
}
