//! The user's sparse registries, and the gateway through which a jailed Cargo reaches them.

mod all;
mod gateway;
mod index;
mod offer;
mod upstream;

pub(crate) use self::all::Registries;
pub(crate) use self::gateway::Gateway;
pub(crate) use self::offer::Offer;
pub(crate) use self::upstream::Upstream;
