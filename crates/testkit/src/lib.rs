//! What the tests share: loopback registries, a scripted model, small repositories, advisories, and the ports' contract suites.
//!
//! Nothing here reaches beyond loopback, unless a [`Tap`] is pointed there.

#![expect(clippy::unwrap_used, clippy::missing_panics_doc, reason = "a broken fixture should fail its test")]

pub mod contract;
mod crates;
mod forge;
mod model;
mod osv;
mod package;
mod registry;
mod repo;
mod server;
mod tap;
mod wheels;

pub use crates::{Crate, CrateRegistry};
pub use forge::{Dialect, Exchange, Mishap, Pull, StandIn};
pub use model::{Model, SIGNATURE, Step, THOUGHT};
pub use osv::{advisory, crate_advisory, python_advisory, zip};
pub use package::Package;
pub use registry::{Fault, Habits, Registry};
pub use repo::Repo;
pub use server::{Reply, Request, Server};
pub use tap::Tap;
pub use wheels::{PythonIndex, Wheel};
