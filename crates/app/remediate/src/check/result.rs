//! What came of installing and testing one tree, as it is stored.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_ledger::{Event, Tree};
use codegenie_plan::Pin;
use codegenie_ports::{Manual, StepRun};
use codegenie_types::{Digest, PackageName, Signal, SignalKind};
use serde::{Deserialize, Serialize};

/// What came of a check, as it is stored.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct CheckRun {
    /// `install`, any `build`, and `tests`, as far as it got.
    pub signals: Vec<Signal>,
    pub installed: Option<Installed>,
    /// The watched lock entries that the tests loaded. `None` if no tests ran.
    pub loaded: Option<BTreeSet<String>>,
    /// The moved packages that the output of a failed command names.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub named: BTreeSet<PackageName>,
    /// Set if the tests passed, and were not seen to be able to fail.
    pub vacuous: Option<Vacuous>,
    /// A hash of all that the result rests on, by which a run that plans afresh can use it again.
    pub inputs: Option<Digest>,
    /// All that is kept of a failed command's output.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub log: String,
    /// After a failure, those of the moved packages that the project's own code could be adapted to.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub manuals: BTreeMap<PackageName, Manual>,
    /// What the install had to leave out or do otherwise.
    pub notes: Vec<String>,
    /// Empty unless it ran step by step, like `test_steps`.
    pub build_steps: Vec<StepRun>,
    pub test_steps: Vec<StepRun>,
    /// The error, or none, of each lock entry that was imported.
    pub imports: BTreeMap<String, Option<String>>,
    /// The output of each command. A run stores those as files of their own.
    #[serde(skip)]
    pub logs: Vec<(SignalKind, String)>,
}

impl CheckRun {
    pub(crate) fn last_failure(&self) -> Option<&Signal> {
        self.signals.iter().rfind(|signal| !signal.passed())
    }

    pub(super) fn has(&self, kind: SignalKind) -> bool {
        self.signals.iter().any(|signal| signal.kind == kind)
    }

    pub(super) fn failure(&self, kind: SignalKind) -> Option<&Signal> {
        self.signals.iter().find(|signal| signal.kind == kind && !signal.passed())
    }

    /// What tells of one of its signals. The tests of a check that `is_new` count as a test run.
    pub(super) fn event(&self, tree: Tree, signal: Signal, is_new: bool) -> Event {
        match signal.kind {
            SignalKind::Tests => Event::TestStageOutcome { tree, signal, started: is_new && self.loaded.is_some() },
            SignalKind::Build => Event::BuildStageOutcome { tree, signal },
            _ => Event::InstallStageOutcome { tree, signal, notes: self.notes.clone() },
        }
    }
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

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Installed {
    pub packages: Vec<Pin>,
    pub peer_conflict: Option<String>,
}
