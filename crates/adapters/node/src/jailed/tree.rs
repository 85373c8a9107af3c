//! An installed project, ready for its build and its tests.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_ports::{Installation, JailOutcome, JailSpec, MachineProgram, Manual, Task, TaskRun, Volume, Workplace};
use codegenie_support::jails::{TREE, quoted, volume_error};
use codegenie_types::Result;

use super::documents::documents;
use super::loaded::{Watch, code_files, source_files};
use super::{Runner, diagnosis};
use crate::checks::{self, Imports, Scripts, StepScript};

/// It fails as JavaScript, as JSON, as a shell script and as an archive.
const BROKEN: &str = "throw new Error('codegenie broke this file, to see whether the tests can fail')\n";

pub(crate) struct InstalledTree {
    pub runner: Arc<Runner>,
    pub volume: Box<dyn Volume>,
    pub packages: Vec<Pin>,
    /// Where in the repository the files of each lock entry are.
    pub places: HashMap<String, Vec<String>>,
    pub notes: Vec<String>,
    pub peer_conflict: Option<String>,
    pub scripts: Scripts,
    /// What the package manager needs in order to find its install again.
    pub env: BTreeMap<String, String>,
    /// The command that a line must run under in order to see the packages.
    pub launcher: Option<&'static str>,
}

#[async_trait]
impl Installation for InstalledTree {
    fn packages(&self) -> &[Pin] {
        &self.packages
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn new_peer_conflict(&self) -> Option<&str> {
        self.peer_conflict.as_deref()
    }

    fn manual(&self, key: &str) -> Manual {
        let read = |place: &String| documents(&self.volume.dir().open_dir(TREE).ok()?, place);
        let documents = self.places.get(key).into_iter().flatten().find_map(read).unwrap_or_default();
        Manual { documents, ..Manual::default() }
    }

    async fn run(&self, task: Task, line: &str, watched: &[String], timeout: Duration) -> Result<TaskRun> {
        let (tree, root) = self.tree()?;
        let Runner { session, runtime, .. } = &*self.runner;
        let steps = task.has_steps().then(|| StepScript::new(task, &self.scripts, line));
        let mut spec = self.spec(&match &steps {
            Some(steps) => steps.install(&tree, &root, runtime, |line| self.launched(line))?,
            None => self.launched(line),
        });
        spec.timeout = timeout;
        let mut missing = Vec::new();
        if !task.is_build() {
            spec.services.clone_from(&session.plan.services);
            missing = checks::offer_programs(&*session.jail, &mut spec, (&tree, &root), |name| self.places_of(name))?;
        }
        let lacked = spec.services.iter().find_map(|it| session.jail.locate(MachineProgram::Server(it.kind)).err());

        let packages = Watch::begin(&tree, self.code_of(&tree, watched));
        let source = Watch::begin(&tree, vec![(String::new(), source_files(&tree))]);
        let mut run = self.runner.run_code(&*self.volume, spec).await?;
        let (loaded, read_source) = (packages.loaded(&tree), !source.loaded(&tree).is_empty());
        let (steps, unfinished) = steps.map(|it| it.results(&tree)).unwrap_or_default();
        run.output += &unfinished;

        let said = run.output.to_ascii_lowercase();
        let missing = missing.into_iter().find(|(sign, _)| said.contains(sign)).map(|(_, error)| error);
        let missing = missing.or(lacked.filter(|_| !matches!(run.outcome, JailOutcome::NetworkDenied(_))));
        Ok(TaskRun {
            loaded,
            read_source,
            steps,
            finished: diagnosis::of_task(&self.runner, run, missing.as_ref()).await?,
        })
    }

    async fn import(&self, entries: &BTreeMap<String, Pin>) -> Result<BTreeMap<String, Option<String>>> {
        let (tree, root) = self.tree()?;
        let with_code = entries.iter().filter(|(_, pin)| !pin.name.as_str().starts_with("@types/"));
        let placed = with_code.filter_map(|(key, pin)| Some((key, pin, self.places.get(key)?.first()?)));
        let line = Imports(placed.collect()).install(&tree, &root)?;
        self.runner.run(&*self.volume, self.spec(&self.launched(&line))).await?;
        Ok(Imports::results(&tree))
    }

    async fn workplace(&self) -> Result<Workplace<'_>> {
        let ((tree, root), session) = (self.tree()?, &self.runner.session);
        let mut spec = JailSpec { services: session.plan.services.clone(), ..self.spec("") };
        checks::offer_programs(&*session.jail, &mut spec, (&tree, &root), |name| self.places_of(name))?;
        Ok(Workplace { volume: &*self.volume, spec })
    }

    fn files(&self) -> Result<Dir> {
        self.volume.dir().open_dir(TREE).map_err(volume_error)
    }

    fn break_packages(&self, keys: &[String]) -> Result<()> {
        let tree = self.files()?;
        for file in self.code_of(&tree, keys).iter().flat_map(|(_, files)| files) {
            _ = break_file(&tree, file);
        }
        Ok(())
    }
}

/// Writes a new file, since the old one may be a hard link that other packages share. A program stays executable.
fn break_file(tree: &Dir, file: &Path) -> std::io::Result<()> {
    let mode = tree.metadata(file)?.permissions();
    tree.remove_file(file)?;
    tree.write(file, BROKEN)?;
    tree.set_permissions(file, mode)
}

impl InstalledTree {
    fn code_of(&self, tree: &Dir, keys: &[String]) -> Vec<(String, Vec<PathBuf>)> {
        let files =
            |key| self.places.get(key).into_iter().flatten().flat_map(|place| code_files(tree, place)).collect();
        keys.iter().map(|key| (key.clone(), files(key))).collect()
    }

    /// The repository's files, and where a jail sees them.
    fn tree(&self) -> Result<(Dir, String)> {
        Ok((self.files()?, self.volume.mount_point(TREE).display().to_string()))
    }

    fn places_of(&self, package: &str) -> Vec<String> {
        let (folder, archive) = (format!("node_modules/{package}"), format!("/{package}-npm-"));
        self.places.values().flatten().filter(|it| it.ends_with(&folder) || it.contains(&archive)).cloned().collect()
    }

    /// A line that can name the project's tools, as a script can.
    fn launched(&self, line: &str) -> String {
        if checks::is_only_scripts(line) {
            return line.to_owned();
        }
        let project = self.volume.mount_point(TREE).join(self.runner.session.checkout.project());
        let tools = quoted(&project.join("node_modules/.bin").display().to_string());
        let shell = self.launcher.map_or_else(|| "/bin/sh".to_owned(), |launcher| format!("{launcher} sh"));
        format!("PATH=\"$PWD\"/node_modules/.bin:{tools}:\"$PATH\" exec {shell} -c {}", quoted(line))
    }

    /// The user's variables beat the plan's, and the manager's beat both.
    fn spec(&self, line: &str) -> JailSpec {
        let session = &self.runner.session;
        let mut spec = self.runner.running(line, session.limits.tests);
        spec.env
            .extend(session.plan.env.clone().into_iter().chain(session.openings.env.clone()).chain(self.env.clone()));
        spec
    }
}
