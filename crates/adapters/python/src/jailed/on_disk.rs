//! What is installed in a virtual environment, by the files that are there.

use std::collections::BTreeSet;

use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_ports::Document;
use codegenie_support::changelog::MAX_DOCUMENT_BYTES;
use codegenie_support::jails::{self, scratch};
use codegenie_types::{RepoPath, Result, Version};

use crate::syntax;

const MAX_RECORD_BYTES: u64 = 16 << 20;

const CHANGELOG_HEADINGS: [&str; 6] =
    ["changelog", "change log", "changes", "history", "release history", "release notes"];

/// Some packages install these by mistake, and a project has its own.
const STRAYS: [&str; 5] = ["test", "tests", "docs", "examples", "conftest"];

pub(super) struct Environment {
    pub packages: Vec<Pin>,
    /// Each package's folder of metadata.
    folders: Vec<RepoPath>,
}

impl Environment {
    /// What came with Python itself counts only if it `is_asked_for`. It also puts the module there which watches the tests.
    pub(super) fn read(tree: &Dir, minor: u64, is_asked_for: impl Fn(&str) -> bool) -> Result<Self> {
        let site = scratch("venv").join(&format!("lib/python3.{minor}/site-packages")).unwrap_or_default();
        jails::write(tree, &site.child("codegenie_watch.py"), include_str!("watch.py"))?;
        jails::write(tree, &site.child("codegenie_watch.pth"), "import codegenie_watch\n")?;
        let package = |entry: cap_std::fs::DirEntry| {
            let folder = entry.file_name().into_string().ok()?;
            let mut parts = folder.strip_suffix(".dist-info").or(folder.strip_suffix(".egg-info"))?.split('-');
            let pin = Pin { name: syntax::name(parts.next()?)?, version: Version::python(parts.next()?).ok()? };
            Some((pin, site.join(&folder)?))
        };
        let mut found: Vec<_> = tree.read_dir(&site).into_iter().flatten().flatten().filter_map(package).collect();
        found.retain(|(pin, _)| !["pip", "setuptools"].contains(&pin.name.as_str()) || is_asked_for(pin.name.as_str()));
        found.sort();
        let (packages, folders) = found.into_iter().unzip();
        Ok(Self { packages, folders })
    }

    /// The outermost modules of the lock entry with this key, if that is installed. Several packages may share a namespace.
    pub(super) fn modules(&self, tree: &Dir, key: &str) -> BTreeSet<String> {
        let Some(folder) = self.folder(key) else { return BTreeSet::new() };
        let read = |name| jails::read_up_to(tree, &folder.child(name), MAX_RECORD_BYTES);
        let mut modules = match read("RECORD") {
            Some(record) => outermost(&record),
            None => read("top_level.txt").unwrap_or_default().split_whitespace().map(str::to_owned).collect(),
        };
        let is_name = |part: &str| !part.is_empty() && part.chars().all(|c| c.is_alphanumeric() || c == '_');
        modules.retain(|module| module.split('.').all(is_name) && !STRAYS.contains(&module.as_str()));
        modules
    }

    /// A wheel has no file for it, but many descriptions end with one.
    pub(super) fn changelog(&self, tree: &Dir, key: &str) -> Option<Document> {
        let metadata = jails::read_up_to(tree, &self.folder(key)?.child("METADATA"), MAX_DOCUMENT_BYTES)?;
        let is_heading =
            |line: &str| CHANGELOG_HEADINGS.contains(&&*line.trim_matches(['#', ' ']).to_ascii_lowercase());
        let lines: Vec<_> = metadata.lines().skip_while(|line| !is_heading(line)).collect();
        (!lines.is_empty()).then(|| Document { path: "METADATA".into(), text: lines.join("\n"), is_changelog: true })
    }

    fn folder(&self, key: &str) -> Option<&RepoPath> {
        let (name, version) = key.split_once('@')?;
        let pin = Pin { name: name.parse().ok()?, version: Version::python(version).ok()? };
        self.folders.get(self.packages.iter().position(|it| *it == pin)?)
    }
}

fn outermost(record: &str) -> BTreeSet<String> {
    let paths = record.lines().filter_map(|line| line.split(',').next());
    let code: BTreeSet<_> = paths.filter(|path| matches!(path.rsplit('.').next(), Some("py" | "so"))).collect();
    let module = |path: &&str| {
        let mut folders = path.match_indices('/').map(|(at, _)| &path[..at]);
        let package = folders.find(|folder| code.contains(&*format!("{folder}/__init__.py")));
        package.or(path.split('.').next()).map(|it| it.replace('/', "."))
    };
    code.iter().filter(|path| !path.contains(".libs/")).filter_map(module).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_namespace_is_no_module_of_the_packages_own() {
        let record =
            "six.py,,\ngoogle/auth/__init__.py,,\ngoogle/auth/jwt.py,,\n_c.cpython-312.so,,\na.dist-info/RECORD,,\n";
        assert_eq!(Vec::from_iter(super::outermost(record)), ["_c", "google.auth", "six"]);
    }
}
