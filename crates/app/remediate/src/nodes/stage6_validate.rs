use codegenie_trust::{Passed, TrustOutcome};
use codegenie_types::{Event, Reason, Result, Signal, SignalKind};

use super::{Ending, NodeResult, Step, Stop, Work};
use crate::journal::Journal;
use crate::trial::Trials;
use crate::{ApplyContext, Stage6Validator, Transform};

/// Asks the validator, and decides what its verdict leads to.
pub(crate) struct Stage6Validate<'a> {
    pub validator: &'a dyn Stage6Validator,
    pub trials: &'a Trials,
    pub journal: &'a Journal,
    pub context: &'a ApplyContext,
    pub allow_major: bool,
}

impl Stage6Validate<'_> {
    pub(crate) async fn run(&self, mut work: Work, transform: Transform) -> Result<NodeResult> {
        let mut context = self.context.clone();
        context.prior_attempts.extend(self.journal.report().attempts.iter().cloned());
        let outcome = self.validator.validate_stage6(&transform, &context).await;
        if let Some(error) = outcome.error() {
            return Err(error.clone());
        }
        self.journal
            .emit(Event::StageOutcome { signals: outcome.signals().to_vec(), confidence: outcome.confidence() })?;

        let review = |stop| Ok(NodeResult::ShortCircuit(Ending::Review(Some(transform.clone()), stop)));
        let targets = &work.bundle.targets;
        match Passed::try_from(outcome) {
            Ok(_) if transform.crosses_major() && !self.allow_major => {
                let detail = "the fix passed its checks, but it crosses a major version".to_owned();
                review(
                    Stop::new(Reason::NeedsMajor, detail, targets)
                        .with_hint("read the patch, then run again with --allow-major"),
                )
            }
            Ok(passed) => Ok(NodeResult::Advance(Step::WriteBranch(transform, passed))),
            Err(failed) => {
                let baseline_is_green = work.failures.iter().any(|(_, earlier)| failed_in_jail(earlier));
                if failed_in_jail(&failed)
                    && !baseline_is_green
                    && let Some(red) = self.trials.baseline(&work.bundle).await?
                {
                    let detail =
                        format!("the project fails before any change, so the fix cannot be judged: {}", red.detail);
                    return review(Stop::new(Reason::BaselineFailing, detail, targets).with_hint(advice(&red)));
                }
                work.failures.push((transform, failed));
                Ok(NodeResult::Advance(Step::MatchRecipe(work)))
            }
        }
    }
}

/// Whether a command failed, which the unchanged project might have done too.
fn failed_in_jail(outcome: &TrustOutcome) -> bool {
    let mut failed = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
    failed.any(|signal| matches!(signal.kind, SignalKind::Install | SignalKind::Tests))
}

fn advice(red: &Signal) -> String {
    match (red.failure.as_ref().and_then(|failure| failure.hint.as_ref()), red.kind) {
        (Some(flag), _) => format!("run again with {flag}"),
        (None, SignalKind::Tests) => {
            "mend the tests, or name a command that passes, build step included, with --test-command".into()
        }
        (None, _) => "mend the install; --allow-host, --env and --copy open the jail if it lacks something".into(),
    }
}
