//! Watches a jailed command. A timeout, an out-of-memory kill and `kill -9 $$` all exit with 137, so the outcome
//! comes from what the supervisor saw and not from the status.

use std::collections::VecDeque;
use std::io::{self, PipeReader, Read};
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use codegenie_ports::{JailOutcome, JailRun, JailSpec};
use codegenie_types::Result;

use crate::egress::Denial;
use crate::unavailable;

const TAIL_BYTES: usize = 64 << 10;
const TICK: Duration = Duration::from_millis(4);

/// Every process costs kernel memory that no per-process figure shows, so a fork bomb counts as running out of memory.
pub(crate) const MAX_PROCESSES: usize = 2048;

/// The platform's view of a running jail.
pub(crate) trait Watched {
    /// How often to look at memory and disk.
    const INTERVAL: Duration;

    /// The number of processes, and the bytes of memory that they hold.
    fn usage(&self) -> (usize, u64);

    fn disk_is_full(&self) -> bool;

    /// Ends every process in the jail.
    fn kill(&self);
}

/// Set once the caller has stopped waiting.
#[derive(Clone, Default)]
pub(crate) struct Abandoned(Arc<AtomicBool>);

/// Runs `work` on a thread that stays alive for all of it, which bubblewrap's `--die-with-parent` relies on.
pub(crate) async fn on_own_thread<T: Send + 'static>(
    work: impl FnOnce(Abandoned) -> Result<T> + Send + 'static,
) -> Result<T> {
    struct SetOnDrop(Abandoned);
    impl Drop for SetOnDrop {
        fn drop(&mut self) {
            self.0.0.store(true, Ordering::Relaxed);
        }
    }
    let guard = SetOnDrop(Abandoned::default());
    let abandoned = guard.0.clone();
    tokio::task::spawn_blocking(move || work(abandoned)).await.map_err(unavailable)?
}

pub(crate) fn supervise<W: Watched>(
    mut child: Child,
    output: PipeReader,
    jail: &W,
    spec: &JailSpec,
    denial: &Denial,
    abandoned: &Abandoned,
) -> io::Result<JailRun> {
    let (send_tail, tail) = std::sync::mpsc::channel();
    thread::spawn(move || send_tail.send(drain(output)));

    let started = Instant::now();
    let mut looked = started;
    let mut limit = None;
    while limit.is_none() && matches!(child.try_wait(), Ok(None)) {
        thread::sleep(TICK);
        if started.elapsed() >= spec.timeout || abandoned.0.load(Ordering::Relaxed) {
            limit = Some(JailOutcome::TimedOut);
        } else if looked.elapsed() >= W::INTERVAL {
            let (processes, memory) = jail.usage();
            let oom = memory > spec.memory || processes > MAX_PROCESSES;
            limit = oom.then_some(JailOutcome::OomKilled);
            limit = limit.or_else(|| jail.disk_is_full().then_some(JailOutcome::DiskQuotaExceeded));
            looked = Instant::now();
        }
    }
    jail.kill();
    child.kill()?;
    let status = child.wait()?;
    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0));
    let output = tail.recv_timeout(Duration::from_secs(5)).unwrap_or_default();

    // A command can fill the disk, give up and tidy between two looks. Then only its own words tell.
    let ran_out = || code != 0 && output.to_ascii_lowercase().contains("no space left on device");
    let outcome = match (limit, denial.hosts()) {
        (Some(limit), _) => limit,
        _ if jail.disk_is_full() || ran_out() => JailOutcome::DiskQuotaExceeded,
        (None, hosts) if code != 0 && !hosts.is_empty() => JailOutcome::NetworkDenied(hosts),
        _ => JailOutcome::Completed(code),
    };
    Ok(JailRun { outcome, output })
}

fn drain(mut output: PipeReader) -> String {
    let mut tail = VecDeque::new();
    let mut chunk = [0; 16 << 10];
    while let Ok(count @ 1..) = output.read(&mut chunk) {
        tail.extend(&chunk[..count]);
        tail.drain(..tail.len().saturating_sub(TAIL_BYTES));
    }
    String::from_utf8_lossy(tail.make_contiguous()).into_owned()
}
