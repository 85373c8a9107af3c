//! Scans a list of repositories, and then fixes those that are affected.
//!
//! Internal to codegenie. Use `codegenie fleet` instead.

mod entry;
mod fleet;
mod folder;
mod html;
mod job;
mod json;
mod local;
mod results;
mod scanned;
mod source;
mod steps;
#[cfg(feature = "temporal")]
pub mod temporal;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use codegenie::Error;

pub use crate::entry::{Entry, Status};
pub use crate::fleet::Fleet;
pub use crate::folder::Folder;
pub use crate::job::Job;
pub use crate::results::{Results, Totals};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Progress<'a> {
    /// Something that is worth a line in a log.
    Step(&'a str),
    /// What is going on at this moment.
    Activity(&'a str),
}

pub type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::caused("state.unwritable", format!("could not write to {}", path.display()), &error)
}

fn bug(error: impl Display) -> Error {
    Error::bug("orchestrator.uncaught_exception", error)
}
