//! npm at work on one project.

use std::collections::BTreeSet;

use async_trait::async_trait;
use codegenie_plan::{Edits, Pin};
use codegenie_ports::{Install, InstallMode, Listed, PackageManager, ReleaseFilter, Relock, Renewal};
use codegenie_types::{Error, Files, PackageName, Result, StaleCopy, Version};
use jiff::Timestamp;
use tokio::sync::Mutex;

use super::head_start::HeadStart;
use super::installer::Installer;
use super::reuse::Store;
use super::{fetch, install, relock};
use crate::bundles;

pub(super) struct Manager {
    npm: Installer,
    head_start: HeadStart,
    store: Mutex<Option<Store>>,
}

impl Manager {
    pub(super) fn new(npm: Installer, head_start: HeadStart) -> Self {
        Self { npm, head_start, store: Mutex::default() }
    }
}

#[async_trait]
impl PackageManager for Manager {
    fn runtime(&self) -> &Version {
        &self.npm.runner.runtime
    }

    fn toolchain(&self) -> String {
        format!("node {} npm {} ci {}", self.runtime(), self.npm.runner.node.npm_version, fetch::FLAGS)
    }

    fn notes(&self) -> Vec<String> {
        self.npm.runner.notes.iter().cloned().chain(self.npm.note()).collect()
    }

    async fn releases(&self, package: &PackageName) -> Result<Listed> {
        self.npm.registries.releases(package).await
    }

    async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        self.npm.registries.fetch(pins).await
    }

    fn fetch_ahead(&self, leaving: &BTreeSet<PackageName>) {
        self.head_start.begin(&self.npm.registries, leaving);
    }

    async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        self.npm.registries.date(pin).await
    }

    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        relock::relock(&self.npm.runner, &self.npm.registries, base, edits, filter).await
    }

    async fn install(&self, changes: &Files, install_mode: InstallMode) -> Result<Install> {
        self.head_start.end();
        install::install(&self.npm, &self.store, changes, install_mode).await
    }

    async fn renew(&self, changes: &Files, stale: &[StaleCopy]) -> Result<Vec<Renewal>> {
        bundles::renew(self, &self.npm.runner.session, changes, stale).await
    }
}
