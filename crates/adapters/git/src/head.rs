//! One commit of a repository.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cap_std::fs::Dir;
use codegenie_ports::{Checkout, Commit, Comparison, GitOps, SourceTree, WrittenBranch};
use codegenie_types::{BranchName, Capabilities, CommitId, Contents, Error, Files, RepoPath, Result};
use git2::{ErrorCode, Oid, Patch, Repository, Tree};

use crate::author::Author;
use crate::{branch, content, export, failed, root, snapshot};

/// Far more than a fix takes. A branch from another line of history would go on to its root.
const MAX_COMMITS: usize = 1000;

#[derive(Default)]
pub struct Libgit2 {
    /// The user's variables, which may say who makes a commit and how it is signed.
    pub env: BTreeMap<String, String>,
}

impl GitOps for Libgit2 {
    fn open(&self, project: &Path) -> Result<Arc<dyn Checkout>> {
        Ok(Arc::new(Head::open(project, &self.env)?))
    }

    fn open_at(&self, project: &Path, commit: &CommitId) -> Result<Arc<dyn Checkout>> {
        let head = Head::open(project, &self.env)?;
        let base = commit.to_string().parse().map_err(failed)?;
        if !branch::is_reachable(&head.repository(), base) {
            return Err(Error::new("git.base_gone", format!("the run began at the commit {commit}, which is gone"))
                .with_hint("its history was rewritten or its branch deleted, so start a new run"));
        }
        Ok(Arc::new(head.at(base)?))
    }

    fn compare(&self, project: &Path, base: Option<&str>) -> Result<Comparison> {
        let head = Head::open(project, &self.env)?;
        let repository = head.repository();
        let root = Dir::open_ambient_dir(&head.workdir, cap_std::ambient_authority())
            .map_err(|error| Error::caused("input.unreadable", head.workdir.display(), &error))?;
        let after = snapshot::take(&repository, &root, &repository.find_commit(head.base).map_err(failed)?)?;
        let base = base.or_else(|| snapshot::default_branch(&repository)).or((after != head.base).then_some("HEAD"));
        let base = base.ok_or_else(|| {
            Error::new("check.no_base", "all is committed, and there is no default branch to compare it with")
                .with_hint("name a branch or a commit with --base; a shallow clone has to fetch it first")
        })?;
        let before = snapshot::fork_point(&repository, base)?;
        let is_from_fork_point = repository.merge_base(head.base, before).is_ok();
        let changed = snapshot::changed(&repository, before, after)?;
        Ok(Comparison {
            base: base.to_owned(),
            is_from_fork_point,
            before: Arc::new(head.at(before)?),
            after: Arc::new(head.at(after)?),
            changed,
        })
    }
}

pub(crate) fn unsupported(project: &Path, what: &str) -> Error {
    Error::new("git.unsupported_format", format!("{} uses {what}, which libgit2 cannot open", project.display()))
}

#[derive(Clone)]
pub(crate) struct Head {
    repository: Arc<Mutex<Repository>>,
    env: BTreeMap<String, String>,
    workdir: PathBuf,
    location: PathBuf,
    project: RepoPath,
    base: Oid,
    commit: CommitId,
    tracked: OnceLock<Result<Vec<RepoPath>>>,
}

