//! The ways to reach a model, and the router that chooses among the user's.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod agent;
mod anthropic;
mod command;
mod config;
mod endpoint;
mod events;
mod ollama;
mod openai;
mod router;
mod setback;
mod vendor;

pub use config::Model;
pub use endpoint::Surroundings;
pub use router::Router;

/// No reply within a token limit comes near it, in text or in the events that carry the text.
const MAX_REPLY_BYTES: usize = 32 << 20;
