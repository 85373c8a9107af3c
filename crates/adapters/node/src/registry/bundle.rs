//! What a release ships in its own `node_modules`.

use std::io::Read;

use codegenie_plan::Pin;
use codegenie_support::store;
use codegenie_types::{PackageName, Result};
use flate2::read::GzDecoder;
use serde_json::Value;

use super::Registries;
use super::cache::off_thread;
use super::packument::trim;
use crate::json::Object;

/// An archive that goes past any of these is left to the package manager, in its jail.
const MAX_UNPACKED: u64 = 1 << 30;
const MAX_MANIFESTS: u64 = 32 << 20;
const MAX_PATH: usize = 1024;

impl Registries {
    /// The name, the version and the trimmed manifest of each, by its location. `None` if they cannot be read.
    pub(crate) async fn bundle(&self, pin: &Pin) -> Result<Option<Object>> {
        let manifest = self.packument(&pin.name).await?.manifest(&pin.version).unwrap_or_default();
        let file = self.cache.bundle(&manifest["dist"]);
        if let Some(known) = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()) {
            return Ok(Some(known));
        }
        let tarball = self.tarball(pin).await?;
        let manifests = off_thread(move || manifests(&tarball)).await?;
        if let Some(json) = manifests.as_ref().and_then(|it| serde_json::to_vec(it).ok()) {
            _ = store(&file, &json);
        }
        Ok(manifests)
    }
}

fn manifests(tarball: &[u8]) -> Option<Object> {
    let mut archive = tar::Archive::new(GzDecoder::new(tarball).take(MAX_UNPACKED));
    let (mut manifests, mut room) = (Object::new(), MAX_MANIFESTS);
    for file in archive.entries().ok()? {
        let mut file = file.ok()?;
        let path = String::from_utf8_lossy(&file.path_bytes()).into_owned();
        let Some(location) = location(&path).filter(|_| file.header().entry_type().is_file()) else { continue };
        room = room.checked_sub(file.size()).filter(|_| location.len() <= MAX_PATH)?;
        let mut text = String::new();
        file.read_to_string(&mut text).ok()?;
        let text = text.trim_start_matches('\u{feff}');
        let (full, mut manifest) = (serde_json::from_str::<Value>(text).ok()?, trim(text)?);
        for field in ["name", "version"] {
            manifest[field] = full[field].clone();
        }
        manifests.insert(location.to_owned(), manifest);
    }
    archive.into_inner().limit().gt(&0).then_some(manifests)
}

/// `node_modules/a/node_modules/b` for the manifest of that package.
fn location(path: &str) -> Option<&str> {
    let location = path.split_once('/')?.1.strip_suffix("/package.json")?;
    let mut names = location.strip_prefix("node_modules/")?.split("/node_modules/");
    names.all(|name| !name.starts_with('.') && name.parse::<PackageName>().is_ok()).then_some(location)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_packages_own_manifest_has_a_location() {
        let of = |folder: &str| location(&format!("package/{folder}/package.json")).map(str::to_owned);
        let nested = "node_modules/@s/a/node_modules/b";
        assert_eq!(of(nested).as_deref(), Some(nested));
        for folder in ["test/node_modules/a", "node_modules/a/dist", "node_modules/../x", "node_modules/.cache"] {
            assert_eq!(of(folder), None, "{folder}");
        }
    }
}
