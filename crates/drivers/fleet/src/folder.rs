//! The folder that keeps a fleet's clones, records and reports.

use std::fs::{File, TryLockError};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use codegenie::{Config, Error, internal};

use crate::job::key;
use crate::source::Location;
use crate::{Entry, Fleet, Result, html, json, unwritable};

pub struct Folder {
    path: PathBuf,
    _lock: File,
}

impl Folder {
    /// Locks it. By default it is `.codegenie/fleet`.
    pub fn open(path: Option<&Path>) -> Result<Self> {
        let usual = || internal::expect_untracked(".".as_ref()).map(|()| Path::new(".codegenie/fleet"));
        let path = path.map_or_else(usual, Ok)?;
        let open = || {
            if !path.exists() {
                std::fs::create_dir_all(path)?;
                std::fs::write(path.join(".gitignore"), "*\n")?;
            }
            Ok((path.canonicalize()?, File::options().append(true).create(true).open(path.join(".lock"))?))
        };
        let (path, lock) = open().map_err(unwritable(path))?;
        match lock.try_lock() {
            Ok(()) => Ok(Self { path, _lock: lock }),
            Err(TryLockError::Error(error)) => Err(unwritable(&path)(error)),
            Err(TryLockError::WouldBlock) => {
                Err(Error::new("run.locked", format!("another fleet holds {}/.lock", path.display()))
                    .with_hint("wait for it to end, or give another --out"))
            }
        }
    }

    pub fn json(&self) -> PathBuf {
        self.path.join("report.json")
    }

    pub fn html(&self) -> PathBuf {
        self.path.join("report.html")
    }

    pub(crate) fn clone_of(&self, location: &Location) -> PathBuf {
        self.path.join("clones").join(location.slug())
    }

    /// The project's folder on this machine.
    pub(crate) fn checkout(&self, location: &Location) -> PathBuf {
        match location {
            Location::Checkout(path) => path.clone(),
            Location::Remote(_, folder) => self.clone_of(location).join(folder).components().collect(),
        }
    }

    #[cfg(feature = "temporal")]
    pub(crate) fn record(&self, run: codegenie::WorkflowId) -> PathBuf {
        self.path.join("records").join(run.to_string())
    }

    /// Once for each piece of work, so that a branch which a maintainer has deleted does not come back.
    pub async fn push(&self, config: &Config, entry: &mut Entry) {
        let Entry { branch: Some(branch), checkout: Some(checkout), run_id: Some(run), scanned: Some(scanned), .. } =
            &*entry
        else {
            return;
        };
        let (markers, name) =
            (self.path.join("pushed"), format!("{}-{}", key(*run), branch.as_str().replace('/', "-")));
        let push = async {
            if !markers.join(&name).exists() {
                internal::git(config, checkout).push(branch, &scanned.commit).await?;
            }
            let mark = std::fs::create_dir_all(&markers).and_then(|()| std::fs::write(markers.join(&name), ""));
            mark.map_err(unwritable(&markers))
        };
        match push.await {
            Ok(()) => entry.pushed = true,
            Err(error) => entry.fail(error),
        }
    }

    pub(crate) fn publish(&self, fleet: &Fleet, is_complete: bool) -> Result<()> {
        replace(&self.json(), |out| json::write(out, fleet, is_complete))?;
        replace(&self.html(), |out| html::write(out, fleet, is_complete))
    }
}

fn replace(file: &Path, write: impl FnOnce(&mut dyn Write) -> std::io::Result<()>) -> Result<()> {
    let partial = file.with_file_name(".partial");
    let replace = || {
        let mut out = BufWriter::new(File::create(&partial)?);
        write(&mut out).and_then(|()| out.flush()).and_then(|()| std::fs::rename(&partial, file))
    };
    replace().map_err(unwritable(file))
}
