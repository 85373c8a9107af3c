//! The replay of a run that cannot be derived again, because another planner made it or because it planned afresh.
//!
//! It takes the decisions as they were recorded, and checks each verdict against the install and the tests behind it.

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_ledger::{Event, PatchStep, Question, Record, Tree};
use codegenie_ports::{Relock, VulnIndex};
use codegenie_types::{AdvisoryId, Digest, Divergence, Files, PackageName, Result, Signal, SignalKind};
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::bundle::Bundle;
use crate::journal::Journal;
use crate::transform::digest;
use crate::trial::{Subject, Trial, Trials};
use crate::{Transform, Validation};

pub(crate) struct Recheck<'a> {
    pub journal: &'a Journal,
    /// The original's base commit.
    pub bundle: Arc<Bundle>,
    /// They keep no record of their own.
    pub trials: &'a Trials,
    pub validation: Validation,
}

impl Recheck<'_> {
    pub(crate) async fn run(&self, original: Record) -> Result<()> {
        let journal = self.journal;
        let mut trees = HashMap::<Digest, Files>::new();
        let mut trial = Trial::default();
        // The files of the patch that is being validated, if it is to be validated again.
        let mut repeated = None;
        for mut event in original.events.entries.into_iter().map(|it| it.event).filter(|it| it.gist().is_some()) {
            match &mut event {
                Event::Observed { question, evidence, .. } => {
                    match question {
                        Question::Relock if let Relock::Locked(files) = journal.evidence(*evidence)? => {
                            trees.insert(digest(self.bundle.checkout.commit(), &files), files);
                        }
                        Question::Trial => trial = journal.evidence(*evidence)?,
                        _ => {}
                    }
                    continue;
                }
                Event::PatchMoved { step, synthetic, .. } => {
                    if let PatchStep::Created { digest, .. } = step {
                        // A model's edits are in no lockfile, so those patches keep their recorded results.
                        repeated = trees.get(digest).cloned().filter(|_| self.validation == Validation::Repeat);
                    }
                    *synthetic = repeated.is_none();
                }
                Event::StageOutcome { signals, synthetic, .. } => {
                    *synthetic = repeated.is_none();
                    if let Some(files) = &repeated {
                        trial = self.try_again(files.clone(), signals).await?;
                    }
                    let seen = std::mem::take(&mut trial).signals;
                    let recorded = seen.iter().filter_map(|it| signals.iter().find(|own| own.kind == it.kind));
                    let (recorded, seen) = (verdicts(recorded), verdicts(seen.iter()));
                    if recorded != seen {
                        journal.folds().divergence = Some(Divergence::new(recorded, seen));
                        return Ok(());
                    }
                }
                _ => {}
            }
            journal.append(event)?;
            journal.folds().matched += 1;
        }
        Ok(())
    }

    async fn try_again(&self, files: Files, recorded: &[Signal]) -> Result<Trial> {
        let had_tests =
            recorded.iter().any(|it| it.kind == SignalKind::Tests && (it.passed() || it.observed_failure().is_some()));
        let transform = &Transform::of_files(self.bundle.clone(), files, Vec::new(), &NoAdvisories)?;
        let is_worth_testing = &|_: &_| had_tests;
        self.trials
            .run(Subject { tree: Tree::Candidate, transform, watched: &[], studied: None, is_worth_testing })
            .await
    }
}

fn verdicts<'a>(signals: impl Iterator<Item = &'a Signal>) -> String {
    json!({"StageOutcome": signals.map(|it| (it.kind.as_str(), it.passed())).collect::<Value>()}).to_string()
}

/// For reading a project only in order to install it.
pub(crate) struct NoAdvisories;

impl VulnIndex for NoAdvisories {
    fn by_id(&self, _: &AdvisoryId) -> Result<Vec<Advisory>> {
        Ok(Vec::new())
    }

    fn by_package(&self, _: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        Ok(Vec::new())
    }

    fn load(&self, _: &[&PackageName]) -> Result<()> {
        Ok(())
    }

    fn catch_up(&self) -> Result<()> {
        Ok(())
    }

    fn staleness(&self, _: Timestamp) -> Option<String> {
        None
    }
}
