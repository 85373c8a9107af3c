//! A coding agent of the user's, which edits a copy of the project by itself.

use async_trait::async_trait;
use codegenie_types::Result;
use serde::{Deserialize, Serialize};

use crate::{JailSpec, Volume};

#[async_trait]
pub trait Agent: Send + Sync {
    /// Runs it once, with `task` on its standard input. It is cut off from its model after so many `tokens`.
    async fn work(&self, task: &str, workplace: Workplace<'_>, tokens: usize) -> Result<Shift>;

    /// `text` with a mark in place of the agent's key.
    fn without_key(&self, text: &str) -> String;
}

/// A jail in which a project's own commands work. The agent brings the command, the hosts and the time limit.
pub struct Workplace<'a> {
    pub volume: &'a dyn Volume,
    pub spec: JailSpec,
}

/// What came of running an agent once, apart from its edits.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shift {
    /// The end of it.
    pub output: String,
    /// 0 unless codegenie relayed its requests.
    pub tokens: usize,
    /// Those of them that came from a cache. No budget counts them: an agent sends its whole conversation each time.
    pub cached_tokens: usize,
    /// Whether it was cut off from its model.
    pub is_over_budget: bool,
    /// Why it did not end well.
    pub fault: Option<String>,
}
