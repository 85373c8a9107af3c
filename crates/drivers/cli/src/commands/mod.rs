//! One file for each command, with its arguments. `main.rs` lists them for clap.

pub(crate) mod audit;
pub(crate) mod check;
pub(crate) mod doctor;
pub(crate) mod eval;
pub(crate) mod fleet;
pub(crate) mod gate;
pub(crate) mod init;
pub(crate) mod remediate;
pub(crate) mod runs;
pub(crate) mod scan;
pub(crate) mod vuln_index;
