use std::str::FromStr;

use crate::{Error, text_form};

/// A semantic version, ordered by precedence.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub(crate) nodejs_semver::Version);
text_form!(Version);

impl Version {
    pub fn major(&self) -> u64 {
        self.0.major()
    }

    pub fn is_prerelease(&self) -> bool {
        self.0.is_prerelease()
    }

    pub fn minor(&self) -> u64 {
        self.0.minor()
    }

    /// Without its build metadata, which has no place in a range.
    pub fn bare(&self) -> String {
        self.to_string().split('+').next().unwrap_or_default().to_owned()
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed = |_| Error::new("version.malformed", format!("{text:?} is not a version"));
        text.parse().map(Self).map_err(malformed)
    }
}
