//! The stages, the table of which follows which, and their settings.

use std::time::Duration;

use codegenie_ledger::{Binding, Edge, Workflow};
use codegenie_ports::RepairConfig;
use codegenie_types::keywords;
use serde::{Deserialize, Serialize};

keywords! {
    Stage {
        Ingest = "ingest",
        Plan = "plan",
        Apply = "apply",
        Validate = "validate",
        Repair = "repair",
        Approve = "approve",
        Write = "write",
    }
}

keywords! {
    /// What a stage came to.
    Cue {
        Ingested = "ingested",
        Wave = "wave",
        Probe = "probe",
        Settled = "settled",
        Locked = "locked",
        Unconfirmed = "unconfirmed",
        Judged = "judged",
        Broken = "broken",
        Proposed = "proposed",
        PlanGranted = "plan_granted",
        Cleared = "cleared",
    }
}

/// What ends a cycle.
pub(crate) enum Retries {
    /// A round has a limit on its waves, and another round takes a retry.
    Waves,
    /// The search ends by itself, and is cut short by `max_test_runs` and the validate stage's `max_retries`.
    Search,
    /// A run takes it once at most.
    Once,
    /// Each package is repaired once at most.
    Packages,
}

use self::Cue::{Broken, Cleared, Ingested, Judged, Locked, PlanGranted, Probe, Proposed, Settled, Unconfirmed, Wave};
use self::Stage::{Apply, Approve, Ingest, Plan, Repair, Validate, Write};

pub(crate) const WORKFLOW: Workflow<Stage, Cue, Retries> = Workflow {
    start: Ingest,
    edges: &[
        Edge(Ingest, Ingested, Plan),
        Edge(Plan, Wave, Apply),
        Edge(Plan, Probe, Apply),
        Edge(Plan, Unconfirmed, Validate),
        Edge(Plan, Broken, Repair),
        Edge(Plan, Proposed, Approve),
        Edge(Apply, Settled, Plan),
        Edge(Apply, Locked, Validate),
        Edge(Validate, Judged, Plan),
        Edge(Repair, Judged, Plan),
        Edge(Approve, PlanGranted, Plan),
        Edge(Approve, Cleared, Write),
    ],
    bindings: &[
        Binding { signature: &[(Plan, Wave), (Apply, Settled)], policy: Retries::Waves },
        Binding { signature: &[(Plan, Wave), (Apply, Locked), (Validate, Judged)], policy: Retries::Waves },
        Binding { signature: &[(Plan, Probe), (Apply, Settled)], policy: Retries::Search },
        Binding { signature: &[(Plan, Probe), (Apply, Locked), (Validate, Judged)], policy: Retries::Search },
        Binding { signature: &[(Plan, Unconfirmed), (Validate, Judged)], policy: Retries::Once },
        Binding { signature: &[(Plan, Broken), (Repair, Judged)], policy: Retries::Packages },
        Binding { signature: &[(Plan, Proposed), (Approve, PlanGranted)], policy: Retries::Once },
    ],
};

/// The limits on one stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct StageConfig {
    /// After this long the stage is cancelled, and its jail is killed. By default only the jail's own limits apply.
    pub timeout: Option<Duration>,
    /// How often a run may start the stage again after a timeout. For `validate`: how many more upgrades of a package
    /// to try after one has failed. 3 by default.
    pub max_retries: usize,
}

impl Default for StageConfig {
    fn default() -> Self {
        Self { timeout: None, max_retries: 3 }
    }
}

/// The limits on each stage of a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stages {
    /// Reading the project and its advisories.
    pub ingest: StageConfig,
    /// Choosing versions, once.
    pub plan: StageConfig,
    /// Locking one set of upgrades.
    pub apply: StageConfig,
    /// One candidate's install and tests together.
    pub validate: StageConfig,
    /// Having a model adapt the source to one upgrade.
    pub repair: RepairConfig,
    /// Asking a person. Past its timeout the run waits, and is not retried.
    pub approve: StageConfig,
    /// Writing the branch.
    pub write: StageConfig,
}

impl Stages {
    /// The stage that has this name in `config.yaml`.
    #[doc(hidden)]
    pub fn named(&mut self, name: &str) -> Option<&mut StageConfig> {
        serde_json::from_value(name.into()).ok().and_then(|stage| self.slot(stage))
    }

    pub(crate) fn of(&self, stage: Stage) -> StageConfig {
        self.clone().slot(stage).copied().unwrap_or_default()
    }

    /// A repair has limits of another kind: on each request, and not on the stage.
    fn slot(&mut self, stage: Stage) -> Option<&mut StageConfig> {
        Some(match stage {
            Ingest => &mut self.ingest,
            Plan => &mut self.plan,
            Apply => &mut self.apply,
            Validate => &mut self.validate,
            Repair => return None,
            Approve => &mut self.approve,
            Write => &mut self.write,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cycle_has_a_binding_and_every_binding_a_cycle() {
        assert_eq!(WORKFLOW.unbound_cycles(), Vec::<Vec<_>>::new());
        assert_eq!(WORKFLOW.cycles().len(), WORKFLOW.bindings.len());
    }
}
