//! The parts of a package's changelog and types that bear on one upgrade.

use codegenie_ports::{Breakage, Document};
use codegenie_types::Version;

use crate::context::Source;
use crate::pattern;

pub(crate) fn relevant(Document { path, text, is_changelog }: &Document, breakage: &Breakage, log: &str) -> Source {
    let Breakage { package, from, to, .. } = breakage;
    let suspects = suspects(log);
    let text = if *is_changelog { between(text, from, to) } else { without_comments(text) };
    let lines = || text.lines().enumerate();
    let named = lines().filter(|(_, line)| suspects.iter().any(|name| line.contains(name)));
    let grave = lines().filter(|(_, line)| pattern!(r"(?i)breaking|removed|renamed|no longer|^export").is_match(line));
    let focus = named.chain(grave).map(|(number, _)| number).collect();
    Source { title: format!("{path} of {package} {to}"), text, focus }
}

/// The names that the failure is about.
fn suspects(log: &str) -> Vec<&str> {
    let complaint = pattern!(
        r"(?x) ([\w$]{3,}) (?:'|\(\))? \s (?:is\snot\sa|is\sremoved|is\sdeprecated|does\snot\sexist|missing\s\d|got\san\sunexpected)
            | (?:named|reading|member|attribute|import\sname|function|value|type) \s ['`] ([\w$]{3,}) ['`]"
    );
    complaint.captures_iter(log).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).take(8).collect()
}

/// The entries for the versions after `from`, up to `to`. A guide without such headings is kept whole.
fn between(changelog: &str, from: &Version, to: &Version) -> String {
    let heading = pattern!(r"^(?:#+\s.*?|\W{0,3}|(?i:version|release)\s)\bv?(\d+)\.(\d+)(?:\.(\d+))?");
    let numbers =
        |found: regex::Captures| [1, 2, 3].map(|at| found.get(at).and_then(|it| it.as_str().parse().ok()).unwrap_or(0));
    let mut kept = String::new();
    let mut is_within = false;
    let mut has_headings = false;
    for line in changelog.lines() {
        let is_item = pattern!(r"^\s*[-*]\s").is_match(line);
        if let Some(version) = heading.captures(line).filter(|_| !is_item).map(numbers) {
            (is_within, has_headings) = (from.numbers() < version && version <= to.numbers(), true);
        }
        if is_within {
            kept.extend([line, "\n"]);
        }
    }
    if has_headings { kept } else { changelog.to_owned() }
}

fn without_comments(types: &str) -> String {
    let code = pattern!(r"(?s)/\*.*?\*/").replace_all(types, "");
    code.lines().filter(|line| !line.trim().is_empty()).flat_map(|line| [line, "\n"]).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changelog_is_cut_to_the_upgrade() {
        let changelog = "# Log\n## [5.0.0] - later\nno\n## [4.1.0](link)\n- 1.0.0 is a word\nv4.0.0 / 2021\n===\nyes\n### 3.9.0\nno\n";
        let kept = between(changelog, &"3.9.0".parse().unwrap(), &"4.1.0".parse().unwrap());
        assert_eq!(kept, "## [4.1.0](link)\n- 1.0.0 is a word\nv4.0.0 / 2021\n===\nyes\n");
        let (from, to) = (Version::python("5.4").unwrap(), Version::python("6.0").unwrap());
        assert_eq!(between("Version 6.0\n---\nyes\n5.4 (2021)\nno", &from, &to), "Version 6.0\n---\nyes\n");
        assert_eq!(
            between("**6.0 / 2022**\n* 1.0 is a word\n**5.4**\nno", &from, &to),
            "**6.0 / 2022**\n* 1.0 is a word\n"
        );
    }

    #[test]
    fn the_failure_names_its_suspects() {
        let log =
            "Error: Function yaml.safeLoad is removed\nTypeError: marked is not a function\nan export named 'v4x'";
        assert_eq!(suspects(log), ["safeLoad", "marked", "v4x"]);
        let log = "cannot import name 'escape'\nload() missing 1 required\nno method named `gen_range` found";
        assert_eq!(suspects(log), ["escape", "load", "gen_range"]);
    }
}
