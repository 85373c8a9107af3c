//! The jails: bubblewrap on Linux, `sandbox-exec` on macOS.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

#[cfg(target_os = "linux")]
mod bwrap;
mod egress;
mod sandbox_exec;
mod scratch;
mod supervise;

use std::ffi::OsStr;
use std::sync::Arc;

use codegenie_ports::SubprocessJail;
use codegenie_types::{Error, Escalation};

#[cfg(target_os = "linux")]
pub use bwrap::Bubblewrap;
pub use egress::Egress;
pub use sandbox_exec::SandboxExec;

/// The jail for this platform. Programs are looked for in `search_path`, which has the form of `PATH`.
#[cfg(target_os = "linux")]
pub fn platform_jail(search_path: Option<&OsStr>, egress: Egress) -> Arc<dyn SubprocessJail> {
    Arc::new(Bubblewrap::new(search_path, egress))
}

/// The jail for this platform.
#[cfg(not(target_os = "linux"))]
pub fn platform_jail(_search_path: Option<&OsStr>, egress: Egress) -> Arc<dyn SubprocessJail> {
    Arc::new(SandboxExec::new("/usr/bin/sandbox-exec".into(), egress))
}

fn unavailable(cause: impl std::fmt::Display) -> Error {
    Escalation::SubprocessJailUnavailable.error(format!("the jail cannot be used, so nothing was run: {cause}"))
}
