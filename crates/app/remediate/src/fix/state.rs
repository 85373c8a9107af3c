//! What passes between the nodes.
//!
//! A run goes in rounds. A round plans and locks waves of upgrades until nothing more can go, and then searches them
//! for a set that passes. If that dropped a culprit, another round starts from what passed and plans around it.

use std::collections::{BTreeSet, HashMap};

use codegenie_plan::{Catalog, Edits, Goal, Move, Pin, Search, Tried, Upgrade};
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{PackageName, Result, RiskSignal, Signal, SignalKind};

use crate::candidate::transform::Transform;

#[expect(clippy::struct_excessive_bools, reason = "each is a fact of its own")]
pub(crate) struct SearchState {
    pub unchanged: Transform,
    pub catalog: Catalog,
    pub tried: Tried,
    pub round: Round,
    /// The largest tree that has passed.
    pub kept: Option<(Transform, Passed)>,
    pub culprits: Vec<Culprit>,
    pub last_failure: Option<(Transform, TrustOutcome)>,
    /// The upgrades that could not be locked, each with the reason.
    pub rejected: Vec<(Upgrade, Refusal)>,
    /// Whether no check of the unchanged project is to run beside the planning any more.
    pub knows_baseline: bool,
    /// Whether that check has shown that the project can judge no change.
    pub is_unjudgeable: bool,
    /// Whether the planning has stopped with upgrades left to try.
    pub was_cut_short: bool,
    /// What the unchanged project failed, if it was tried and did.
    pub red_baseline: Option<Signal>,
    /// How many more upgrades of a package may be tried after one has failed.
    pub retries: usize,
    /// Whether probes may update one installed tree instead of installing from nothing.
    pub may_reuse: bool,
    pub is_over_budget: bool,
    /// Whether what passed has been tried without the upgrades that it may not need.
    pub was_trimmed: bool,
    /// Whether what passed on a reused install has been tried from a clean one.
    pub was_confirmed: bool,
    /// Whether a person has said yes to the untested plan.
    pub was_granted: bool,
    /// The packages that were put up for repair.
    pub offered: BTreeSet<PackageName>,
}

pub(crate) struct Culprit {
    pub upgrade: Upgrade,
    pub transform: Transform,
    pub outcome: TrustOutcome,
    /// It and the other upgrades that its goals take, each with the number of its wave.
    pub whole_fix: Vec<(usize, Upgrade)>,
}

impl Culprit {
    /// Whether it installed, and the build or the tests then failed. No edit to the source mends anything else.
    pub(crate) fn is_repairable(&self) -> bool {
        matches!(self.outcome.failing()[..], [SignalKind::Tests] | [SignalKind::Build, SignalKind::Tests])
            && self.outcome.is_retryable()
    }

    /// Whether what failed is the install, the build, the tests or an import, and not what the lockfile shows.
    pub(crate) fn has_run_the_project(&self) -> bool {
        let mut failed = self.outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
        failed.any(|signal| signal.kind.runs_the_project() || signal.kind == SignalKind::Load)
    }
}

pub(crate) struct Round {
    pub base: Transform,
    /// `base` with every wave so far.
    pub head: Transform,
    /// Each with the number of its wave. The search names them by position.
    pub upgrades: Vec<(usize, Upgrade)>,
    pub waves: usize,
    /// How often the package manager has locked something.
    pub relocks: usize,
    /// Over no upgrades while the round is still being planned.
    pub search: Search,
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

impl SearchState {
    pub(crate) fn new(unchanged: Transform, retries: usize, may_reuse: bool) -> Self {
        Self {
            round: Round::on(unchanged.clone()),
            unchanged,
            catalog: Catalog::new(),
            tried: Tried::new(retries),
            kept: None,
            culprits: Vec::new(),
            last_failure: None,
            rejected: Vec::new(),
            knows_baseline: false,
            is_unjudgeable: false,
            was_cut_short: false,
            red_baseline: None,
            retries,
            may_reuse,
            is_over_budget: false,
            was_trimmed: false,
            was_confirmed: false,
            was_granted: false,
            offered: BTreeSet::new(),
        }
    }

    /// What has passed, or else the unchanged project.
    pub(crate) fn best(&self) -> &Transform {
        self.kept.as_ref().map_or(&self.unchanged, |(transform, _)| transform)
    }

    /// The next package to put up for repair.
    pub(crate) fn next_broken(&self) -> Option<PackageName> {
        let mut broken = self.open_culprits().filter(|it| it.is_repairable()).map(|culprit| &culprit.upgrade.package);
        broken.find(|package| !self.offered.contains(package)).cloned()
    }

    /// Those whose findings are still there.
    pub(crate) fn open_culprits(&self) -> impl Iterator<Item = &Culprit> {
        let left = self.best().left();
        let is_open = move |goal: &Goal| goal.advisories.iter().any(|advisory| left.has(&advisory.id, &goal.pin.name));
        self.culprits.iter().filter(move |culprit| culprit.upgrade.goals.iter().any(|(goal, _)| is_open(goal)))
    }

    pub(crate) fn next_round(&mut self) {
        self.round = Round::on(self.best().clone());
        self.tried.start_over();
    }
}

impl Round {
    /// The upgrades that share a goal with this one, itself among them.
    pub(crate) fn whole_fix(&self, upgrade: &Upgrade) -> Vec<(usize, Upgrade)> {
        self.upgrades.iter().filter(|(_, other)| upgrade.shares_a_goal(other)).cloned().collect()
    }

    /// What the upgrades that `set` leaves out of the waves before its last would bring in, besides their own moves.
    pub(crate) fn brought_in_by_others(&self, set: &[usize]) -> BTreeSet<Pin> {
        let last_wave = set.last().map_or(0, |place| self.upgrades[*place].0);
        let others =
            self.upgrades.iter().enumerate().filter(|(place, (wave, _))| *wave < last_wave && !set.contains(place));
        let edits: Edits = others.map(|(_, (_, upgrade))| &upgrade.edits).collect();
        &edits.vetted - &edits.moves.values().map(Move::pin).collect()
    }

    fn on(base: Transform) -> Self {
        Self {
            head: base.clone(),
            base,
            upgrades: Vec::new(),
            waves: 0,
            relocks: 0,
            search: Search::new(0),
            locked: HashMap::new(),
        }
    }
}
