//! Ctrl-C and its kin.

use std::task::Poll;

use codegenie::Error;
use tokio::signal::unix::{SignalKind, signal};

/// Completes on Ctrl-C, `SIGTERM` or `SIGHUP`. It listens from the call on, and not only once it is polled.
pub(crate) fn interrupt() -> impl Future<Output = ()> {
    let signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals: Vec<_> = signals.into_iter().filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(move |context| {
        signals
            .iter_mut()
            .map(|signal| signal.poll_recv(context).map(drop))
            .find(Poll::is_ready)
            .unwrap_or(Poll::Pending)
    })
}

/// Drops `work` on an interrupt, so that it tidies up.
pub(crate) async fn interruptible<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::select! {
        result = work => result,
        () = interrupt() => Err(Error::new("orchestrator.interrupted", "interrupted; nothing was changed")),
    }
}
