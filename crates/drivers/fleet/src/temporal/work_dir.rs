//! The clone that one activity works in.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie::internal::{self};
use codegenie::{CommitId, Config, Error};

use crate::source::Location;
use crate::steps::Steps;
use crate::{Result, unwritable};

/// Where one activity works. Each has one place for each repository, so that its next attempt clears what a kill has left.
pub(super) struct WorkDir<'a> {
    pub config: &'a Config,
    pub folder: PathBuf,
    pub project: PathBuf,
    _lock: File,
}

impl<'a> WorkDir<'a> {
    pub(super) async fn prepare(steps: &'a Steps, location: &Location, commit: Option<&CommitId>) -> Result<Self> {
        let config = &steps.config;
        let places = steps.config.cache_folder().join("fleet");
        let places =
            std::fs::create_dir_all(&places).and_then(|()| places.canonicalize()).map_err(unwritable(&places))?;
        let folder = places.join(location.slug() + if commit.is_some() { "-fix" } else { "-scan" });
        let mut work_dir =
            Self { config, project: PathBuf::new(), _lock: lock(&folder.with_extension("lock")).await?, folder };
        _ = std::fs::remove_dir_all(&work_dir.folder);

        let ((url, within), own_author) = match location {
            Location::Remote(url, within) => ((url.clone(), within.clone()), None),
            Location::Checkout(path) => {
                let git = internal::git(config, path);
                let hint = |error: Error| error.with_hint("a worker must be able to clone it: list its URL instead");
                let (root, within) = git.locate().map_err(hint)?;
                ((root.display().to_string(), within), git.identity(true).await)
            }
        };
        work_dir.project = steps.fetch((&url, &within), commit, &work_dir.folder.join("clone")).await?;
        if let Some(author) = own_author.as_ref().or(steps.job.author.as_ref()).filter(|_| commit.is_some()) {
            internal::git(config, &work_dir.project).set_identity(author).await?;
        }
        Ok(work_dir)
    }
}

impl Drop for WorkDir<'_> {
    fn drop(&mut self) {
        self.config.clear_cache_of(&self.project);
        _ = std::fs::remove_dir_all(&self.folder);
    }
}

/// An attempt that Temporal has given up on may still hold it for a moment.
async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(unwritable(path))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(unwritable(path)(error)),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}
