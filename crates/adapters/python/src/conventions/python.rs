//! Which Python a project wants.

use codegenie_ports::{SourceTree, Sourced};
use codegenie_types::{Range, RepoPath};

use super::ci::Job;
use super::folder::Folder;
use crate::syntax::Text;

/// Each file, and what the line begins with that has the version. The first that says counts.
const FILES: [(&str, &str); 5] = [
    (".python-version", ""),
    (".tool-versions", "python "),
    ("mise.toml", "python "),
    (".mise.toml", "python "),
    ("runtime.txt", "python-"),
];

/// As a range. A version stands for any release of its minor.
pub(super) fn wanted(folder: &Folder, job: Option<&Job>) -> Option<Sourced<String>> {
    let Folder { tree, sources, .. } = folder;
    let compiled = || {
        let file = sources.requirements.get(&sources.lockfile)?;
        let header = file.header().to_ascii_lowercase();
        let after = ["with python ", "--python-version"].into_iter().find_map(|words| header.split_once(words));
        Some(Sourced::new(minor(after?.1)?, file.path.as_str()))
    };
    let in_ci = || {
        let job = &job?.cut;
        let mut all = Vec::new();
        for version in job.python.iter().filter_map(|it| minor(it)) {
            all.extend(Some(version).filter(|it| !all.contains(it)));
        }
        (!all.is_empty()).then(|| Sourced::new(all.join(" || "), job.file.as_str()))
    };
    let in_image = || {
        let text = folder.read("Dockerfile");
        let image = text.lines().filter(|line| line.starts_with("FROM ")).find_map(|line| line.split_once("python:"));
        Some(Sourced::new(minor(image?.1)?, "Dockerfile"))
    };
    let declared = || Some(Sourced::new(sources.python.as_ref()?.to_string(), "pyproject.toml"));
    let in_setup = || {
        ["setup.cfg", "setup.py"].into_iter().find_map(|file| {
            let text = folder.read(file);
            let line = text.split_once("python_requires")?.1.lines().next()?.trim_start_matches([' ', '=']);
            let range = Range::python(line.split(['"', '\'']).nth(1).unwrap_or(line));
            (!range.is_tag()).then(|| Sourced::new(range.to_string(), file))
        })
    };
    pinned(*tree).or_else(compiled).or_else(in_ci).or_else(in_image).or_else(declared).or_else(in_setup)
}

/// In the project's folder, or the nearest above it.
fn pinned(tree: &dyn SourceTree) -> Option<Sourced<String>> {
    let folders = std::iter::successors(Some(tree.project().clone()), RepoPath::parent);
    folders.flat_map(|folder| FILES.map(|(name, start)| (folder.child(name), start))).find_map(|(path, start)| {
        let text = Text::new(tree.read(&path).ok()??.into());
        let mut lines =
            text.lines().filter(|line| !line.starts_with('#')).filter_map(|line| line.trim().strip_prefix(start));
        Some(Sourced::new(lines.find_map(minor)?, path.as_str()))
    })
}

/// `3.11` from `3.11.4-slim` or `cpython@3.11`. Another implementation's is none.
fn minor(text: &str) -> Option<String> {
    let (before, rest) = text.lines().next()?.split_once("3.")?;
    let digits = rest.split(|c: char| !c.is_ascii_digit()).next().filter(|it| !it.is_empty())?;
    (!before.contains("pypy") && !before.ends_with('.')).then(|| format!("3.{digits}"))
}
