//! The folder that a run compiles into. It is on disk, and all of the run's candidates share it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_support::cache;
use codegenie_types::Result;

const INTERVAL: Duration = Duration::from_secs(2);

/// It is removed when it is dropped.
pub(super) struct Target {
    folder: tempfile::TempDir,
    /// Tells other runs that it is in use.
    _lock: File,
}

impl Target {
    /// In `parent`, from which it removes any that a killed run has left.
    pub(super) fn create(parent: &Path) -> Result<Self> {
        let create = || {
            std::fs::create_dir_all(parent)?;
            let turn = File::open(parent)?;
            turn.lock()?;
            for left in parent.read_dir()?.flatten().map(|entry| entry.path()) {
                if File::open(&left).is_ok_and(|folder| folder.try_lock().is_ok()) {
                    _ = std::fs::remove_dir_all(left);
                }
            }
            let folder = tempfile::Builder::new().prefix("run-").tempdir_in(parent)?;
            std::fs::create_dir(folder.path().join("target"))?;
            let lock = File::open(folder.path())?;
            lock.lock().map(|()| Self { folder, _lock: lock })
        };
        create().map_err(|error| cache::unwritable(parent, &error))
    }

    /// One below the locked folder, since Cargo and the tests may lock or remove what they are given.
    pub(super) fn path(&self) -> PathBuf {
        self.folder.path().join("target")
    }

    /// Ends once it holds more than so many bytes.
    pub(super) async fn outgrows(&self, quota: u64) {
        loop {
            tokio::time::sleep(INTERVAL).await;
            let path = self.path();
            if tokio::task::spawn_blocking(move || size(path)).await.is_ok_and(|size| size > quota) {
                return;
            }
        }
    }
}

/// It follows no link.
fn size(top: PathBuf) -> u64 {
    let (mut bytes, mut folders) = (0, vec![top]);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            bytes += file.len().max(4096);
            folders.extend(file.is_dir().then(|| entry.path()));
        }
    }
    bytes
}
