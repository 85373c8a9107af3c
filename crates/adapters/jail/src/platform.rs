//! The jail for this platform.

use std::ffi::OsStr;
use std::sync::Arc;

use codegenie_ports::SubprocessJail;

#[cfg(target_os = "linux")]
use crate::bwrap::Bubblewrap;
use crate::egress::Egress;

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
