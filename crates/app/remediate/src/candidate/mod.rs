//! A change to the project, and what it removes.

pub(crate) mod base;
pub(crate) mod fix;
pub(crate) mod tally;
pub(crate) mod transform;
