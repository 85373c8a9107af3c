use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use codegenie_ledger::Question;
use codegenie_plan::{Edits, Pin};
use codegenie_ports::{
    PackageManager, Project, Published, ReleaseFilter, Releases, Relock, Renewal, Session, SubprocessJail,
};
use codegenie_types::{CheckPlan, Digest, Error, Files, PackageName, Result, StaleCopy, Version};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use tokio::sync::{Mutex, OnceCell};

use super::journal::Journal;
use crate::candidate::base::BaseProject;
use crate::candidate::transform::Transform;
use crate::check_plan;
use crate::options::{Options, Settings};

/// A run's package manager, with its answers on record. It starts when one is needed that is not, so that a run with
/// nothing to do or nothing left to do needs no jail.
pub(crate) struct RecordedManager {
    pub settings: Settings,
    journal: Arc<Journal>,
    jail: Arc<dyn SubprocessJail>,
    manager: OnceCell<Arc<dyn PackageManager>>,
    /// For the tree of a change that somebody else has made.
    foreign: OnceCell<Arc<dyn PackageManager>>,
    runtime: OnceCell<Version>,
    plan: OnceLock<Result<CheckPlan>>,
    relocks: AtomicUsize,
    /// The locked releases that were asked about, and those that the registry has.
    locked: Mutex<(BTreeSet<Pin>, Published)>,
}

impl RecordedManager {
    pub(crate) fn new(jail: Arc<dyn SubprocessJail>, settings: Settings, journal: Arc<Journal>) -> Self {
        Self {
            settings,
            journal,
            jail,
            manager: OnceCell::new(),
            foreign: OnceCell::new(),
            runtime: OnceCell::new(),
            plan: OnceLock::new(),
            relocks: AtomicUsize::new(0),
            locked: Mutex::default(),
        }
    }

    pub(crate) fn options(&self) -> &Options {
        &self.settings.options
    }

    /// The one on the run's record, if there is one by now.
    pub(crate) fn plan(&self, base: &BaseProject) -> Result<CheckPlan> {
        let resolve = || check_plan::resolve(base, self.options());
        let recorded = self.journal.state().report.check_plan.clone();
        recorded.map_or_else(|| self.plan.get_or_init(resolve).clone(), Ok)
    }

    pub(crate) async fn runtime(&self, base: &BaseProject) -> Result<&Version> {
        let ask = async { Ok(self.started(base).await?.runtime().clone()) };
        self.runtime.get_or_try_init(|| self.journal.observe(Question::Runtime, Digest::ZERO, ask)).await
    }

    pub(crate) async fn releases(&self, base: &BaseProject, packages: &BTreeSet<PackageName>) -> Result<Vec<Releases>> {
        let ask = async {
            let manager = self.started(base).await?;
            if !self.options().dry_run {
                // A plan asks about the vulnerable packages first.
                manager.fetch_ahead(packages);
            }
            let all = try_join_all(packages.iter().map(|package| manager.releases(package))).await?;
            Ok(packages.iter().cloned().zip(all).map(|(package, releases)| Releases(package, releases)).collect())
        };
        self.journal.observe(Question::Releases, Digest::of(packages.iter().map(PackageName::as_str)), ask).await
    }

    /// Each of these releases by itself, with its dependencies.
    pub(crate) async fn describe(&self, base: &BaseProject, pins: &BTreeSet<Pin>) -> Result<Vec<Releases>> {
        let ask = async {
            let manager = self.started(base).await?;
            try_join_all(pins.iter().map(async |pin| Ok(Releases(pin.name.clone(), manager.describe(pin).await?))))
                .await
        };
        self.journal.observe(Question::Releases, Digest::of(pins.iter().map(Pin::to_string)), ask).await
    }

    /// Downloads these releases, and returns those that the registry does not deliver.
    pub(crate) async fn fetch(&self, base: &BaseProject, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        let check = async {
            let unserved = self.started(base).await?.fetch(pins).await?;
            Ok(Some(unserved).filter(|it| !it.is_empty()))
        };
        let key = Digest::of(pins.iter().map(Pin::to_string));
        Ok(self.journal.look_out(Question::Unserved, key, check).await?.unwrap_or_default())
    }

