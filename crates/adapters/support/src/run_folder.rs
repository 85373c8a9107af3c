//! A folder for what a run builds. It is on disk, and all of the run's candidates share it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_ports::{JailOutcome, JailRun};
use codegenie_types::Result;

use crate::cache;

const INTERVAL: Duration = Duration::from_secs(2);

/// It is removed when it is dropped.
pub struct RunFolder {
    folder: tempfile::TempDir,
    /// Tells other runs that it is in use.
    _lock: File,
}

impl RunFolder {
    /// In `parent`, from which it removes any that a killed run has left.
    pub fn create(parent: &Path) -> Result<Self> {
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

    /// One below the locked folder, since a command may lock or remove what it is given.
    pub fn path(&self) -> PathBuf {
        self.folder.path().join("target")
    }

    /// Lets a `command` that writes there go on for as long as it holds at most so many bytes.
    pub async fn watch(&self, command: impl Future<Output = Result<JailRun>>, quota: u64) -> Result<JailRun> {
        let run = tokio::select! {
            run = command => run,
            () = self.outgrows(quota) => Ok(JailRun { outcome: JailOutcome::DiskQuotaExceeded, output: String::new() }),
        };
        let is_sound = run.as_ref().is_ok_and(JailRun::succeeded) || self.folder.path().exists();
        if is_sound { run } else { Err(cache::deleted(self.folder.path())) }
    }

    async fn outgrows(&self, quota: u64) {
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
