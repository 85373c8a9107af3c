//! The last step on every path to a branch. What it finds in the very files that it commits is all that a report claims.

use std::sync::Arc;

use codegenie_ledger::{Event, Question, State};
use codegenie_ports::{Checkout, Commit, Renewal};
use codegenie_trust::Clearance;
use codegenie_types::{AdvisoryId, BranchName, Digest, Error, Files, Result, SignalKind, StaleCopy, text};

use super::context::{Context, off_thread};
use super::step::Step;
use crate::candidate::base::BaseProject;
use crate::candidate::fix::Fix;
use crate::candidate::tally::Tally;
use crate::candidate::transform::Transform;
use crate::record::fold;
use crate::report::commit_message::{self, Attestation};
use crate::report::ending::{CheckedChange, Ending, Written};
use crate::report::finish::REPORT;
use crate::scan::assessment::match_advisories;

pub(super) async fn write(run: &Context<'_>, change: CheckedChange, clearance: Clearance) -> Result<Step> {
    let journal = run.journal;
    // A replay has no index, and writes nothing.
    let tip = if journal.is_replay() { change.transform.clone() } else { rescan(run, &change).await? };
    if let Some(why) = outdated(&tip).filter(|_| journal.state().run.branch.is_none()) {
        return Ok(Step::Outdated(why));
    }

    let mut stale_copies = stale_copies(&tip)?;
    let is_installed = !clearance.outcome().failing().contains(&SignalKind::Install);
    // What a jail makes may hold whatever it was given, in any form.
    let has_secrets = !run.manager.settings.env.is_empty() || !run.options().openings.files.is_empty();
    let may_renew = is_installed && !has_secrets && !stale_copies.is_empty();
    let renewals = if may_renew { run.manager.renew(&tip, &stale_copies).await? } else { Vec::new() };
    let renewed: Vec<_> = renewals.iter().flat_map(|it| it.paths.clone()).collect();
    stale_copies.retain(|it| !renewed.contains(&it.path));

    let shared = run.options().shared_branch.as_ref();
    let branch = shared.cloned().map_or_else(|| name(&tip, &clearance), Ok)?;
    journal.observe_now(Question::Branch, tip.digest(), || {
        journal.progress("Writing the branch");
        let commits = commits(run, &tip, &change.fix, &renewals, &clearance)?;
        journal.emit(Event::GitHooksDisabledForRun)?;
        let write = if shared.is_some() { Checkout::extend_branch } else { Checkout::write_branch };
        let written =
            write(&*tip.base().checkout, &run.manager.settings.capabilities, &branch, &commits, run.request.now)?;
        let branch = branch.clone();
        let commit = written.tip.clone();
        if let Some(why) = &written.unsigned {
            fold::note(
                &mut journal.state().report,
                format!("the commits are unsigned, although commit.gpgsign is set: {why}"),
            );
        }
        journal.emit(Event::LocalBranchWritten { branch, commit, reused: written.reused }).map(|()| written)
    })?;

    let found = &tip.base().found;
    let tally = Tally::of(&tip, |pin| change.fix.recipe_for(pin), &change.fix.remaining);
    let other_findings = found.scan.by_finding().count() - found.targets.by_finding().count() - tally.also_fixed.len();
    let written = Written { change, clearance, branch, tally, other_findings, stale_copies, renewed };
    journal.enter(State::Completed { report_path: REPORT.to_owned() })?;
    Ok(Ending::Written(Box::new(written)).into())
}

/// Reads the project before and after anew, with the run's filters and today's advisories.
async fn rescan(run: &Context<'_>, change: &CheckedChange) -> Result<Transform> {
    let CheckedChange { transform, fix } = change.clone();
    let index = run.ports.index.clone();
    let rescan = move || {
        let BaseProject { checkout, plugin, found } = transform.base();
        index.catch_up();
        let before = BaseProject::read(checkout.clone(), plugin.clone(), found.scope.clone(), &*index)?;
        Transform::of_files(Arc::new(before), fix.locked, fix.source_edits, &*index)
    };
    off_thread(rescan).await
}