impl Head {
    fn open(project: &Path, env: &BTreeMap<String, String>) -> Result<Self> {
        let shown = project.display();
        let not_a_repository = |why: &str| Error::new("git.not_a_repository", format!("{shown} {why}"));
        let location = project.canonicalize().ok().filter(|path| path.is_dir());
        let location = location.ok_or_else(|| not_a_repository("is not a folder"))?;
        let outside = || {
            not_a_repository("is not in a git repository")
                .with_hint("codegenie works from a commit: run `git init`, then commit the project")
        };
        let repository = root::open_for(root::above(&location).ok_or_else(outside)?, &location).map_err(|error| {
            match error.message() {
                _ if error.code() == ErrorCode::NotFound => outside(),
                _ if error.code() == ErrorCode::Owner => {
                    Error::new("git.other_owner", format!("{shown} is within a repository of another owner's"))
                        .with_hint("if you trust that, add its path to `safe.directory` in your git configuration")
                }
                why if why.contains("sha256") || why.contains("objectformat") => {
                    unsupported(project, "SHA-256 objects")
                }
                why if why.contains("refstorage") => unsupported(project, "the reftable format"),
                _ => failed(error),
            }
        })?;
        let workdir = repository.workdir().and_then(|workdir| workdir.canonicalize().ok());
        let relative = workdir.as_ref().and_then(|workdir| location.strip_prefix(workdir).ok()?.to_str());
        let (Some(project), Some(workdir)) = (relative.and_then(|it| RepoPath::default().join(it)), workdir) else {
            return Err(not_a_repository("is not in a git working tree"));
        };
        let base = repository.head().and_then(|head| head.peel_to_commit()).map_err(|error| match error.code() {
            ErrorCode::UnbornBranch => Error::new("git.no_commit", format!("{shown} has no commit yet"))
                .with_hint("codegenie works from HEAD: commit the manifest and the lockfile"),
            _ => failed(error),
        });
        let base = base?.id();
        let commit = base.to_string().parse()?;
        Ok(Self {
            repository: Arc::new(Mutex::new(repository)),
            env: env.clone(),
            workdir,
            location,
            project,
            base,
            commit,
            tracked: OnceLock::new(),
        })
    }

    fn at(&self, commit: Oid) -> Result<Self> {
        Ok(Self { base: commit, commit: commit.to_string().parse()?, tracked: OnceLock::new(), ..self.clone() })
    }

    fn repository(&self) -> MutexGuard<'_, Repository> {
        self.repository.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn tree<'r>(&self, repository: &'r Repository) -> Result<Tree<'r>> {
        repository.find_commit(self.base).and_then(|commit| commit.tree()).map_err(failed)
    }
}

impl SourceTree for Head {
    fn location(&self) -> &Path {
        &self.location
    }

    fn project(&self) -> &RepoPath {
        &self.project
    }

    fn paths(&self) -> Result<Vec<RepoPath>> {
        let repository = self.repository();
        let mut paths = Vec::new();
        content::list(&repository, &self.tree(&repository)?, &RepoPath::default(), &mut paths)?;
        Ok(paths)
    }

    fn tracked(&self) -> Result<Vec<RepoPath>> {
        let list = || {
            let mut files = content::regular_files(&self.tree(&self.repository())?)?;
            files.retain(|file| file.below(&self.project).is_some());
            Ok(files)
        };
        self.tracked.get_or_init(list).clone()
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let repository = self.repository();
        content::read(&repository, &self.tree(&repository)?, path.as_ref(), path)
    }

    fn contains(&self, path: &RepoPath) -> bool {
        self.tree(&self.repository()).is_ok_and(|tree| tree.get_path(path.as_ref()).is_ok())
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        self.repository().is_path_ignored(path).unwrap_or(true)
    }
}

impl Checkout for Head {
    fn commit(&self) -> &CommitId {
        &self.commit
    }

    fn for_project(&self, folder: &RepoPath) -> Arc<dyn Checkout> {
        let location = if folder.is_root() { self.workdir.clone() } else { self.workdir.join(folder) };
        Arc::new(Self { project: folder.clone(), location, tracked: OnceLock::new(), ..self.clone() })
    }

    fn identity(&self) -> Option<String> {
        let (name, email) = Author { repository: &self.repository(), env: &self.env }.identity("AUTHOR")?;
        Some(format!("{name} <{email}>"))
    }

