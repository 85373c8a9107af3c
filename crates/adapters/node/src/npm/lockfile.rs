//! `package-lock.json` and `npm-shrinkwrap.json`.
//!
//! Version 3 has a flat `packages` map by install location, version 1 a nested `dependencies` tree, and version 2
//! both. Version 4 is version 3 with a record of patches and extensions. The rest of the adapter sees either as a flat map by location.

use std::borrow::Cow;
use std::collections::HashMap;

use codegenie_plan::Pin;
use codegenie_types::{Digest, Error, Range, Result};
use serde_json::{Value, json};

use crate::json::{Document, Object, members};
use crate::patches::Patch;
use crate::{project, spec};

/// The fields that follow from an entry's place in the graph.
pub(super) const FLAGS: [&str; 5] = ["dev", "optional", "devOptional", "peer", "extraneous"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Section {
    Packages,
    Legacy,
}

impl Section {
    /// The sections that a lockfile has, the one that npm reads first.
    pub(super) fn of(lock: &Value) -> &'static [Self] {
        match (lock["packages"].is_object(), lock["dependencies"].is_object()) {
            (true, true) => &[Self::Packages, Self::Legacy],
            (true, false) => &[Self::Packages],
            (false, _) => &[Self::Legacy],
        }
    }

    pub(super) fn read(self, lock: &Value) -> Cow<'_, Object> {
        match (self, lock["packages"].as_object()) {
            (Self::Packages, packages) => packages.map(Cow::Borrowed).unwrap_or_default(),
            (Self::Legacy, _) => {
                let mut flat = Object::new();
                flatten(&lock["dependencies"], "", &mut flat);
                Cow::Owned(flat)
            }
        }
    }

    pub(super) fn write(self, lock: &mut Value, entries: Object) {
        match self {
            Self::Packages => lock["packages"] = entries.into(),
            Self::Legacy => {
                let mut children = HashMap::<_, Vec<_>>::new();
                for (key, entry) in entries {
                    let (parent, name) = split(&key).unwrap_or_default();
                    children.entry(parent.to_owned()).or_default().push((name.to_owned(), entry));
                }
                lock["dependencies"] = nest("", &mut children).into();
            }
        }
    }
}

fn flatten(dependencies: &Value, parent: &str, flat: &mut Object) {
    for (name, entry) in dependencies.as_object().into_iter().flatten() {
        let key = child(parent, name);
        let fields = entry.as_object().into_iter().flatten().filter(|(field, _)| *field != "dependencies");
        flat.insert(key.clone(), fields.map(|(field, value)| (field, value.clone())).collect());
        flatten(&entry["dependencies"], legacy_link(entry).unwrap_or(&key), flat);
    }
}

fn nest(parent: &str, children: &mut HashMap<String, Vec<(String, Value)>>) -> Object {
    let with_children = |(name, mut entry): (String, Value), children: &mut _| {
        let below = nest(legacy_link(&entry).unwrap_or(&child(parent, &name)), children);
        if !below.is_empty() {
            entry["dependencies"] = below.into();
        }
        (name, entry)
    };
    children.remove(parent).into_iter().flatten().map(|entry| with_children(entry, children)).collect()
}

/// A lockfile without its entries.
pub(super) fn header(lock: &Value) -> Value {
    let fields = lock
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(field, _)| !matches!(field.as_str(), "packages" | "dependencies"));
    fields.map(|(field, value)| (field, value.clone())).collect()
}

/// The folder that a legacy entry links to.
pub(super) fn legacy_link(entry: &Value) -> Option<&str> {
    entry["version"].as_str()?.strip_prefix("file:").filter(|path| !spec::is_tarball(path))
}

/// The location of the package `name` below `parent`.
pub(super) fn child(parent: &str, name: &str) -> String {
    if parent.is_empty() { format!("node_modules/{name}") } else { format!("{parent}/node_modules/{name}") }
}

/// Whether `key` is the location `package`, or one nested in it.
pub(super) fn is_within(key: &str, package: &str) -> bool {
    key.strip_prefix(package).is_some_and(|rest| rest.is_empty() || rest.starts_with("/node_modules/"))
}

/// Where Node looks for `name` from the location `from`, nearest first.
pub(super) fn lookups(from: &str, name: &str) -> impl Iterator<Item = String> {
    let folders = std::iter::successors(Some(from), |folder| match folder.rsplit_once('/') {
        Some((parent, _)) => Some(parent),
        None => (!matches!(*folder, "" | "..")).then_some(""),
    });
    folders.filter(|folder| !folder.ends_with("node_modules")).map(move |folder| child(folder, name))
}

