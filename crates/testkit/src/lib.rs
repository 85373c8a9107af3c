//! What the tests share: a loopback registry, small repositories, advisories, and the ports' contract suites.
//!
//! Every package and advisory here is made up. Nothing reaches beyond loopback.

#![expect(clippy::unwrap_used, clippy::missing_panics_doc, reason = "a broken fixture should fail its test")]

pub mod contract;
mod osv;
mod package;
mod registry;
mod repo;
mod server;

pub use osv::{advisory, zip};
pub use package::Package;
pub use registry::Registry;
pub use repo::Repo;
pub use server::{Reply, Request, Server};
