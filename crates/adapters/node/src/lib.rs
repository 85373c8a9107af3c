//! The Node ecosystem: its registries, its settings, and its package managers.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod flat;
mod json;
mod manifest;
mod npm;
mod npmrc;
mod pnpm;
mod project;
mod registry;
mod settings;
mod spec;
mod toolchain;
mod yarn;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use npm::Npm;
pub use pnpm::Pnpm;
pub use settings::Settings;
pub use yarn::Yarn;

/// What the adapter may know of the machine.
#[derive(Clone)]
pub struct Host {
    /// The user's environment variables.
    pub env: BTreeMap<String, String>,
    /// Where to keep registry metadata and downloads.
    pub cache: PathBuf,
}
