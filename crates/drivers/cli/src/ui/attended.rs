//! The library, with progress shown, questions asked on the terminal, and Ctrl-C heeded.

use std::path::Path;

use codegenie::{AdvisoryIndex, Config, Error, EventLog, PluginRegistry, RemediationOrchestrator};

use super::interrupt::{interrupt, interruptible};
use super::progress::Progress;
use super::prompt::{Prompt, is_attended};

pub(crate) fn orchestrator(config: &Config, index: AdvisoryIndex, repo: &Path) -> (RemediationOrchestrator, Progress) {
    let progress = Progress::new();
    let spinner = progress.clone();
    let mut orchestrator =
        RemediationOrchestrator::new(PluginRegistry::standard(config), index, EventLog::new(), config)
            .on_progress(move |it| spinner.step(it))
            .interrupt_on(interrupt());
    if is_attended() {
        orchestrator = orchestrator.ask_through(Prompt { progress: progress.clone(), repo: repo.to_owned() });
    }
    (orchestrator, progress)
}

/// With what the projects in `repo` need.
pub(crate) async fn index(config: &Config, repo: &Path) -> Result<AdvisoryIndex, Error> {
    let progress = Progress::new();
    let bar = progress.clone();
    let index = AdvisoryIndex::on_demand(config, move |it| bar.refresh(it));
    let fetched = interruptible(async {
        index.fetch_for(repo, config).await;
        Ok(())
    });
    let fetched = fetched.await;
    progress.clear();
    fetched.map(|()| index)
}
