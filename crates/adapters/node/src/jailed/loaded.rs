//! Tells whether the tests loaded a package, by the access times of its code.
//!
//! A `require` hook would miss jest, which has a module loader of its own, and ES modules and bundlers too. Every one
//! of them has to read the file.

use std::collections::HashSet;
use std::fs::FileTimes;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use cap_std::fs::Dir;

const CODE: [&str; 8] = ["js", "cjs", "mjs", "jsx", "json", "node", "wasm", "ts"];

/// Each lock entry's key, and its files.
pub(crate) struct Watch(Vec<(String, Vec<PathBuf>)>);

impl Watch {
    /// Marks the files as never read, which also makes a `relatime` mount note the next read.
    pub(crate) fn begin<'a>(project: &Dir, places: impl Iterator<Item = (&'a String, &'a Vec<String>)>) -> Self {
        let never = FileTimes::new().set_accessed(SystemTime::UNIX_EPOCH);
        let mark = |file: &PathBuf| project.open(file).and_then(|file| file.into_std().set_times(never)).is_ok();
        let files = |places: &[String]| places.iter().flat_map(|it| code_files(project, it)).filter(mark).collect();
        Self(places.map(|(key, places)| (key.clone(), files(places))).collect())
    }

    pub(crate) fn loaded(self, project: &Dir) -> HashSet<String> {
        let accessed = |file: &PathBuf| project.symlink_metadata(file).and_then(|file| file.accessed());
        let was_read = |file: &PathBuf| accessed(file).is_ok_and(|time| time.into_std() > SystemTime::UNIX_EPOCH);
        self.0.into_iter().filter(|(_, files)| files.iter().any(was_read)).map(|(key, _)| key).collect()
    }
}

/// Without the packages nested in it, and without what resolvers and type checkers read of code that never runs.
/// A package in an archive is that one file.
fn code_files(project: &Dir, package: &str) -> Vec<PathBuf> {
    if project.is_file(package) {
        return vec![package.into()];
    }
    let is_code = |name: &str| {
        let extension = Path::new(name).extension();
        name != "package.json"
            && !name.contains(".d.")
            && extension.is_none_or(|it| CODE.iter().any(|code| it == *code))
    };
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::from(package)]);
    while let Some(folder) = folders.pop() {
        for entry in project.read_dir(&folder).into_iter().flatten().flatten() {
            match (entry.file_name().to_str(), entry.file_type()) {
                (Some(name), Ok(kind)) if kind.is_dir() && name != "node_modules" => folders.push(folder.join(name)),
                (Some(name), Ok(kind)) if kind.is_file() && is_code(name) => files.push(folder.join(name)),
                _ => {}
            }
        }
    }
    files
}
