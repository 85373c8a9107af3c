//! An installed project, ready for its tests.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_ports::{Document, Installation, JailSpec, TestCommand, TestRun, Volume};
use codegenie_types::Result;

use super::documents::documents;
use super::loaded::{Watch, code_files, source_files};
use super::{Runner, TREE, diagnosis, quoted, volume_error};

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
    pub test_command: Option<TestCommand>,
    /// What the package manager needs in order to find its install again.
    pub env: BTreeMap<String, String>,
    /// The command that a user's own line must run under in order to see the packages.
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

    fn documents(&self, key: &str) -> Vec<Document> {
        let read = |place: &String| documents(&self.volume.dir().open_dir(TREE).ok()?, place);
        self.places.get(key).into_iter().flatten().find_map(read).unwrap_or_default()
    }

    fn test_command(&self) -> Option<TestCommand> {
        self.test_command.clone()
    }

    async fn test(&self, command: &TestCommand, watched: &[String]) -> Result<TestRun> {
        let tree = self.volume.dir().open_dir(TREE).map_err(volume_error)?;
        let packages = Watch::begin(&tree, self.code_of(&tree, watched));
        let source = Watch::begin(&tree, vec![(String::new(), source_files(&tree))]);
        let run = self.runner.run_code(&*self.volume, self.spec(command)).await?;
        Ok(TestRun {
            loaded: packages.loaded(&tree),
            read_source: !source.loaded(&tree).is_empty(),
            finished: diagnosis::of_tests(&self.runner, run).await?,
        })
    }

    async fn passes_when_broken(
        &self,
        command: &TestCommand,
        keys: &[String],
        timeout: Duration,
    ) -> Result<Option<bool>> {
        let tree = self.volume.dir().open_dir(TREE).map_err(volume_error)?;
        let code = self.code_of(&tree, keys);
        for file in code.iter().flat_map(|(_, files)| files) {
            _ = break_file(&tree, file);
        }
        let watch = Watch::begin(&tree, code);
        let run = self.runner.run(&*self.volume, JailSpec { timeout, ..self.spec(command) }).await?;
        Ok((!watch.loaded(&tree).is_empty()).then_some(run.succeeded()))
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

    fn spec(&self, command: &TestCommand) -> JailSpec {
        let is_users_own = Some(command) != self.test_command.as_ref();
        let launched = self.launcher.filter(|_| is_users_own).map(|it| format!("{it} sh -c {}", quoted(&command.0)));
        let mut spec = self.runner.running(launched.as_ref().unwrap_or(&command.0), self.runner.session.limits.tests);
        spec.env.extend(self.env.clone());
        // It can name the project's tools, as a script can.
        if is_users_own {
            let tools = self.volume.mount_point(TREE).join(&spec.cwd).join("node_modules/.bin");
            spec.env.insert("PATH".to_owned(), tools.display().to_string());
        }
        spec
    }
}
