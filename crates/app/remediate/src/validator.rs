use std::sync::Arc;

use async_trait::async_trait;
use codegenie_trust::TrustOutcome;
use codegenie_types::{Confidence, Result, Signal, Tree};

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
pub(crate) struct JailValidator(pub Arc<Trials>);

#[async_trait]
impl Stage6Validator for JailValidator {
    async fn validate_stage6(&self, transform: &Transform, _ctx: &ApplyContext) -> StageOutcome {
        self.check(transform).await.unwrap_or_else(TrustOutcome::unchecked)
    }
}

impl JailValidator {
    async fn check(&self, transform: &Transform) -> Result<TrustOutcome> {
        let bundle = transform.bundle();
        let (install, installation) = self.0.install(bundle, Tree::Candidate, transform.contents()).await?;
        let mut signals = transform.inspect(installation.as_ref().map(|installation| installation.packages()));
        signals.push(install);

        let mut confidence = Confidence::Degraded;
        if let Some(installation) = installation.filter(|_| signals.iter().all(Signal::passed)) {
            let tests;
            (tests, confidence) = self.0.test(bundle, Tree::Candidate, &*installation).await?;
            signals.push(tests);
        }
        Ok(TrustOutcome::score(signals, confidence))
    }
}
