//! Which releases of Node a project asks for.

use std::collections::BTreeSet;

use codegenie_ports::{CiJob, SourceTree, Sourced};
use codegenie_types::{Range, RepoPath};
use serde_json::Value;

use crate::project::MANIFEST;

/// The names of the long-term releases, from Node 4 on.
const CODENAMES: [&str; 11] =
    ["argon", "boron", "carbon", "dubnium", "erbium", "fermium", "gallium", "hydrogen", "iron", "jod", "krypton"];

/// The files of the version managers, each with the word that begins Node's line.
const FILES: [(&str, &[&str]); 5] = [
    (".nvmrc", &[]),
    (".node-version", &[]),
    (".tool-versions", &["nodejs", "node"]),
    ("mise.toml", &["node", "nodejs"]),
    (".mise.toml", &["node", "nodejs"]),
];

/// From the first source that names any. One that floats, such as `lts/*`, names none.
pub(crate) fn node<'a>(
    tree: &dyn SourceTree,
    manifest: &Value,
    mut jobs: impl Iterator<Item = &'a CiJob>,
) -> Option<Sourced<String>> {
    let in_file = |folder: &RepoPath, (name, tools): (&'static str, &[&str])| {
        let path = folder.child(name);
        let text = String::from_utf8_lossy(&tree.read(&path).ok()??).into_owned();
        Some(Sourced::new(range(named_in(&text, tools)?)?, path.as_str()))
    };
    let in_manifest = |value: &Value, key| Some(Sourced::new(range(value.as_str()?)?, format!("{key} in {MANIFEST}")));
    let in_job = |job: &CiJob| {
        let all: Option<BTreeSet<_>> = job.node.iter().map(|it| range(it)).collect();
        all.filter(|all| !all.is_empty()).map(|all| Sourced::new(Vec::from_iter(all).join(" || "), job.file.as_str()))
    };
    let runtimes = &manifest["devEngines"]["runtime"];
    let mut runtimes = runtimes.as_array().into_iter().flatten().chain([runtimes]);
    let mut folders = std::iter::successors(Some(tree.project().clone()), RepoPath::parent);
    (folders.find_map(|folder| FILES.into_iter().find_map(|file| in_file(&folder, file))))
        .or_else(|| in_manifest(&manifest["volta"]["node"], "volta"))
        .or_else(|| in_manifest(&runtimes.find(|it| it["name"] == "node")?["version"], "devEngines"))
        .or_else(|| in_job(jobs.find(|job| !job.node.is_empty())?).filter(|it| agrees(&it.value, manifest)))
        .or_else(|| in_manifest(&manifest["engines"]["node"], "engines"))
}

/// A job may be about something else than this project.
fn agrees(range: &str, manifest: &Value) -> bool {
    manifest["engines"]["node"].as_str().is_none_or(|engines| Range::npm(engines).overlaps(&Range::npm(range)))
}

/// The first word of the file or, with `tools`, the word after the one that begins a line.
fn named_in<'a>(text: &'a str, tools: &[&str]) -> Option<&'a str> {
    text.trim_start_matches('\u{feff}').lines().find_map(|line| {
        let words = line.split('#').next()?.split(|c: char| c.is_whitespace() || "=\"'[],{}".contains(c));
        let mut words = words.filter(|word| !["", "version"].contains(word));
        if tools.is_empty() || tools.contains(&words.next()?) { words.next() } else { None }
    })
}

fn range(text: &str) -> Option<String> {
    let text = text.trim().to_ascii_lowercase();
    let codename = CODENAMES.iter().position(|name| text.trim_start_matches("lts/") == *name);
    let text = codename.map_or_else(|| text.trim_start_matches('v').to_owned(), |at| (4 + 2 * at).to_string());
    (text.contains(|c: char| c.is_ascii_digit()) && !text.contains('/') && !Range::npm(&text).is_tag()).then_some(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_each_file_as_it_is_really_saved() {
        let read = |text, tools| named_in(text, tools).and_then(range);
        assert_eq!(read("\u{feff}# ours\r\nv18.17.0\r\n", &[]).unwrap(), "18.17.0");
        assert_eq!(read("lts/Iron", &[]).unwrap(), "20");
        assert_eq!(read("python 3.12\nnodejs\t22.1.0 20.1.0", &["nodejs"]).unwrap(), "22.1.0");
        assert_eq!(read("[tools]\nnode = { version = '24' }", &["node"]).unwrap(), "24");
        for floating in ["lts/*", "lts/-1", "node", "latest", ""] {
            assert_eq!(read(floating, &[]), None, "{floating}");
        }
    }
}
