//! A change as plain data. Approving and writing one needs nothing else of the plan that made it.

use codegenie_plan::{Pin, Upgrade};
use codegenie_ports::SourceEdit;
use codegenie_trust::TrustOutcome;
use codegenie_types::{Change, Confidence, Files, Finding, Fixed, PackageName, Recipe, Remaining, Signal, Version};
use serde::{Deserialize, Serialize};

use super::tally::Tally;
use super::transform::{Tested, Transform};

/// It is stored with a run that waits, so a new field needs a serde default.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Fix {
    /// The manifests and the lockfile.
    pub locked: Files,
    /// Edits to the source, each laid over those before it.
    pub source_edits: Vec<(PackageName, SourceEdit)>,
    pub steps: Vec<FixStep>,
    pub lock_entries_changed: usize,
    /// Empty for a dry run.
    pub signals: Vec<Signal>,
    pub confidence: Option<Confidence>,
    pub tested: Tested,
    /// By the advisories that the run planned with, like `remaining`.
    #[expect(clippy::struct_field_names, reason = "it is the report's key")]
    pub would_fix: Vec<Fixed>,
    pub remaining: Vec<Remaining>,
    #[serde(default)]
    pub accepted: Vec<Finding>,
}

/// What is done to one package, and to any that are tied to it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct FixStep {
    pub change: Change,
    pub moved: Vec<PackageName>,
    /// Those that the package itself moves to.
    pub versions: Vec<Version>,
}

impl Fix {
    /// `explained` says why each finding that it leaves is left.
    pub(crate) fn of(transform: &Transform, outcome: Option<&TrustOutcome>, explained: &[Remaining]) -> Self {
        let tally = Tally::of(transform, |pin| transform.recipe_for(pin), explained);
        Self {
            locked: transform.locked().clone(),
            source_edits: transform.source_edits().to_vec(),
            steps: transform.upgrades().iter().map(FixStep::from).collect(),
            lock_entries_changed: transform.delta().changed().len(),
            signals: outcome.map(|it| it.signals().to_vec()).unwrap_or_default(),
            confidence: outcome.map(TrustOutcome::confidence),
            tested: transform.tested().clone(),
            would_fix: tally.fixed,
            remaining: tally.remaining,
            accepted: transform.accepted().findings(transform.graph()),
        }
    }

    /// `None` for a dry run.
    pub(crate) fn outcome(&self) -> Option<TrustOutcome> {
        Some(TrustOutcome::score(self.signals.clone(), self.confidence?))
    }

    pub(crate) fn recipe_for(&self, pin: &Pin) -> Option<Recipe> {
        let is_it = |it: &&Fixed| it.package == pin.name.as_str() && it.from == pin.version.to_string();
        let own_step = || self.steps.iter().find(|step| step.change.package == pin.name.as_str());
        self.would_fix.iter().find(is_it).map(|it| it.recipe).or_else(|| Some(own_step()?.change.recipe))
    }
}

impl From<&Upgrade> for FixStep {
    fn from(upgrade: &Upgrade) -> Self {
        let tied = upgrade.edits.moved().into_iter().filter(|package| *package != upgrade.package);
        Self {
            change: upgrade.change(),
            moved: [upgrade.package.clone()].into_iter().chain(tied).collect(),
            versions: upgrade.pins().filter(|pin| pin.name == upgrade.package).map(|pin| pin.version).collect(),
        }
    }
}
