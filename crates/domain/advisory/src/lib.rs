//! Advisories: reading OSV records, matching versions, and resolving an id to what it affects.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod affected;
mod osv;
mod twins;

use codegenie_types::{AdvisoryId, PackageName, Severity, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use affected::{Affected, Interval, UpperBound};
pub use osv::{BadRecord, OsvRecord};
pub use twins::without_twins;

/// What codegenie keeps of an OSV record. The index stores its serialized form.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Advisory {
    pub id: AdvisoryId,
    pub aliases: Vec<AdvisoryId>,
    pub summary: String,
    pub severity: Severity,
    pub malware: bool,
    pub modified: Timestamp,
    pub withdrawn: bool,
    pub affected: Vec<Affected>,
    /// Set if it only informs, with the database's word for what about: `unmaintained`, `unsound` or `notice`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub informational: Option<String>,
}

impl Advisory {
    /// Whether this version of this package is vulnerable. An advisory that only informs affects nothing.
    pub fn affects(&self, package: &PackageName, version: &Version) -> bool {
        self.informational.is_none() && self.is_about(package, version)
    }

    /// Whether it covers this version of this package. A withdrawn advisory is about nothing.
    pub fn is_about(&self, package: &PackageName, version: &Version) -> bool {
        !self.withdrawn && self.entries(package).any(|entry| entry.contains(version))
    }

    /// The lowest version above `version` that the advisory names as fixed. It may never have been published.
    pub fn first_fixed(&self, package: &PackageName, version: &Version) -> Option<&Version> {
        self.affected
            .iter()
            .filter(|entry| entry.package == *package)
            .flat_map(Affected::fixes)
            .filter(|fixed| *fixed > version && !self.affects(package, fixed))
            .min()
    }

    pub fn names_as_fixed(&self, package: &PackageName, version: &Version) -> bool {
        self.entries(package).flat_map(Affected::fixes).any(|fixed| fixed == version)
    }

    /// Whether `id` is this advisory's own id or one of its aliases.
    pub fn is_known_as(&self, id: &AdvisoryId) -> bool {
        self.id == *id || self.aliases.contains(id)
    }

    fn entries(&self, package: &PackageName) -> impl Iterator<Item = &Affected> {
        self.affected.iter().filter(move |entry| entry.package == *package)
    }
}

/// What an id that a user gave stands for.
#[derive(Debug, PartialEq, Eq)]
pub enum Resolution {
    Unknown,
    Withdrawn,
    /// One CVE can stand for several records.
    Live(Vec<Advisory>),
}

impl Resolution {
    /// Judges the records that are known by one id.
    pub fn of(mut records: Vec<Advisory>) -> Self {
        if records.is_empty() {
            return Self::Unknown;
        }
        records.retain(|record| !record.withdrawn);
        if records.is_empty() { Self::Withdrawn } else { Self::Live(records) }
    }
}
