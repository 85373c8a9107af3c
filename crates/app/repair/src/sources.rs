//! Ranks the project's files: those in the failure's stack, and then those that import the package.

use std::collections::HashSet;

use codegenie_ports::Breakage;

use crate::context::Source;
use crate::pattern;
use crate::workspace::Workspace;

const MAX_SOURCES: usize = 40;

/// A file that the failure names, or that uses the package.
pub(crate) struct CallSite<'a> {
    pub path: &'a str,
    pub text: String,
    /// From 0. Those in the failure come first.
    pub lines: Vec<usize>,
    pub is_read_only: bool,
}

pub(crate) fn ranked<'a>(workspace: &'a Workspace, breakage: &Breakage, log: &'a str) -> Vec<CallSite<'a>> {
    let language = workspace.language;
    let names = [breakage.package.to_string()].into_iter().chain(breakage.manual.import_names.clone());
    let names: Vec<_> = names.collect();
    let frames = frames(log, |path| language.may_be_own(path), |path| workspace.has(path));
    let mut seen = HashSet::new();
    let in_stack: Vec<_> = frames.iter().map(|(path, _)| *path).filter(|path| seen.insert(*path)).collect();
    let others = workspace.paths().filter(|path| !seen.contains(path) && may_be_source(workspace, path));
    let site = |path: &'a str| {
        let text = workspace.shown(path).ok()?;
        let mut lines: Vec<_> = frames.iter().filter(|(it, _)| *it == path).map(|(_, line)| *line).collect();
        if language.is_source(path, &text) {
            lines.extend(language.uses(&text, &names));
        }
        (!lines.is_empty()).then(|| CallSite { path, text, lines, is_read_only: workspace.protection(path).is_some() })
    };
    let mut sites: Vec<_> = in_stack.into_iter().chain(others).filter_map(site).collect();
    sites.sort_by_key(|site| (!seen.contains(site.path), site.is_read_only));
    sites.truncate(MAX_SOURCES);
    sites
}

/// A script may have no extension.
fn may_be_source(workspace: &Workspace, path: &str) -> bool {
    workspace.language.is_source(path, "") || !path.contains('.')
}

impl From<CallSite<'_>> for Source {
    fn from(CallSite { path, text, lines, is_read_only }: CallSite) -> Self {
        Self { title: format!("{path}{}", if is_read_only { " (read-only)" } else { "" }), text, focus: lines }
    }
}

/// Each of the project's places in a log, with lines from 0. A frame's path may start with the jail's own folders.
fn frames(log: &str, may_be_own: impl Fn(&str) -> bool, exists: impl Fn(&str) -> bool) -> Vec<(&str, usize)> {
    let place = pattern!(r#"([^\s():'"]+\.\w+)(?:[:(]|", line )(\d+)"#);
    let places = place.captures_iter(log).map(|found| found.extract().1);
    let own = places.filter(|[path, _]| may_be_own(path)).filter_map(|[path, line]| {
        let mut tails = std::iter::successors(Some(path), |path| Some(path.split_once('/')?.1));
        Some((tails.find(|tail| exists(tail))?, line.parse::<usize>().ok()?.saturating_sub(1)))
    });
    own.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn frames_are_found_in_any_runners_words() {
        let log = "at f (/jail/x/node_modules/p/lib/a.js:3:1)\nat g (file:///jail/x/lib/a.js:10:2)\nsrc/b.ts(4,1): error\n\
            File \"/jail/x/c.py\", line 7, in f\n --> src/d.rs:2:5";
        let own = ["lib/a.js", "a.js", "src/b.ts", "c.py", "src/d.rs"];
        assert_eq!(
            frames(log, |path| !path.contains("node_modules"), |path| own.contains(&path)),
            [("lib/a.js", 9), ("src/b.ts", 3), ("c.py", 6), ("src/d.rs", 1)]
        );
    }
}
