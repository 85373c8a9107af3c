//! A project with its crates at hand, in the jail that compiles and tests.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_ports::{
    AllowedHost, Finished, Installation, JailOutcome, JailRun, JailSpec, Manual, StepRun, Task, TaskRun, Volume,
    Workplace,
};
use codegenie_support::changelog::{MAX_DOCUMENT_BYTES, changelogs};
use codegenie_support::jails::{self, TREE, scratch, volume_error};
use codegenie_support::{Steps, lacked_service};
use codegenie_types::{Error, RepoPath, Result};

use super::log::{self, Log};
use super::runner::Runner;
use crate::project::Lockfile;

const CHORES: [&str; 5] = ["cargo fmt", "cargo clippy", "cargo doc", "cargo check", "cargo build"];

pub(super) struct InstalledTree {
    pub runner: Arc<Runner>,
    pub volume: Box<dyn Volume>,
    /// The folder that they are unpacked in.
    pub crates: PathBuf,
    pub lockfile: RepoPath,
    pub lock: Lockfile,
    pub packages: Vec<Pin>,
    pub notes: Vec<String>,
}

#[async_trait]
impl Installation for InstalledTree {
    fn packages(&self) -> &[Pin] {
        &self.packages
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn manual(&self, key: &str) -> Manual {
        let read = || {
            let (id, _) = self.lock.keys().into_iter().find(|(_, own)| own == key)?;
            let crates = Dir::open_ambient_dir(&self.crates, cap_std::ambient_authority()).ok()?;
            let folder = RepoPath::default().join(&format!("{}-{}", id.name, id.version))?;
            let manifest = jails::read_up_to(&crates, &folder.child("Cargo.toml"), MAX_DOCUMENT_BYTES)?;
            let manifest: toml_edit::DocumentMut = manifest.parse().ok()?;
            let library = manifest.get("lib").and_then(|lib| lib.get("name")?.as_str());
            Some(Manual {
                documents: changelogs(&crates, &folder),
                import_names: library.map(Into::into).into_iter().collect(),
            })
        };
        read().unwrap_or_default()
    }

    async fn run(&self, task: Task, line: &str, watched: &[String], timeout: Duration) -> Result<TaskRun> {
        let (session, steps) = (&self.runner.session, Steps::prepare(&*self.volume, task, line)?);
        let script =
            steps.script(|_, command| if task == Task::TestsStepByStep { to_the_end(command) } else { command.into() });
        let services = if task.is_build() { Vec::new() } else { session.plan.services.clone() };
        let mut run = self.watch(JailSpec { services, timeout, ..self.spec(&script).await? }).await?;

        let commands = &steps.commands;
        let logs: Vec<_> =
            (0..commands.len()).filter_map(|at| steps.read(at, "log")).map(|it| Log::parse(&it)).collect();
        let step = |(at, (command, log)): (usize, (&&str, &Log))| {
            Some(StepRun {
                line: (*command).to_owned(),
                folder: String::new(),
                is_chore: !task.is_build() && (log.has_no_tests() || CHORES.iter().any(|it| command.starts_with(it))),
                passed: steps.passed(at)?,
                passed_tests: log.passed.clone(),
                failed_tests: log.failed.clone(),
                output: log.output.clone(),
            })
        };
        let steps = commands.iter().zip(&logs).enumerate().map_while(step).filter(|_| task.has_steps()).collect();
        run.output.extend(logs.iter().map(|log| log.output.as_str()));

        let with_tests = || logs.iter().filter(|log| !log.has_no_tests());
        let keys = self.lock.keys();
        let compiled = keys.iter().filter(|(id, _)| with_tests().any(|log| log.mentions(&id.name, &id.version)));
        let lacked = lacked_service(session, task, &run);
        Ok(TaskRun {
            loaded: compiled.map(|(_, key)| key).filter(|key| watched.contains(key)).cloned().collect(),
            read_source: with_tests().any(Log::ran_cargo),
            steps,
            finished: Finished {
                cause: lacked.as_ref().map(Error::to_string).or(log::cause(&run.output).filter(|_| !run.succeeded())),
                remedy: lacked.as_ref().and_then(Error::hint).map(str::to_owned).or_else(|| self.outdated(&run)),
                run,
            },
        })
    }

    /// It compiles from nothing, since what is in the usual folder goes into the later checks.
    async fn workplace(&self) -> Result<Workplace<'_>> {
        let services = self.runner.session.plan.services.clone();
        let mut spec = JailSpec { services, cache: None, ..self.spec("").await? };
        let target = self.volume.mount_point(TREE).join(scratch("target"));
        spec.env.insert("CARGO_TARGET_DIR".into(), target.display().to_string());
        spec.env.remove("CARGO_TERM_VERBOSE");
        Ok(Workplace { volume: &*self.volume, spec })
    }

