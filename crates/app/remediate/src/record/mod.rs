//! A run's events and the answers that it got, so that it can be derived again.

pub(crate) mod fold;
pub(crate) mod index;
pub(crate) mod journal;
pub(crate) mod manager;
pub(crate) mod state;
