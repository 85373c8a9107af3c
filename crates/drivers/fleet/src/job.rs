//! What is asked for. It travels to workers, so it holds no secret.

use std::time::Duration;

use codegenie::internal::{self, CommitId, Identity};
use codegenie::{AdvisoryId, ApprovalMode, Config, Severity, WorkflowId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::source::Location;
use crate::steps::Scanned;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub(crate) request: Request,
    pub now: Timestamp,
    pub scan_only: bool,
    /// For commits in a clone that has no author of its own.
    pub(crate) author: Option<Identity>,
}

/// Work is finished only for the same one.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Request {
    pub only: Vec<AdvisoryId>,
    label: Option<String>,
    allow_major: bool,
    repair: bool,
    approval: ApprovalMode,
    manager: Option<String>,
    min_release_age: Duration,
    test_command: Option<String>,
    min_severity: Option<Severity>,
    omit_dev: bool,
    max_retries: usize,
    max_test_runs: usize,
    /// A hash of the jail's openings and limits. They are never sent: each machine sets its own.
    jail: String,
}

/// One affected repository.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Task {
    pub location: Location,
    pub commit: CommitId,
    pub run: WorkflowId,
    /// Stays the same through commits that leave the lockfile alone.
    pub subject: String,
}

impl Job {
    pub async fn new(config: &Config, mut only: Vec<AdvisoryId>, label: Option<String>) -> Self {
        only.sort();
        only.dedup();
        let openings = (&config.allow_hosts, &config.forward_ports, config.jail_env.keys());
        let limits = (config.install_timeout, config.test_timeout, config.memory_limit, config.disk_limit);
        let request = Request {
            only,
            label,
            allow_major: config.allow_major,
            repair: config.repair,
            approval: config.approval,
            manager: config.manager.clone(),
            min_release_age: config.min_release_age,
            test_command: config.test_command.clone(),
            min_severity: config.min_severity,
            omit_dev: config.omit_dev,
            max_retries: config.stages.validate.max_retries,
            max_test_runs: config.max_test_runs,
            jail: blake3::hash(format!("{openings:?}{limits:?}").as_bytes()).to_string(),
        };
        let author = internal::git(config, "/".as_ref()).identity(false).await;
        Self { request, now: Timestamp::now(), scan_only: false, author }
    }

    /// Lays the request over a worker's own configuration.
    #[cfg(feature = "temporal")]
    pub(crate) fn configure(&self, mut config: Config) -> Config {
        let request = self.request.clone();
        (config.allow_major, config.repair, config.approval) = (request.allow_major, request.repair, request.approval);
        (config.manager, config.test_command) = (request.manager, request.test_command);
        (config.min_severity, config.omit_dev) = (request.min_severity, request.omit_dev);
        (config.stages.validate.max_retries, config.max_test_runs) = (request.max_retries, request.max_test_runs);
        config.min_release_age = request.min_release_age;
        config
    }

    /// `None` if it is not affected. The run's id is a ULID whose random part is the [`key`] of the work.
    pub(crate) fn task(&self, location: &Location, scanned: &Scanned) -> Option<Task> {
        let findings: Vec<_> = scanned.findings.iter().map(|it| (&it.id, &it.package, &it.version)).collect();
        let subject = json!([location, self.request, scanned.lockfile_hash, findings]).to_string();
        let (subject, commit) = (blake3::hash(subject.as_bytes()).to_hex()[..20].to_owned(), scanned.commit.clone());
        let (hash, time) =
            (blake3::hash(format!("{subject}{commit}").as_bytes()), self.now.as_millisecond().unsigned_abs());
        let run = hash.as_bytes()[..10].iter().fold(u128::from(time), |bits, byte| bits << 8 | u128::from(*byte));
        (!findings.is_empty()).then(|| Task { location: location.clone(), commit, run: run.into(), subject })
    }
}

/// The same for the same request, repository, commit and findings, whenever it is run.
pub(crate) fn key(run: WorkflowId) -> String {
    run.to_string().split_off(10)
}
