use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use codegenie_ledger::{Event, Question, State, Tree};
use codegenie_plan::{Move, Upgrade};
use codegenie_ports::{Breakage, Check, Document, Mending, Repairer, Workbench};
use codegenie_trust::Passed;
use codegenie_types::{Digest, Files, PackageName, Result};
use futures::future::BoxFuture;
use serde_json::Value;

use super::propose::plan_ready;
use super::{ApplyRecipe, Handoff, NodeResult, Stage6Validate, Work, failures};
use crate::trial::Subject;
use crate::{Transform, report};

/// Locks an upgrade that broke the tests on top of what has passed, and lets the repairer at the source.
pub(crate) struct RepairSource<'a> {
    pub repairer: &'a dyn Repairer,
    pub apply: ApplyRecipe<'a>,
    pub validate: Stage6Validate<'a>,
}

impl RepairSource<'_> {
    pub(crate) async fn run(&self, mut work: Box<Work>, package: &PackageName) -> Result<NodeResult> {
        work.offered.insert(package.clone());
        if let Some((tree, moved)) = self.lock(&work, package).await?
            && let Some((transform, passed)) = self.repair(&tree, &moved).await?
        {
            plan_ready(self.apply.journal, &work, &transform.upgrades())?;
            self.apply.journal.enter(State::PatchApplied { patch_digest: transform.digest() })?;
            work.culprits.retain(|culprit| culprit.upgrade.package != *package);
            work.kept = Some((transform, passed));
        }
        Ok(NodeResult::Advance(Handoff::Judged(work)))
    }

    /// The first of the package's failed upgrades that still locks and fixes something. It was the planner's best.
    async fn lock(&self, work: &Work, package: &PackageName) -> Result<Option<(Transform, Move)>> {
        let best = work.best();
        'culprits: for culprit in work.culprits.iter().filter(|it| it.upgrade.package == *package && it.is_repairable())
        {
            let mut tree = best.clone();
            for wave in culprit.whole_fix.chunk_by(|a, b| a.0 == b.0) {
                let upgrades = Upgrade::applicable(&wave.iter().map(|(_, it)| it).collect::<Vec<_>>(), tree.graph());
                let Ok(next) = self.apply.relock(&tree, upgrades, &work.catalog).await? else { continue 'culprits };
                tree = next;
            }
            let moved = culprit.upgrade.edits.moves.values().find(|it| tree.graph().has(&it.pin()));
            if let Some(moved) = moved.filter(|_| tree.is_enough() && !best.left().absent_from(&tree.left()).is_empty())
            {
                return Ok(Some((tree, moved.clone())));
            }
        }
        let note = format!("{package} was not repaired: its upgrade no longer locks beside those that were kept");
        report::note(&mut self.apply.journal.folds().report, note);
        Ok(None)
    }

    async fn repair(&self, tree: &Transform, moved: &Move) -> Result<Option<(Transform, Passed)>> {
        let (journal, options, package) = (self.apply.journal, self.apply.workshop.options(), &moved.from.name);
        let bench = Bench { node: self, tree, package, passed: Mutex::default() };
        let copies = tree.graph().pins().filter(|(_, pin)| **pin == moved.pin());
        let (failure, documents) = bench.trial(tree, copies.map(|(id, _)| &*tree.graph()[id].key).next()).await?;
        // Something that was kept after it failed may be all that it lacked.
        if failure.passed {
            return Ok(Passed::try_from(self.validate.validate(tree).await?).ok().map(|it| (tree.clone(), it)));
        }

        journal.emit(Event::RepairStarted { package: package.to_string(), version: moved.to.to_string() })?;
        let (bundle, tokens_used) = (tree.bundle(), journal.folds().report.tokens_used);
        let breakage = Breakage {
            checkout: &*bundle.checkout,
            edited: tree.edits_to_source(),
            package,
            from: &moved.from.version,
            to: &moved.to,
            failure,
            documents,
            test_command: options.test_command.as_deref().or(bundle.found.config.test_command.as_deref()),
            config: &options.stages.repair,
            tokens_used,
        };
        let (attempts, mending) = self.repairer.repair(breakage, &bench).await?;
        let files = mending.iter().flat_map(|it| it.files.keys()).map(ToString::to_string).collect();
        journal.emit(Event::RepairEnded { attempts, files, error: mending.clone().err() })?;
        // The verdict is the one that this node saw, on exactly these edits.
        let passed = bench.passed.into_inner().unwrap_or_else(PoisonError::into_inner);
        Ok(mending.ok().zip(passed).and_then(|(mending, (judged, passed))| {
            let mended = tree.mended(package, mending);
            mended.tested().clone_from(&judged.tested());
            (mended.contents() == judged.contents()).then_some((mended, passed))
        }))
    }
}

struct Bench<'a> {
    node: &'a RepairSource<'a>,
    tree: &'a Transform,
    package: &'a PackageName,
    passed: Mutex<Option<(Transform, Passed)>>,
}

impl Bench<'_> {
    fn with(&self, edits: &Files) -> Transform {
        self.tree.mended(self.package, Mending { files: edits.clone(), models: Vec::new() })
    }

    async fn trial(&self, transform: &Transform, studied: Option<&str>) -> Result<(Check, Vec<Document>)> {
        let subject = Subject { tree: Tree::Candidate, transform, watched: &[], studied, is_worth_testing: &|_| true };
        let trial = self.node.validate.trials.run(subject).await?;
        let detail = trial.signals.last().map(|signal| signal.detail.clone()).unwrap_or_default();
        let passed = trial.signals.iter().all(codegenie_types::Signal::passed);
        Ok((Check { passed, detail, log: trial.log }, trial.documents))
    }
}

#[async_trait]
impl Workbench for Bench<'_> {
    async fn test(&self, edits: &Files) -> Result<Option<Check>> {
        if self.node.validate.trials.test_runs() >= self.node.apply.workshop.options().max_test_runs {
            return Ok(None);
        }
        Ok(Some(self.trial(&self.with(edits), None).await?.0))
    }

    async fn validate(&self, edits: &Files) -> Result<Check> {
        let transform = self.with(edits);
        let outcome = self.node.validate.validate(&transform).await?;
        let check =
            Check { passed: outcome.passed(), detail: failures(&outcome), log: self.node.validate.trials.last_log() };
        *self.passed.lock().unwrap_or_else(PoisonError::into_inner) = outcome.try_into().ok().map(|it| (transform, it));
        Ok(check)
    }

    async fn observe(&self, question: Question, key: Digest, ask: BoxFuture<'_, Result<Value>>) -> Result<Value> {
        self.node.apply.journal.observe(question, key, ask).await
    }

    fn emit(&self, event: Event) -> Result<()> {
        self.node.apply.journal.emit(event)
    }

    fn progress(&self, activity: &str) {
        self.node.apply.journal.progress(activity);
    }
}
