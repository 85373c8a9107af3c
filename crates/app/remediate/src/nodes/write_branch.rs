use codegenie_ports::{Commit, VulnIndex};
use codegenie_trust::Passed;
use codegenie_types::{BranchName, Capabilities, Event, Remaining, Result};

use super::{Ending, NodeResult};
use crate::journal::Journal;
use crate::{Transform, bundle, render};

/// Commits a change that passed.
pub(crate) struct WriteBranch<'a> {
    pub capabilities: &'a Capabilities,
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
}

impl WriteBranch<'_> {
    pub(crate) fn run(&self, transform: Transform, passed: Passed, remaining: Vec<Remaining>) -> Result<NodeResult> {
        self.journal.progress("Writing the branch");
        let bundle = transform.bundle();
        let topic = bundle.only().map_or_else(|| "fixes".to_owned(), |id| id.as_str().to_ascii_lowercase());
        let branch: BranchName = format!("codegenie/{topic}-{}", transform.digest().short()).parse()?;
        let commits = self.commits(&transform, &passed)?;

        self.journal.emit(Event::GitHooksDisabledForRun)?;
        let written = bundle.checkout.write_branch(self.capabilities, &branch, &commits)?;
        self.journal.emit(Event::LocalBranchWritten {
            branch: branch.clone(),
            commit: written.tip,
            reused: written.reused,
        })?;
        Ok(NodeResult::ShortCircuit(Ending::Written(transform, passed, branch, remaining)))
    }

    /// One commit for one advisory, and else one for each package.
    fn commits(&self, transform: &Transform, passed: &Passed) -> Result<Vec<Commit>> {
        let (bundle, upgrades) = (transform.bundle(), transform.upgrades());
        if let Some(id) = bundle.only() {
            let removed = bundle.scan.absent_from(transform.scan());
            let message = render::commit_message(
                Some((id, &bundle.targets)),
                &upgrades.iter().collect::<Vec<_>>(),
                &removed,
                Some(passed),
            );
            return Ok(vec![Commit { message, changes: transform.contents().clone() }]);
        }
        let packages: Vec<_> = upgrades.iter().map(|upgrade| upgrade.package.clone()).collect();
        let stages = bundle.plugin.stages(&*bundle.checkout, transform.contents(), &packages)?;
        let (mut commits, mut before, count) = (Vec::new(), bundle.scan.clone(), stages.len());
        for (number, stage) in (1..).zip(stages) {
            let after = bundle::scan(&stage.graph, self.index)?;
            let own: Vec<_> = upgrades.iter().filter(|upgrade| stage.packages.contains(&upgrade.package)).collect();
            let message =
                render::commit_message(None, &own, &before.absent_from(&after), (number == count).then_some(passed));
            commits.push(Commit { message, changes: stage.files });
            before = after;
        }
        Ok(commits)
    }
}
