//! Ranges of versions, in the notation of each ecosystem.

use std::sync::{Arc, OnceLock};

use crate::specifiers::{self, Specifiers};
use crate::version::Scheme;
use crate::{Ecosystem, Version};

/// A version range as it was written. In npm a dist-tag such as `latest` is a range that admits every version. Elsewhere
/// one that does not parse admits none.
///
/// It is parsed on first use, because a registry lists far more ranges than a plan looks at.
#[derive(Debug, Clone)]
pub struct Range(Arc<Written>);

#[derive(Debug)]
struct Written {
    ecosystem: Ecosystem,
    text: Box<str>,
    bounds: OnceLock<Option<Bounds>>,
}

#[derive(Debug)]
enum Bounds {
    Semantic(nodejs_semver::Range),
    Python(Specifiers),
}

impl Range {
    pub fn of(ecosystem: Ecosystem, text: &str) -> Self {
        Self(Arc::new(Written { ecosystem, text: text.trim().into(), bounds: OnceLock::new() }))
    }

    pub fn npm(text: &str) -> Self {
        Self::of(Ecosystem::Npm, text)
    }

    pub fn cargo(text: &str) -> Self {
        Self::of(Ecosystem::Cargo, text)
    }

    pub fn python(text: &str) -> Self {
        Self::of(Ecosystem::PyPi, text)
    }

    pub fn ecosystem(&self) -> Ecosystem {
        self.0.ecosystem
    }

    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    fn bounds(&self) -> Option<&Bounds> {
        let semantic = |text: &str| text.parse().ok().map(Bounds::Semantic);
        let parse = || match self.ecosystem() {
            Ecosystem::Npm if matches!(self.as_str(), "" | "*") => None,
            Ecosystem::Npm => semantic(self.as_str()),
            // Each of Cargo's comparators means the same in npm's notation, once it is written out.
            Ecosystem::Cargo => match &semver::VersionReq::parse(self.as_str()).ok()?.comparators[..] {
                [] => semantic(">=0.0.0"),
                all => semantic(&all.iter().map(ToString::to_string).collect::<Vec<_>>().join(" ")),
            },
            Ecosystem::PyPi => Specifiers::parse(self.as_str()).map(Bounds::Python),
        };
        self.0.bounds.get_or_init(parse).as_ref()
    }

    pub fn admits(&self, version: &Version) -> bool {
        match (self.bounds(), &version.0) {
            (Some(Bounds::Semantic(bounds)), Scheme::Semantic(version)) => bounds.satisfies(version),
            (Some(Bounds::Python(bounds)), Scheme::Python(version)) => bounds.admits(version),
            (bounds, _) => bounds.is_none() && self.ecosystem() == Ecosystem::Npm,
        }
    }

    /// Whether it is a word such as `latest`, and not bounds.
    pub fn is_tag(&self) -> bool {
        self.bounds().is_none() && !matches!(self.as_str(), "" | "*")
    }

    /// Whether it names one version.
    pub fn is_exact(&self) -> bool {
        if let Some(Bounds::Python(bounds)) = self.bounds() {
            return bounds.is_exact();
        }
        let is_marked = self.ecosystem() == Ecosystem::Npm || self.as_str().starts_with('=');
        let bare = self.as_str().trim_start_matches('=');
        is_marked && !bare.starts_with(['^', '~', '<', '>']) && bare.parse::<Version>().is_ok()
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        match self.bounds().zip(other.bounds()) {
            Some((Bounds::Semantic(ours), Bounds::Semantic(theirs))) => ours.allows_any(theirs),
            Some(_) => self.lowest().max(other.lowest()).is_none_or(|it| self.admits(&it) && other.admits(&it)),
            None => true,
        }
    }

    /// The lowest version admitted, if there is a lower bound at all.
    pub fn lowest(&self) -> Option<Version> {
        match self.bounds()? {
            Bounds::Semantic(bounds) => bounds.min_version().map(|it| Version(Scheme::Semantic(it))),
            Bounds::Python(bounds) => bounds.lowest().cloned().map(Version::from),
        }
    }

    /// A range in the same style that starts at `version`: a pin stays a pin, and a tilde a tilde.
    #[must_use]
    pub fn raised_to(&self, version: &Version) -> Self {
        let raised = match (&version.0, self.ecosystem()) {
            (Scheme::Python(version), _) => specifiers::raised(self.as_str(), version),
            (_, Ecosystem::Cargo) => format!("{}{}", self.cargo_operator(), version.bare()),
            _ => format!("{}{version}", self.npm_operator()),
        };
        Self::of(self.ecosystem(), &raised)
    }

    fn cargo_operator(&self) -> &str {
        match self.as_str() {
            text if text.starts_with(['=', '~', '^']) && !text.contains(',') => &text[..1],
            text if text.ends_with(".*") && text.matches('.').count() == 2 => "~",
            _ => "",
        }
    }

    fn npm_operator(&self) -> &str {
        let text = self.as_str();
        let bare = text.trim_start_matches(['=', 'v']);
        let parts: Vec<_> = bare.split('.').collect();
        let numbers = parts.iter().take_while(|part| part.starts_with(|c: char| c.is_ascii_digit())).count();
        match numbers {
            _ if text.starts_with('~') => "~",
            _ if text.contains([' ', '|']) => "^",
            3.. => &text[..text.len() - bare.len()],
            2 => "~",
            _ => "^",
        }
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
            assert_eq!(Range::npm(old).raised_to(&version("1.4.2")).as_str(), new, "{old}");
        }
    }

    #[test]
    fn raising_keeps_cargos_style() {
        let raised = |old| Range::cargo(old).raised_to(&version("1.4.2+c-2")).to_string();
        assert_eq!(
            ["1", "^1.0", "~1.0.3", "= 1.0.0", "1.0.*", ">=1, <1.2"].map(raised),
            ["1.4.2", "^1.4.2", "~1.4.2", "=1.4.2", "~1.4.2", "1.4.2"]
        );
    }

    #[test]
    fn a_star_or_a_tag_admits_even_a_prerelease() {
        for text in ["*", "", "latest"] {
            assert!(Range::npm(text).admits(&version("2.0.0-rc.1")), "{text}");
        }
        assert!(!Range::npm("^1.0.0").admits(&version("1.1.0-rc.1")));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_cargo_range_admits_what_cargos_own_library_does(
            text in "(\\*|[0-2]\\.\\*|[0-2]\\.[0-2]\\.\\*|(|\\^|~|=|>|>=|<|<=) ?[0-2](\\.[0-2](\\.[0-2])?)?)(, ?(>=|<|<=)[0-2](\\.[0-2](\\.[0-2])?)?)?"
        ) {
            let (ours, theirs) = (Range::cargo(&text), semver::VersionReq::parse(&text));
            for digits in 0..64 {
                let plain = semver::Version::new(digits / 16, digits / 4 % 4, digits % 4);
                for it in [plain.to_string(), format!("{plain}-rc.1")] {
                    let expected = theirs.as_ref().is_ok_and(|theirs| theirs.matches(&it.parse().unwrap()));
                    prop_assert_eq!(ours.admits(&version(&it)), expected, "{}", it);
                }
            }
        }

        #[test]
        fn a_raised_range_starts_at_its_version(old in "[-~^<>=v0-9x.| é]{0,12}", to in "[1-9]\\.[0-9]\\.[0-9]") {
            let raised = Range::npm(&old).raised_to(&version(&to));
            prop_assert!(raised.admits(&version(&to)));
            prop_assert_eq!(raised.lowest(), Some(version(&to)));
        }
    }
}
