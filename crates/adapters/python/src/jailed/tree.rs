//! A project with its virtual environment, in the jail that tests.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_ports::{
    AllowedHost, Finished, Installation, JailRun, JailSpec, Manual, StepRun, Task, TaskRun, Volume, Workplace,
};
use codegenie_support::jails::{self, TREE, quoted, scratch, volume_error};
use codegenie_support::{Steps, lacked_service};
use codegenie_types::{Error, Result, text};
use serde::Deserialize;
use serde_json::json;

use super::on_disk::Environment;
use super::runner::Runner;

const KEPT_LINES: usize = 400;
const IMPORT_TIME: Duration = Duration::from_mins(2);

pub(super) struct InstalledTree {
    runner: Arc<Runner>,
    volume: Box<dyn Volume>,
    environment: Environment,
    notes: Vec<String>,
    /// Whether the watched packages are to fail whatever imports them.
    is_broken: AtomicBool,
}

/// A line that `watch.py` has written.
#[derive(Deserialize, PartialEq, Eq)]
#[serde(rename_all = "snake_case")]
enum Seen {
    Loaded(String),
    Source(String),
    Passed(String),
    Failed(String),
}

#[async_trait]
impl Installation for InstalledTree {
    fn packages(&self) -> &[Pin] {
        &self.environment.packages
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn manual(&self, key: &str) -> Manual {
        let Ok(tree) = self.files() else { return Manual::default() };
        let documents = Vec::from_iter(self.environment.changelog(&tree, key));
        Manual { documents, import_names: self.environment.modules(&tree, key) }
    }

    async fn run(&self, task: Task, line: &str, watched: &[String], timeout: Duration) -> Result<TaskRun> {
        let (session, steps, tree) = (&self.runner.session, Steps::prepare(&*self.volume, task, line)?, self.files()?);
        let modules =
            watched.iter().flat_map(|key| self.environment.modules(&tree, key).into_iter().map(move |it| (it, key)));
        let is_broken = self.is_broken.load(Ordering::Relaxed);
        let orders = json!({
            "modules": modules.collect::<BTreeMap<_, _>>(), "is_broken": is_broken, "root": self.volume.mount_point(TREE),
        });
        jails::write(&tree, &scratch("logs").child("orders.json"), orders.to_string())?;

        let options = match task {
            Task::TestsStepByStep => "--continue-on-collection-errors --maxfail=0",
            _ if is_broken => "--maxfail=1",
            _ => "",
        };
        let script = steps.script(|at, command| {
            let record = quoted(&steps.folder.join(format!("{at}.seen")).display().to_string());
            format!("export CODEGENIE_SEEN={record}\n{command}")
        });
        let script = format!("export PYTEST_ADDOPTS=\"$PYTEST_ADDOPTS -p codegenie_watch {options}\"\n{script}");
        let services = if task.is_build() { Vec::new() } else { session.plan.services.clone() };
        let mut run = self.in_jail(JailSpec { services, timeout, ..self.spec(&script).await? }).await?;

        let (mut ended, mut seen) = (Vec::new(), Vec::new());
        for (at, command) in steps.commands.iter().enumerate() {
            let output = text::last_lines(&steps.read(at, "log").unwrap_or_default(), KEPT_LINES);
            run.output.extend([&output, "\n"]);
            let own = steps.read(at, "seen").unwrap_or_default();
            let own: Vec<Seen> = own.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
            ended.extend(
                steps.passed(at).filter(|_| task.has_steps()).map(|passed| step(task, command, passed, &own, output)),
            );
            seen.extend(own);
        }
        let lacked = lacked_service(session, task, &run);
        let cause = cause(&seen, &run.output).filter(|_| !run.succeeded());
        let has_tests = seen.iter().any(|it| matches!(it, Seen::Passed(_) | Seen::Failed(_)));
        // The test runner imports packages of its own.
        let ran_none = !has_tests && run.output.lines().any(|line| line.starts_with("Ran 0 tests"));
        Ok(TaskRun {
            loaded: watched
                .iter()
                .filter(|key| !ran_none && seen.contains(&Seen::Loaded((*key).clone())))
                .cloned()
                .collect(),
            read_source: !ran_none && seen.iter().any(|it| matches!(it, Seen::Source(_))),
            steps: ended,
            finished: Finished {
                cause: lacked.as_ref().map(Error::to_string).or(cause),
                remedy: lacked.as_ref().and_then(Error::hint).map(str::to_owned),
                run,
            },
        })
    }

    async fn import(&self, entries: &BTreeMap<String, Pin>) -> Result<BTreeMap<String, Option<String>>> {
        let tree = self.files()?;
        let command = |key: &'_ String| {
            let mut modules: BTreeSet<_> = self.environment.modules(&tree, key);
            modules.retain(|module| !module.starts_with('_'));
            let modules = Vec::from_iter(modules).join(", ");
            (!modules.is_empty()).then(|| (key.clone(), format!("python -I -c 'import {modules}'")))
        };
        let (keys, commands): (Vec<_>, Vec<_>) = entries.keys().filter_map(command).unzip();
        if keys.is_empty() {
            return Ok(BTreeMap::new());
        }
        let line = commands.join(" && ");
        let steps = Steps::prepare(&*self.volume, Task::BuildStepByStep, &line)?;
        self.in_jail(JailSpec { timeout: IMPORT_TIME, ..self.spec(&steps.script(|_, it| it.into())).await? }).await?;
        let result = |(at, key)| Some((key, (!steps.passed(at)?).then(|| steps.read(at, "log").unwrap_or_default())));
        Ok(keys.into_iter().enumerate().filter_map(result).collect())
    }

