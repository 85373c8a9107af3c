//! What is asked for. It travels to workers, so it holds no secret.

use std::time::Duration;

use codegenie::internal::{self, Identity};
use codegenie::{AdvisoryId, AllowedHost, ApprovalMode, CommitId, Config, OwnPackage, Severity, WorkflowId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::scanned::Scanned;
use crate::source::Location;

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub(crate) request: Request,
    pub now: Timestamp,
    pub scan_only: bool,
    /// It only adds pieces of work, and so is no part of any one's key.
    #[serde(default)]
    recursive: bool,
    /// For commits in a clone that has no author of its own.
    pub(crate) author: Option<Identity>,
}

/// Work is finished only for the same one. Its JSON is hashed into the work's key, so a new field must be left out of
/// that while it has its default.
#[derive(Clone, Serialize, Deserialize)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag of its own")]
pub(crate) struct Request {
    pub only: Vec<AdvisoryId>,
    label: Option<String>,
    allow_major: bool,
    repair: bool,
    /// Only its name: each worker has its own key and address.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    model: Option<String>,
    approval: ApprovalMode,
    manager: Option<String>,
    min_release_age: Duration,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    build_command: Option<String>,
    test_command: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    require_green: bool,
    min_severity: Option<Severity>,
    omit_dev: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    own_packages: Vec<OwnPackage>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    commit_prefix: Option<String>,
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

        let request = Request {
            only,
            label,
            allow_major: config.allow_major,
            repair: config.repair,
            model: config.model.clone(),
            approval: config.approval,
            manager: config.manager.clone(),
            min_release_age: config.min_release_age,
            build_command: config.build_command.clone(),
            test_command: config.test_command.clone(),
            require_green: config.require_green,
            min_severity: config.min_severity,
            omit_dev: config.omit_dev,
            own_packages: config.own_packages.clone(),
            commit_prefix: config.commit_prefix.clone(),
            max_retries: config.stages.validate.max_retries,
            max_test_runs: config.max_test_runs,
            jail: blake3::hash(jail(config).as_bytes()).to_string(),
        };
        let author = internal::git(config, "/".as_ref()).identity(false).await;
        Self { request, now: Timestamp::now(), scan_only: false, recursive: config.recursive, author }
    }

    /// Lays the request over a worker's own configuration.
    #[cfg(feature = "temporal")]
    pub(crate) fn configure(&self, mut config: Config) -> Config {
        let request = self.request.clone();
        (config.allow_major, config.repair, config.approval) = (request.allow_major, request.repair, request.approval);
        (config.manager, config.test_command, config.model) = (request.manager, request.test_command, request.model);
        (config.build_command, config.require_green) = (request.build_command, request.require_green);
        (config.min_severity, config.omit_dev) = (request.min_severity, request.omit_dev);
        (config.own_packages, config.commit_prefix) = (request.own_packages, request.commit_prefix);
        (config.stages.validate.max_retries, config.max_test_runs) = (request.max_retries, request.max_test_runs);
        (config.min_release_age, config.recursive) = (request.min_release_age, self.recursive);
        config
    }

    /// `None` if it is not affected. The run's id is a ULID whose random part is the [`key`] of the work.
    pub(crate) fn task(&self, location: &Location, scanned: &Scanned) -> Option<Task> {
        let findings: Vec<_> = scanned.findings.iter().map(|it| (&it.id, &it.package, &it.version)).collect();
        let subject = json!([location, self.request, scanned.lockfile_hash, findings]).to_string();
        let subject = blake3::hash(subject.as_bytes()).to_hex()[..20].to_owned();
        let commit = scanned.commit.clone();
        let hash = blake3::hash(format!("{subject}{commit}").as_bytes());
        let time = self.now.as_millisecond().unsigned_abs();
        let run = hash.as_bytes()[..10].iter().fold(u128::from(time), |bits, byte| bits << 8 | u128::from(*byte));
        (!findings.is_empty()).then(|| Task { location: location.clone(), commit, run: run.into(), subject })
    }
}

/// The jail's openings and limits, in the words that stored keys were made from.
fn jail(config: &Config) -> String {
    fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
        items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
    }
    let host = |it: &AllowedHost| format!("AllowedHost {{ name: \"{}\", ports: [{}] }}", it.name(), list(it.ports()));
    let hosts = list(config.allow_hosts.iter().map(host));
    let ports = list(&config.forward_ports);
    let variables = list(config.jail_env.keys().map(|name| json!(name)));
    let [install, tests] = [config.install_timeout, config.test_timeout].map(|it| it.as_secs_f64());
    let Config { memory_limit, disk_limit, .. } = config;
    format!("([{hosts}], [{ports}], [{variables}])({install}s, {tests}s, {memory_limit}, {disk_limit})")
}

/// The same for the same request, repository, commit and findings, whenever it is run.
pub(crate) fn key(run: WorkflowId) -> String {
    run.to_string().split_off(10)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Another key would redo every fleet's finished work, and push second branches.
    #[tokio::test]
    async fn the_key_of_a_piece_of_work_stays_as_it_was_released() {
        let finding = json!({
            "id": "GHSA-test-0000-0001", "aliases": [], "package": "lib", "version": "1.0.0", "severity": "high",
            "summary": "", "fixed": false, "reason": null,
        });
        let scanned = json!({
            "commit": "1".repeat(40), "lockfile_hash": "2".repeat(64),
            "findings": [finding], "ignored": [], "not_assessed": [],
        });
        let scanned = serde_json::from_value(scanned).unwrap();
        let location = Location::Remote("https://git.example/a.git".into(), "web".into());
        let keys = async |config: &Config, only, label| {
            let task = Job::new(config, only, label).await.task(&location, &scanned).unwrap();
            format!("{} {}", task.subject, key(task.run))
        };

        let mut config = Config::new("/nonexistent", []);
        let plain = keys(&config, Vec::new(), None).await;

        config.allow_major = true;
        config.repair = true;
        config.approval = ApprovalMode::Yolo;
        config.manager = Some("pnpm".into());
        config.test_command = Some("make test".into());
        config.min_severity = Some(Severity::High);
        config.omit_dev = true;
        config.allow_hosts = vec!["a.example".parse().unwrap(), "b.example:8080".parse().unwrap()];
        config.forward_ports = vec![5432, 6379];
        config.jail_env = [("A".into(), "1".into()), ("B\"".into(), "2".into())].into();
        config.test_timeout = Duration::from_millis(1500);
        let full = keys(&config, vec!["CVE-2099-0001".parse().unwrap()], Some("again".into())).await;
        assert_eq!([plain, full], ["3a921cb078b94d6c3746 K0NP258EVWVHKHNG", "e6109e2a6b7757dabeaf P79Q9T3J4DG1ZGBQ"]);
    }
}
