//! Which of the acceptable versions to take.

use std::cmp::Reverse;

use codegenie_types::Version;

use crate::Release;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Pick {
    /// The newest patch of the lowest minor. A first fix is often hurried, and the next patch mends it.
    Newest,
    /// The patch before that one.
    SecondNewest,
    Lowest,
    Highest,
}

impl Pick {
    /// Each is worth trying if those before it fail.
    pub(crate) const IN_ORDER: [Self; 4] = [Self::Newest, Self::SecondNewest, Self::Lowest, Self::Highest];

    /// Puts the releases that it prefers first, and the deprecated ones last.
    pub(crate) fn sort(self, releases: &mut [&Release]) {
        match self {
            Self::Newest | Self::SecondNewest => {
                releases.sort_by_key(|it| (minor(&it.pin.version), Reverse(&it.pin.version)));
            }
            Self::Lowest => releases.sort_by_key(|it| &it.pin.version),
            Self::Highest => releases.sort_by_key(|it| Reverse(&it.pin.version)),
        }
        releases.sort_by_key(|release| release.deprecated.is_some());
    }
}

pub(crate) fn minor(version: &Version) -> (u64, u64) {
    (version.major(), version.minor())
}
