//! The ecosystems, and how each reads versions and names. Stored data that names none is npm's.

use crate::{PackageName, Version};

/// A version that begins with this or more begins with its year.
const FIRST_YEAR: u64 = 1990;

crate::keywords! {
    /// A family of packages with one namespace. Its word is OSV's name for it.
    #[derive(Default)]
    Ecosystem {
        /// npm, pnpm and Yarn.
        #[default]
        Npm = "npm",
        /// Rust's crates.
        Cargo = "crates.io",
        /// Python's packages.
        PyPi = "PyPI",
    }
}

impl Ecosystem {
    pub const ALL: [Self; 3] = [Self::Npm, Self::Cargo, Self::PyPi];

    /// By OSV's name, in any letter case.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|it| it.as_str().eq_ignore_ascii_case(name))
    }

    /// The spelling that is common to all which its registry takes for this name.
    pub fn canonical(self, name: &PackageName) -> String {
        match self {
            Self::Npm => name.to_string(),
            Self::Cargo => name.as_str().to_ascii_lowercase().replace('_', "-"),
            Self::PyPi => {
                let words = name.as_str().split(['-', '_', '.']).filter(|word| !word.is_empty());
                words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
            }
        }
    }

    /// Whether going from one to the other is no major: both have the same major version or, below 1.0, the same minor.
    /// For Cargo each 0.0.x stands alone too. For Python a year promises nothing, and so a new one is no major.
    pub fn is_compatible(self, a: &Version, b: &Version) -> bool {
        match (a.major(), a.minor()) {
            (0, 0) if self == Self::Cargo => a.numbers() == b.numbers(),
            (0, minor) => (b.major(), b.minor()) == (0, minor),
            (FIRST_YEAR.., _) if self == Self::PyPi => b.major() >= FIRST_YEAR,
            (major, _) => b.major() == major,
        }
    }

    /// Its type in a package URL.
    pub fn purl_type(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Cargo => "cargo",
            Self::PyPi => "pypi",
        }
    }

    /// Whether its packages become part of a program when that is built, and not when they are first used.
    pub fn is_compiled(self) -> bool {
        self == Self::Cargo
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn below_one_a_minor_is_a_major() {
        let compatible =
            |a: &str, b: &str| Ecosystem::ALL.map(|it| it.is_compatible(&a.parse().unwrap(), &b.parse().unwrap()));
        assert_eq!([compatible("1.0.0", "1.9.0"), compatible("0.3.0", "0.3.9")], [[true; 3]; 2]);
        assert_eq!([compatible("0.3.0", "0.4.0"), compatible("0.3.0", "1.3.0")], [[false; 3]; 2]);
        assert_eq!(compatible("0.0.1", "0.0.2"), [true, false, true]);
        assert_eq!(compatible("2022.9.24", "2024.7.4"), [false, false, true]);
        assert_eq!(compatible("22.1.0", "23.1.0"), [false; 3]);
    }
}
