//! What came of installing and testing one tree, as it is stored.

use std::collections::BTreeSet;

use codegenie_plan::Pin;
use codegenie_ports::Document;
use codegenie_types::{Digest, Signal};
use serde::{Deserialize, Serialize};

/// What came of a check, as it is stored.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct CheckRun {
    /// `install`, and then `tests` if it got that far.
    pub signals: Vec<Signal>,
    pub installed: Option<Installed>,
    /// The watched lock entries that the tests loaded. `None` if no tests ran.
    pub loaded: Option<BTreeSet<String>>,
    /// Set if the tests passed, and were not seen to be able to fail.
    #[serde(default)]
    pub vacuous: Option<Vacuous>,
    /// A hash of all that the result rests on, by which a run that plans afresh can use it again.
    #[serde(default)]
    pub inputs: Option<Digest>,
    /// All that is kept of a failed command's output. Only a run that may repair needs it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub log: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub documents: Vec<Document>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Vacuous {
    /// They read neither a changed package nor any of the project's source.
    RanNothing,
    /// They load a changed package, and pass when it throws.
    PassWhenBroken,
    /// Started a second time, they did not reach a changed package: a runner cached them, or they cannot run twice.
    NotShown,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Installed {
    pub packages: Vec<Pin>,
    pub peer_conflict: Option<String>,
}
