//! A run's events, and all that is a fold over them: its ledger, status, grants and patches.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod event;
mod patch;
mod record;
mod run;
mod state;
mod stream;
mod transition;

pub use event::{End, Event, Question, Request, Tree};
pub use patch::{PatchId, PatchStep, Patches, ValidationId};
pub use record::{EVENTS, LEDGER, Record};
pub use run::Run;
pub use state::{State, Unrecoverable, Wait};
pub use stream::{Anchors, Entry, Stream};
pub use transition::{Ledger, TransitionEvent};

/// A step that a run's history does not allow.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Illegal(String);

impl From<Illegal> for codegenie_types::Error {
    fn from(illegal: Illegal) -> Self {
        Self::bug("workflow.illegal_move", illegal)
    }
}
