//! What the adapter of any ecosystem needs: the machine, the two jails, a gateway on loopback, and a registry's answers.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

pub mod answer;
pub mod cache;
mod conflict;
mod host;
pub mod jails;
mod loopback;
mod patience;
pub mod shell;

pub use conflict::conflict_markers;
pub use host::{Host, store};
pub use loopback::Loopback;
pub use patience::{Patience, Setback};
