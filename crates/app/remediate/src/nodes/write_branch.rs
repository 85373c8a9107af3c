use codegenie_ports::Commit;
use codegenie_trust::Passed;
use codegenie_types::{BranchName, Capabilities, Event, Result};

use super::{Ending, NodeResult};
use crate::journal::Journal;
use crate::{Transform, render};

/// Commits a change that passed.
pub(crate) struct WriteBranch<'a> {
    pub capabilities: &'a Capabilities,
    pub journal: &'a Journal,
}

impl WriteBranch<'_> {
    pub(crate) fn run(&self, transform: Transform, passed: Passed) -> Result<NodeResult> {
        self.journal.progress("Writing the branch");
        let bundle = transform.bundle();
        let topic = bundle.requested.as_str().to_ascii_lowercase();
        let branch: BranchName = format!("codegenie/{topic}-{}", transform.digest().short()).parse()?;
        let commit =
            Commit { message: render::commit_message(&transform, &passed), changes: transform.contents().clone() };

        self.journal.emit(Event::GitHooksDisabledForRun)?;
        let written = bundle.checkout.write_branch(self.capabilities, &branch, &[commit])?;
        self.journal.emit(Event::LocalBranchWritten {
            branch: branch.clone(),
            commit: written.tip,
            reused: written.reused,
        })?;
        Ok(NodeResult::ShortCircuit(Ending::Written(transform, passed, branch)))
    }
}
