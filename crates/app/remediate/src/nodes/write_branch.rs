//! The last step on every path to a branch. What it finds in the very files that it commits is all that a report claims.

use std::sync::Arc;

use codegenie_ledger::{Event, Question, State};
use codegenie_ports::{Commit, VulnIndex};
use codegenie_trust::Clearance;
use codegenie_types::{BranchName, Capabilities, Digest, Error, Files, Result, StaleCopy, text};
use jiff::Timestamp;

use super::{Change, Ending, NodeResult, Written};
use crate::bundle::Bundle;
use crate::conclude::REPORT;
use crate::fix::Fix;
use crate::journal::Journal;
use crate::render::Verdict;
use crate::tally::Tally;
use crate::{Transform, bundle, render};

pub(crate) struct WriteBranch<'a> {
    pub capabilities: &'a Capabilities,
    /// As it is now, and not as the run first saw it.
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub now: Timestamp,
}

impl WriteBranch<'_> {
    pub(crate) fn run(&self, change: Change, clearance: Clearance) -> Result<NodeResult> {
        let journal = self.journal;
        // A replay has no index, and writes nothing.
        let tip = if journal.is_replay() { change.transform.clone() } else { self.rescan(&change)? };
        if let Some(why) = outdated(&tip).filter(|_| journal.folds().run.branch.is_none()) {
            return Ok(NodeResult::Outdated(why));
        }

        let branch = name(&tip, &clearance)?;
        journal.observe_now(Question::Branch, tip.digest(), || {
            journal.progress("Writing the branch");
            let commits = self.commits(&tip, &change.fix, &clearance)?;
            journal.emit(Event::GitHooksDisabledForRun)?;
            let written = tip.bundle().checkout.write_branch(self.capabilities, &branch, &commits, self.now)?;
            let (branch, commit) = (branch.clone(), written.tip.clone());
            journal.emit(Event::LocalBranchWritten { branch, commit, reused: written.reused }).map(|()| written)
        })?;

        let found = &tip.bundle().found;
        let tally = Tally::of(&tip, |pin| change.fix.recipe_for(pin), &change.fix.remaining);
        let other_findings =
            found.scan.by_finding().count() - found.targets.by_finding().count() - tally.also_fixed.len();
        let written = Written { stale_copies: stale_copies(&tip)?, change, clearance, branch, tally, other_findings };
        journal.enter(State::Completed { report_path: REPORT.to_owned() })?;
        Ok(NodeResult::ShortCircuit(Ending::Written(Box::new(written))))
    }

    /// Reads the project before and after anew, with the run's filters and today's advisories.
    fn rescan(&self, Change { transform, fix }: &Change) -> Result<Transform> {
        let Bundle { checkout, plugin, found } = transform.bundle();
        self.index.catch_up()?;
        let before = Bundle::read(checkout.clone(), plugin.clone(), found.scope.clone(), self.index)?;
        Transform::of_files(Arc::new(before), fix.locked.clone(), fix.mendings.clone(), self.index)
    }

    /// The upgrades, and then a commit for each repair. The last has the verdict.
    fn commits(&self, tip: &Transform, fix: &Fix, clearance: &Clearance) -> Result<Vec<Commit>> {
        let (report, ledger_head) = {
            let folds = self.journal.folds();
            (folds.report.clone(), folds.run.ledger.head())
        };
        let verdict = &Verdict { clearance, doubt: fix.tested.doubt.as_deref(), report: &report, ledger_head };
        let mut commits = self.upgrades(tip, fix, fix.mendings.is_empty().then_some(verdict))?;
        commits.extend((1..).zip(&fix.mendings).map(|(number, (package, mending))| Commit {
            message: render::repair_message(package, mending, (number == fix.mendings.len()).then_some(verdict)),
            changes: mending.files.clone(),
        }));
        if commits.iter().flat_map(|commit| commit.changes.clone()).collect::<Files>() != *tip.contents() {
            return Err(Error::new(
                "workflow.other_tree",
                "codegenie has a bug: the commits do not end at the tree that it checked",
            ));
        }
        Ok(commits)
    }

    /// One commit for one advisory, and else one for each package.
    fn upgrades(&self, tip: &Transform, fix: &Fix, verdict: Option<&Verdict>) -> Result<Vec<Commit>> {
        let bundle = tip.bundle();
        if let Some(id) = bundle.only() {
            let message = render::commit_message(
                Some((id, &bundle.found.targets.absent_from(&tip.left()))),
                &fix.steps.iter().collect::<Vec<_>>(),
                &bundle.found.scan.absent_from(tip.scan()),
                verdict,
            );
            return Ok(vec![Commit { message, changes: fix.locked.clone() }]);
        }
        let families: Vec<_> = fix.steps.iter().map(|step| step.moved.clone()).collect();
        let stages = bundle.plugin.stages(&*bundle.checkout, &fix.locked, &families)?;
        let (mut commits, mut before, count) = (Vec::new(), bundle.found.scan.clone(), stages.len());
        for (number, stage) in (1..).zip(stages) {
            let after = bundle::scan(&stage.graph, self.index)?;
            let own: Vec<_> =
                fix.steps.iter().filter(|step| step.moved.iter().any(|it| stage.packages.contains(it))).collect();
            let message =
                render::commit_message(None, &own, &before.absent_from(&after), verdict.filter(|_| number == count));
            commits.push(Commit { message, changes: stage.files });
            before = after;
        }
        Ok(commits)
    }
}

/// Why the change is no fix by today's advisories, if it is none.
fn outdated(tip: &Transform) -> Option<String> {
    let (introduced, left) = (tip.introduced(), tip.left());
    let what = match (introduced.exposures().first(), left.exposures().first()) {
        (Some(new), _) => format!("{} would bring in {}", new.pin, new.advisory.id),
        _ if tip.is_enough() => return None,
        (None, Some(old)) => format!("{} has {} too", old.pin, old.advisory.id),
        (None, None) => "there is nothing left for it to fix".to_owned(),
    };
    Some(format!("the advisories have changed since the change was planned: {what}"))
}

fn name(tip: &Transform, clearance: &Clearance) -> Result<BranchName> {
    let topic = tip.bundle().only().map_or_else(|| "fixes".to_owned(), |id| id.as_str().to_ascii_lowercase());
    // A waived change never shares a branch with one that passed, since their commits say different things.
    let waived = || Digest::of([&tip.digest().to_string(), "waived"]);
    let digest = clearance.passed().map_or_else(waived, |_| tip.digest());
    format!("codegenie/{topic}-{}", digest.short()).parse()
}

fn stale_copies(tip: &Transform) -> Result<Vec<StaleCopy>> {
    let Bundle { checkout, plugin, found } = tip.bundle();
    let gone = found.targets.filter(|copy| !tip.graph().has(&copy.pin));
    let mut stale = plugin.stale_copies(&**checkout, &found.project.graph, &gone)?;
    if let Some(twin) = found.project.twin.as_ref().filter(|_| !found.in_twin.absent_from(&tip.left()).is_empty()) {
        let [from, to] = [&found.project.lockfile, &twin.lockfile].map(|path| text::shell_word(path.name()));
        stale.push(StaleCopy::new(twin.lockfile.to_string(), format!("cp {from} {to}")));
    }
    Ok(stale)
}
