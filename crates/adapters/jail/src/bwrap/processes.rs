//! Measures and ends a jail's processes.
//!
//! Memory is watched instead of capped: an ordinary user can seldom get a cgroup, and `RLIMIT_AS` kills V8, which
//! reserves far more than it uses.

use std::fs;
use std::io::BufRead;
use std::os::fd::OwnedFd;
use std::os::unix::fs::MetadataExt;
use std::time::Duration;

use cap_std::fs::Dir;
use nix::sys::statvfs::fstatvfs;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, Signal, pidfd_open, pidfd_send_signal};

use crate::supervise::Watched;

pub(super) struct Processes<'a> {
    /// The jail's process 1. `None` if bwrap gave up before it had one, or if it is gone already.
    init: Option<(Pid, OwnedFd)>,
    volume: &'a Dir,
}

impl<'a> Processes<'a> {
    /// Reads the first line that bwrap writes to `--json-status-fd`.
    pub(super) fn from_status(status: &mut impl BufRead, volume: &'a Dir) -> Self {
        let line = status.lines().next().and_then(Result::ok).unwrap_or_default();
        let pid = |raw: u64| Pid::from_raw(raw.try_into().ok()?);
        let init = serde_json::from_str::<serde_json::Value>(&line).ok().and_then(|it| pid(it["child-pid"].as_u64()?));
        let init = init.and_then(|pid| Some((pid, pidfd_open(pid, PidfdFlags::empty()).ok()?)));
        Self { init, volume }
    }

    fn measure(&self) -> Option<(usize, u64)> {
        let proc = format!("/proc/{}/root/proc", self.init.as_ref()?.0);
        // Until bwrap has switched roots, this is still the host's /proc.
        if fs::metadata(&proc).ok()?.dev() == fs::metadata("/proc").ok()?.dev() {
            return None;
        }
        let entries = fs::read_dir(proc).ok()?.flatten();
        let processes = entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
        let statuses = processes.filter_map(|process| fs::read(process.path().join("status")).ok());
        Some(statuses.fold((0, 0), |(count, bytes), status| (count + 1, bytes + held_bytes(&status))))
    }
}

/// The memory that the kernel cannot simply drop: not the pages of programs and libraries.
fn held_bytes(status: &[u8]) -> u64 {
    let kibibytes = |line: &str| match line.split_once(':')? {
        ("RssAnon" | "RssShmem" | "VmSwap", value) => value.trim().strip_suffix(" kB")?.parse::<u64>().ok(),
        _ => None,
    };
    String::from_utf8_lossy(status).lines().filter_map(kibibytes).sum::<u64>() << 10
}

impl Watched for Processes<'_> {
    const INTERVAL: Duration = Duration::from_millis(20);

    fn usage(&self) -> (usize, u64) {
        self.measure().unwrap_or_default()
    }

    fn disk_is_full(&self) -> bool {
        fstatvfs(self.volume).is_ok_and(|space| space.blocks_available() == 0 || space.files_available() == 0)
    }

    /// The kernel ends the rest of a pid namespace before it lets process 1 finish dying, so that is worth waiting for.
    fn kill(&self) {
        if let Some((_, init)) = &self.init {
            _ = pidfd_send_signal(init, Signal::KILL);
            _ = poll(&mut [PollFd::new(init, PollFlags::IN)], Some(&Timespec { tv_sec: 10, tv_nsec: 0 }));
        }
    }
}
