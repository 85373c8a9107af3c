//! The advisories, as a run's record has them.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_advisory::Advisory;
use codegenie_ledger::Question;
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, Digest, Ecosystem, PackageName, Result};
use jiff::Timestamp;

use super::journal::Journal;

type ByPackage = BTreeMap<PackageName, Vec<Arc<Advisory>>>;

/// The index as a run first saw it, however it is refreshed later. A run asks about one ecosystem.
pub(crate) struct RecordedIndex {
    live: Arc<dyn VulnIndex>,
    journal: Arc<Journal>,
    known: Mutex<ByPackage>,
}

impl RecordedIndex {
    pub(crate) fn new(live: Arc<dyn VulnIndex>, journal: Arc<Journal>) -> Self {
        Self { live, journal, known: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, ByPackage> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl VulnIndex for RecordedIndex {
    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>> {
        self.journal.observe_now(Question::Advisory, Digest::of([id.as_str()]), || self.live.by_id(id))
    }

    fn by_package(&self, ecosystem: Ecosystem, package: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        self.load(ecosystem, &[package])?;
        Ok(self.known().get(package).cloned().unwrap_or_default())
    }

    fn load(&self, ecosystem: Ecosystem, packages: &[&PackageName]) -> Result<()> {
        let mut known = self.known();
        let mut new =
            Vec::from_iter(packages.iter().copied().filter(|it| !known.contains_key(*it)).collect::<HashSet<_>>());
        if new.is_empty() {
            return Ok(());
        }
        new.sort();
        let found =
            self.journal.observe_now(Question::Advisories, Digest::of(new.iter().map(|it| it.as_str())), || {
                self.live.load(ecosystem, &new)?;
                let all = new.iter().map(|package| Ok(((*package).clone(), self.live.by_package(ecosystem, package)?)));
                all.filter(|it| !it.as_ref().is_ok_and(|(_, found)| found.is_empty())).collect::<Result<ByPackage>>()
            })?;
        known.extend(new.into_iter().map(|package| (package.clone(), Vec::new())).chain(found));
        Ok(())
    }

    fn staleness(&self, ecosystem: Ecosystem, now: Timestamp) -> Option<String> {
        self.live.staleness(ecosystem, now)
    }
}
