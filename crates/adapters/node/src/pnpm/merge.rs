//! Carries a fix from pnpm's output over to the project's own lockfile.
//!
//! pnpm describes every package anew from today's metadata. Only what an entry depends on is taken from that.

use std::collections::HashMap;

use codegenie_plan::{Origin, Pin};
use codegenie_types::Result;
use url::Url;

use super::Pnpm;
use super::git::{self, Hold};
use super::lockfile::{self, Document, without_peers};
use super::stays::Stays;
use crate::addresses::Addresses;
use crate::indented::{Outline, scalar};
use crate::store::{Lockfile, Relocked};

/// The fields of a package that follow from the graph and the overrides.
const DERIVED: [&str; 6] =
    ["dependencies", "optionalDependencies", "peerDependencies", "transitivePeerDependencies", "dev", "optional"];

pub(super) fn merge(
    project: &Pnpm,
    output: &Lockfile,
    listed: HashMap<Pin, Url>,
    holds: &[Hold],
    stays: &Stays,
) -> Result<Relocked> {
    let lock = Document::read(output)?;
    if lock.lockfile_version != project.lock.lockfile_version {
        return Ok(Err(format!("pnpm would migrate {} to version {}", output.path, lock.lockfile_version)));
    }
    let examples = project
        .lock
        .packages
        .iter()
        .filter_map(|(key, it)| Some((pin(&project.lock, key)?, it.resolution.tarball.as_deref())));
    let addresses = Addresses::new(examples, listed);

    let (tools, text) = lockfile::split(&project.sources.lockfile.text);
    let old = Outline::parse(text);
    let mut new = Outline::parse(lockfile::split(&output.text).1);
    if let (Some(old), Some(new)) = (old.child("packages"), new.child_mut("packages")) {
        let known: HashMap<_, _> = old.children.iter().map(|it| (without_peers(&it.key()).to_owned(), it)).collect();
        for entry in &mut new.children {
            match known.get(without_peers(&entry.key())) {
                Some(old) => restore(entry, old),
                None => set_address(entry, pin(&lock, &entry.key()).and_then(|pin| addresses.of(&pin))),
            }
        }
    }
    stays.release(&mut new);
    git::release(&mut new, &old, holds);
    new.children.retain(|section| section.key() != "overrides" || !section.children.is_empty());
    respell(&mut new, &old);
    Ok(Ok(format!("{tools}{new}")))
}

fn pin(lock: &Document, key: &str) -> Option<Pin> {
    match lock.packages.get(key)?.identify(without_peers(key)).1 {
        Origin::Registry(locked) => Some(locked.pin),
        _ => None,
    }
}

/// Makes `entry` describe its package as `old` does.
fn restore(entry: &mut Outline, old: &Outline) {
    let is_derived = |field: &&Outline| DERIVED.contains(&&*field.key());
    let derived = |entry: &Outline| entry.children.iter().filter(is_derived).map(meaning).collect::<Vec<_>>();
    if derived(entry) == derived(old) {
        entry.children.clone_from(&old.children);
        return;
    }
    if let Some((new, old)) = entry.child_mut("resolution").zip(old.child("resolution")) {
        new.clone_from(old);
    }
    // Such as the platform of a release that the registry does not list.
    for (place, field) in old.children.iter().enumerate() {
        if !is_derived(&field) && entry.child(&field.key()).is_none() {
            entry.children.insert(place.min(entry.children.len()), field.clone());
        }
    }
}

fn set_address(entry: &mut Outline, address: Option<String>) {
    if let (Some(resolution), Some(address)) = (entry.child_mut("resolution"), address) {
        let is_plain = !address.contains([' ', ',', '[', ']', '{', '}']);
        let address = if is_plain { address } else { scalar(&address, Some('\'')) };
        resolution.line = resolution.line.replacen('}', &format!(", tarball: {address}}}"), 1);
    }
}

/// Puts back whatever means the same in `old`, as a formatter may have left it there.
fn respell(new: &mut Outline, old: &Outline) {
    let known: HashMap<_, _> = old.children.iter().map(|it| (it.key().into_owned(), it)).collect();
    for child in &mut new.children {
        match known.get(&*child.key()) {
            Some(old) if meaning(old) == meaning(child) => child.clone_from(old),
            Some(old) => {
                child.lead.clone_from(&old.lead);
                if child.value() == old.value() {
                    child.line.clone_from(&old.line);
                }
                respell(child, old);
            }
            None => {}
        }
    }
}

fn meaning(node: &Outline) -> String {
    node.lines().flat_map(|it| it.line.chars()).filter(|c| !c.is_whitespace() && !"'\",".contains(*c)).collect()
}