    /// For each of these releases that the metadata does not date, a time by which the registry had it.
    pub(crate) async fn dates(&self, base: &BaseProject, pins: &[Pin]) -> Result<Vec<Result<Option<Timestamp>>>> {
        let ask = async {
            let manager = self.started(base).await?;
            Ok(join_all(pins.iter().map(|pin| manager.date(pin))).await)
        };
        self.journal.observe(Question::Dates, Digest::of(pins.iter().map(Pin::to_string)), ask).await
    }

    /// The project with `changes`, and with all that a plan needs to know of it.
    pub(crate) async fn read(&self, base: &BaseProject, changes: &Files) -> Result<Project> {
        let (asked, published) = &mut *self.locked.lock().await;
        let project = base.plugin.read(&*base.checkout, changes, published)?;
        let pins: BTreeSet<_> = project.lacks.difference(asked).cloned().collect();
        if pins.is_empty() {
            return Ok(project);
        }
        self.journal.progress("Looking up the locked packages");
        let found = self.describe(base, &pins).await?;
        published
            .extend(found.iter().flat_map(|it| &*it.1.releases).map(|release| (release.pin.clone(), release.clone())));
        asked.extend(pins);
        base.plugin.read(&*base.checkout, changes, published)
    }

    pub(crate) async fn relock(&self, tree: &Transform, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        let earlier = self.relocks.fetch_add(1, Ordering::Relaxed);
        let ask = async {
            let again = (earlier > 0).then(|| format!(" (update {})", earlier + 1));
            self.journal.progress(&format!("Updating the lockfile{}", again.unwrap_or_default()));
            self.started(tree.base()).await?.relock(tree.locked(), edits, filter).await
        };
        let key = Digest::of([tree.digest().to_string(), edits.digest().to_string()]);
        self.journal.observe(Question::Relock, key, ask).await
    }

    /// Those of the `stale` files that can be made anew for `tree`.
    pub(crate) async fn renew(&self, tree: &Transform, stale: &[StaleCopy]) -> Result<Vec<Renewal>> {
        let ask = async {
            self.journal.progress("Making the committed products anew in the jail");
            self.started(tree.base()).await?.renew(tree.contents(), stale).await
        };
        self.journal.observe(Question::Renewal, tree.digest(), ask).await
    }

    pub(crate) fn session(&self, base: &BaseProject, plan: CheckPlan) -> Session {
        let (Settings { options, capabilities, .. }, journal) = (&self.settings, self.journal.clone());
        Session {
            checkout: base.checkout.clone(),
            jail: self.jail.clone(),
            capabilities: capabilities.clone(),
            limits: options.limits_for(base.plugin.ecosystem()),
            openings: options.openings.clone(),
            plan,
            min_release_age: options.min_release_age,
            progress: Arc::new(move |activity| journal.progress(activity)),
        }
    }

    /// Only for use inside an observation.
    pub(crate) async fn started(&self, base: &BaseProject) -> Result<&dyn PackageManager> {
        let start = async || base.plugin.start(self.session(base, self.plan(base)?)).await;
        Ok(&**self.manager.get_or_try_init(start).await?)
    }

    /// Another, whose jails get none of the user's variables and files.
    pub(crate) async fn without_secrets(&self, base: &BaseProject) -> Result<Arc<dyn PackageManager>> {
        let mut session = self.session(base, self.plan(base)?);
        (session.openings.env, session.openings.files) = Default::default();
        base.plugin.start(session).await
    }

    /// The same as [`started`](Self::started), for one that installs `tree`. No change gets a check plan of its own.
    pub(crate) async fn started_for(&self, tree: &Transform) -> Result<&dyn PackageManager> {
        let base = tree.base();
        let Some(foreign) = tree.foreign() else { return self.started(base).await };
        let session = Session { checkout: foreign.checkout.clone(), ..self.session(base, self.plan(base)?) };
        Ok(&**self.foreign.get_or_try_init(|| base.plugin.start(session)).await?)
    }
}
