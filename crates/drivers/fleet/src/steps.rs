//! What is done to one project, on this machine and on a worker alike.

use std::path::{Path, PathBuf};

use codegenie::internal::{self, Layout};
use codegenie::{
    AdvisoryIndex, ApplyContext, CommitId, Config, Digest, Error, EventLog, HeadScan, OutcomeKind, PluginRegistry,
    Reason, RemediationOrchestrator, Report, RunStatus, WorkflowId,
};
use serde::{Deserialize, Serialize};

use crate::scanned::{Finding, Found, Scanned};
use crate::{Job, Result, bug};

/// A run that has stopped.
pub(crate) struct Ran {
    pub report: Report,
    /// If it waits, the command that says yes.
    pub approval: Option<String>,
}

/// What follows a run that has stopped.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Next {
    Nothing,
    Answer,
    /// Its obstacle may pass, so the fleet's next run tries again.
    Retry,
}

#[derive(Clone)]
pub(crate) struct Steps {
    pub job: Job,
    pub config: Config,
    pub index: AdvisoryIndex,
}

impl Steps {
    /// Makes `clone` hold one commit of `url`, and returns the project's folder in it.
    pub(crate) async fn fetch(
        &self,
        (url, folder): (&str, &Path),
        commit: Option<&CommitId>,
        clone: &Path,
    ) -> Result<PathBuf> {
        internal::git(&self.config, clone).check_out(url, commit).await?;
        let within = || clone.join(folder).canonicalize().ok().filter(|it| it.starts_with(clone) && it.is_dir());
        within().ok_or_else(|| Error::new("fleet.no_folder", format!("it has no folder {}", folder.display())))
    }

    pub(crate) async fn scan(&self, folder: PathBuf) -> Result<Found> {
        let (config, searched) = (self.config.clone(), folder.clone());
        let layout = tokio::task::spawn_blocking(move || internal::layout(&config, &searched));
        let Layout { commit, is_project, below, unread } = layout.await.map_err(bug)??;
        let mut found = Found { below, ..Found::default() };
        if !is_project && !unread.is_empty() {
            let (findings, ignored) = (Vec::new(), Vec::new());
            found.own = Some(Scanned { commit, lockfile_hash: Digest::ZERO, findings, ignored, not_assessed: unread });
        } else if is_project {
            match self.scan_one(folder, &found.below).await {
                Ok(scanned) => found.own = Some(scanned),
                Err(error) if found.below.is_empty() => return Err(error),
                Err(error) => found.error = Some(error),
            }
        }
        Ok(found)
    }

    /// The projects `below` it get scans of their own.
    async fn scan_one(&self, project: PathBuf, below: &[String]) -> Result<Scanned> {
        let Self { job, config, index } = self.clone();
        index.fetch_for(&project, &config).await;
        let scan = move || codegenie::scan_head(&project, &job.request.only, &index, &config, job.now);
        let HeadScan { mut report, commit, lockfile: lockfile_hash, .. } =
            tokio::task::spawn_blocking(scan).await.map_err(bug)??;
        let finding = |codegenie::Finding { id, aliases, package, version, severity, summary, .. }| Finding {
            id,
            aliases,
            package,
            version,
            severity,
            summary,
            fixed: false,
            reason: None,
        };
        let own = Path::new(&report.lockfile).with_file_name("");
        let is_below = |path: &str| below.iter().any(|folder| Path::new(path).parent() == Some(&own.join(folder)));
        report.not_assessed.retain(|it| !(it.is_lockfile && is_below(&it.package)));
        let findings = report.findings.into_iter().map(finding).collect();
        Ok(Scanned { commit, lockfile_hash, findings, ignored: report.ignored, not_assessed: report.not_assessed })
    }

    pub(crate) fn orchestrator(&self) -> RemediationOrchestrator {
        let Self { config, index, .. } = self;
        RemediationOrchestrator::new(PluginRegistry::standard(config), index.clone(), EventLog::new(), config)
    }

    pub(crate) async fn fix(&self, orchestrator: RemediationOrchestrator, project: &Path, run: WorkflowId) -> Report {
        let mut context = ApplyContext::new(run);
        context.now = Some(self.job.now);
        orchestrator.run_all(project, &self.job.request.only, Some(context)).await.report().clone()
    }
}

impl Next {
    pub(crate) fn after(report: &Report, project: &Path) -> Self {
        let is_early = report.branch.is_none() && report.remaining.iter().any(|it| it.reason == Reason::TooFresh);
        match EventLog::new().run(project, report.run_id).map(|run| run.summary.status) {
            _ if report.kind == OutcomeKind::Failed && report.reason.is_none() => Self::Retry,
            Ok(RunStatus::Waiting) => Self::Answer,
            _ if is_early || report.reason == Some(Reason::CheckpointIntegrity) => Self::Retry,
            _ => Self::Nothing,
        }
    }
}
