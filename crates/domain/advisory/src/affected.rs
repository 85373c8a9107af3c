use codegenie_types::{PackageName, Version};
use serde::{Deserialize, Serialize};

/// The versions of one package that an advisory covers.
///
/// Versions compare by precedence. npm's range rules would skip prereleases, which are vulnerable too.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Affected {
    pub package: PackageName,
    pub intervals: Vec<Interval>,
    pub versions: Vec<Version>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Interval {
    /// Inclusive. `None` is below every version.
    pub introduced: Option<Version>,
    pub end: Option<UpperBound>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum UpperBound {
    /// Exclusive.
    Fixed(Version),
    /// Inclusive, and no sign that a fix exists.
    LastAffected(Version),
    /// Exclusive, and no sign that a fix exists.
    Limit(Version),
}

impl Affected {
    pub(crate) fn contains(&self, version: &Version) -> bool {
        self.versions.contains(version) || self.intervals.iter().any(|interval| interval.contains(version))
    }

    pub(crate) fn fixes(&self) -> impl Iterator<Item = &Version> {
        self.intervals.iter().filter_map(|interval| match &interval.end {
            Some(UpperBound::Fixed(version)) => Some(version),
            _ => None,
        })
    }
}

impl Interval {
    pub(crate) fn contains(&self, version: &Version) -> bool {
        self.introduced.as_ref().is_none_or(|start| start <= version)
            && match &self.end {
                None => true,
                Some(UpperBound::Fixed(end) | UpperBound::Limit(end)) => version < end,
                Some(UpperBound::LastAffected(end)) => version <= end,
            }
    }
}
