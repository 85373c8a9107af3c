//! The workflow graph and its nodes. Begin with `workflow.rs`.

pub(crate) mod approve;
pub(crate) mod approver;
mod brief;
mod clues;
pub(crate) mod commit;
pub(crate) mod concerns;
pub(crate) mod context;
pub(crate) mod dates;
mod explain;
pub(crate) mod ledger;
pub(crate) mod load;
pub(crate) mod lock;
pub(crate) mod metadata;
pub(crate) mod plan;
pub(crate) mod proposal;
pub(crate) mod repair;
pub(crate) mod search;
pub(crate) mod settle;
pub(crate) mod state;
pub(crate) mod step;
pub(crate) mod stored_proposal;
mod trades;
mod trim;
mod unserved;
pub(crate) mod validate;
pub(crate) mod walk;
pub(crate) mod workflow;
