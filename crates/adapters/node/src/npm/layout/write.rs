//! Carries what differs between two trees over to the lockfile. Every other entry stays as it is written.

use serde_json::{Value, json};

use super::package::Source;
use super::task::{Layout, Unmodelled};
use super::tree::{Folder, Id, Tree};
use super::{order, reach};
use crate::json::Object;
use crate::npm::entry::{address, with_flags, with_raised_ranges};
use crate::npm::lockfile::{self, FLAGS, Section};

pub(super) fn lock(layout: &Layout, before: &Tree, after: &Tree) -> Result<Value, Unmodelled> {
    let writer = Writer { layout, before, after, old_flags: reach::flags(before), flags: reach::flags(after) };
    writer.check_guesses()?;
    let old = &layout.sources.lock.value;
    let mut lock = lockfile::header(old);
    for section in Section::of(old) {
        section.write(&mut lock, writer.section(*section, &section.read(old)));
    }
    Ok(lock)
}

struct Writer<'a> {
    layout: &'a Layout<'a>,
    before: &'a Tree<'a>,
    after: &'a Tree<'a>,
    old_flags: Vec<Vec<&'static str>>,
    flags: Vec<Vec<&'static str>>,
}

impl Writer<'_> {
    fn section(&self, section: Section, old: &Object) -> Object {
        let Self { layout, before, after, .. } = self;
        let is_dropped = |key: &str| before.find(key).is_some() && after.find(key).is_none();
        let kept = old.iter().filter(|(key, _)| !is_dropped(key)).filter_map(|(key, entry)| {
            let entry = match after.find(key) {
                Some(id) if self.is_new(id) => return None,
                Some(id) => self.updated(section, id, entry),
                None => entry.clone(),
            };
            Some((key.clone(), with_raised_ranges(section, key, entry, layout.sources, layout.edits.raises.keys())))
        });
        let new =
            after.ids().filter(|id| self.is_new(*id)).map(|id| (after[id].key.clone(), self.fresh(section, id, old)));
        let mut entries: Vec<_> = kept.chain(new).collect();
        let sort_key = |key| if section == Section::Legacy { lockfile::split(key).unwrap_or_default().1 } else { key };
        let mut places: Vec<_> = (0..entries.len()).collect();
        places.sort_by(|a, b| order::compare(sort_key(&entries[*a].0), sort_key(&entries[*b].0)));
        places.into_iter().map(|place| std::mem::take(&mut entries[place])).collect()
    }

    fn is_new(&self, id: Id) -> bool {
        let package = self.after[id].package;
        package.source != Source::Own && !self.before.holds(id, package)
    }

    /// Releases of npm differ on the flags, so only those that the fix changes are written.
    fn updated(&self, section: Section, id: Id, old: &Value) -> Value {
        let Self { before, after, .. } = self;
        let mut entry = old.clone();
        if matches!(after[id].package.source, Source::Own | Source::Link(_)) {
            return entry;
        }
        if self.old_flags[id.0] != self.flags[id.0] {
            entry = with_flags(old, &self.flagged(id, old.clone()));
        }
        if section == Section::Legacy {
            for want in after[id].package.wants.iter().filter(|it| before.specs(id, **it) != after.specs(id, **it)) {
                if let Some(spec) = entry.get_mut("requires").and_then(|it| it.get_mut(want.name)) {
                    *spec = self.requires(id)[want.name].take();
                }
            }
        }
        entry
    }

    /// A release that the lockfile has already is written in the lockfile's own words.
    fn fresh(&self, section: Section, id: Id, old: &Object) -> Value {
        let Folder { key, name, package, .. } = &self.after[id];
        let copied = package.locked_at.and_then(|key| old.get(key));
        let mut entry = match (copied, section) {
            (Some(copied), _) => copied.clone(),
            (None, Section::Packages) => package.entry.clone(),
            (None, Section::Legacy) => legacy(package.entry),
        };
        if section == Section::Legacy && !package.wants.is_empty() {
            entry["requires"] = self.requires(id);
        }
        let Some(pin) = package.pin() else { return self.flagged(id, entry) };
        if copied.is_none() {
            set(&mut entry, "resolved", address(pin, old.get(key), self.layout.addresses));
        }
        let is_alias = pin.name.as_str() != *name;
        match section {
            Section::Packages => set(&mut entry, "name", is_alias.then(|| pin.name.to_string())),
            Section::Legacy if is_alias => entry["version"] = format!("npm:{pin}").into(),
            Section::Legacy => entry["version"] = pin.version.to_string().into(),
        }
        self.flagged(id, entry)
    }

    /// Version 2 repeats each range as overrides leave it. Version 1 has no other record of what the package wrote.
    fn requires(&self, id: Id) -> Value {
        let wants = self.after[id].package.wants.iter().filter(|want| !want.kind.is_peer());
        let shows_overrides = self.layout.sources.lock_version > 1;
        let overridden = |want| self.after.specs(id, want).into_iter().find(|it| shows_overrides && *it != want.spec);
        wants.map(|want| (want.name, overridden(*want).unwrap_or(want.spec))).collect()
    }

    fn flagged(&self, id: Id, mut entry: Value) -> Value {
        for flag in FLAGS {
            set(&mut entry, flag, self.flags[id.0].contains(&flag).then_some(true));
        }
        order::sort(&mut entry);
        entry
    }

    /// Version 1 does not say what an optional package requires, which matters once that is optional no more.
    fn check_guesses(&self) -> Result<(), Unmodelled> {
        let is_optional = |id: Id| self.flags[id.0].contains(&"optional");
        let rests_on_a_guess = |id: &Id| {
            let package = self.after[*id].package;
            let mut providers = package.wants.iter().filter_map(|want| self.after.resolve(*id, want.name));
            package.entry["optional"] == true && !is_optional(*id) && providers.any(is_optional)
        };
        match self.after.ids().filter(|_| self.layout.sources.lock_version == 1).find(rests_on_a_guess) {
            Some(id) => Err(Unmodelled(format!("the lockfile does not say what {} requires", self.after[id].name))),
            None => Ok(()),
        }
    }
}

/// An entry as version 1 has it, without what it requires.
fn legacy(entry: &Value) -> Value {
    let version = entry["version"].as_str().unwrap_or_default();
    let alias = entry["name"].as_str().map(|name| format!("npm:{name}@{version}"));
    let mut legacy = json!({"version": alias.as_deref().unwrap_or(version)});
    set(&mut legacy, "integrity", entry["integrity"].as_str());
    set(&mut legacy, "bundled", entry["inBundle"].as_bool());
    legacy
}

fn set(entry: &mut Value, field: &str, value: Option<impl Into<Value>>) {
    match (entry.as_object_mut(), value) {
        (Some(entry), Some(value)) => _ = entry.insert(field.to_owned(), value.into()),
        (Some(entry), None) => _ = entry.shift_remove(field),
        (None, _) => {}
    }
}
