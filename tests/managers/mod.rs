//! pnpm and Yarn projects.

mod canaries;
mod programs;
mod rig;
mod scan;
mod suite;
