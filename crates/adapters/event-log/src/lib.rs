//! A project's `.codegenie/` folder: its lock, its runs, and the chained stream that spans them.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod chain;

use std::fs::{File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use cap_std::fs::{Dir, OpenOptions};
use codegenie_ports::{EventLog, RunLog, STATE_DIR};
use codegenie_types::{Error, Event, Result, SCHEMA_VERSION, WorkflowId};
use jiff::Timestamp;
use serde::Serialize;

use crate::chain::Chain;

const STREAM: &str = "events.jsonl";

/// Keeps events as JSON lines.
pub struct JsonLines;

impl EventLog for JsonLines {
    fn begin(&self, project: &Path, run: WorkflowId) -> Result<Arc<dyn RunLog>> {
        let path = project.canonicalize().map_err(|error| unwritable(project, &error))?.join(STATE_DIR);
        if path.is_symlink() {
            return Err(Error::new("state.symlink", format!("{} is a symbolic link", path.display()))
                .with_hint("remove it: records that someone else supplied cannot be trusted"));
        }
        let failed = |error| unwritable(&path, &error);
        std::fs::create_dir_all(&path).map_err(failed)?;
        let state = Dir::open_ambient_dir(&path, cap_std::ambient_authority()).map_err(failed)?;
        let lock = append_to(&state, ".lock").map_err(failed)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::new("run.locked", format!("another run holds {}/.lock", path.display()))
                .with_hint("wait for it to end"),
            TryLockError::Error(error) => failed(error),
        })?;

        let folder = format!("runs/{run}");
        let open = || {
            state.write(".gitignore", "*\n")?;
            state.create_dir_all("runs")?;
            state.create_dir(&folder)?;
            let dir = state.open_dir(&folder)?;
            let chain = Chain::open(append_to(&state, STREAM)?, &path.join(STREAM))?;
            Ok(Run {
                id: run,
                own: append_to(&dir, STREAM)?,
                chain: Mutex::new(chain),
                path: path.join(&folder),
                dir,
                lock,
            })
        };
        Ok(Arc::new(open().map_err(failed)?))
    }
}

fn append_to(dir: &Dir, name: &str) -> io::Result<File> {
    Ok(dir.open_with(name, OpenOptions::new().read(true).append(true).create(true))?.into_std())
}

fn unwritable(path: &Path, error: &io::Error) -> Error {
    Error::caused("state.unwritable", format!("could not write to {}", path.display()), error)
}

struct Run {
    id: WorkflowId,
    path: PathBuf,
    dir: Dir,
    own: File,
    /// An error if it did not verify.
    chain: Mutex<Result<Chain>>,
    lock: File,
}

#[derive(Serialize)]
struct Line<'a> {
    #[serde(flatten)]
    event: &'a Event,
    schema_version: u32,
    workflow_id: WorkflowId,
    at: Timestamp,
}

impl RunLog for Run {
    fn emit(&self, event: &Event) -> Result<()> {
        let line = Line { event, schema_version: SCHEMA_VERSION, workflow_id: self.id, at: Timestamp::now() };
        let failed = |error| unwritable(&self.path, &error);
        let record = serde_json::to_value(line).map_err(|error| failed(error.into()))?;
        if event.spans_runs() {
            let mut chain = self.chain.lock().unwrap_or_else(PoisonError::into_inner);
            chain.as_mut().map_err(|broken| broken.clone())?.append(record).map_err(failed)
        } else {
            (&self.own).write_all(format!("{record}\n").as_bytes()).map_err(failed)
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    fn attach(&self, name: &str, contents: &str) -> Result<()> {
        let partial = format!("{name}.partial");
        let write = self.dir.write(&partial, contents).and_then(|()| self.dir.rename(&partial, &self.dir, name));
        write.map_err(|error| unwritable(&self.path(name), &error))
    }
}

impl Drop for Run {
    /// Closing is not enough: a child that another thread has forked holds a copy of the descriptor until its exec.
    fn drop(&mut self) {
        _ = self.lock.unlock();
    }
}
