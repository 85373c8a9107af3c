//! What the readers of all TOML lockfiles need.

use codegenie_support::TomlFile;
use codegenie_types::{PackageName, Result, Version};
use toml_edit::{Item, Table};

use super::Source;
use crate::syntax;

/// The tables in an array of them, each with its package's name.
pub(super) fn named_tables<'a>(lock: &'a TomlFile, array: &str) -> Result<Vec<(PackageName, &'a Table)>> {
    let named = |table: &'a Table| {
        let name = table.get("name").and_then(Item::as_str).and_then(syntax::name);
        Ok((name.ok_or_else(|| lock.malformed("an entry has no valid name"))?, table))
    };
    lock.get(&[array]).and_then(Item::as_array_of_tables).into_iter().flatten().map(named).collect()
}

/// An old package's version may be none by PEP 440, and then no advisory can be matched to it.
pub(super) fn from_index(version: Option<&str>, address: Option<&str>) -> Source {
    match version.map(Version::python) {
        Some(Ok(version)) => Source::Index { version, address: address.map(syntax::without_credentials) },
        _ => Source::Elsewhere("an entry without a valid version".to_owned()),
    }
}
