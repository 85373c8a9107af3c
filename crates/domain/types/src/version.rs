use std::fmt;
use std::str::FromStr;

use crate::Error;

/// A version, ordered as its ecosystem orders them. Parsing gives a semantic one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version(pub(crate) Scheme);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scheme {
    Semantic(nodejs_semver::Version),
    Python(pep440_rs::Version),
}

impl Version {
    /// By PEP 440, for which `1.0-1` comes after `1.0`.
    pub fn python(text: &str) -> Result<Self, Error> {
        text.parse::<pep440_rs::Version>().map(Self::from).map_err(|_| malformed(text))
    }

    #[inline]
    pub fn major(&self) -> u64 {
        self.numbers()[0]
    }

    #[inline]
    pub fn minor(&self) -> u64 {
        self.numbers()[1]
    }

    #[inline]
    pub fn numbers(&self) -> [u64; 3] {
        match &self.0 {
            Scheme::Semantic(it) => [it.major(), it.minor(), it.patch()],
            Scheme::Python(it) => [0, 1, 2].map(|at| it.release().get(at).copied().unwrap_or(0)),
        }
    }

    #[inline]
    pub fn is_prerelease(&self) -> bool {
        match &self.0 {
            Scheme::Semantic(it) => it.is_prerelease(),
            Scheme::Python(it) => it.any_prerelease(),
        }
    }

    /// Without its build metadata, which has no place in a range.
    pub fn bare(&self) -> String {
        self.to_string().split('+').next().unwrap_or_default().to_owned()
    }
}

impl From<pep440_rs::Version> for Version {
    fn from(version: pep440_rs::Version) -> Self {
        Self(Scheme::Python(version))
    }
}

impl FromStr for Version {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        text.parse().map(|it| Self(Scheme::Semantic(it))).map_err(|_| malformed(text))
    }
}

fn malformed(text: &str) -> Error {
    Error::new("version.malformed", format!("{text:?} is not a version"))
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Scheme::Semantic(it) => it.fmt(f),
            Scheme::Python(it) => it.fmt(f),
        }
    }
}

/// One of Python's is stored with its epoch spelled out, as in `0!1.2`, which no semantic version can be taken for.
impl serde::Serialize for Version {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Scheme::Python(it) if it.epoch() == 0 => serializer.collect_str(&format_args!("0!{it}")),
            _ => serializer.collect_str(self),
        }
    }
}

impl<'de> serde::Deserialize<'de> for Version {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        if text.contains('!') { Self::python(&text) } else { text.parse() }.map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_keeps_its_order_through_storage() {
        let stored = |version: Version| serde_json::from_value::<Version>(serde_json::json!(version)).unwrap();
        let python = ["1.0.dev1", "1.0a0", "1.0.0", "1.0.0-1", "1.0.0.1", "2024.1", "1!0.1"];
        assert!(python.map(|it| stored(Version::python(it).unwrap())).is_sorted_by(|a, b| a < b));
        assert!(["1.0.0-1", "1.0.0"].map(|it| stored(it.parse().unwrap())).is_sorted_by(|a, b| a < b));
        assert_eq!(stored(Version::python("1.0").unwrap()).to_string(), "1.0");
    }
}
