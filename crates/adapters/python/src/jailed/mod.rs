//! A package manager at work on one project.
//!
//! Resolving and installing may build a source distribution, which runs its code. So both happen in the run jail, which
//! then has the gateway and nothing of the user's. The tests have what the user lets in, and no gateway.

mod install;
mod machine;
mod on_disk;
mod relock;
mod repin;
mod runner;
mod tool;
mod tree;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Edits, Pin};
use codegenie_ports::{Install, InstallMode, Listed, PackageManager, RegistryStatus, ReleaseFilter, Relock, Session};
use codegenie_support::Host;
use codegenie_types::{Error, Files, PackageName, Result, Version};
use jiff::Timestamp;

use self::machine::Machine;
use self::relock::Rewordings;
use self::runner::Runner;
use crate::index::Offer;
use crate::project::Format;

pub(crate) struct Manager {
    runner: Arc<Runner>,
    rewordings: Rewordings,
}

impl Manager {
    pub(crate) async fn start(host: &Host, format: Format, session: Session) -> Result<Self> {
        Ok(Self { runner: Arc::new(Runner::start(host, format, session).await?), rewordings: Rewordings::default() })
    }

    pub(crate) async fn registries(host: &Host, format: Format, session: &Session) -> Result<Vec<RegistryStatus>> {
        let sources = format.read(&*session.checkout, &Files::new())?;
        Ok(Machine::find(host, session, &sources).await?.indexes.status().await)
    }

    /// Where the index has no dates, the offer could not keep a fresh release from being chosen.
    async fn first_fresh(&self, files: &Files, offer: &Offer, cutoff: Timestamp) -> Result<Option<Pin>> {
        for pin in self.runner.read(files)?.pins().into_iter().filter(|pin| offer.is_unforeseen(pin)) {
            if self.date(&pin).await?.is_none_or(|date| date > cutoff) {
                return Ok(Some(pin));
            }
        }
        Ok(None)
    }
}

#[async_trait]
impl PackageManager for Manager {
    fn runtime(&self) -> &Version {
        &self.runner.oldest_python
    }

    fn toolchain(&self) -> String {
        format!("python {}; {}", self.runner.python.version, self.runner.tool.requirement().unwrap_or("its own pip"))
    }

    fn notes(&self) -> Vec<String> {
        self.runner.notes.clone()
    }

    async fn releases(&self, package: &PackageName) -> Result<Listed> {
        self.runner.indexes.releases(package, &self.runner.python).await
    }

    async fn describe(&self, pin: &Pin) -> Result<Listed> {
        self.runner.indexes.describe(pin, &self.runner.audience()).await
    }

    async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        self.runner.indexes.fetch(pins, &self.runner.python).await
    }

    async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        self.runner.indexes.date(pin, &self.runner.python).await
    }

    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        let before = self.runner.read(base)?;
        let offer = Offer::new(before.pins(), edits, filter.published_before);
        let mut files = base.clone();
        before.set_ranges(&edits.raises.iter().map(|(site, raise)| (site, raise.range())).collect(), &mut files);
        let relocked = if before.format == Format::Pip {
            repin::repin(&self.runner, files, edits, &offer).await?
        } else {
            let plain = self.rewordings.of(&self.runner, base, &before);
            relock::relock(&self.runner, &before, plain, files, edits, &offer).await?
        };
        if let (Relock::Locked(files), Some(cutoff)) = (&relocked, filter.published_before)
            && let Some(pin) = self.first_fresh(files, &offer, cutoff).await?
        {
            return Ok(Relock::Refused(format!(
                "it needs {pin}, which is not known to be as old as --min-release-age asks"
            )));
        }
        Ok(relocked)
    }

    /// Every install is a clean one.
    async fn install(&self, changes: &Files, _: InstallMode) -> Result<Install> {
        install::install(&self.runner, changes).await
    }
}
