use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_types::{Error, PackageName, Range, Version};
use jiff::Timestamp;

use crate::{EdgeKind, Pin};

/// The packages that the planner has been told about so far.
pub type Catalog = HashMap<PackageName, Arc<Listing>>;

/// The planner's answer until the catalog is complete: add these, and ask again.
pub type Needs = BTreeSet<Need>;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Listing(PackageName),
    /// Of a release that is listed without them.
    Dependencies(Pin),
}

/// What the registry and the advisory index know of one package.
#[derive(Debug, Clone, Default)]
pub struct Listing {
    /// Lowest first.
    pub releases: Arc<[Release]>,
    /// Set if the registry gave no usable answer about the package. No release of it is taken then.
    pub fault: Option<Error>,
    /// The releases whose files the registry did not deliver.
    pub unserved: BTreeMap<Version, Error>,
    /// The releases for which no date could be found. Any other that has none passes for now, and is to be dated.
    pub undated: BTreeSet<Version>,
    pub advisories: Vec<Arc<Advisory>>,
}

#[derive(Debug, Clone)]
pub struct Release {
    pub pin: Pin,
    pub published: Option<Timestamp>,
    pub deprecated: Option<String>,
    pub min_runtime: Option<Version>,
    pub has_install_script: bool,
    /// `None` while they are unknown, where a registry tells them only for one release at a time.
    pub dependencies: Option<Arc<[Dependency]>>,
}

impl Release {
    pub fn known_dependencies(&self) -> &[Dependency] {
        self.dependencies.as_deref().unwrap_or_default()
    }
}

#[derive(Debug, Clone)]
pub struct Dependency {
    /// The name that it is imported by.
    pub name: String,
    pub kind: EdgeKind,
    /// `None` when it does not come from the registry.
    pub wanted: Option<(PackageName, Range)>,
    /// Whether the release ships a copy of it.
    pub is_bundled: bool,
}

impl Listing {
    pub fn release(&self, version: &Version) -> Option<&Release> {
        let index = self.releases.binary_search_by(|release| release.pin.version.cmp(version)).ok()?;
        self.releases.get(index)
    }

    pub(crate) fn above(&self, version: &Version) -> &[Release] {
        &self.releases[self.releases.partition_point(|release| release.pin.version <= *version)..]
    }

    pub fn advisories_on(&self, pin: &Pin) -> impl Iterator<Item = &Arc<Advisory>> {
        self.advisories.iter().filter(|advisory| advisory.affects(&pin.name, &pin.version))
    }
}
