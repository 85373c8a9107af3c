use std::str::FromStr;
use std::sync::{Arc, OnceLock};

use crate::{Error, text_form};

/// A semantic version, ordered by precedence.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(nodejs_semver::Version);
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

    /// Whether both have the same major version or, below 1.0, the same minor.
    pub fn same_major(&self, other: &Self) -> bool {
        self.major() == other.major() && (self.major() > 0 || self.0.minor() == other.0.minor())
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let malformed = |_| Error::new("version.malformed", format!("{text:?} is not a version"));
        text.parse().map(Self).map_err(malformed)
    }
}

/// A version range as it was written. A dist-tag such as `latest` is a range that admits every version.
///
/// It is parsed on first use, because a registry lists far more ranges than a plan looks at.
#[derive(Debug, Clone)]
pub struct Range(Arc<(Box<str>, OnceLock<Option<nodejs_semver::Range>>)>);

impl Range {
    pub fn new(text: &str) -> Self {
        Self(Arc::new((text.trim().into(), OnceLock::new())))
    }

    pub fn as_str(&self) -> &str {
        &self.0.0
    }

    fn bounds(&self) -> Option<&nodejs_semver::Range> {
        let parse = || if matches!(self.as_str(), "" | "*") { None } else { self.as_str().parse().ok() };
        self.0.1.get_or_init(parse).as_ref()
    }

    pub fn admits(&self, version: &Version) -> bool {
        self.bounds().is_none_or(|bounds| bounds.satisfies(&version.0))
    }

    /// Whether it is a word such as `latest`, and not bounds.
    pub fn is_tag(&self) -> bool {
        self.bounds().is_none() && !matches!(self.as_str(), "" | "*")
    }

    /// Whether it names one version.
    pub fn is_exact(&self) -> bool {
        self.as_str().trim_start_matches('=').parse::<Version>().is_ok()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.bounds().zip(other.bounds()).is_none_or(|(ours, theirs)| ours.allows_any(theirs))
    }

    /// The lowest version admitted, if there is a lower bound at all.
    pub fn lowest(&self) -> Option<Version> {
        self.bounds()?.min_version().map(Version)
    }

    /// A range in the same style that starts at `version`: a pin stays a pin, and a tilde a tilde.
    #[must_use]
    pub fn raised_to(&self, version: &Version) -> Self {
        let text = self.as_str();
        let bare = text.trim_start_matches(['=', 'v']);
        let parts: Vec<_> = bare.split('.').collect();
        let numbers = parts.iter().take_while(|part| part.starts_with(|c: char| c.is_ascii_digit())).count();
        let operator = match numbers {
            _ if text.starts_with('~') => "~",
            _ if text.contains([' ', '|']) => "^",
            3.. => &text[..text.len() - bare.len()],
            2 => "~",
            _ => "^",
        };
        Self::new(&format!("{operator}{version}"))
    }
}

impl PartialEq for Range {
    fn eq(&self, other: &Self) -> bool {
        self.as_str() == other.as_str()
    }
}

impl Eq for Range {}

impl std::fmt::Display for Range {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.as_str())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn version(text: &str) -> Version {
        text.parse().unwrap()
    }

    #[test]
    fn raising_keeps_the_style() {
        for (old, new) in [
            ("^1.0.0", "^1.4.2"),
            ("~1.0.0", "~1.4.2"),
            ("1.0.0", "1.4.2"),
            ("=1.0.0", "=1.4.2"),
            ("1.0.0-rc.1", "1.4.2"),
            ("1.0.x", "~1.4.2"),
            ("1.0", "~1.4.2"),
            ("0.x", "^1.4.2"),
            (">=1.0.0 <1.2.0", "^1.4.2"),
            ("1.0.0 - 1.2.0", "^1.4.2"),
        ] {
            assert_eq!(Range::new(old).raised_to(&version("1.4.2")).as_str(), new, "{old}");
        }
    }

    #[test]
    fn below_one_a_minor_is_a_major() {
        assert!(version("1.0.0").same_major(&version("1.9.0")));
        assert!(version("0.3.0").same_major(&version("0.3.9")));
        assert!(!version("0.3.0").same_major(&version("0.4.0")));
    }

    #[test]
    fn a_star_or_a_tag_admits_even_a_prerelease() {
        for text in ["*", "", "latest"] {
            assert!(Range::new(text).admits(&version("2.0.0-rc.1")), "{text}");
        }
        assert!(!Range::new("^1.0.0").admits(&version("1.1.0-rc.1")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_raised_range_starts_at_its_version(old in "[-~^<>=v0-9x.| é]{0,12}", to in "[1-9]\\.[0-9]\\.[0-9]") {
            let raised = Range::new(&old).raised_to(&version(&to));
            prop_assert!(raised.admits(&version(&to)));
            prop_assert_eq!(raised.lowest(), Some(version(&to)));
        }
    }
}
