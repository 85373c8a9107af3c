//! Which project is there, and which findings it has. Nothing here runs a program or uses the network.

pub(crate) mod assessment;
pub(crate) mod discovery;
pub(crate) mod list;
pub(crate) mod lockfiles;
pub(crate) mod no_advisories;
mod own_packages;
pub(crate) mod project_config;
pub(crate) mod projects;
pub(crate) mod touched;
pub(crate) mod triage;
