//! What each language must tell, and the rules that follow from it in all of them.

use std::collections::HashSet;
use std::fmt;

use crate::pattern;

pub(crate) trait Language: Sync {
    fn is_source(&self, path: &str, text: &str) -> bool;

    /// Beyond the names that tests have in every language. `read` gives the project's other files.
    fn is_test(&self, path: &str, text: &str, read: Read) -> bool;

    fn configures_a_tool(&self, path: &str) -> bool;

    /// The parts of a manifest that say how the project is built and tested. Any other file has none.
    fn test_settings(&self, path: &str, text: &str) -> Vec<String>;

    /// Source runs in the tests' process, so an edit could end or rig them from within. This knows only the plain ways.
    fn sabotage(&self, before: &str, after: &str) -> Option<&'static str>;

    /// The statements in `text` that import a package by this name.
    fn imports<'a>(&self, text: &'a str, name: &str) -> Vec<&'a str>;

    /// The words in those that name nothing.
    fn keywords(&self) -> &'static [&'static str];

    /// Whether a path in a log may lead to one of the project's own files.
    fn may_be_own(&self, path: &str) -> bool;
}

/// Reads a file of the project's.
pub(crate) type Read<'a> = &'a dyn Fn(&str) -> Option<String>;

/// Why a file may not be changed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Protection {
    Foreign,
    Test,
    Configuration,
    NotSource,
    Named,
}

impl fmt::Display for Protection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Foreign => "it is among installed packages, or in a hidden folder",
            Self::Test => "it belongs to the tests",
            Self::Configuration => "it configures a tool",
            Self::NotSource => "only source may change",
            Self::Named => "the build or the test command names it",
        })
    }
}

impl dyn Language {
    /// Why the file is part of the check, and not of what is checked.
    pub(crate) fn protection(&self, path: &str, text: &str, read: Read) -> Option<Protection> {
        if pattern!(r"(?i)(^|/)(node_modules|site-packages|\.[^/]+)/").is_match(path) {
            Some(Protection::Foreign)
        } else if is_named_like_a_test(path) || self.is_test(path, text, read) {
            Some(Protection::Test)
        } else if self.configures_a_tool(path) {
            Some(Protection::Configuration)
        } else {
            (!self.is_source(path, text)).then_some(Protection::NotSource)
        }
    }

    /// The lines, from 0, that import the package by one of its `names`, and those that use a word from such a line.
    pub(crate) fn uses(&self, text: &str, names: &[String]) -> Vec<usize> {
        let words = |line| pattern!(r"[\w$]+").find_iter(line).map(|word| word.as_str());
        let imports = names.iter().flat_map(|name| self.imports(text, name));
        let bound: HashSet<_> = imports.flat_map(words).filter(|word| !self.keywords().contains(word)).collect();
        text.lines().enumerate().filter(|(_, line)| words(line).any(|it| bound.contains(it))).map(|it| it.0).collect()
    }
}

pub(crate) fn is_named_like_a_test(path: &str) -> bool {
    let folder = pattern!(
        r"(?ix) (^|/) ( __(tests?|mocks|snapshots|fixtures)__ | ([^/]*[._-])?(tests?|e2e)([._-][^/]*)? | testing | t
            | testdata | fixtures? | mocks? | ([^/]*-)?snapshots? | cypress | playwright | step_definitions
            | features/(steps|support) ) /"
    );
    let file = pattern!(
        r"(?x) (^|/) ( (?i: ([^/]*[._-])?(tests?|e2e|cy|mocks?|fixtures?|snap)([._-][^/]*)? | [^/]*\.spec )
            | [^/]*[a-z]Tests? | test[A-Z][^/]* ) \.\w+ $"
    );
    folder.is_match(path) || file.is_match(path)
}

#[cfg(test)]
pub(super) fn unprotected(language: &'static dyn Language, paths: &'static str) -> Vec<&'static str> {
    paths.split_whitespace().filter(|path| language.protection(path, "", &|_| None).is_none()).collect()
}
