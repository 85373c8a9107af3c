//! Has a model or a coding agent adapt a project's source to an upgrade that broke it, or briefs somebody else to.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod brief;
mod context;
mod delegation;
mod dialogue;
mod documents;
mod excerpt;
mod guard;
mod language;
mod named;
mod plain;
mod repairer;
mod session;
mod sources;
mod task;
mod tools;
mod workspace;

pub use repairer::ModelRepairer;

use codegenie_ledger::Question;
use codegenie_ports::RepairHost;
use codegenie_types::{Digest, Error, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// A regular expression of this crate's own, compiled once.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is a constant"));
        &*PATTERN
    }};
}
use pattern;

/// [`RepairHost::observe`], with a type. A question is known by its place in the run, and so needs no key: a prompt
/// would not do as one, since it quotes a test's output, which differs from run to run.
async fn observe<T: Serialize + DeserializeOwned>(
    host: &dyn RepairHost,
    question: Question,
    ask: impl Future<Output = T> + Send,
) -> Result<T> {
    try_observe(host, question, async { Ok(ask.await) }).await
}

/// The same, where a failure to ask ends the run and is not recorded.
async fn try_observe<T: Serialize + DeserializeOwned>(
    host: &dyn RepairHost,
    question: Question,
    ask: impl Future<Output = Result<T>> + Send,
) -> Result<T> {
    let unreadable = |error| Error::caused("run.unreadable", question, &error);
    let ask = Box::pin(async { serde_json::to_value(ask.await?).map_err(unreadable) });
    serde_json::from_value(host.observe(question, Digest::ZERO, ask).await?).map_err(unreadable)
}
