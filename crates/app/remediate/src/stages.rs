//! The stages of a run that a user can put limits on.

use std::time::Duration;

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
            Stage::Ingest => &mut self.ingest,
            Stage::Plan => &mut self.plan,
            Stage::Apply => &mut self.apply,
            Stage::Validate => &mut self.validate,
            Stage::Repair => return None,
            Stage::Approve => &mut self.approve,
            Stage::Write => &mut self.write,
        })
    }
}
