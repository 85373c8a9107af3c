//! The stored forms of the larger answers. Like the events, they must stay readable.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_advisory::Advisory;
use codegenie_ledger::Question;
use codegenie_plan::{Dependency, EdgeKind, Pin, Release};
use codegenie_ports::{Listed, VulnIndex};
use codegenie_types::{AdvisoryId, Digest, Ecosystem, Error, PackageName, Range, Result, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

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

/// One package's releases.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Table", try_from = "Table")]
pub(crate) struct Releases(pub PackageName, pub Listed);

/// Most releases repeat most dependencies of the one before, so each is stored once.
#[derive(Serialize, Deserialize)]
struct Table {
    package: PackageName,
    dependencies: Vec<Need>,
    /// Of the ranges, if there are any.
    #[serde(default)]
    ecosystem: Ecosystem,
    releases: Vec<Row>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fault: Option<Error>,
}

/// The name that it is imported by, its kind, and the package and range that it asks for.
type Need = (String, EdgeKind, Option<(PackageName, String)>);

/// The version, when it was published, why it is deprecated, its oldest runtime, whether it has an install script, and
/// the places of its dependencies in the table.
#[derive(Serialize, Deserialize)]
struct Row(Version, Option<Timestamp>, Option<String>, Option<Version>, bool, Option<Vec<usize>>);

impl From<Releases> for Table {
    fn from(Releases(package, Listed { releases, fault }): Releases) -> Self {
        let (mut dependencies, mut places) = (Vec::new(), HashMap::new());
        let mut rows = Vec::new();
        for release in &*releases {
            let Release { pin, published, deprecated, min_runtime, has_install_script, .. } = release;
            let needs = release.known_dependencies().iter().map(|Dependency { name, kind, wanted }| {
                let wanted = wanted.as_ref().map(|(package, range)| (package, range.as_str()));
                *places.entry((name, kind, wanted)).or_insert_with(|| {
                    dependencies.push((
                        name.clone(),
                        *kind,
                        wanted.map(|(package, range)| (package.clone(), range.into())),
                    ));
                    dependencies.len() - 1
                })
            });
            rows.push(Row(
                pin.version.clone(),
                *published,
                deprecated.clone(),
                min_runtime.clone(),
                *has_install_script,
                release.dependencies.is_some().then(|| needs.collect()),
            ));
        }
        let mut wanted = releases.iter().flat_map(Release::known_dependencies).filter_map(|it| it.wanted.as_ref());
        let ecosystem = wanted.next().map(|(_, range)| range.ecosystem()).unwrap_or_default();
        Self { package, dependencies, ecosystem, releases: rows, fault }
    }
}

impl TryFrom<Table> for Releases {
    type Error = &'static str;

    fn try_from(Table { package, dependencies, ecosystem, releases, fault }: Table) -> Result<Self, Self::Error> {
        let dependency = |(name, kind, wanted): Need| Dependency {
            name,
            kind,
            wanted: wanted.map(|(package, range)| (package, Range::of(ecosystem, &range))),
        };
        let table: Vec<_> = dependencies.into_iter().map(dependency).collect();
        let release = |Row(version, published, deprecated, min_runtime, has_install_script, places)| {
            let dependencies = match places {
                Some(places) => Some(places.into_iter().map(|place| table.get(place).cloned()).collect::<Option<_>>()?),
                None => None,
            };
            let pin = Pin { name: package.clone(), version };
            Some(Release { pin, published, deprecated, min_runtime, has_install_script, dependencies })
        };
        let releases =
            releases.into_iter().map(release).collect::<Option<_>>().ok_or("a dependency is not in the table")?;
        Ok(Self(package, Listed { releases, fault }))
    }
}