    async fn workplace(&self) -> Result<Workplace<'_>> {
        let mut spec = JailSpec { services: self.runner.session.plan.services.clone(), ..self.spec("").await? };
        spec.env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        Ok(Workplace { volume: &*self.volume, spec })
    }

    fn files(&self) -> Result<Dir> {
        self.volume.dir().open_dir(TREE).map_err(volume_error)
    }

    /// Those that the next run watches are these very ones.
    fn break_packages(&self, _: &[String]) -> Result<()> {
        self.is_broken.store(true, Ordering::Relaxed);
        Ok(())
    }
}

impl InstalledTree {
    pub(super) fn new(
        runner: Arc<Runner>,
        volume: Box<dyn Volume>,
        environment: Environment,
        notes: Vec<String>,
    ) -> Self {
        Self { runner, volume, environment, notes, is_broken: AtomicBool::new(false) }
    }

    async fn spec(&self, script: &str) -> Result<JailSpec> {
        let openings = &self.runner.session.openings;
        let mut spec = self.runner.jail(&*self.volume, script).await?;
        spec.hosts.extend(openings.ports.iter().copied().map(AllowedHost::loopback));
        spec.env.extend(["UV_NO_SYNC", "UV_OFFLINE"].map(|name| (name.to_owned(), "1".to_owned())));
        spec.env.extend(openings.env.clone().into_iter().filter(|(name, _)| name != "PATH"));
        Ok(spec)
    }

    async fn in_jail(&self, spec: JailSpec) -> Result<JailRun> {
        self.runner.tool.unless_deleted(self.volume.run(spec).await?)
    }
}

fn step(task: Task, command: &str, passed: bool, seen: &[Seen], output: String) -> StepRun {
    let (mut passed_tests, mut failed_tests) = (Vec::new(), Vec::new());
    for it in seen {
        match it {
            Seen::Passed(name) => passed_tests.push(name.clone()),
            Seen::Failed(name) => failed_tests.push(name.clone()),
            _ => {}
        }
    }
    // A test may pass, and then fail while it is cleaned up after.
    passed_tests.retain(|name| !failed_tests.contains(name));
    let chores = [
        "mkdir",
        "cp",
        "touch",
        "migrate",
        "upgrade",
        "collectstatic",
        "compilemessages",
        "ruff",
        "flake8",
        "black",
        "mypy",
    ];
    let is_chore = !task.is_build() && command.split_whitespace().any(|word| chores.contains(&word));
    StepRun { line: command.to_owned(), folder: String::new(), is_chore, passed, passed_tests, failed_tests, output }
}

/// The last exception that is named, or else the first test that failed.
fn cause(seen: &[Seen], output: &str) -> Option<String> {
    let is_exception =
        |line: &&str| line.split_once(": ").is_some_and(|(name, _)| name.ends_with("Error") && !name.contains(' '));
    let exception =
        output.lines().map(|line| line.trim_start_matches("E ").trim()).rfind(is_exception).map(str::to_owned);
    let failed =
        seen.iter().find_map(|it| if let Seen::Failed(name) = it { Some(format!("{name} failed")) } else { None });
    exception.or(failed).as_deref().map(text::one_line)
}
