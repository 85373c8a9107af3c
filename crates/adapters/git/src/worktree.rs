use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use cap_std::fs::Dir;
use codegenie_ports::SourceTree;
use codegenie_types::{Error, RepoPath, Result};
use git2::Repository;

use crate::{check_size, content, failed, root, snapshot};

/// A project's files as they are on disk, whether or not they are in a repository. It reads nothing outside that.
pub struct Worktree {
    root: Dir,
    location: PathBuf,
    project: RepoPath,
    repository: OnceLock<Option<Mutex<Repository>>>,
    tracked: OnceLock<Result<Vec<RepoPath>>>,
}

impl Worktree {
    pub fn open(project: &Path) -> Result<Self> {
        let unreadable = |error| Error::caused("input.unreadable", project.display(), &error);
        let location = project.canonicalize().map_err(unreadable)?;
        let within = |root: &Path| RepoPath::default().join(location.strip_prefix(root).ok()?.to_str()?);
        let repository = root::above(&location);
        let (root, project) =
            repository.and_then(|root| Some((root, within(root)?))).unwrap_or((&location, RepoPath::default()));
        Ok(Self {
            root: Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(unreadable)?,
            project,
            location,
            repository: OnceLock::new(),
            tracked: OnceLock::new(),
        })
    }

    /// The whole repository that holds `path`, or else the folder `otherwise`.
    pub fn around(path: &Path, otherwise: &Path) -> Result<Self> {
        Self::open(root::above(path).unwrap_or(otherwise))
    }

    /// Those of `files` that differ from where HEAD left `reference`, be they committed, modified or new.
    /// Then, the files that are gone since.
    pub fn changed_since(&self, reference: &str, mut files: Vec<RepoPath>) -> Result<[Vec<RepoPath>; 2]> {
        let outside = || {
            Error::new(
                "git.not_a_repository",
                format!("{} is not in a git repository that can be opened", self.location.display()),
            )
        };
        let repository = self.repository().ok_or_else(outside)?;
        let base = snapshot::fork_point(&repository, reference)?;
        let tree = repository.find_commit(base).and_then(|commit| commit.tree()).map_err(failed)?;
        let lines = |bytes: Result<Option<Vec<u8>>>| {
            bytes.ok().flatten().map(|it| it.into_iter().filter(|byte| *byte != b'\r').collect::<Vec<_>>())
        };
        files.retain(|file| {
            lines(content::read(&repository, &tree, file.as_ref(), file))
                .is_none_or(|old| Some(old) != lines(self.read(file)))
        });
        let mut removed = content::regular_files(&tree)?;
        removed.retain(|file| !self.contains(file));
        Ok([files, removed])
    }

    fn repository(&self) -> Option<std::sync::MutexGuard<'_, Repository>> {
        let repository = self
            .repository
            .get_or_init(|| root::open_for(root::above(&self.location)?, &self.location).ok().map(Mutex::new));
        repository.as_ref().map(|it| it.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

impl SourceTree for Worktree {
    fn location(&self) -> &Path {
        &self.location
    }

    fn project(&self) -> &RepoPath {
        &self.project
    }

    fn paths(&self) -> Result<Vec<RepoPath>> {
        let mut files = Vec::new();
        let mut folders = vec![self.project.clone()];
        while let Some(folder) = folders.pop() {
            for entry in self.root.read_dir(&folder).into_iter().flatten().flatten() {
                let name = entry.file_name().into_string().ok().filter(|name| name != "node_modules" && name != ".git");
                let list = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { &mut folders } else { &mut files };
                list.extend(name.and_then(|name| folder.join(&name)));
            }
        }
        Ok(files)
    }

    fn tracked(&self) -> Result<Vec<RepoPath>> {
        let in_git = |repository: &Repository| {
            let mut files =
                BTreeSet::from_iter(content::regular_files(&repository.head().ok()?.peel_to_tree().ok()?).ok()?);
            for entry in repository.index().iter().flat_map(git2::Index::iter) {
                files.extend(str::from_utf8(&entry.path).ok().and_then(|path| RepoPath::default().join(path)));
            }
            Some(files.into_iter().filter(|file| file.below(&self.project).is_some()).collect())
        };
        let list = || self.repository().and_then(|repository| in_git(&repository)).map_or_else(|| self.paths(), Ok);
        self.tracked.get_or_init(list).clone()
    }

    fn read(&self, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let unreadable = |error| Error::caused("input.unreadable", path, &error);
        match self.root.metadata(path) {
            Ok(file) if file.is_file() => {
                check_size(path, file.len()).and_then(|()| self.root.read(path).map(Some).map_err(unreadable))
            }
            Err(error) if error.kind() != ErrorKind::NotFound => Err(unreadable(error)),
            _ => Ok(None),
        }
    }

    fn contains(&self, path: &RepoPath) -> bool {
        self.root.symlink_metadata(path).is_ok()
    }

    fn is_ignored(&self, path: &RepoPath) -> bool {
        self.repository().is_some_and(|repository| repository.is_path_ignored(path).unwrap_or(true))
    }
}
