//! Runs a bench through the public library, and says how far the result can be trusted.
//!
//! Internal to codegenie. Use `codegenie eval run` instead.

mod bench;
mod case;
mod gate;
mod promotion;
mod recommendation;
pub mod remediation;
mod report;
mod repository;
mod tiers;

use codegenie::Error;

pub use crate::bench::{Bench, Evaluation};
pub use crate::case::{Case, TaskClass};
pub use crate::promotion::{Chain, PromotionGate, PromotionVerdict, Recommendation, Shortfall};
pub use crate::report::{CaseResult, EvalReport, Fault, Mark, Marks};
pub use crate::tiers::{TierConfig, TierConfigInvalid};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;
