//! What a changed entry of the lockfile keeps from the old one, whether npm or codegenie laid it out.

use codegenie_plan::{Pin, Site};
use serde_json::Value;

use super::lockfile::{self, FLAGS, Section};
use super::sources::Sources;
use crate::addresses::Addresses;

/// `old` with the flags of `new`.
pub(super) fn with_flags(old: &Value, new: &Value) -> Value {
    let mut entry = old.as_object().cloned().unwrap_or_default();
    entry.retain(|field, _| !FLAGS.contains(&field.as_str()) || new.get(field).is_some());
    for (flag, value) in FLAGS.into_iter().filter_map(|flag| Some((flag, new.get(flag)?))) {
        if !entry.contains_key(flag) {
            // After the field that npm puts it after, so that npm's next run does not move it.
            let earlier =
                new.as_object().into_iter().flatten().map(|(field, _)| field).take_while(|field| *field != flag);
            let at = earlier.filter_map(|field| entry.keys().position(|it| it == field)).max().map_or(0, |at| at + 1);
            entry.shift_insert(at, flag.to_owned(), value.clone());
        }
    }
    entry.into()
}

/// In the style of the entry that `pin` replaces, or else of those like it.
pub(super) fn address(pin: &Pin, replaced: Option<&Value>, addresses: &Addresses) -> Option<String> {
    let predecessor = replaced.filter(|old| !lockfile::is_bundled(old)).and_then(|old| {
        let version = old["version"].as_str()?.parse().ok()?;
        Some((Pin { name: pin.name.clone(), version }, old["resolved"].as_str()))
    });
    predecessor.map_or_else(|| addresses.of(pin), |(old, address)| addresses.like(&old, address?, pin))
}

/// The lockfile repeats the ranges of the project's own manifests.
pub(super) fn with_raised_ranges<'a>(
    section: Section,
    key: &str,
    mut entry: Value,
    sources: &Sources,
    raised: impl Iterator<Item = &'a Site>,
) -> Value {
    let location = if section == Section::Legacy { lockfile::legacy_link(&entry) } else { Some(key) };
    let Some(manifest) = location.and_then(|location| sources.manifests.get(location)) else { return entry };
    for site in raised.filter(|site| site.file == manifest.path) {
        if let [list, name] = &site.field[..]
            && let Some(copy) = entry.get_mut(if section == Section::Legacy { "requires" } else { list })
            && let Some(range) = copy.get_mut(name)
        {
            *range = manifest.value[list][name].clone();
        }
    }
    entry
}
