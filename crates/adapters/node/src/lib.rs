//! The Node ecosystem: its registries, its settings, and npm.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod json;
mod manifest;
mod npm;
mod npmrc;
mod registry;
mod settings;
mod spec;
mod toolchain;

use std::collections::BTreeMap;
use std::path::PathBuf;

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
