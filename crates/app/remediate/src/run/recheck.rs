//! The replay of a run that cannot be derived again, because another planner made it or because it planned afresh.
//!
//! It takes the decisions as they were recorded, and checks each verdict against the install and the tests behind it.

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_ledger::{Event, PatchStep, Question, Record, Tree};
use codegenie_ports::Relock;
use codegenie_types::{Digest, Divergence, Files, Result, Signal, SignalKind};
use serde_json::{Value, json};

use crate::candidate::base::BaseProject;
use crate::candidate::transform::{Transform, digest};
use crate::check::checker::{CheckRequest, Checker};
use crate::check::result::CheckRun;
use crate::record::journal::{Journal, Validation};
use crate::scan::no_advisories::NoAdvisories;

pub(crate) struct Recheck<'a> {
    pub journal: &'a Journal,
    /// The original's base commit.
    pub base: Arc<BaseProject>,
    /// They keep no record of their own.
    pub checker: &'a Checker,
    pub validation: Validation,
}

impl Recheck<'_> {
    pub(crate) async fn run(&self, original: Record) -> Result<()> {
        let journal = self.journal;
        let mut trees = HashMap::<Digest, Files>::new();
        let mut check = CheckRun::default();
        // The files of the patch that is being validated, if it is to be validated again.
        let mut repeated = None;
        for mut event in original.events.entries.into_iter().map(|it| it.event).filter(|it| it.gist().is_some()) {
            match &mut event {
                Event::Observed { question, evidence, .. } => {
                    match question {
                        Question::Relock if let Relock::Locked(files) = journal.evidence(*evidence)? => {
                            trees.insert(digest(self.base.checkout.commit(), &files), files);
                        }
                        Question::Trial => check = journal.evidence(*evidence)?,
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
                        check = self.try_again(files.clone(), signals).await?;
                    }
                    let seen = std::mem::take(&mut check).signals;
                    let recorded = seen.iter().filter_map(|it| signals.iter().find(|own| own.kind == it.kind));
                    let recorded = verdicts(recorded);
                    let seen = verdicts(seen.iter());
                    if recorded != seen {
                        journal.state().divergence = Some(Divergence::new(recorded, seen));
                        return Ok(());
                    }
                }
                _ => {}
            }
            journal.append(event)?;
            journal.state().matched += 1;
        }
        Ok(())
    }

    async fn try_again(&self, files: Files, recorded: &[Signal]) -> Result<CheckRun> {
        let had_tests =
            recorded.iter().any(|it| it.kind == SignalKind::Tests && (it.passed() || it.observed_failure().is_some()));
        let transform = &Transform::of_files(self.base.clone(), files, Vec::new(), &NoAdvisories)?;
        let is_worth_testing = &|_: &_| had_tests;
        self.checker
            .run(CheckRequest { tree: Tree::Candidate, transform, watched: &[], studied: None, is_worth_testing })
            .await
    }
}

fn verdicts<'a>(signals: impl Iterator<Item = &'a Signal>) -> String {
    json!({"StageOutcome": signals.map(|it| (it.kind.as_str(), it.passed())).collect::<Value>()}).to_string()
}
