use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use codegenie_ports::SourceTree;
use codegenie_types::{Error, RepoPath, Result};

use crate::check_size;

/// A project's files as they are on disk, whether or not they are in a repository. It reads nothing outside that.
pub struct Worktree {
    root: Dir,
    location: PathBuf,
    project: RepoPath,
}

impl Worktree {
    pub fn open(project: &Path) -> Result<Self> {
        let unreadable = |error| Error::caused("input.unreadable", project.display(), &error);
        let location = project.canonicalize().map_err(unreadable)?;
        let within = |root: &Path| RepoPath::default().join(location.strip_prefix(root).ok()?.to_str()?);
        let repository = location.ancestors().find(|folder| folder.join(".git").exists());
        let (root, project) =
            repository.and_then(|root| Some((root, within(root)?))).unwrap_or((&location, RepoPath::default()));
        Ok(Self {
            root: Dir::open_ambient_dir(root, cap_std::ambient_authority()).map_err(unreadable)?,
            project,
            location,
        })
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
        let (mut files, mut folders) = (Vec::new(), vec![self.project.clone()]);
        while let Some(folder) = folders.pop() {
            for entry in self.root.read_dir(&folder).into_iter().flatten().flatten() {
                let name = entry.file_name().into_string().ok().filter(|name| name != "node_modules" && name != ".git");
                let list = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { &mut folders } else { &mut files };
                list.extend(name.and_then(|name| folder.join(&name)));
            }
        }
        Ok(files)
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
}
