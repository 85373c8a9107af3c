//! `uv.lock`, and the manifests of its workspace.

use codegenie_ports::SourceTree;
use codegenie_support::TomlFile;
use codegenie_types::{Error, Files, Range, Result, Version};
use toml_edit::{Item, Table, TableLike};

use super::lockfile::{from_index, named_tables};
use super::manifest::{string, tables};
use super::{Entry, Manifest, NamedIndex, Need, Rank, Source, Sources};
use crate::syntax::{self, Requirement};

/// By the lockfile's `revision`, the last releases that write it. The newest is for any later one.
const WRITERS: [&str; 4] = ["uv>=0.5,<0.6", "uv>=0.6,<0.6.15", "uv>=0.6.15,<0.8.4", "uv>=0.8.4,<0.12.22"];

pub(super) fn read(tree: &dyn SourceTree, changes: &Files, lock: &TomlFile, sources: &mut Sources) -> Result<()> {
    if lock.get(&["version"]).and_then(Item::as_integer) != Some(1) || lock.get(&["distribution"]).is_some() {
        let message = format!("{} is not in version 1 of uv's format", lock.path);
        return Err(
            Error::lasting("lockfile.unsupported_version", message).with_hint("run `uv lock`, or upgrade codegenie")
        );
    }
    sources.python = lock.string(&["requires-python"]).map(Range::python);
    if let Some(manifest) = Manifest::read(tree, changes, tree.project())? {
        sources.indexes = indexes(&manifest.toml, &["tool", "uv"]);
        sources.manager = manifest.toml.string(&["tool", "uv", "required-version"]).and_then(required);
        sources.adopt(manifest, true)?;
    }
    if let Some(settings) = TomlFile::read("config", tree, changes, tree.project().child("uv.toml"))? {
        sources.indexes = indexes(&settings, &[]);
        sources.manager = settings.string(&["required-version"]).and_then(required);
    }
    let revision = lock.get(&["revision"]).and_then(Item::as_integer).unwrap_or(0);
    let writer = usize::try_from(revision).ok().and_then(|it| WRITERS.get(it)).unwrap_or(&"uv>=0.12.22");
    sources.manager.get_or_insert((*writer).to_owned());

    for (name, table) in named_tables(lock, "package")? {
        let needs = needs(table);
        let (kind, place) = table.get("source").and_then(Item::as_table_like).and_then(origin).unwrap_or_default();
        let folder = tree.project().join(place).filter(|_| ["editable", "virtual"].contains(&kind));
        if folder.as_ref() == Some(tree.project()) {
            sources.direct.extend(needs);
            continue;
        }
        let member = folder.filter(|it| it.below(tree.project()).is_some());
        let source = match member.map(|folder| Manifest::read(tree, changes, &folder)).transpose()?.flatten() {
            Some(manifest) => {
                let source = Source::Member(manifest.toml.path.clone());
                sources.adopt(manifest, false).map(|()| source)?
            }
            None if kind == "registry" && place.contains("://") => from_index(string(table, "version"), Some(place)),
            None => Source::Elsewhere(syntax::without_credentials(place)),
        };
        let files: Vec<_> = ["sdist", "wheels"].into_iter().filter_map(|key| table.get(key)).flat_map(tables).collect();
        sources.entries.push(Entry {
            hash: files.iter().find_map(|file| string(*file, "hash")).map(str::to_owned),
            urls: files.iter().filter_map(|file| string(*file, "url")?.parse().ok()).collect(),
            oldest_python: oldest_python(table, sources.python.as_ref()),
            needs,
            ..Entry::new(name, source, &lock.path)
        });
    }
    Ok(())
}

/// Such as `registry` with an index's address, or `git` with a repository's.
fn origin(source: &dyn TableLike) -> Option<(&str, &str)> {
    source.iter().find_map(|(kind, place)| Some((kind, place.as_str()?)))
}

fn required(version: &str) -> Option<String> {
    let operator = if version.starts_with(|c: char| c.is_ascii_digit()) { "==" } else { "" };
    Some(format!("uv{operator}{}", version.trim()))
        .filter(|it| Requirement::parse(it).is_some_and(|it| it.range.is_ok()))
}

fn needs(entry: &Table) -> Vec<Need> {
    let groups = |key| entry.get(key).and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    let runtime = entry.get("dependencies").into_iter().chain(groups("optional-dependencies").map(|(_, list)| list));
    let lists = runtime.map(|list| (list, false)).chain(groups("dev-dependencies").map(|(_, list)| (list, true)));
    let need = |table, is_dev| {
        let version = string(table, "version").and_then(|it| Version::python(it).ok());
        Some(Need { version, ..Need::any(syntax::name(string(table, "name")?)?, is_dev) })
    };
    lists.flat_map(|(list, is_dev)| tables(list).into_iter().filter_map(move |table| need(table, is_dev))).collect()
}

fn oldest_python(entry: &Table, supported: Option<&Range>) -> Option<Version> {
    let markers = entry.get("resolution-markers")?.as_array()?.iter();
    markers.map(|marker| Requirement::parse(&format!("a;{}", marker.as_str()?))?.oldest_python(supported)).min()?
}

/// Those in uv's settings, which are in this `table`.
pub(crate) fn indexes(file: &TomlFile, table: &[&str]) -> Vec<NamedIndex> {
    let field = |key| [table, &[key]].concat();
    let index = |address: &str, name: Option<&str>, rank| NamedIndex {
        address: address.to_owned(),
        name: name.map(str::to_owned),
        rank,
        file: file.path.clone(),
    };
    let named = file.get(&field("index")).map(tables).unwrap_or_default().into_iter().filter_map(|table| {
        let is_set = |key| table.get(key).and_then(Item::as_bool) == Some(true);
        let rank = match (is_set("explicit"), is_set("default")) {
            (true, _) => Rank::Explicit,
            (false, true) => Rank::Default,
            (false, false) => Rank::Extra,
        };
        Some(index(string(table, "url")?, string(table, "name"), rank))
    });
    let extras = file.strings(&field("extra-index-url")).map(|address| index(address, None, Rank::Extra));
    named.chain(extras).chain(file.string(&field("index-url")).map(|it| index(it, None, Rank::Default))).collect()
}