/// The line on which each entry begins.
pub(super) fn lines(text: &str) -> HashMap<String, usize> {
    let field = |object, name| members(object).into_iter().rfind(|member| member.name == name).map(|it| it.value.get());
    let mut starts = Vec::new();
    if let Some(packages) = field(text.trim_start_matches('\u{feff}'), "packages") {
        starts.extend(members(packages).into_iter().map(|member| (member.name, member.key)));
    } else {
        let mut pending = vec![(String::new(), text.trim_start_matches('\u{feff}'))];
        while let Some((parent, entry)) = pending.pop() {
            for member in field(entry, "dependencies").map(members).unwrap_or_default() {
                starts.push((child(&parent, &member.name), member.key));
                pending.push((child(&parent, &member.name), member.value.get()));
            }
        }
    }
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| text.as_ptr().addr() + at).collect();
    starts
        .into_iter()
        .map(|(key, start)| (key, 1 + breaks.partition_point(|at| *at < start.get().as_ptr().addr())))
        .collect()
}

/// A location's parent and folder name. `None` for the project's own folders and for link targets.
pub(super) fn split(key: &str) -> Option<(&str, &str)> {
    key.rsplit_once("/node_modules/").or_else(|| Some(("", key.strip_prefix("node_modules/")?)))
}

/// The name and version that an entry of either section states.
pub(super) fn pin(key: &str, entry: &Value) -> Option<Pin> {
    let folder = split(key)?.1;
    let version = entry["version"].as_str()?;
    let named = (entry["name"].as_str().unwrap_or(folder), version);
    let (name, version) = version.strip_prefix("npm:").map_or(named, spec::split_name);
    Some(Pin { name: name.parse().ok()?, version: version.parse().ok()? })
}

/// The entries that npm patches, and those that the project's `.npm-extension` changes, which never runs here.
pub(super) fn patches(lock: &Value) -> impl Iterator<Item = Patch> {
    lock["packages"].as_object().into_iter().flatten().filter_map(|(key, entry)| {
        let source =
            entry["patched"]["path"].as_str().or(entry.get("npmExtensionApplied").map(|_| ".npm-extension"))?;
        let Pin { name, version } = pin(key, entry)?;
        Some(Patch { name: name.to_string(), versions: Range::npm(&version.to_string()), source: source.to_owned() })
    })
}

pub(super) fn is_bundled(entry: &Value) -> bool {
    entry["inBundle"] == true || entry["bundled"] == true
}

pub(super) fn fingerprint(entry: &Value) -> Digest {
    let fields = entry.as_object().into_iter().flatten().filter(|(field, _)| !FLAGS.contains(&field.as_str()));
    Digest::of(serde_json::to_vec(&fields.collect::<std::collections::BTreeMap<_, _>>()))
}

/// The version to write the lockfile in, after checking that it is one that codegenie can read.
pub(super) fn version(lock: &Document) -> Result<u64> {
    let version = lock.value.get("lockfileVersion").map_or(Some(1), Value::as_u64).filter(|it| (1..=4).contains(it));
    let version = version.ok_or_else(|| {
        let message =
            format!("{} has lockfileVersion {}; 1 to 4 are supported", lock.path, lock.value["lockfileVersion"]);
        Error::lasting("lockfile.unsupported_version", message)
    })?;
    let malformed = |why: &str| Error::lasting("lockfile.malformed", format!("{} {why}", lock.path));
    match lock.value["packages"].as_object() {
        None if version > 1 => Err(malformed("has no \"packages\"")),
        Some(entries) if !entries.values().all(Value::is_object) => {
            Err(malformed("has an entry that is not an object"))
        }
        Some(entries) => project::check_entries(&lock.path, entries.len()).map(|()| version),
        None => Ok(version),
    }
}

/// The entries in the shape of `packages`, whichever section they come from.
pub(super) fn entries(lock: &Value) -> Cow<'_, Object> {
    let section = Section::of(lock)[0];
    let entries = section.read(lock);
    if section == Section::Packages {
        return entries;
    }
    let mut packages = Object::new();
    for (key, mut entry) in entries.into_owned() {
        // Version 1 does not say which requirements are optional, so none counts as missing.
        entry["optionalDependencies"] = entry["requires"].take();
        if let Some(target) = legacy_link(&entry).map(str::to_owned) {
            packages.insert(key, json!({"link": true, "resolved": target}));
            packages.insert(target, entry);
        } else {
            if pin(&key, &entry).is_none() {
                entry["resolved"] = entry["version"].clone();
            }
            packages.insert(key, entry);
        }
    }
    Cow::Owned(packages)
}
