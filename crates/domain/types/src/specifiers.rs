//! Python's ranges: the specifiers of PEP 440, and what Poetry adds to them (`^1.2`, `~1.2`, a bare version, `||`).

use std::ops::Range;

use pep440_rs::{Operator, Version, VersionSpecifier};

/// A version fits if it meets all the specifiers of any one alternative.
#[derive(Debug)]
pub(crate) struct Specifiers(Vec<Vec<VersionSpecifier>>);

/// One operator and its version, as they are written.
struct Clause<'a> {
    operator: &'a str,
    version: &'a str,
    /// Of the version.
    span: Range<usize>,
}

impl Specifiers {
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let all_of = |text| Some(clauses(text).iter().map(Clause::meaning).collect::<Option<Vec<_>>>()?.concat());
        text.replace("||", "|").split('|').map(all_of).collect::<Option<_>>().map(Self)
    }

    pub(crate) fn admits(&self, version: &Version) -> bool {
        self.0.iter().any(|all| all.iter().all(|specifier| specifier.contains(version)))
    }

    /// `None` if there is no lower bound.
    pub(crate) fn lowest(&self) -> Option<&Version> {
        let is_lower = |it: &&VersionSpecifier| {
            use Operator::{LessThan, LessThanEqual, NotEqual, NotEqualStar};
            !matches!(it.operator(), LessThan | LessThanEqual | NotEqual | NotEqualStar)
        };
        self.0.iter().map(|all| all.iter().filter(is_lower).map(VersionSpecifier::version).max()).min()?
    }

    pub(crate) fn is_exact(&self) -> bool {
        let is_pin = |it: &VersionSpecifier| matches!(it.operator(), Operator::Equal | Operator::ExactEqual);
        matches!(&self.0[..], [all] if matches!(&all[..], [only] if is_pin(only)))
    }
}

/// The last alternative of `text`, with each number moved as far as it takes for the range to start at `to`.
pub(crate) fn raised(text: &str, to: &Version) -> String {
    let text = text.rsplit('|').next().unwrap_or_default().trim();
    let (to, mut raised) = (&to.clone().without_local(), text.to_owned());
    for clause in clauses(text).iter().rev() {
        raised.replace_range(clause.span.clone(), &clause.raised(to));
    }
    if Specifiers::parse(&raised).is_some_and(|it| it.admits(to)) { raised } else { format!(">={to}") }
}

fn clauses(text: &str) -> Vec<Clause<'_>> {
    let is_gap = |c: char| c == ',' || c.is_whitespace();
    let (mut clauses, mut rest) = (Vec::new(), text.trim_start_matches(is_gap));
    while !rest.is_empty() {
        let (operator, after) = rest.split_at(rest.find(|c| !"<>=!~^".contains(c)).unwrap_or(rest.len()));
        let after = after.trim_start();
        let (version, tail) = after.split_at(after.find(is_gap).unwrap_or(after.len()));
        clauses.push(Clause { operator, version, span: text.len() - after.len()..text.len() - tail.len() });
        rest = tail.trim_start_matches(is_gap);
    }
    clauses
}

impl Clause<'_> {
    fn meaning(&self) -> Option<Vec<VersionSpecifier>> {
        let Self { operator, version, .. } = *self;
        let up_to = |kept: fn(&[u64]) -> usize| {
            let lowest: Version = version.trim_end_matches(".*").parse().ok()?;
            let end = VersionSpecifier::less_than_version(next(&lowest, kept(lowest.release())));
            Some(vec![VersionSpecifier::greater_than_equal_version(lowest.without_local()), end])
        };
        let written = match operator {
            _ if version == "*" => return Some(Vec::new()),
            "^" => return up_to(|numbers| numbers.iter().position(|it| *it > 0).map_or(numbers.len(), |at| at + 1)),
            "~" => return up_to(|numbers| numbers.len().min(2)),
            "" | "=" => format!("=={version}"),
            // Old releases have such bounds as `>=3.6.*`.
            "<" | "<=" | ">" | ">=" | "~=" => format!("{operator}{}", version.trim_end_matches(".*")),
            _ => format!("{operator}{version}"),
        };
        Some(vec![written.parse().ok()?])
    }

    fn raised(&self, to: &Version) -> String {
        let own = self.version.trim_end_matches(".*");
        let start = || leading(to, own.split('.').count()).to_string();
        let is_met = self.meaning().is_some_and(|all| all.iter().all(|it| it.contains(to)));
        match self.operator {
            "<" | "<=" | ">" if is_met => self.version.to_owned(),
            "!=" => self.version.to_owned(),
            // A cap at a whole major stays one.
            "<" => {
                let is_major = own.split('.').skip(1).all(|number| number == "0") && to.release()[0] > 0;
                leading(&next(to, if is_major { 1 } else { 2 }), own.split('.').count().max(2 - usize::from(is_major)))
                    .to_string()
            }
            _ if own != self.version => format!("{}.*", start()),
            "~=" => start(),
            _ => to.to_string(),
        }
    }
}

/// So many of its numbers, with zeros for those that it lacks.
fn leading(version: &Version, count: usize) -> Version {
    let numbers: Vec<_> = version.release().iter().copied().chain(std::iter::repeat(0)).take(count).collect();
    Version::new(numbers).with_epoch(version.epoch())
}

/// The first version that does not begin with so many of its numbers.
fn next(version: &Version, kept: usize) -> Version {
    let mut numbers = leading(version, kept).release().to_vec();
    numbers.last_mut().into_iter().for_each(|last| *last = last.saturating_add(1));
    Version::new(numbers).with_epoch(version.epoch())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn reads_both_notations() {
        let versions = ["0.2.9", "0.3", "1.2", "1.2.7", "1.3", "2.0"];
        for (text, expected) in [
            ("", "0.2.9 0.3 1.2 1.2.7 1.3 2.0"),
            ("^0.2.3", "0.2.9"),
            ("^1.2", "1.2 1.2.7 1.3"),
            ("~1.2", "1.2 1.2.7"),
            ("~=1.2", "1.2 1.2.7 1.3"),
            ("1.2.0", "1.2"),
            ("1.2.*", "1.2 1.2.7"),
            (">= 0.3 <1.3, !=1.2", "0.3 1.2.7"),
            ("<0.3 || >1.3.*", "0.2.9 2.0"),
        ] {
            let range = Specifiers::parse(text).unwrap();
            let admitted: Vec<_> = versions.into_iter().filter(|it| range.admits(&it.parse().unwrap())).collect();
            assert_eq!(admitted.join(" "), expected, "{text}");
        }
    }

    #[test]
    fn raising_keeps_the_style() {
        for (old, new) in [
            ("== 1.0", "== 2.4.2"),
            ("1.0.0", "2.4.2"),
            ("==1.0.*", "==2.4.*"),
            ("~=1.0", "~=2.4"),
            ("~=1.0.0", "~=2.4.2"),
            ("^1.0", "^2.4.2"),
            (">=2.0, <2.2", ">=2.4.2, <2.5"),
            ("<2.0.0,>=1,!=1.5", "<3.0.0,>=2.4.2,!=1.5"),
            ("<=2.2", "<=2.4.2"),
            ("^0.9 || ^1.0", "^2.4.2"),
        ] {
            assert_eq!(raised(old, &"2.4.2".parse().unwrap()), new, "{old}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_raised_range_admits_its_version(old in "[~^<>=!0-3*.,| é]{0,12}", to in "[0-3](\\.[0-3]){0,3}") {
            let to = to.parse().unwrap();
            prop_assert!(Specifiers::parse(&raised(&old, &to)).unwrap().admits(&to));
        }
    }
}
