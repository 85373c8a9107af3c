//! Locks an upgrade that broke the tests on top of what has passed, and lets the repairer at the source.

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use codegenie_ledger::{Event, Question, State, Tree};
use codegenie_plan::{Move, Upgrade};
use codegenie_ports::{
    Agent, Alterations, Assignment, Breakage, Manual, RepairHost, RepairTask, Shift, SourceEdit, TestResult,
};
use codegenie_trust::Passed;
use codegenie_types::{Digest, Files, PackageName, Result};
use futures::future::BoxFuture;
use serde_json::Value;

use super::context::Context;
use super::state::SearchState;
use super::step::Step;
use super::{ledger, lock, validate, workshop};
use crate::candidate::transform::Transform;
use crate::check::request::CheckRequest;
use crate::check::validator::failures;
use crate::record::fold;

pub(super) async fn offer(run: &Context<'_>, mut state: Box<SearchState>, package: &PackageName) -> Result<Step> {
    state.offered.insert(package.clone());
    if let Some((tree, moved)) = lock_culprit(run, &state, package).await?
        && let Some((transform, passed)) = repair(run, &tree, &moved).await?
    {
        ledger::plan_ready(run.journal, &state, &transform.upgrades())?;
        run.journal.enter(State::PatchApplied { patch_digest: transform.digest() })?;
        state.culprits.retain(|culprit| culprit.upgrade.package != *package);
        state.kept = Some((transform, passed));
    }
    Ok(Step::Searched(state))
}

/// The first of the package's failed upgrades that still locks and fixes something. It was the planner's best.
async fn lock_culprit(
    run: &Context<'_>,
    state: &SearchState,
    package: &PackageName,
) -> Result<Option<(Transform, Move)>> {
    let best = state.best();
    'culprits: for culprit in state.culprits.iter().filter(|it| it.upgrade.package == *package && it.is_repairable()) {
        let mut tree = best.clone();
        for wave in culprit.whole_fix.chunk_by(|a, b| a.0 == b.0) {
            let upgrades = Upgrade::applicable(&wave.iter().map(|(_, it)| it).collect::<Vec<_>>(), tree.graph());
            let Ok(next) = lock::relock(run, &tree, upgrades, &state.catalog).await? else { continue 'culprits };
            tree = next;
        }
        let moved = culprit.upgrade.own_moves().find(|it| tree.graph().has(&it.pin()));
        if let Some(moved) = moved.filter(|_| tree.is_enough() && !best.left().absent_from(&tree.left()).is_empty()) {
            return Ok(Some((tree, moved.clone())));
        }
    }
    let note = format!("{package} was not repaired: its upgrade no longer locks beside those that were kept");
    fold::note(&mut run.journal.state().report, note);
    Ok(None)
}

async fn repair(run: &Context<'_>, tree: &Transform, moved: &Move) -> Result<Option<(Transform, Passed)>> {
    let journal = run.journal;
    let options = run.options();
    let package = &moved.from.name;
    let host = Host { run, tree, package, passed: Mutex::default() };
    let (failure, manual) = host.check(tree).await?;
    // Something that was kept after it failed may be all that it lacked.
    if failure.passed {
        return Ok(Passed::try_from(validate::judge(run, tree).await?).ok().map(|it| (tree.clone(), it)));
    }

    journal.emit(Event::RepairStarted { package: package.to_string(), version: moved.to.to_string() })?;
    let cached = |event: &Event| if let Event::ModelAnswered { cached, .. } = event { *cached } else { 0 };
    let cached: usize = journal.state().past.iter().map(cached).sum();
    let tokens_used = journal.state().report.tokens_used.saturating_sub(cached);
    let breakage = breakage(run, tree, moved, failure, manual)?;
    let task = RepairTask { breakage, config: &options.stages.repair, tokens_used };
    let (attempts, edit) = run.ports.repairer.repair(task, &host).await?;
    let files = edit.iter().flat_map(|it| it.files.keys()).map(ToString::to_string).collect();
    journal.emit(Event::RepairEnded { attempts, files, error: edit.clone().err() })?;
    // The verdict is the one that this node saw, on exactly these edits.
    let passed = host.passed.into_inner().unwrap_or_else(PoisonError::into_inner);
    Ok(edit.ok().zip(passed).and_then(|(edit, (judged, passed))| {
        let mended = tree.mended(package, edit);
        mended.tested().clone_from(&judged.tested());
        (mended.contents() == judged.contents()).then_some((mended, passed))
    }))
}

pub(super) fn breakage<'a>(
    run: &Context,
    tree: &'a Transform,
    moved: &'a Move,
    failure: TestResult,
    manual: Manual,
) -> Result<Breakage<'a>> {
    Ok(Breakage {
        checkout: &*tree.base().checkout,
        ecosystem: tree.graph().ecosystem,
        plan: run.manager.plan(tree.base())?,
        edited: tree.edits_to_source(),
        package: &moved.from.name,
        from: &moved.from.version,
        to: &moved.to,
        failure,
        manual,
    })
}

struct Host<'a> {
    run: &'a Context<'a>,
    tree: &'a Transform,
    package: &'a PackageName,
    passed: Mutex<Option<(Transform, Passed)>>,
}

impl Host<'_> {
    fn with(&self, edits: &Files) -> Transform {
        self.tree.mended(self.package, SourceEdit { files: edits.clone(), models: Vec::new() })
    }

    async fn check(&self, transform: &Transform) -> Result<(TestResult, Manual)> {
        let mut check = self.run.checker.run(CheckRequest::of(Tree::Candidate, transform, &|_| true)).await?;
        let detail = check.signals.last().map(|signal| signal.detail.clone()).unwrap_or_default();
        let passed = check.signals.iter().all(codegenie_types::Signal::passed);
        Ok((TestResult { passed, detail, log: check.log }, check.manuals.remove(self.package).unwrap_or_default()))
    }
}

#[async_trait]
impl RepairHost for Host<'_> {
    async fn test(&self, edits: &Files) -> Result<Option<TestResult>> {
        if self.run.checker.test_runs() >= self.run.options().max_test_runs {
            return Ok(None);
        }
        Ok(Some(self.check(&self.with(edits)).await?.0))
    }

    async fn validate(&self, edits: &Files) -> Result<TestResult> {
        let transform = self.with(edits);
        let outcome = validate::judge(self.run, &transform).await?;
        let check =
            TestResult { passed: outcome.passed(), detail: failures(&outcome), log: transform.tested().log.clone() };
        *self.passed.lock().unwrap_or_else(PoisonError::into_inner) = outcome.try_into().ok().map(|it| (transform, it));
        Ok(check)
    }

    async fn employ(&self, agent: &dyn Agent, assignment: Assignment<'_>) -> Result<(Shift, Alterations)> {
        let (shift, alterations) = workshop::employ(self.run, agent, &self.with(assignment.edits), assignment).await?;
        let earlier = self.run.journal.state().run.files.keys().filter(|name| name.starts_with("agent-")).count();
        self.run.journal.attach(&format!("agent-{}.log", earlier + 1), shift.output.as_bytes())?;
        Ok((shift, alterations))
    }

    async fn observe(&self, question: Question, key: Digest, ask: BoxFuture<'_, Result<Value>>) -> Result<Value> {
        self.run.journal.observe(question, key, ask).await
    }

    fn emit(&self, event: Event) -> Result<()> {
        self.run.journal.emit(event)
    }

    fn progress(&self, activity: &str) {
        self.run.journal.progress(activity);
    }
}
