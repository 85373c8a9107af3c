//! Cargo at work on one project. One jail resolves and downloads, and runs no code. The other compiles and tests, and
//! has no registry.

mod fetch;
mod install;
mod log;
mod relock;
mod runner;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Edits, Pin};
use codegenie_ports::{Install, InstallMode, Listed, PackageManager, ReleaseFilter, Relock, Session};
use codegenie_support::Host;
use codegenie_types::{Error, Files, PackageName, Result, Version};
use jiff::Timestamp;

use self::runner::Runner;
use crate::registry::Registries;

pub(crate) struct Manager(Arc<Runner>);

impl Manager {
    pub(crate) async fn start(host: &Host, session: Session) -> Result<Self> {
        Ok(Self(Arc::new(Runner::start(host, session).await?)))
    }

    pub(crate) fn registries(&self) -> &Registries {
        &self.0.registries
    }
}

#[async_trait]
impl PackageManager for Manager {
    fn runtime(&self) -> &Version {
        &self.0.newest_rust
    }

    fn toolchain(&self) -> String {
        format!("rust {}; fetched by {}", self.0.rust.version, self.0.fetching_rust.version)
    }

    fn notes(&self) -> Vec<String> {
        self.0.notes.clone()
    }

    async fn releases(&self, package: &PackageName) -> Result<Listed> {
        self.0.registries.releases(package).await
    }

    async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        self.0.registries.fetch(pins).await
    }

    async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        self.0.registries.date(pin).await
    }

    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        relock::relock(&self.0, base, edits, filter).await
    }

    /// A crate's files never change, so there is nothing to do differently for a reused install.
    async fn install(&self, changes: &Files, _: InstallMode) -> Result<Install> {
        install::install(&self.0, changes).await
    }
}
