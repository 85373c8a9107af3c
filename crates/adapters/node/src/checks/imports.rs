//! Imports installed packages in the jail, to see whether they load at all.

use std::collections::BTreeMap;

use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_support::jails::{quoted, write};
use codegenie_types::{RepoPath, Result};
use serde_json::json;

use super::{SCRATCH, steps};

/// Each package under the key of its lock entry, with its place in the repository.
pub(crate) struct Imports<'a>(pub Vec<(&'a String, &'a Pin, &'a String)>);

impl Imports<'_> {
    /// Writes the script into `tree`, which a jail sees at `root`, and returns the line that runs it.
    pub(crate) fn install(&self, tree: &Dir, root: &str) -> Result<String> {
        let entry = |(key, pin, place): &(_, &Pin, _)| json!({"key": key, "name": pin.name, "version": pin.version, "place": format!("{root}/{place}")});
        write(tree, &file("entries.json"), json!(self.0.iter().map(entry).collect::<Vec<_>>()).to_string())?;
        write(tree, &file("results"), "")?;
        write(tree, &file("import.cjs"), include_str!("import.cjs"))?;
        Ok(format!("node {}", quoted(&format!("{root}/{}", file("import.cjs")))))
    }

    pub(crate) fn results(tree: &Dir) -> BTreeMap<String, Option<String>> {
        let lines = steps::read(tree, &file("results")).unwrap_or_default();
        lines.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

fn file(name: &str) -> RepoPath {
    RepoPath::default().join(&format!("{SCRATCH}/imports/{name}")).unwrap_or_default()
}
