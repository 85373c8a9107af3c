//! Tells whether the tests loaded a package, by the access times of its code.
//!
//! A `require` hook would miss jest, which has a module loader of its own, and ES modules and bundlers too. Every one
//! of them has to read the file.

use std::collections::BTreeSet;
use std::fs::FileTimes;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;
use codegenie_support::jails::files_below;

const CODE: [&str; 8] = ["js", "cjs", "mjs", "jsx", "json", "node", "wasm", "ts"];

const SOURCE: [&str; 8] = ["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx"];

/// Some groups of files, each under a key.
pub(crate) struct Watch(Vec<(String, Vec<PathBuf>)>);

impl Watch {
    /// Marks the files as never read, which also makes a `relatime` mount note the next read.
    pub(crate) fn begin(project: &Dir, mut groups: Vec<(String, Vec<PathBuf>)>) -> Self {
        let never = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        for (_, files) in &mut groups {
            files.retain(|file| project.open(file).and_then(|file| file.into_std().set_times(never)).is_ok());
        }
        Self(groups)
    }

    /// The keys of the groups from which something was read.
    pub(crate) fn loaded(self, project: &Dir) -> BTreeSet<String> {
        let accessed = |file: &PathBuf| project.symlink_metadata(file).and_then(|file| file.accessed());
        let was_read = |file: &PathBuf| accessed(file).is_ok_and(|time| time.into_std() > SystemTime::UNIX_EPOCH);
        self.0.into_iter().filter(|(_, files)| files.iter().any(was_read)).map(|(key, _)| key).collect()
    }
}

/// Without the packages nested in it, and without what resolvers and type checkers read of code that never runs.
/// A package in an archive is that one file.
pub(crate) fn code_files(project: &Dir, package: &str) -> Vec<PathBuf> {
    if project.is_file(package) {
        return vec![package.into()];
    }
    let is_code = |name: &str| {
        let extension = Path::new(name).extension();
        name != "package.json"
            && !name.contains(".d.")
            && extension.is_none_or(|it| CODE.iter().any(|code| it == *code))
    };
    files_below(project, package, |name| name != "node_modules", is_code)
}

/// The repository's own code. What is hidden is the managers' and other tools'.
pub(crate) fn source_files(project: &Dir) -> Vec<PathBuf> {
    let is_own = |name: &str| !name.starts_with('.') && name != "node_modules";
    let is_source =
        |name: &str| is_own(name) && name.rsplit_once('.').is_some_and(|(_, ending)| SOURCE.contains(&ending));
    files_below(project, ".", is_own, is_source)
}
