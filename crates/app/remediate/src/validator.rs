use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_ledger::Tree;
use codegenie_plan::Pin;
use codegenie_ports::SecurityGate;
use codegenie_trust::TrustOutcome;
use codegenie_types::{ChangedPackage, Confidence, Evidence, FailureReason, Result, Signal, SignalKind};

use crate::journal::Journal;
use crate::screening::screen;
use crate::transform::Tested;
use crate::trial::{Installed, Subject, Trials, Vacuous};
use crate::{ApplyContext, Transform};

/// What validation returns.
pub type StageOutcome = TrustOutcome;

/// Decides whether a change may become a branch. Wrap the built-in one to retry, to log, or to add a check.
#[async_trait]
pub trait Stage6Validator: Send + Sync {
    /// Judges `transform`. Whatever keeps a check from running makes that check fail.
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome;
}

/// The outermost validator. It tells the others what has failed before.
pub(crate) struct Retry {
    pub inner: Arc<dyn Stage6Validator>,
    pub journal: Arc<Journal>,
}

#[async_trait]
impl Stage6Validator for Retry {
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome {
        let mut context = ctx.clone();
        context.prior_attempts.extend(self.journal.folds().report.attempts.iter().cloned());
        self.inner.validate_stage6(transform, &context).await
    }
}

/// The built-in validator: an install and the tests in the jail, and a rescan of the result. Whatever fails with one
/// version of a package may pass with another, so every failure that it observes is retryable.
pub(crate) struct JailValidator {
    pub trials: Arc<Trials>,
    pub gate: Arc<dyn SecurityGate>,
    pub journal: Arc<Journal>,
}

#[async_trait]
impl Stage6Validator for JailValidator {
    async fn validate_stage6(&self, transform: &Transform, _ctx: &ApplyContext) -> StageOutcome {
        self.check(transform).await.unwrap_or_else(TrustOutcome::unchecked)
    }
}

impl JailValidator {
    async fn check(&self, transform: &Transform) -> Result<TrustOutcome> {
        let (before, moved) = (&transform.bundle().found.project.graph, transform.edits().moved());
        let (watched, pins): (Vec<_>, Vec<_>) = transform
            .delta()
            .arrivals()
            .filter_map(|node| Some((node.key.clone(), node.pin()?)))
            .filter(|(_, pin)| !before.has(pin) || moved.contains(&pin.name))
            .unzip();
        let is_worth_testing = &|installed: &_| inspect(transform, Some(installed)).iter().all(Signal::passed);
        let trial = self
            .trials
            .run(Subject { tree: Tree::Candidate, transform, watched: &watched, studied: None, is_worth_testing })
            .await?;
        let mut signals = [inspect(transform, trial.installed.as_ref()), trial.signals].concat();
        if signals.iter().all(Signal::passed) {
            signals.extend(screen(&*self.gate, &self.journal, transform).await?);
        }
        let (evidence, doubt) = match (&trial.loaded, trial.vacuous) {
            (None, _) => (Evidence::Install, Some("no tests ran")),
            (_, Some(Vacuous::RanNothing)) => {
                (Evidence::Install, Some("the test command ran none of the project's code"))
            }
            (_, Some(Vacuous::PassWhenBroken)) => {
                (Evidence::Install, Some("the tests pass even when the changed packages are broken"))
            }
            (_, Some(Vacuous::NotShown)) => {
                (Evidence::Tests, Some("a second run could not show that the tests can fail"))
            }
            (Some(loaded), None) => {
                (Evidence::Tests, loaded.is_empty().then_some("the tests loaded no changed package"))
            }
        };
        let tests = signals.iter_mut().find(|it| it.kind == SignalKind::Tests && it.passed() && trial.loaded.is_some());
        if let Some((tests, doubt)) = tests.zip(doubt) {
            tests.detail = format!("{}, but {doubt}", tests.detail.replace("` passed", "` exited with 0"));
        }

        let mut packages = BTreeMap::<_, bool>::new();
        if let Some(loaded) = &trial.loaded {
            for (key, pin) in watched.iter().zip(pins) {
                *packages.entry(pin).or_default() |= loaded.contains(key);
            }
        }
        let entry =
            |(pin, loaded): (&Pin, _)| ChangedPackage::new(pin.name.to_string(), pin.version.to_string(), loaded);
        *transform.tested() = Tested {
            changed_packages: packages.into_iter().map(entry).collect(),
            evidence: Some(evidence),
            doubt: doubt.map(str::to_owned),
        };
        Ok(TrustOutcome::score(signals, if doubt.is_some() { Confidence::Degraded } else { Confidence::High }))
    }
}

fn inspect(transform: &Transform, installed: Option<&Installed>) -> Vec<Signal> {
    let mut signals = transform.inspect(installed.map(|installed| &*installed.packages));
    if let Some(conflict) = installed.and_then(|installed| installed.peer_conflict.as_ref()) {
        signals.retain(|signal| signal.kind != SignalKind::LockfilePolicy);
        signals.push(Signal::fail(SignalKind::LockfilePolicy, FailureReason::BrokenDependency, conflict));
    }
    signals
}
