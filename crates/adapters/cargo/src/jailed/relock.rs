//! Has Cargo resolve the plan's edits.

use std::collections::BTreeSet;

use codegenie_plan::{Edits, Pin};
use codegenie_ports::{ReleaseFilter, Relock};
use codegenie_support::jails::{self, refusal, volume_error};
use codegenie_types::{Files, Result};
use jiff::Timestamp;

use super::fetch::Fetch;
use super::runner::Runner;
use crate::project::{Entry, Id, Lockfile, Sources, set_requirement};
use crate::registry::Offer;
use codegenie_support::TomlFile;

/// An entry that depends on every crate. Cargo holds what is locked to its version, except below a package that it is
/// told to update. There it only prefers that version, and so moves just what has to move.
const KEY: &str = "codegenie-unlocks-all";

/// How often Cargo may come back with a release that is too fresh, where the index has no dates to tell beforehand.
const MAX_TRIES: usize = 6;

pub(super) async fn relock(runner: &Runner, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
    if let Some((file, folder)) = runner.settings.vendored() {
        return Ok(Relock::Refused(format!(
            "{file} has Cargo take its crates from the folder {folder}, which codegenie does not write; make that \
             upgrade yourself, and run `cargo vendor`"
        )));
    }
    let tree = &*runner.session.checkout;
    let before = Sources::read(tree, base)?;
    let newest_rust = before.workspace.rust_version().filter(|it| *it < runner.newest_rust);
    let newest_rust = newest_rust.unwrap_or_else(|| runner.newest_rust.clone());
    let mut offer = Offer::new(&before.lock, edits, newest_rust, filter.published_before);

    let mut files = base.clone();
    for (site, raise) in &edits.raises {
        set_requirement(tree, &mut files, site, raise.range().as_str())?;
    }
    let volume = runner.volume().await?;
    let fetch = Fetch::prepare(runner, &*volume, narrowed(runner, &before, &offer, edits, files.clone())?).await?;

    let mut why = String::new();
    for _ in 0..MAX_TRIES {
        jails::write(&fetch.dir, &before.file.path, unlocked(&before.lock).render())?;
        let run = fetch.cargo(&format!("update --package {KEY}"), Some(offer.clone())).await?;
        if let Some(refused) = refusal("Cargo", &run)? {
            if std::mem::replace(&mut offer.is_loose, true) {
                return Ok(Relock::Refused(if why.is_empty() { refused } else { why }));
            }
            continue;
        }
        let text = fetch.dir.read(&before.file.path).map_err(volume_error)?;
        let resolved = Lockfile::parse(&TomlFile::parse("lockfile", before.file.path.clone(), text.into())?)?;
        if let Some(name) = bypassed(&before.lock, &resolved) {
            return Ok(Relock::Refused(format!(
                "it would take {name} from the registry, and not from the project's own folder or git repository; bring \
                 that one up to date first"
            )));
        }
        let fresh = too_fresh(runner, &resolved, &offer, filter.published_before).await?;
        let Some(first) = fresh.first() else {
            before.write_lock(&in_the_format_of(&before.lock, &resolved), &mut files);
            return Ok(Relock::Locked(files));
        };
        why = format!("it needs {first}, which is not known to be as old as --min-release-age asks");
        offer.withheld.extend(fresh);
    }
    Ok(Relock::Refused(why))
}

/// The `files`, with each wide requirement that stays held to the major that it has.
fn narrowed(runner: &Runner, before: &Sources, offer: &Offer, edits: &Edits, mut files: Files) -> Result<Files> {
    for member in &before.workspace.members {
        let own = before.lock.packages.iter().find(|(id, _)| id.source.is_none() && id.name == member.name);
        for dependency in &member.dependencies {
            if let Some((range, site)) =
                dependency.requirement.as_ref().filter(|(_, site)| !edits.raises.contains_key(site))
                && let Some(locked) = own.and_then(|(_, entry)| entry.target(&dependency.package, Some(range))?.pin())
                && let Some(narrow) = offer.narrowed(range, &locked)
            {
                set_requirement(&*runner.session.checkout, &mut files, site, &narrow)?;
            }
        }
    }
    Ok(files)
}

fn unlocked(lock: &Lockfile) -> Lockfile {
    let dependencies: BTreeSet<_> = lock.packages.keys().filter(|id| id.pin().is_some()).cloned().collect();
    let source = dependencies.first().and_then(|id| id.source.clone());
    let key = Id { name: KEY.to_owned(), version: semver::Version::new(0, 0, 0), source };
    let mut lock = lock.clone();
    lock.packages.insert(key, Entry { dependencies, ..Entry::default() });
    lock
}

/// A crate that the project has its own copy of, as by `[patch]`, and of which a release has come in. The copy may hold
/// a fix.
fn bypassed<'a>(old: &Lockfile, new: &'a Lockfile) -> Option<&'a str> {
    let is_own = |name: &str| old.packages.keys().any(|id| id.name == name && id.pin().is_none());
    let has_release = |name: &str| old.packages.keys().any(|id| id.name == name && id.pin().is_some());
    let arrivals = new.packages.keys().filter(|id| !old.packages.contains_key(id) && id.pin().is_some());
    let is_gone = |name: &str| !new.packages.keys().any(|id| id.name == name && id.pin().is_none());
    arrivals.map(|id| id.name.as_str()).find(|name| is_own(name) && (is_gone(name) || !has_release(name)))
}

/// The formats spell a git repository's address differently, so each commit keeps the spelling that it had.
fn in_the_format_of(old: &Lockfile, resolved: &Lockfile) -> Lockfile {
    let commit = |id: &Id| Some(id.source.as_ref()?.split_once('#')?.1.to_owned());
    let spelled = |id: &Id| {
        let mut known = old.packages.keys().chain(&old.unused_patches);
        let same = commit(id).and_then(|own| known.find(|it| it.name == id.name && commit(it).as_ref() == Some(&own)));
        same.unwrap_or(id).clone()
    };
    let entry = |(id, Entry { checksum, dependencies, replace }): (&Id, &Entry)| {
        let dependencies = dependencies.iter().map(spelled).collect();
        (spelled(id), Entry { checksum: checksum.clone(), dependencies, replace: replace.as_ref().map(spelled) })
    };
    let mut lock = old.clone();
    lock.packages = resolved.packages.iter().map(entry).collect();
    lock.unused_patches = resolved.unused_patches.iter().map(spelled).collect();
    lock
}

/// Among those that Cargo has chosen itself.
async fn too_fresh(runner: &Runner, lock: &Lockfile, offer: &Offer, cutoff: Option<Timestamp>) -> Result<Vec<Pin>> {
    let Some(cutoff) = cutoff else { return Ok(Vec::new()) };
    let mut fresh = Vec::new();
    for pin in lock.packages.keys().filter_map(Id::pin).filter(|pin| offer.is_unforeseen(pin)) {
        if runner.registries.date(&pin).await?.is_none_or(|date| date > cutoff) {
            fresh.push(pin);
        }
    }
    Ok(fresh)
}
