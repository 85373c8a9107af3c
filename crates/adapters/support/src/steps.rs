//! Runs a task's commands one after another in a jail, and reads back what each has left.

use std::fmt::Write;
use std::path::PathBuf;

use cap_std::fs::Dir;
use codegenie_ports::{JailOutcome, JailRun, MachineProgram, Session, Task, Volume};
use codegenie_types::{Error, RepoPath, Result};

use crate::jails::{self, TREE, quoted, scratch, volume_error};
use crate::shell;

/// For all logs of one task together.
const MAX_LOG_BYTES: u64 = 128 << 20;

pub struct Steps<'a> {
    pub commands: Vec<&'a str>,
    tree: Dir,
    /// The folder of the logs, as the jail sees it.
    pub folder: PathBuf,
}

impl<'a> Steps<'a> {
    /// It removes what the last task has left.
    pub fn prepare(volume: &dyn Volume, task: Task, line: &'a str) -> Result<Self> {
        let tree = volume.dir().open_dir(TREE).map_err(volume_error)?;
        jails::remove(&tree, &logs());
        tree.create_dir_all(logs()).map_err(volume_error)?;
        let commands = if task.has_steps() { shell::commands(line) } else { vec![line] };
        Ok(Self { commands, tree, folder: volume.mount_point(TREE).join(logs()) })
    }

    /// Each command writes to a file, since a jail keeps only the end of its output. One that fails stops none after it.
    /// `adapted` gives what is to run for a command, from its place too.
    pub fn script(&self, adapted: impl Fn(usize, &str) -> String) -> String {
        let logs = quoted(&self.folder.display().to_string());
        let mut script = "worst=0\n".to_owned();
        for (at, command) in self.commands.iter().enumerate() {
            _ = writeln!(script, "eval {} >{logs}/{at}.log 2>&1", quoted(&adapted(at, command)));
            _ = writeln!(script, "status=$?; echo $status >{logs}/{at}.status; [ $status = 0 ] || worst=$status");
        }
        script + "exit $worst"
    }

    /// A file with this `ending` that the command at this place has left. Its output is in `log`.
    pub fn read(&self, at: usize, ending: &str) -> Option<String> {
        let limit = MAX_LOG_BYTES / self.commands.len() as u64;
        jails::read_up_to(&self.tree, &logs().join(&format!("{at}.{ending}"))?, limit)
    }

    /// `None` if it has not come to an end.
    pub fn passed(&self, at: usize) -> Option<bool> {
        Some(self.read(at, "status")?.trim() == "0")
    }
}

fn logs() -> RepoPath {
    scratch("logs")
}

/// Why one of the plan's services did not start, if the task needs them and has failed.
pub fn lacked_service(session: &Session, task: Task, run: &JailRun) -> Option<Error> {
    let has_failed = !task.is_build() && matches!(run.outcome, JailOutcome::Completed(1..));
    let mut services = session.plan.services.iter().filter(|_| has_failed);
    services.find_map(|it| session.jail.locate(MachineProgram::Server(it.kind)).err())
}
