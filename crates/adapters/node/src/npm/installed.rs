//! Reads what is really in `node_modules`, which a lockfile does not always tell.

use std::io::Read;

use cap_std::fs::Dir;
use codegenie_plan::{Graph, Pin};
use codegenie_types::Range;
use serde_json::Value;

use super::lockfile;
use crate::json::strings;
use crate::manifest;
use crate::project::MANIFEST;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

pub(super) struct Installed {
    /// The location, as a lockfile has it.
    pub key: String,
    pub pin: Option<Pin>,
    pub needs_build: bool,
    pub peers: Vec<(String, Range)>,
}

/// Every package below the `node_modules` of `folder`, whose location is `key`. It follows no link.
pub(super) fn walk(folder: Dir, key: &str) -> Vec<Installed> {
    let (mut found, mut pending) = (Vec::new(), vec![(folder, key.to_owned())]);
    while let Some((folder, parent)) = pending.pop() {
        let Some(modules) = subfolder(&folder, "node_modules") else { continue };
        for name in package_names(&modules) {
            let Ok(package) = modules.open_dir(&name) else { continue };
            let (key, manifest) = (lockfile::child(&parent, &name), read_manifest(&package).unwrap_or_default());
            let needs_build = manifest::has_install_script(&manifest) || package.exists("binding.gyp");
            let peers = strings(&manifest["peerDependencies"])
                .map(|(name, range)| (name.to_owned(), Range::new(range)))
                .collect();
            found.push(Installed { pin: lockfile::pin(&key, &manifest), key: key.clone(), needs_build, peers });
            if subfolder(&package, "node_modules").is_some() {
                pending.push((package, key));
            }
        }
    }
    found
}

/// A peer range that the old lockfile met and the new one does not. Version 1 does not record peers.
pub(super) fn new_peer_conflict(on_disk: &[Installed], before: &Graph, after: &Graph) -> Option<String> {
    let peers = on_disk.iter().flat_map(|package| package.peers.iter().map(move |peer| (package, peer)));
    peers.into_iter().find_map(|(package, (name, range))| {
        let provider = |graph: &Graph| {
            lockfile::lookups(&package.key, name).find_map(|key| graph[graph.find(&key)?].pin().cloned())
        };
        let (old, new) = (provider(before)?, provider(after)?);
        let message = format!("{} does not accept {new} as a peer", package.pin.as_ref()?);
        (range.admits(&old.version) && !range.admits(&new.version)).then_some(message)
    })
}

fn subfolder(parent: &Dir, name: &str) -> Option<Dir> {
    parent.symlink_metadata(name).ok().filter(cap_std::fs::Metadata::is_dir).and_then(|_| parent.open_dir(name).ok())
}

fn package_names(modules: &Dir) -> Vec<String> {
    let folders = |parent: &Dir| {
        let entries = parent.entries().into_iter().flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        folders
            .filter_map(|entry| entry.file_name().into_string().ok())
            .filter(|name| !name.starts_with('.'))
            .collect::<Vec<_>>()
    };
    let expand = |name: String| match modules.open_dir(&name) {
        Ok(scope) if name.starts_with('@') => {
            folders(&scope).iter().map(|package| format!("{name}/{package}")).collect()
        }
        _ => vec![name],
    };
    folders(modules).into_iter().flat_map(expand).collect()
}

/// Only a regular file: opening a pipe that a script left there would wait for ever.
pub(super) fn read_manifest(package: &Dir) -> Option<Value> {
    package.symlink_metadata(MANIFEST).ok().filter(cap_std::fs::Metadata::is_file)?;
    let text = std::io::read_to_string(package.open(MANIFEST).ok()?.take(MAX_MANIFEST_BYTES)).ok()?;
    serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()
}
