//! The lockfiles that are only scanned: Pipenv's, PDM's and the standard one. Each of their packages counts as direct.

use std::collections::BTreeMap;

use codegenie_plan::Pin;
use codegenie_support::{TomlFile, conflict_markers};
use codegenie_types::{Error, Result, Version};
use serde::Deserialize;
use serde_json::Value;
use toml_edit::{Item, TableLike};

use super::lockfile::{from_index, named_tables};
use super::manifest::string;
use super::{Entry, Source, Sources};
use crate::syntax;

/// The keys that name a place other than an index.
const PLACES: [&str; 7] = ["git", "hg", "svn", "bzr", "path", "file", "url"];

#[derive(Deserialize)]
struct PipfileLock {
    #[serde(rename = "_meta")]
    _meta: serde::de::IgnoredAny,
    #[serde(flatten)]
    categories: BTreeMap<String, BTreeMap<String, Value>>,
}

pub(super) fn pipenv(text: &str, sources: &mut Sources) -> Result<()> {
    let path = sources.lockfile.clone();
    let malformed = |why: String| Error::lasting("lockfile.malformed", format!("{path}: {why}"));
    let lock: PipfileLock = serde_json::from_str(text)
        .map_err(|error| conflict_markers("lockfile", &path, text).unwrap_or_else(|| malformed(error.to_string())))?;
    for (category, packages) in lock.categories {
        for (name, entry) in packages.into_iter().filter(|(_, entry)| entry["path"] != ".") {
            let name = syntax::name(&name).ok_or_else(|| malformed(format!("{name:?} is no valid name")))?;
            let version = entry["version"].as_str().map(|it| it.trim_start_matches('='));
            let source = source(PLACES.into_iter().find_map(|key| entry[key].as_str()), version);
            sources.entries.push(Entry { is_dev: category == "develop", ..Entry::new(name, source, &path) });
        }
    }
    Ok(())
}

/// Pipenv gives each key a line of its own.
pub(super) fn pipenv_lines(text: &str) -> Vec<(Pin, usize)> {
    let (mut lines, mut open) = (Vec::new(), None);
    for (line, number) in text.lines().zip(1..) {
        match line.trim().split('"').collect::<Vec<_>>()[..] {
            ["", name, ": {"] => open = syntax::name(name).map(|name| (name, number)),
            ["", "version", _, version, _] => {
                let both = open.take().zip(Version::python(version.trim_start_matches('=')).ok());
                lines.extend(both.map(|((name, number), version)| (Pin { name, version }, number)));
            }
            _ => {}
        }
    }
    lines
}

pub(super) fn pdm(lock: &TomlFile, sources: &mut Sources) -> Result<()> {
    lock.get(&["metadata"]).ok_or_else(|| lock.malformed("it has no [metadata], so it is not whole"))?;
    for (name, table) in named_tables(lock, "package")? {
        let source = source(PLACES.into_iter().find_map(|key| string(table, key)), string(table, "version"));
        let is_for_development = |group: &str| ["dev", "test", "lint", "doc"].iter().any(|it| group.starts_with(it));
        let groups = table.get("groups").and_then(Item::as_array).filter(|groups| !groups.is_empty());
        let is_dev = groups.is_some_and(|groups| groups.iter().all(|it| it.as_str().is_some_and(is_for_development)));
        sources.entries.push(Entry { is_dev, ..Entry::new(name, source, &lock.path) });
    }
    Ok(())
}

pub(super) fn pylock(lock: &TomlFile, sources: &mut Sources) -> Result<()> {
    if lock.string(&["lock-version"]).is_none_or(|version| !version.starts_with("1.")) {
        let message = format!("{} is not in version 1 of its format", lock.path);
        return Err(Error::lasting("lockfile.unsupported_version", message).with_hint("upgrade codegenie"));
    }
    for (name, table) in named_tables(lock, "packages")? {
        let origin = ["vcs", "directory", "archive"].into_iter().find_map(|key| table.get(key)?.as_table_like());
        let place = origin.map(|it: &dyn TableLike| string(it, "url").or(string(it, "path")).unwrap_or_default());
        if place != Some(".") {
            sources.entries.push(Entry::new(name, source(place, string(table, "version")), &lock.path));
        }
    }
    Ok(())
}

fn source(place: Option<&str>, version: Option<&str>) -> Source {
    place.map_or_else(|| from_index(version, None), |place| Source::Elsewhere(syntax::without_credentials(place)))
}
