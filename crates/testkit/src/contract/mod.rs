//! One suite for each port. Every adapter must pass its port's.

mod event_log;
mod forge;
mod git;
mod inference;
mod jail;
mod plugin;
mod vuln_index;

pub use event_log::event_log;
pub use forge::forge;
pub use git::git;
pub use inference::{ENDLESS, FEWEST_TOKENS, inference};
pub use jail::{QUOTA, jail, run, shell};
pub use plugin::plugin;
pub use vuln_index::vuln_index;
