//! The parts of a package's changelog and types that bear on one upgrade.

use codegenie_ports::{Document, RepairTask};
use codegenie_types::Version;

use crate::context::Source;
use crate::pattern;

pub(crate) fn relevant(task: &RepairTask, log: &str) -> Vec<Source> {
    let RepairTask { package, from, to, documents, .. } = task;
    let suspects = suspects(log);
    let source = |Document { path, text, is_changelog }: &Document| {
        let text = if *is_changelog { between(text, from, to) } else { without_comments(text) };
        let lines = || text.lines().enumerate();
        let named = lines().filter(|(_, line)| suspects.iter().any(|name| line.contains(name)));
        let grave =
            lines().filter(|(_, line)| pattern!(r"(?i)breaking|removed|renamed|no longer|^export").is_match(line));
        let focus = named.chain(grave).map(|(number, _)| number).collect();
        Source { title: format!("{path} of {package} {to}"), text, focus }
    };
    documents.iter().map(source).collect()
}

/// The names that the failure is about.
fn suspects(log: &str) -> Vec<&str> {
    let complaint = pattern!(
        r"([\w$]{3,})'? (?:is not a|is removed|is deprecated|does not exist)|(?:named|reading|member) '([\w$]{3,})'"
    );
    complaint.captures_iter(log).filter_map(|found| Some(found.get(1).or(found.get(2))?.as_str())).take(8).collect()
}

/// The entries for the versions after `from`, up to `to`. A guide without such headings is kept whole.
fn between(changelog: &str, from: &Version, to: &Version) -> String {
    let heading = pattern!(r"^(?:#+\s.*?|\W{0,3})\bv?(\d+\.\d+\.\d+)");
    let mut kept = String::new();
    let mut is_within = false;
    let mut has_headings = false;
    for line in changelog.lines() {
        let is_item = line.trim_start().starts_with(['-', '*']);
        if let Some(version) = heading.captures(line).filter(|_| !is_item).and_then(|it| it[1].parse::<Version>().ok())
        {
            (is_within, has_headings) = (*from < version && version <= *to, true);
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
    }

    #[test]
    fn the_failure_names_its_suspects() {
        let log =
            "Error: Function yaml.safeLoad is removed\nTypeError: marked is not a function\nan export named 'v4x'";
        assert_eq!(suspects(log), ["safeLoad", "marked", "v4x"]);
    }
}
