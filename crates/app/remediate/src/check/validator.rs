use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_ledger::Tree;
use codegenie_plan::Pin;
use codegenie_ports::SecurityGate;
use codegenie_trust::TrustOutcome;
use codegenie_types::{ChangedPackage, Confidence, Ecosystem, Evidence, FailureReason, Result, Signal, SignalKind};

use super::checker::Checker;
use super::gate::screen;
use super::loading::importable;
use super::request::CheckRequest;
use super::result::{CheckRun, Installed, Vacuous};
use super::standard::{Bar, Standard};
use crate::candidate::transform::{Tested, Transform};
use crate::options::ApplyContext;

/// What validation returns.
pub type StageOutcome = TrustOutcome;

/// Decides whether a change may become a branch. Wrap the built-in one to retry, to log, or to add a check.
#[async_trait]
pub trait Stage6Validator: Send + Sync {
    /// Judges `transform`. Whatever keeps a check from running makes that check fail.
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome;
}

/// Puts an embedding tool's validator around another.
pub type Wrapper = Arc<dyn Fn(Arc<dyn Stage6Validator>) -> Arc<dyn Stage6Validator> + Send + Sync>;

/// The built-in validator within the `wrappers`, of which the first is the innermost.
pub(crate) fn wrapped(
    checker: Arc<Checker>,
    gate: Arc<dyn SecurityGate>,
    wrappers: &[Wrapper],
) -> Arc<dyn Stage6Validator> {
    wrappers.iter().fold(Arc::new(JailValidator { checker, gate }), |inner, wrap| wrap(inner))
}

/// The built-in validator: an install, the build and the tests in the jail, and a rescan of the result. Whatever fails with one
/// version of a package may pass with another, so every failure that it observes is retryable.
struct JailValidator {
    checker: Arc<Checker>,
    gate: Arc<dyn SecurityGate>,
}

#[async_trait]
impl Stage6Validator for JailValidator {
    async fn validate_stage6(&self, transform: &Transform, _ctx: &ApplyContext) -> StageOutcome {
        self.check(transform).await.unwrap_or_else(TrustOutcome::unchecked)
    }
}

impl JailValidator {
    async fn check(&self, transform: &Transform) -> Result<TrustOutcome> {
        let before = &transform.base().found.project.graph;
        let moved = transform.edits().moved();
        let (watched, pins): (Vec<_>, Vec<_>) = transform
            .delta()
            .arrivals()
            .filter_map(|node| Some((node.key.clone(), node.pin()?)))
            .filter(|(_, pin)| !before.has(pin) || moved.contains(&pin.name))
            .unzip();
        // Nothing else is tried in place of somebody else's change, so all that is wrong with it is worth knowing.
        let goes_on = |signals: &[Signal]| transform.foreign().is_some() || signals.iter().all(Signal::passed);
        let is_worth_testing = &|installed: &_| goes_on(&inspect(transform, Some(installed)));
        let imported = &importable(transform, &watched);
        let request = CheckRequest {
            watched: &watched,
            imported,
            ..CheckRequest::of(Tree::Candidate, transform, is_worth_testing)
        };
        let check = self.checker.run(request).await?;
        let mut signals = [inspect(transform, check.installed.as_ref()), check.signals.clone()].concat();
        signals.extend(self.checker.load_signal(transform, imported, &check.imports).await?);
        if goes_on(&signals) {
            signals.extend(screen(&*self.gate, &self.checker.journal, transform).await?);
        }
        let (evidence, doubt) = weigh(&check, before.ecosystem);
        let tests = signals.iter_mut().find(|it| it.kind == SignalKind::Tests && it.passed() && check.loaded.is_some());
        if let Some((tests, doubt)) = tests.zip(doubt) {
            tests.detail = format!("{}, but {doubt}", tests.detail.replace("` passed", "` exited with 0"));
        }

        let doubt = doubt.or_else(|| was_partly_red(&check, &self.checker.standard()));
        let mut packages = BTreeMap::<_, bool>::new();
        if let Some(loaded) = &check.loaded {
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
            named: check.named,
            log: check.log,
            manuals: check.manuals,
        };
        Ok(TrustOutcome::score(signals, if doubt.is_some() { Confidence::Degraded } else { Confidence::High }))
    }
}

/// The strongest evidence in a check, and why its tests are less than they might be.
fn weigh(check: &CheckRun, ecosystem: Ecosystem) -> (Evidence, Option<&'static str>) {
    let steps = &check.build_steps;
    let is_built =
        check.has(SignalKind::Build) && (steps.is_empty() || steps.iter().any(|it| it.passed && !it.is_chore));
    let without_tests = if is_built { Evidence::Build } else { Evidence::Install };
    let unreached = if ecosystem.is_compiled() {
        "no changed package was seen to be compiled into the tests"
    } else {
        "the tests loaded no changed package"
    };
    match (&check.loaded, check.vacuous) {
        (None, _) => (without_tests, Some("no tests ran")),
        (_, Some(Vacuous::RanNothing)) => (without_tests, Some("the test command ran none of the project's code")),
        (_, Some(Vacuous::PassWhenBroken)) => {
            (without_tests, Some("the tests pass even when the changed packages are broken"))
        }
        (_, Some(Vacuous::NotShown)) => (Evidence::Tests, Some("a second run could not show that the tests can fail")),
        (Some(loaded), None) => (Evidence::Tests, loaded.is_empty().then_some(unreached)),
    }
}

fn was_partly_red(check: &CheckRun, standard: &Standard) -> Option<&'static str> {
    if check.test_steps.iter().any(|it| !it.passed) {
        Some("part of the test script fails with and without this change, so only the rest judged it")
    } else if standard.build == Bar::Waived || check.build_steps.iter().any(|it| !it.passed) {
        Some("part or all of the build fails without this change too, and could not judge it")
    } else {
        None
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

/// What failed, in words.
pub(crate) fn failures(outcome: &TrustOutcome) -> String {
    let failed = outcome.signals().iter().filter(|signal| signal.observed_failure().is_some());
    failed.map(|signal| signal.detail.as_str()).collect::<Vec<_>>().join("; ")
}
