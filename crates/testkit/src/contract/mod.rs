//! One suite for each port.

mod inference;
mod jail;

pub use inference::{ENDLESS, inference};
pub use jail::{QUOTA, jail, run, shell};
