//! An installed project, ready for its tests.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::Pin;
use codegenie_ports::{Document, Installation, TestCommand, TestRun, Volume};
use codegenie_types::Result;

use super::documents::documents;
use super::loaded::Watch;
use super::{Runner, TREE, quoted, volume_error};

pub(crate) struct Tree {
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
impl Installation for Tree {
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
        let is_users_own = Some(command) != self.test_command.as_ref();
        let launched = self.launcher.filter(|_| is_users_own).map(|it| format!("{it} sh -c {}", quoted(&command.0)));
        let mut spec = self.runner.running(launched.as_ref().unwrap_or(&command.0), self.runner.session.limits.tests);
        spec.env.extend(self.env.clone());
        // It can name the project's tools, as a script can.
        if is_users_own {
            let tools = self.volume.mount_point(TREE).join(&spec.cwd).join("node_modules/.bin");
            spec.env.insert("PATH".to_owned(), tools.display().to_string());
        }
        let tree = self.volume.dir().open_dir(TREE).map_err(volume_error)?;
        let watch = Watch::begin(&tree, watched.iter().filter_map(|key| self.places.get_key_value(key)));
        Ok(TestRun { run: self.volume.run(spec).await?, loaded: watch.loaded(&tree) })
    }
}
