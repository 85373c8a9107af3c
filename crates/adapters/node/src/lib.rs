//! The Node ecosystem: its registries, its settings, and its package managers.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod addresses;
mod flat;
mod jailed;
mod json;
mod manifest;
mod npm;
mod npmrc;
mod outline;
mod patches;
mod pnpm;
mod project;
mod registry;
mod release_age;
mod settings;
mod spec;
mod stages;
mod stale;
mod toolchain;
mod yaml;
mod yarn;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_ports::Plugin;
use codegenie_types::Digest;
pub use npm::Npm;
pub use settings::Settings;

/// What the adapter may know of the machine.
#[derive(Clone)]
pub struct Host {
    /// The user's environment variables.
    pub env: BTreeMap<String, String>,
    /// Where to keep registry metadata and downloads.
    pub cache: PathBuf,
}

impl Host {
    fn project_cache(&self, location: &Path) -> PathBuf {
        self.cache.join("projects").join(&Digest::of([location.as_os_str().as_encoded_bytes()]).to_string()[..16])
    }

    /// Removes what the package managers keep for the project at `location`, which is a canonical path.
    pub fn forget(&self, location: &Path) {
        _ = std::fs::remove_dir_all(self.project_cache(location));
    }
}

impl Host {
    /// One of the user's own files, by its path from their home folder. Empty if there is none.
    fn read(&self, path: impl AsRef<Path>) -> String {
        let bytes = self.env.get("HOME").and_then(|home| std::fs::read(Path::new(home).join(path)).ok());
        String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned()
    }

    /// The variables that begin with `prefix` in any case, by the rest of their names in lower case.
    fn variables(&self, prefix: &str) -> impl Iterator<Item = (String, String)> {
        let set = self.env.iter().filter(|(_, value)| !value.is_empty());
        set.filter_map(move |(name, value)| Some((name.to_lowercase().strip_prefix(prefix)?.to_owned(), value.clone())))
    }
}

/// npm, pnpm and Yarn.
pub fn plugins(host: &Host) -> Vec<Arc<dyn Plugin>> {
    let (pnpm, yarn) = (flat::Flat::<pnpm::Pnpm>::new(host.clone()), flat::Flat::<yarn::Yarn>::new(host.clone()));
    vec![Arc::new(Npm::new(host.clone())), Arc::new(pnpm), Arc::new(yarn)]
}