    fn files(&self) -> Result<Dir> {
        self.volume.dir().open_dir(TREE).map_err(volume_error)
    }

    /// By a wrong checksum in the lockfile, which stops Cargo at once, and leaves what is compiled for the next candidate.
    fn break_packages(&self, keys: &[String]) -> Result<()> {
        let mut lock = self.lock.clone();
        for (id, _) in self.lock.keys().into_iter().filter(|(_, key)| keys.contains(key)) {
            lock.packages.entry(id.clone()).or_default().checksum = Some("0".repeat(64));
        }
        jails::write(&self.files()?, &self.lockfile, lock.render())
    }
}

impl InstalledTree {
    /// The user's variables beat the plan's, and those that Cargo must have beat both.
    async fn spec(&self, script: &str) -> Result<JailSpec> {
        let Runner { session, rust, .. } = &*self.runner;
        let target = self.runner.target().await?.path();
        let mut spec = self.runner.jail(rust, TREE, script);
        spec.hosts.extend(session.openings.ports.iter().copied().map(AllowedHost::loopback));
        spec.toolchain.read_only.extend(Some(self.crates.clone()).filter(|folder| folder.is_dir()));
        spec.env.insert("CARGO_INCREMENTAL".into(), "0".into());
        spec.env.extend(session.plan.env.clone().into_iter().chain(session.openings.env.clone()));
        let own = [
            ("CARGO_HOME", &*self.volume.mount_point(TREE).join(scratch("home")).display().to_string()),
            ("CARGO_TARGET_DIR", &target.display().to_string()),
            ("CARGO_NET_OFFLINE", "true"),
            ("CARGO_TERM_COLOR", "never"),
            // It then names the crates that it has compiled before, too.
            ("CARGO_TERM_VERBOSE", "true"),
            ("CARGO_TERM_QUIET", "false"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
        spec.env.extend(own);
        Ok(JailSpec { cache: Some(target), ..spec })
    }

    /// What to do if a locked crate did not compile, as some old ones do not with a later Rust.
    fn outdated(&self, run: &JailRun) -> Option<String> {
        let name = log::uncompiled(&run.output).filter(|_| matches!(run.outcome, JailOutcome::Completed(1..)))?;
        let pin = self.packages.iter().find(|pin| pin.name.as_str() == name)?;
        let rust = &self.runner.rust.version;
        Some(format!("{pin} does not compile with Rust {rust}: try `cargo update --package {pin}`, and commit that"))
    }

    /// Runs it for as long as the target folder is within the limit.
    async fn watch(&self, spec: JailSpec) -> Result<JailRun> {
        let target = self.runner.target().await?;
        self.runner.unless_deleted(target.watch(self.volume.run(spec), self.runner.session.limits.disk).await?)
    }
}

/// The command, so that a failing test does not keep the others from running.
fn to_the_end(command: &str) -> String {
    let runner = ["cargo test", "cargo nextest run"].into_iter().find(|it| command.contains(it));
    match runner.filter(|_| !command.contains("fail-fast")) {
        Some(runner) => command.replace(runner, &format!("{runner} --no-fail-fast")),
        None => command.to_owned(),
    }
}
