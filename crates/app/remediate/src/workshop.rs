use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use codegenie_ledger::Question;
use codegenie_plan::Edits;
use codegenie_ports::{PackageManager, ReleaseFilter, Relock, Session, SubprocessJail};
use codegenie_types::{Digest, PackageName, Result, Version};
use futures::future::try_join_all;
use tokio::sync::OnceCell;

use crate::bundle::Bundle;
use crate::context::Settings;
use crate::evidence::Releases;
use crate::journal::Journal;
use crate::{Options, Transform};

/// A run's package manager, with its answers on record. It starts when one is needed that is not, so that a run with
/// nothing to do or nothing left to do needs no jail.
pub(crate) struct Workshop {
    pub settings: Settings,
    journal: Arc<Journal>,
    jail: Arc<dyn SubprocessJail>,
    manager: OnceCell<Arc<dyn PackageManager>>,
    runtime: OnceCell<Version>,
}

impl Workshop {
    pub(crate) fn new(jail: Arc<dyn SubprocessJail>, settings: Settings, journal: Arc<Journal>) -> Self {
        Self { settings, journal, jail, manager: OnceCell::new(), runtime: OnceCell::new() }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.settings.options
    }

    pub(crate) async fn runtime(&self, bundle: &Bundle) -> Result<&Version> {
        let ask = async { Ok(self.manager(bundle).await?.runtime().clone()) };
        self.runtime.get_or_try_init(|| self.journal.observe(Question::Runtime, Digest::ZERO, ask)).await
    }

    pub(crate) async fn releases(&self, bundle: &Bundle, packages: &BTreeSet<PackageName>) -> Result<Vec<Releases>> {
        let ask = async {
            let manager = self.manager(bundle).await?;
            let all = try_join_all(packages.iter().map(|package| manager.releases(package))).await?;
            Ok(packages.iter().cloned().zip(all).map(|(package, releases)| Releases(package, releases)).collect())
        };
        self.journal.observe(Question::Releases, Digest::of(packages.iter().map(PackageName::as_str)), ask).await
    }

    pub(crate) async fn relock(&self, tree: &Transform, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        let ask = async {
            self.journal.progress("Updating the lockfile");
            self.manager(tree.bundle()).await?.relock(tree.contents(), edits, filter).await
        };
        let key = Digest::of([tree.digest().to_string(), edits.digest().to_string()]);
        self.journal.observe(Question::Relock, key, ask).await
    }

    /// Only for use inside an observation.
    pub(crate) async fn manager(&self, bundle: &Bundle) -> Result<&dyn PackageManager> {
        let start = || {
            let Settings { options, capabilities, .. } = &self.settings;
            bundle.fixer.start(Session {
                checkout: bundle.checkout.clone(),
                jail: self.jail.clone(),
                capabilities: capabilities.clone(),
                limits: options.limits,
                openings: options.openings.clone(),
                // Metadata that is younger than the release age lacks no version that could be taken.
                metadata_max_age: options.min_release_age.min(Duration::from_hours(1)),
            })
        };
        Ok(&**self.manager.get_or_try_init(start).await?)
    }
}
