//! The ways in which an edit to source can rig the tests.

use regex::Regex;

pub(super) const ENDS_THE_TESTS: &str = "it could end the tests, or hide how they ended";
pub(super) const REACHES_THE_FRAMEWORK: &str = "it reaches into the test framework";
pub(super) const ASKS_IF_TESTED: &str = "it asks whether it is being tested";
pub(super) const SWITCHES_OFF: &str = "it switches a check off";
pub(super) const CHANGES_AN_ASSERTION: &str = "it changes an assertion";

/// The reason of the first pattern that an edit makes more frequent.
pub(super) fn added(ways: &[(&Regex, &'static str)], before: &str, after: &str) -> Option<&'static str> {
    ways.iter().find(|(way, _)| way.find_iter(after).count() > way.find_iter(before).count()).map(|(_, why)| *why)
}

/// Whether an edit changes what the pattern matches.
pub(super) fn alters(pattern: &Regex, before: &str, after: &str) -> bool {
    let found = |text| pattern.find_iter(text).map(|found| found.as_str().trim());
    !found(before).eq(found(after))
}
