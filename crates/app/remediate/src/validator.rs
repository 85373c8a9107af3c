use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use codegenie_plan::Pin;
use codegenie_trust::TrustOutcome;
use codegenie_types::{ChangedPackage, Confidence, FailureReason, Result, Signal, SignalKind, Tree};

use crate::trial::Trials;
use crate::{ApplyContext, Transform};

/// What validation returns.
pub type StageOutcome = TrustOutcome;

/// Decides whether a change may become a branch. Wrap the built-in one to retry, to log, or to add a check.
#[async_trait]
pub trait Stage6Validator: Send + Sync {
    /// Judges `transform`. Whatever keeps a check from running makes that check fail.
    async fn validate_stage6(&self, transform: &Transform, ctx: &ApplyContext) -> StageOutcome;
}

/// The built-in validator: a clean install and the tests in the jail, and a rescan of the result.
pub(crate) struct JailValidator {
    pub trials: Arc<Trials>,
    pub timeout: Option<Duration>,
}

#[async_trait]
impl Stage6Validator for JailValidator {
    async fn validate_stage6(&self, transform: &Transform, _ctx: &ApplyContext) -> StageOutcome {
        let timeout = self.timeout.unwrap_or(Duration::MAX);
        let checked = tokio::time::timeout(timeout, self.check(transform)).await.unwrap_or_else(|_| {
            let detail = format!("the install and the tests together took more than {} s", timeout.as_secs());
            Ok(TrustOutcome::score(
                vec![Signal::fail(SignalKind::Tests, FailureReason::TimedOut, detail)],
                Confidence::Degraded,
            ))
        });
        checked.unwrap_or_else(TrustOutcome::unchecked)
    }
}

impl JailValidator {
    async fn check(&self, transform: &Transform) -> Result<TrustOutcome> {
        let bundle = transform.bundle();
        let (install, installation) =
            self.trials.install(bundle, Tree::Candidate, transform.contents(), transform.freshness).await?;
        let mut signals = transform.inspect(installation.as_ref().map(|installation| installation.packages()));
        signals.push(install);
        if let Some(conflict) = installation.as_ref().and_then(|installation| installation.new_peer_conflict()) {
            signals.retain(|signal| signal.kind != SignalKind::LockfilePolicy);
            signals.push(Signal::fail(SignalKind::LockfilePolicy, FailureReason::PolicyViolation, conflict));
        }
        let Some(installation) = installation.filter(|_| signals.iter().all(Signal::passed)) else {
            return Ok(TrustOutcome::score(signals, Confidence::Degraded));
        };

        let (before, moved) = (&bundle.project.graph, transform.edits().moved());
        let new: Vec<_> = transform
            .delta()
            .arrivals()
            .filter_map(|node| Some((node.key.clone(), node.pin()?)))
            .filter(|(_, pin)| !before.has(pin) || moved.contains(&pin.name))
            .collect();
        let keys: Vec<_> = new.iter().map(|(key, _)| key.clone()).collect();
        let (tests, loaded) = self.trials.test(bundle, Tree::Candidate, &*installation, &keys).await?;
        signals.push(tests);
        let Some(loaded) = loaded else { return Ok(TrustOutcome::score(signals, Confidence::Degraded)) };

        let mut packages = BTreeMap::<_, bool>::new();
        for (key, pin) in new {
            *packages.entry(pin).or_default() |= loaded.contains(&key);
        }
        let entry =
            |(pin, loaded): (&Pin, _)| ChangedPackage::new(pin.name.to_string(), pin.version.to_string(), loaded);
        *transform.loaded() = packages.into_iter().map(entry).collect();
        Ok(TrustOutcome::score(signals, Confidence::High))
    }
}
