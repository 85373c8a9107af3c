use codegenie_ledger::{Event, PatchStep, ValidationId};
use codegenie_plan::Lesson;
use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{Result, SignalKind};

use super::work::Culprit;
use super::{Handoff, NodeResult, Work};
use crate::journal::Journal;
use crate::trial::Trials;
use crate::{ApplyContext, Stage6Validator, Transform};

/// Asks the validator, and passes its verdict on to the search.
pub(crate) struct Stage6Validate<'a> {
    pub validator: &'a dyn Stage6Validator,
    pub trials: &'a Trials,
    pub journal: &'a Journal,
    pub context: ApplyContext,
}

impl Stage6Validate<'_> {
    /// Validates the search's current probe.
    pub(crate) async fn probe(&self, mut work: Box<Work>, transform: Transform) -> Result<NodeResult> {
        let verdict = Passed::try_from(self.validate(&transform).await?);
        if let Err(failed) = &verdict
            && failed_in_jail(failed)
            && !work.baseline_is_green
        {
            work.red_baseline = self.trials.baseline(&work.unchanged, work.may_reuse).await?;
            if work.red_baseline.is_some() {
                work.last_failure = Some((transform, failed.clone()));
                return Ok(NodeResult::Advance(Handoff::Judged(work)));
            }
            work.baseline_is_green = true;
        }

        let lesson = work.round.search.as_mut().and_then(|search| search.record(verdict.is_ok()));
        match (lesson, &verdict) {
            (Some(Lesson::Blamed(index)), Err(outcome)) => {
                let upgrade = work.round.upgrades[index].1.clone();
                let failing = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
                self.journal
                    .emit(Event::ChangeBlamed { change: upgrade.change(), failing: failing.cloned().collect() })?;
                work.history.blame(&upgrade, outcome.is_retryable());
                let (transform, whole_fix) = (transform.clone(), work.round.whole_fix(&upgrade));
                work.culprits.push(Culprit { upgrade, transform, outcome: outcome.clone(), whole_fix });
            }
            (Some(Lesson::Cleared(cleared)), _) => {
                for change in cleared.into_iter().map(|index| work.round.upgrades[index].1.change()) {
                    work.culprits.retain(|culprit| culprit.upgrade.change() != change);
                    self.journal.emit(Event::ChangeCleared { change })?;
                }
            }
            (Some(Lesson::Flaky), _) => self.journal.emit(Event::FlakyTestsSeen)?,
            _ => {}
        }
        match verdict {
            Ok(passed) => work.kept = Some((transform, passed)),
            Err(failed) => work.last_failure = Some((transform, failed)),
        }
        Ok(NodeResult::Advance(Handoff::Judged(work)))
    }

    /// Validates from a clean install what passed on a reused one. If it fails twice, reuse misled the search, which
    /// then starts again without it.
    pub(crate) async fn confirm(&self, mut work: Box<Work>, transform: Transform) -> Result<NodeResult> {
        let mut verdict = Passed::try_from(self.validate(&transform).await?);
        if verdict.is_err() {
            verdict = Passed::try_from(self.validate(&transform).await?);
            verdict.iter().try_for_each(|_| self.journal.emit(Event::FlakyTestsSeen))?;
        }
        match verdict {
            Ok(passed) => work.kept = Some((transform, passed)),
            Err(failed) => {
                let again = Work::new(work.unchanged.clone(), work.retries, false);
                *work = Work { baseline_is_green: true, last_failure: Some((transform, failed)), ..again };
            }
        }
        Ok(NodeResult::Advance(Handoff::Judged(work)))
    }

    /// Takes a new patch through its life. If it passes, it takes the place of the one that had passed before.
    pub(super) async fn validate(&self, transform: &Transform) -> Result<TrustOutcome> {
        let (journal, synthetic) = (self.journal, self.journal.is_synthetic());
        let step = |patch, step| journal.emit(Event::PatchMoved { patch, step, synthetic });
        let (patch, standing) = {
            let patches = &journal.folds().run.patches;
            (patches.next_id(), patches.standing())
        };
        step(patch, PatchStep::Created { digest: transform.digest(), derived_from: standing })?;
        step(patch, PatchStep::Validating)?;

        let outcome = self.validator.validate_stage6(transform, &self.context).await;
        if let Some(error) = outcome.error() {
            return Err(error.clone());
        }
        let (report, signals) = (ValidationId::of(patch, transform.digest()), outcome.signals().to_vec());
        journal.emit(Event::StageOutcome { report, signals, confidence: outcome.confidence(), synthetic })?;
        if outcome.passed() {
            step(patch, PatchStep::Validated { report })?;
            standing.into_iter().try_for_each(|earlier| step(earlier, PatchStep::Superseded { by: patch }))?;
        } else {
            step(patch, PatchStep::Rejected { report })?;
        }
        Ok(outcome)
    }
}

/// Whether a command failed, which the unchanged project might have done too.
fn failed_in_jail(outcome: &TrustOutcome) -> bool {
    let mut failed = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
    failed.any(|signal| matches!(signal.kind, SignalKind::Install | SignalKind::Tests))
}
