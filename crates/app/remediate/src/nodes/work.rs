//! What passes between the nodes.
//!
//! A run goes in rounds. A round plans and locks waves of upgrades until nothing more can go, and then searches them
//! for a set that passes. If that dropped a culprit, another round starts from what passed and plans around it.

use std::collections::HashMap;

use codegenie_plan::{Catalog, History, Search, Upgrade};
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{PackageName, RiskSignal, Signal};

use crate::Transform;

pub(crate) struct Work {
    pub unchanged: Transform,
    pub catalog: Catalog,
    pub history: History,
    pub round: Round,
    /// The largest tree that has passed.
    pub kept: Option<(Transform, Passed)>,
    pub culprits: Vec<Culprit>,
    pub last_failure: Option<(Transform, TrustOutcome)>,
    /// The upgrades that could not be locked, each with the reason.
    pub rejected: Vec<(Upgrade, Refusal)>,
    /// Whether a command has failed, and the unchanged project then passed.
    pub baseline_is_green: bool,
    /// What the unchanged project failed, if it was tried and did.
    pub red_baseline: Option<Signal>,
    /// How many more upgrades of a package may be tried after one has failed.
    pub retries: usize,
    /// Whether probes may update one installed tree instead of installing from nothing.
    pub may_reuse: bool,
    pub is_over_budget: bool,
}

pub(crate) struct Culprit {
    pub upgrade: Upgrade,
    pub transform: Transform,
    pub outcome: TrustOutcome,
}

pub(crate) struct Round {
    pub base: Transform,
    /// `base` with every wave so far.
    pub head: Transform,
    /// Each with the number of its wave. The search names them by position.
    pub upgrades: Vec<(usize, Upgrade)>,
    pub waves: usize,
    /// `None` while the round is still being planned.
    pub search: Option<Search>,
    /// What each set of upgrades came to, or why it could not be locked.
    pub locked: HashMap<Vec<usize>, Locked>,
}

pub(crate) type Locked = Result<Transform, Refusal>;

#[derive(Clone)]
pub(crate) struct Refusal {
    pub detail: String,
    /// The package whose upgrade is plainly at fault, if one is.
    pub suspect: Option<PackageName>,
    /// Set if it locked, and was turned back for its risk.
    pub risk: Option<RiskSignal>,
}

impl Work {
    pub(crate) fn new(unchanged: Transform, retries: usize, may_reuse: bool) -> Self {
        Self {
            round: Round::on(unchanged.clone()),
            unchanged,
            catalog: Catalog::new(),
            history: History::new(retries),
            kept: None,
            culprits: Vec::new(),
            last_failure: None,
            rejected: Vec::new(),
            baseline_is_green: false,
            red_baseline: None,
            retries,
            may_reuse,
            is_over_budget: false,
        }
    }

    /// What has passed, or else the unchanged project.
    pub(crate) fn best(&self) -> &Transform {
        self.kept.as_ref().map_or(&self.unchanged, |(transform, _)| transform)
    }

    pub(crate) fn next_round(&mut self) {
        self.round = Round::on(self.best().clone());
        self.history.start_over();
    }
}

impl Round {
    fn on(base: Transform) -> Self {
        Self { head: base.clone(), base, upgrades: Vec::new(), waves: 0, search: None, locked: HashMap::new() }
    }
}
