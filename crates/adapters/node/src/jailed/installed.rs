//! Reads what is really in `node_modules`, which a lockfile does not always tell.

use std::io::{BufReader, Read};

use cap_std::fs::Dir;
use codegenie_plan::Pin;
use codegenie_types::Range;
use serde_json::Value;

use crate::json::strings;
use crate::manifest;
use crate::project::MANIFEST;

const MAX_MANIFEST_BYTES: u64 = 16 << 20;

pub(crate) struct Installed {
    /// Its path from the project's folder.
    pub key: String,
    pub pin: Option<Pin>,
    pub needs_build: bool,
    pub peers: Vec<(String, Range)>,
}

impl Installed {
    /// `folder` is its name if the manifest has none.
    pub(crate) fn of(key: String, folder: &str, manifest: &Value) -> Self {
        let pin = || {
            let name = manifest["name"].as_str().unwrap_or(folder).parse().ok()?;
            Some(Pin { name, version: manifest["version"].as_str()?.parse().ok()? })
        };
        let peers = strings(&manifest["peerDependencies"]).map(|(name, range)| (name.to_owned(), Range::npm(range)));
        Self { key, pin: pin(), needs_build: manifest::has_install_script(manifest), peers: peers.collect() }
    }
}

/// Every package below the `node_modules` of `folder`, whose location is `key`. It follows no link.
pub(crate) fn walk(folder: Dir, key: &str) -> Vec<Installed> {
    let mut found = Vec::new();
    let mut pending = vec![(folder, key.to_owned())];
    while let Some((folder, parent)) = pending.pop() {
        let Some(modules) = subfolder(&folder, "node_modules") else { continue };
        for name in package_names(&modules) {
            let Ok(package) = modules.open_dir(&name) else { continue };
            let key = format!("{parent}/node_modules/{name}").trim_start_matches('/').to_owned();
            let mut installed = Installed::of(key.clone(), &name, &read_manifest(&package).unwrap_or_default());
            installed.needs_build |= package.exists("binding.gyp");
            found.push(installed);
            if subfolder(&package, "node_modules").is_some() {
                pending.push((package, key));
            }
        }
    }
    found
}

/// Every package in one of Berry's archives, each under the archive's own `path`.
pub(crate) fn in_archive(tree: &Dir, path: &str) -> Option<Vec<Installed>> {
    let mut archive = zip::ZipArchive::new(BufReader::new(tree.open(path).ok()?)).ok()?;
    let is_package = |file: &str| {
        let folder = file.strip_suffix("/package.json").and_then(|it| it.rsplit_once("node_modules/"));
        folder.is_some_and(|(_, name)| name.matches('/').count() == usize::from(name.starts_with('@')))
    };
    let manifests: Vec<_> = (0..archive.len())
        .filter(|at| archive.name_for_index(*at).is_some_and(|it| it.is_ok_and(|it| is_package(&it))))
        .collect();
    let read = |at| Some(Installed::of(path.to_owned(), "", &parse_manifest(archive.by_index(at).ok()?)?));
    Some(manifests.into_iter().filter_map(read).collect())
}

pub(crate) fn subfolder(parent: &Dir, name: &str) -> Option<Dir> {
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
pub(crate) fn read_manifest(package: &Dir) -> Option<Value> {
    package.symlink_metadata(MANIFEST).ok().filter(cap_std::fs::Metadata::is_file)?;
    parse_manifest(package.open(MANIFEST).ok()?)
}

pub(crate) fn parse_manifest(file: impl Read) -> Option<Value> {
    let mut bytes = Vec::new();
    file.take(MAX_MANIFEST_BYTES).read_to_end(&mut bytes).ok()?;
    serde_json::from_str(String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}')).ok()
}