/// The upgrades, and then a commit for each repair and each renewal. The last has the attestation.
fn commits(
    run: &Context,
    tip: &Transform,
    fix: &Fix,
    renewals: &[Renewal],
    clearance: &Clearance,
) -> Result<Vec<Commit>> {
    let (report, ledger_head) = {
        let state = run.journal.state();
        (state.report.clone(), state.run.ledger.head())
    };
    let (doubt, accepted) = (fix.tested.doubt.as_deref(), tip.accepted());
    let attestation = &Attestation { clearance, doubt, accepted, report: &report, ledger_head };
    let further = fix.source_edits.len() + renewals.len();
    let attested = |number| (number == further).then_some(attestation);
    let mut commits = upgrades(run, tip, fix, attested(0))?;
    commits.extend((1..).zip(&fix.source_edits).map(|(number, (package, edit))| Commit {
        message: commit_message::of_repair(package, edit, attested(number)),
        changes: edit.files.clone(),
        removed: Vec::new(),
    }));
    if commits.iter().flat_map(|commit| commit.changes.clone()).collect::<Files>() != *tip.contents() {
        return Err(Error::bug("workflow.other_tree", "the commits do not end at the tree that it checked"));
    }
    let changing = renewals.iter().enumerate().map(|(at, it)| (fix.source_edits.len() + at + 1, it));
    commits.extend(changing.map(|(number, Renewal { paths, written, removed })| Commit {
        message: commit_message::of_renewal(paths, attested(number)),
        changes: written.clone(),
        removed: removed.clone(),
    }));
    for Commit { message, .. } in &mut commits {
        *message = commit_message::prefixed(run.options().commit_prefix.as_deref(), message);
    }
    Ok(commits)
}

/// One commit for one advisory, and else one for each package.
fn upgrades(run: &Context, tip: &Transform, fix: &Fix, attestation: Option<&Attestation>) -> Result<Vec<Commit>> {
    let base = tip.base();
    if let Some(id) = base.only() {
        let message = commit_message::of_upgrades(
            Some((id, &base.found.targets.absent_from(&tip.left()))),
            &fix.steps.iter().collect::<Vec<_>>(),
            &base.found.scan.absent_from(tip.scan()),
            attestation,
        );
        return Ok(vec![Commit { message, changes: fix.locked.clone(), removed: Vec::new() }]);
    }
    let families: Vec<_> = fix.steps.iter().map(|step| step.moved.clone()).collect();
    let stages = base.plugin.commits(&*base.checkout, &fix.locked, &families)?;
    let mut commits = Vec::new();
    let mut before = base.found.scan.clone();
    let count = stages.len();
    for (number, stage) in (1..).zip(stages) {
        let after = match_advisories(&stage.graph, &*run.ports.index)?;
        let own: Vec<_> =
            fix.steps.iter().filter(|step| step.moved.iter().any(|it| stage.packages.contains(it))).collect();
        let message = commit_message::of_upgrades(
            None,
            &own,
            &before.absent_from(&after),
            attestation.filter(|_| number == count),
        );
        commits.push(Commit { message, changes: stage.files, removed: Vec::new() });
        before = after;
    }
    Ok(commits)
}

/// Why the change is no fix by today's advisories, if it is none.
fn outdated(tip: &Transform) -> Option<String> {
    let (introduced, left) = (tip.introduced(), tip.left());
    let what = match (introduced.copies().first(), left.copies().first()) {
        (Some(new), _) => format!("{} would bring in {}", new.pin, new.advisory.id),
        _ if tip.is_enough() => return None,
        (None, Some(old)) => format!("{} has {} too", old.pin, old.advisory.id),
        (None, None) => "there is nothing left for it to fix".to_owned(),
    };
    Some(format!("the advisories have changed since the change was planned: {what}"))
}

fn name(tip: &Transform, clearance: &Clearance) -> Result<BranchName> {
    // A waived change never shares a branch with one that passed, since their commits say different things.
    let waived = || Digest::of([&tip.digest().to_string(), "waived"]);
    let digest = clearance.passed().map_or_else(waived, |_| tip.digest());
    branch_name(tip.base().only(), digest)
}

/// For a run about `only` one advisory, or about any number.
pub(crate) fn branch_name(only: Option<&AdvisoryId>, digest: Digest) -> Result<BranchName> {
    let topic = only.map_or_else(|| "fixes".to_owned(), |id| id.as_str().to_ascii_lowercase());
    format!("codegenie/{topic}-{}", digest.short()).parse()
}

fn stale_copies(tip: &Transform) -> Result<Vec<StaleCopy>> {
    let BaseProject { checkout, plugin, found } = tip.base();
    let gone = found.targets.filter(|copy| !tip.graph().has(&copy.pin));
    let mut stale = plugin.stale_copies(&**checkout, &found.project.graph, &gone)?;
    if let Some(twin) = found.project.twin.as_ref().filter(|_| !found.in_twin.absent_from(&tip.left()).is_empty()) {
        let [from, to] = [&found.project.lockfile, &twin.lockfile].map(|path| text::shell_word(path.name()));
        stale.push(StaleCopy::new(twin.lockfile.to_string(), format!("cp {from} {to}")));
    }
    Ok(stale)
}
