//! What the adapter of any ecosystem needs: the machine, the two jails, a gateway on loopback, and a registry's answers.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

pub mod answer;
pub mod cache;
pub mod changelog;
mod conflict;
mod groups;
mod host;
pub mod jails;
mod loopback;
mod patience;
mod run_folder;
pub mod shell;
mod steps;
mod toml;

pub use conflict::conflict_markers;
pub use groups::commit_groups;
pub use host::{Host, store};
pub use loopback::Loopback;
pub use patience::{Patience, Setback};
pub use run_folder::RunFolder;
pub use steps::{Steps, lacked_service};
pub use toml::TomlFile;
