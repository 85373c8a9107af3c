use async_trait::async_trait;
use codegenie_types::Report;

/// Asks a person, for a run in the `prompt` mode.
#[async_trait]
pub trait Approver: Send + Sync {
    /// `pending` is the report that the run would leave if it waited, with its `risk` and its `diff`.
    async fn ask(&self, pending: &Report) -> Answer;
}

/// What a person says to a change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Answer {
    /// Go on.
    Approve,
    /// End the run for good.
    Reject,
    /// Leave the run waiting.
    Later,
}
