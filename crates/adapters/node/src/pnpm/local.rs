//! The manifests of `file:` dependencies, which have the ranges that pnpm's lockfile leaves out.

use std::collections::HashMap;
use std::io::Read;

use codegenie_types::{RepoPath, Result};
use flate2::read::GzDecoder;
use serde_json::Value;

use super::lockfile::Document;
use crate::jailed::installed;
use crate::project::{MANIFEST, Overlay};
use crate::spec;

/// How much of a tarball is searched for its manifest.
const MAX_UNPACKED_BYTES: u64 = 512 << 20;

/// By the path that the lockfile gives.
pub(super) fn manifests(files: &Overlay, lock: &Document) -> Result<HashMap<String, Value>> {
    let mut manifests = HashMap::new();
    for written in lock.packages.values().filter_map(|package| package.resolution.local_path()) {
        let Some(path) = files.tree.project().join(written) else { continue };
        let manifest = if spec::is_tarball(written) {
            in_tarball(files, &path)
        } else {
            files.json("manifest", path.child(MANIFEST))?.map(|manifest| manifest.value)
        };
        manifests.extend(manifest.map(|manifest| (written.to_owned(), manifest)));
    }
    Ok(manifests)
}

fn in_tarball(files: &Overlay, path: &RepoPath) -> Option<Value> {
    let tarball = files.tree.read(path).ok()??;
    let mut archive = tar::Archive::new(GzDecoder::new(&*tarball).take(MAX_UNPACKED_BYTES));
    let is_manifest = |path: &std::path::Path| path.components().count() == 2 && path.ends_with(MANIFEST);
    installed::parse_manifest(archive.entries().ok()?.flatten().find(|it| it.path().is_ok_and(|it| is_manifest(&it)))?)
}
