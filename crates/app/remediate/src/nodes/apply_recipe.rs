use codegenie_plan::{Candidate, Edits};
use codegenie_ports::{Relock, VulnIndex};
use codegenie_types::{Event, Files, Result};
use jiff::Timestamp;

use super::{NodeResult, Step, Work};
use crate::journal::Journal;
use crate::workshop::Workshop;
use crate::{Transform, planning};

/// Has the package manager lock the candidates, and turns back a result that could not pass whatever the tests say.
pub(crate) struct ApplyRecipe<'a> {
    pub workshop: &'a Workshop,
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub now: Timestamp,
}

impl ApplyRecipe<'_> {
    pub(crate) async fn run(&self, work: Work, candidates: Vec<Candidate>) -> Result<NodeResult> {
        self.journal.progress("Updating the lockfile");
        let edits: Edits = candidates.iter().map(|candidate| &candidate.edits).collect();
        let filter = planning::release_filter(&self.workshop.options, self.now);
        let detail = match self.workshop.manager(&work.bundle).await?.relock(&Files::new(), &edits, filter).await? {
            Relock::Refused(why) => why,
            Relock::Locked(files) => {
                let transform = Transform::observe(work.bundle.clone(), candidates, files, self.index)?;
                let Some(failed) = transform.inspect(None).into_iter().find(|it| it.observed_failure().is_some())
                else {
                    let lock_entries_changed = transform.delta().changed().len();
                    self.journal.emit(Event::RecipeApplied { transform: transform.digest(), lock_entries_changed })?;
                    return Ok(NodeResult::Advance(Step::Stage6Validate(work, transform)));
                };
                failed.detail
            }
        };
        self.journal.emit(Event::RecipeRejected { detail })?;
        Ok(NodeResult::Advance(Step::MatchRecipe(work)))
    }
}