    fn branch_messages(&self, prefix: &str) -> Result<Vec<String>> {
        let repository = self.repository();
        let branches = repository.references_glob(&format!("refs/heads/{prefix}*")).map_err(failed)?;
        let tips = branches.flatten().filter_map(|branch| branch.peel_to_commit().ok());
        let is_new =
            |it: &git2::Commit| it.id() != self.base && repository.graph_descendant_of(self.base, it.id()) != Ok(true);
        let own = |tip| {
            std::iter::successors(Some(tip), |it: &git2::Commit| it.parent(0).ok().filter(is_new)).take(MAX_COMMITS)
        };
        Ok(tips.flat_map(own).map(|it| String::from_utf8_lossy(it.message_bytes()).into_owned()).collect())
    }

    fn is_tracked(&self, path: &RepoPath) -> bool {
        let is_within = |file: &[u8]| {
            let (start, rest) = file.split_at_checked(path.as_str().len()).unwrap_or_default();
            start.eq_ignore_ascii_case(path.as_str().as_bytes()) && matches!(rest.first(), None | Some(b'/'))
        };
        self.contains(path)
            || self.repository().index().is_ok_and(|index| index.iter().any(|entry| is_within(&entry.path)))
    }

    fn is_modified(&self, path: &RepoPath) -> bool {
        let file = self.workdir.join(path);
        // A file that is absent may only be outside a sparse checkout.
        let Some(working) = file.is_file().then(|| std::fs::read(file).ok()).flatten() else { return false };
        let without_cr = |bytes: Vec<u8>| bytes.into_iter().filter(|byte| *byte != b'\r');
        self.read(path).ok().flatten().is_none_or(|committed| !without_cr(committed).eq(without_cr(working)))
    }

    fn export(&self, changes: &Files, into: &Dir) -> Result<Vec<String>> {
        let repository = self.repository();
        export::export(&repository, &repository.find_commit(self.base).map_err(failed)?, changes, into)
    }

    fn diff(&self, changes: &Files) -> Result<Contents> {
        let mut diff = Vec::new();
        for (path, new) in changes {
            let old = self.read(path)?;
            let name = Some(path.as_ref());
            let patch = Patch::from_buffers(old.as_deref().unwrap_or_default(), name, new.as_bytes(), name, None);
            let patch = patch.and_then(|mut patch| patch.to_buf()).map_err(failed)?;
            if old.is_some() {
                diff.extend(&*patch);
            } else {
                let header = format!("diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n");
                let lines = patch.split_inclusive(|byte| *byte == b'\n');
                diff.extend(
                    header.as_bytes().iter().chain(lines.skip_while(|line| !line.starts_with(b"+++ ")).flatten()),
                );
            }
        }
        Ok(diff.into())
    }

    fn apply(&self, diff: &[u8]) -> Result<Files> {
        let repository = self.repository();
        let diff = git2::Diff::from_buffer(diff).map_err(failed)?;
        let patched = repository.apply_to_tree(&self.tree(&repository)?, &diff, None).map_err(failed)?;
        let file = |delta: git2::DiffDelta| {
            let path = delta.new_file().path()?;
            let blob = repository.find_blob(patched.get_path(path, 0)?.id).ok()?;
            Some((RepoPath::default().join(path.to_str()?)?, blob.content().to_vec().into()))
        };
        Ok(diff.deltas().filter_map(file).collect())
    }

    fn write_branch(
        &self,
        capabilities: &Capabilities,
        name: &BranchName,
        commits: &[Commit],
        at: jiff::Timestamp,
    ) -> Result<WrittenBranch> {
        capabilities.demand_branch()?;
        branch::write(
            &Author { repository: &self.repository(), env: &self.env },
            self.base,
            name,
            commits,
            git2::Time::new(at.as_second(), 0),
        )
    }

    fn extend_branch(
        &self,
        capabilities: &Capabilities,
        name: &BranchName,
        commits: &[Commit],
        at: jiff::Timestamp,
    ) -> Result<WrittenBranch> {
        capabilities.demand_branch()?;
        branch::extend(
            &Author { repository: &self.repository(), env: &self.env },
            self.base,
            name,
            commits,
            git2::Time::new(at.as_second(), 0),
        )
    }
}
