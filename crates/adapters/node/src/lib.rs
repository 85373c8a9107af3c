//! The Node ecosystem: its registries, its settings, and its package managers.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod addresses;
mod bundles;
mod checks;
mod commits;
mod indented;
mod jailed;
mod json;
mod manifest;
mod npm;
mod npmrc;
mod patches;
mod pnpm;
mod project;
mod registry;
mod release_age;
mod script_pins;
mod settings;
mod spec;
mod stale;
mod store;
mod toolchain;
mod yaml;
mod yarn;

use std::sync::Arc;

use codegenie_ports::Plugin;
use codegenie_support::Host;
pub use npm::Npm;
use settings::Settings;

/// The proxy and the certificate authorities in npm's configuration, or in the usual variables.
pub fn network(host: &Host) -> codegenie_http::Network {
    Settings::load(host).network()
}

/// npm, pnpm and Yarn.
pub fn plugins(host: &Host) -> Vec<Arc<dyn Plugin>> {
    let (pnpm, yarn) =
        (store::StorePlugin::<pnpm::Pnpm>::new(host.clone()), store::StorePlugin::<yarn::Yarn>::new(host.clone()));
    vec![Arc::new(Npm::new(host.clone())), Arc::new(pnpm), Arc::new(yarn)]
}
