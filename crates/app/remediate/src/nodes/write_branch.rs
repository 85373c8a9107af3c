use codegenie_ledger::{Event, Question, State};
use codegenie_ports::{Commit, VulnIndex};
use codegenie_trust::Clearance;
use codegenie_types::{BranchName, Capabilities, Digest, Result};
use jiff::Timestamp;

use super::{Change, Ending, NodeResult};
use crate::conclude::REPORT;
use crate::journal::Journal;
use crate::render::Verdict;
use crate::{Transform, bundle, render};

/// Commits a change that is cleared.
pub(crate) struct WriteBranch<'a> {
    pub capabilities: &'a Capabilities,
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub now: Timestamp,
}

impl WriteBranch<'_> {
    pub(crate) fn run(&self, change: Change, clearance: Clearance) -> Result<NodeResult> {
        let (journal, transform) = (self.journal, &change.transform);
        let bundle = transform.bundle();
        let topic = bundle.only().map_or_else(|| "fixes".to_owned(), |id| id.as_str().to_ascii_lowercase());
        // A waived change never shares a branch with one that passed, since their commits say different things.
        let waived = || Digest::of([&transform.digest().to_string(), "waived"]);
        let digest = clearance.passed().map_or_else(waived, |_| transform.digest());
        let branch: BranchName = format!("codegenie/{topic}-{}", digest.short()).parse()?;
        let (report, ledger_head) = {
            let folds = journal.folds();
            (folds.report.clone(), folds.run.ledger.head())
        };
        let commits = self.commits(transform, &Verdict { clearance: &clearance, report: &report, ledger_head })?;

        journal.observe_now(Question::Branch, transform.digest(), || {
            journal.progress("Writing the branch");
            journal.emit(Event::GitHooksDisabledForRun)?;
            let written = bundle.checkout.write_branch(self.capabilities, &branch, &commits, self.now)?;
            let (branch, commit) = (branch.clone(), written.tip.clone());
            journal.emit(Event::LocalBranchWritten { branch, commit, reused: written.reused }).map(|()| written)
        })?;
        journal.enter(State::Completed { report_path: REPORT.to_owned() })?;
        Ok(NodeResult::ShortCircuit(Ending::Written(change, clearance, branch)))
    }

    /// The upgrades, and then a commit for each repair. The last has the verdict.
    fn commits(&self, transform: &Transform, verdict: &Verdict) -> Result<Vec<Commit>> {
        let mendings = transform.mendings();
        let mut commits = self.upgrades(transform, mendings.is_empty().then_some(verdict))?;
        commits.extend((1..).zip(mendings).map(|(number, (package, mending))| Commit {
            message: render::repair_message(package, mending, (number == mendings.len()).then_some(verdict)),
            changes: mending.files.clone(),
        }));
        Ok(commits)
    }

    /// One commit for one advisory, and else one for each package.
    fn upgrades(&self, transform: &Transform, verdict: Option<&Verdict>) -> Result<Vec<Commit>> {
        let (bundle, upgrades) = (transform.bundle(), transform.upgrades());
        if let Some(id) = bundle.only() {
            let removed = bundle.scan.absent_from(transform.scan());
            let message = render::commit_message(
                Some((id, &bundle.targets.absent_from(&transform.left()))),
                &upgrades.iter().collect::<Vec<_>>(),
                &removed,
                verdict,
            );
            return Ok(vec![Commit { message, changes: transform.locked().clone() }]);
        }
        let packages: Vec<_> = upgrades.iter().map(|upgrade| upgrade.package.clone()).collect();
        let stages = bundle.plugin.stages(&*bundle.checkout, transform.locked(), &packages)?;
        let (mut commits, mut before, count) = (Vec::new(), bundle.scan.clone(), stages.len());
        for (number, stage) in (1..).zip(stages) {
            let after = bundle::scan(&stage.graph, self.index)?;
            let own: Vec<_> = upgrades.iter().filter(|upgrade| stage.packages.contains(&upgrade.package)).collect();
            let message =
                render::commit_message(None, &own, &before.absent_from(&after), verdict.filter(|_| number == count));
            commits.push(Commit { message, changes: stage.files });
            before = after;
        }
        Ok(commits)
    }
}
