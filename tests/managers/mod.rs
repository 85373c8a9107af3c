//! pnpm and Yarn projects.

mod canaries;
mod programs;
pub(crate) mod rig;
mod scan;
mod suite;
