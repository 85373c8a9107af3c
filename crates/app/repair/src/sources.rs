//! Ranks the project's files: those in the failure's stack, and then those that import the package.

use std::collections::HashSet;

use crate::context::Source;
use crate::workspace::Workspace;
use crate::{guard, pattern};

const MAX_SOURCES: usize = 40;

pub(crate) fn ranked(workspace: &Workspace, package: &str, log: &str) -> Vec<Source> {
    let frames = frames(log, |path| workspace.has(path));
    let mut seen = HashSet::new();
    let in_stack: Vec<_> = frames.iter().map(|(path, _)| *path).filter(|path| seen.insert(*path)).collect();
    let others = workspace.paths().filter(|path| guard::is_source(path) && !seen.contains(path));
    let source = |path: &str| {
        let text = workspace.shown(path).ok()?;
        let mut focus: Vec<_> = frames.iter().filter(|(it, _)| *it == path).map(|(_, line)| *line).collect();
        focus.extend(uses(&text, package));
        let is_read_only = workspace.protection(path).is_some();
        let title = format!("{path}{}", if is_read_only { " (read-only)" } else { "" });
        (!focus.is_empty()).then_some((!seen.contains(path), is_read_only, Source { title, text, focus }))
    };
    let mut sources: Vec<_> = in_stack.into_iter().chain(others).filter_map(source).collect();
    sources.sort_by_key(|(is_outside_stack, is_read_only, _)| (*is_outside_stack, *is_read_only));
    sources.into_iter().map(|(.., source)| source).take(MAX_SOURCES).collect()
}

/// Each of the project's places in a log, with lines from 0. A frame's path starts with the jail's own folders.
fn frames(log: &str, exists: impl Fn(&str) -> bool) -> Vec<(&str, usize)> {
    let places = pattern!(r#"([^\s():'"]+\.\w+)[:(](\d+)"#).captures_iter(log).map(|found| found.extract().1);
    let own = places.filter(|[path, _]| !path.contains("node_modules/")).filter_map(|[path, line]| {
        let mut tails = std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1));
        Some((tails.find(|tail| exists(tail))?, line.parse::<usize>().ok()?.saturating_sub(1)))
    });
    own.collect()
}

/// The lines that import the package, and those that use a name from such a line.
fn uses(text: &str, package: &str) -> Vec<usize> {
    let import = pattern!(r#"(?:\{[^{}]*\}\s*)?[^\n{}]*(?:\bfrom|\bimport|\brequire)\s*\(?\s*['"`]([^'"`]+)"#);
    let is_own =
        |specifier: &str| specifier.strip_prefix(package).is_some_and(|it| it.is_empty() || it.starts_with('/'));
    let words = |line| pattern!(r"[\w$]+").find_iter(line).map(|word| word.as_str());
    if !text.contains(package) {
        return Vec::new();
    }
    let imports =
        import.captures_iter(text).filter_map(|found| Some(found.get(0).filter(|_| is_own(&found[1]))?.as_str()));
    let mut names: HashSet<_> = imports.flat_map(words).collect();
    names.retain(|name| {
        !["const", "let", "var", "import", "export", "from", "as", "type", "require", "await"].contains(name)
    });
    text.lines().enumerate().filter(|(_, line)| words(line).any(|it| names.contains(it))).map(|it| it.0).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_found_in_any_runners_words() {
        let log =
            "at f (/jail/x/node_modules/p/lib/a.js:3:1)\nat g (file:///jail/x/lib/a.js:10:2)\nsrc/b.ts(4,1): error";
        assert_eq!(
            frames(log, |path| ["lib/a.js", "a.js", "src/b.ts"].contains(&path)),
            [("lib/a.js", 9), ("src/b.ts", 3)]
        );
    }

    #[test]
    fn uses_follow_the_imported_name() {
        assert_eq!(uses("const a = 1\nconst id = require('uuid/v4')\nconst b = 2\nid()", "uuid"), [1, 3]);
        assert_eq!(uses("const {\n  v4,\n} = require('uuid')\nf()\nv4()", "uuid"), [1, 2, 4]);
        assert_eq!(uses("import x from 'uuid-other'\n// uuid", "uuid"), [0; 0]);
    }
}
