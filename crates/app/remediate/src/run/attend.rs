//! Sees to it that a run ends with a report, also after a panic, an interrupt or a dropped future.

use std::panic::AssertUnwindSafe;

use codegenie_types::{Error, Result};
use futures::FutureExt;

use crate::fix::walk::fail;
use crate::record::journal::Journal;
use crate::report::ending::Ending;
use crate::report::finish::conclude;
use crate::report::outcome::RemediationOutcome;

/// Makes an error of a panic in `work`, or of `interrupt`. If it is dropped instead, it concludes the run.
pub(crate) async fn attend<T>(
    journal: &Journal,
    work: impl Future<Output = Result<T>>,
    interrupt: impl Future<Output = ()>,
) -> Result<T> {
    let mut unfinished = Unfinished(Some(journal));
    let ending = tokio::select! {
        biased;
        walked = AssertUnwindSafe(work).catch_unwind() => walked.unwrap_or_else(|panic| {
            let said = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
            Err(Error::bug("orchestrator.uncaught_exception", said.unwrap_or("it panicked")))
        }),
        () = interrupt => Err(interrupted()),
    };
    unfinished.0 = None;
    ending
}

pub(crate) fn conclude_with(journal: &Journal, ending: Result<Ending>) -> RemediationOutcome {
    conclude(journal, ending.unwrap_or_else(|error| fail(journal, "orchestrator", error)))
}

fn interrupted() -> Error {
    Error::new("orchestrator.interrupted", "the run was interrupted, and wrote no branch")
}

struct Unfinished<'a>(Option<&'a Journal>);

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if let Some(journal) = self.0 {
            conclude(journal, fail(journal, "orchestrator", interrupted()));
        }
    }
}
