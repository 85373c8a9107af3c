//! `poetry.lock`, and its manifest.

use std::fmt::Write;

use codegenie_ports::SourceTree;
use codegenie_support::TomlFile;
use codegenie_types::{Error, Files, PackageName, Range, Result};
use serde_json::{Map, Value, json};
use toml_edit::{Item, Table, TableLike};

use super::lockfile::{from_index, named_tables};
use super::manifest::{string, tables};
use super::{Entry, MANIFEST, Manifest, NamedIndex, Need, Rank, Source, Sources};
use crate::sha256::sha256;
use crate::syntax::{self, Requirement};

pub(super) fn read(tree: &dyn SourceTree, changes: &Files, lock: &TomlFile, sources: &mut Sources) -> Result<()> {
    if lock.get(&["metadata"]).is_none() {
        return Err(lock.malformed("it has no [metadata], so it is not whole"));
    }
    sources.manager = match lock.string(&["metadata", "lock-version"]).unwrap_or("1.0") {
        "2.0" => Some("poetry>=1.8,<2".to_owned()),
        later if later.starts_with("2.") => Some("poetry>=2,<3".to_owned()),
        older if older.starts_with("1.") => None,
        other => {
            let message = format!("{} is in version {other} of Poetry's format, and not 1 or 2", lock.path);
            return Err(Error::lasting("lockfile.unsupported_version", message).with_hint("upgrade codegenie"));
        }
    };
    let missing = || Error::lasting("manifest.missing", format!("there is no {MANIFEST} beside {}", lock.path));
    let manifest = Manifest::read(tree, changes, tree.project())?.ok_or_else(missing)?;
    sources.indexes = indexes(&manifest);
    sources.adopt(manifest, true)?;

    let entries = named_tables(lock, "package")?;
    let is_forked = |name: &PackageName| entries.iter().filter(|(other, _)| other == name).count() > 1;
    let oldest = sources.python.as_ref().and_then(Range::lowest);
    for &(ref name, table) in &entries {
        let origin = table.get("source").and_then(Item::as_table_like);
        let (kind, address) = origin.map(|it| (string(it, "type"), string(it, "url"))).unwrap_or_default();
        let source = match kind {
            None | Some("legacy") => from_index(string(table, "version"), address),
            Some(_) => Source::Elsewhere(syntax::without_credentials(address.unwrap_or_default())),
        };
        let files = table.get("files").map(tables).unwrap_or_default();
        let marker = string(table, "markers").and_then(|it| Requirement::parse(&format!("a;{it}")));
        // Format 2.0 has no markers. Of several versions of a package, each is for no older Python than it supports itself.
        let own =
            string(table, "python-versions").filter(|_| is_forked(name)).and_then(|it| Range::python(it).lowest());
        let marked = marker.and_then(|it| it.oldest_python(sources.python.as_ref()));
        sources.entries.push(Entry {
            hash: files.into_iter().find_map(|file| string(file, "hash")).map(str::to_owned),
            oldest_python: marked.max(own.filter(|own| Some(own) > oldest.as_ref())),
            needs: needs(table),
            ..Entry::new(name.clone(), source, &lock.path)
        });
    }

    // Without a package from the public index, nothing shows that it may be asked.
    if sources.entries.iter().all(|entry| entry.pin().is_none() || entry.address().is_some())
        && let Some(last) = sources.indexes.iter_mut().rfind(|index| index.rank == Rank::Extra)
    {
        last.rank = Rank::Default;
    }
    Ok(())
}

/// The index gives the ranges, as for every format. These only tell several copies apart.
fn needs(entry: &Table) -> Vec<Need> {
    let listed = entry.get("dependencies").and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter);
    let need = |(name, item): (&str, &Item)| {
        let ranges = item.as_str().into_iter().chain(tables(item).into_iter().filter_map(|it| string(it, "version")));
        let range = Range::python(&ranges.collect::<Vec<_>>().join(" || "));
        Some(Need { range: Some(range), ..Need::any(syntax::name(name)?, false) })
    };
    listed.filter_map(need).collect()
}

fn indexes(manifest: &Manifest) -> Vec<NamedIndex> {
    let index = |table: &dyn TableLike| {
        let rank = match string(table, "priority") {
            Some("explicit" | "supplemental") => Rank::Explicit,
            Some("default") => Rank::Default,
            _ if table.get("default").and_then(Item::as_bool) == Some(true) => Rank::Default,
            _ => Rank::Extra,
        };
        let (address, name) = (string(table, "url")?.to_owned(), string(table, "name").map(str::to_owned));
        Some(NamedIndex { address, name, rank, file: manifest.toml.path.clone() })
    };
    manifest.tables(&["tool", "poetry", "source"]).into_iter().filter_map(index).collect()
}

/// The hash by which Poetry tells whether its lockfile is in step with the manifest.
pub(super) fn content_hash(manifest: &Manifest) -> Option<String> {
    let all: Value = toml_edit::de::from_str(&manifest.text).ok()?;
    let part = |table: &Value, keys: &[&str]| -> Map<_, _> {
        keys.iter().filter_map(|key| Some(((*key).to_owned(), table.get(key)?.clone()))).collect()
    };
    let legacy = ["dependencies", "source", "extras", "dev-dependencies"];
    let mut own = part(&all["tool"]["poetry"], &[&legacy[..], &["group"]].concat());
    let project = part(&all["project"], &["requires-python", "dependencies", "optional-dependencies"]);
    let mut relevant = part(&all, &["dependency-groups"]);
    relevant.extend((!project.is_empty()).then(|| ("project".to_owned(), project.into())));
    if relevant.is_empty() {
        for key in legacy {
            own.entry(key).or_insert(Value::Null);
        }
        relevant = own;
    } else {
        relevant.insert("tool".to_owned(), json!({"poetry": own}));
    }
    Some(sha256(as_python_dumps(&relevant.into()).as_bytes()))
}

/// With sorted keys, and a space after each comma and colon.
fn as_python_dumps(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(as_python_dumps).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let mut text = String::new();
            for (key, value) in fields.iter().collect::<std::collections::BTreeMap<_, _>>() {
                _ = write!(text, ", {}: {}", json!(key), as_python_dumps(value));
            }
            format!("{{{}}}", text.trim_start_matches(", "))
        }
        plain => plain.to_string(),
    }
}
