use codegenie_types::{Confidence, Error, FailureReason, Signal, SignalKind};

const REQUIRED: [SignalKind; 5] =
    [SignalKind::Install, SignalKind::Tests, SignalKind::LockfilePolicy, SignalKind::VulnRemoved, SignalKind::CveDelta];

/// The verdict on one change: a strict AND of its signals.
///
/// Both are read off the signals, so [`passed`](Self::passed) is true exactly when [`failing`](Self::failing) is empty.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TrustOutcome {
    signals: Vec<Signal>,
    confidence: Confidence,
    error: Option<Error>,
    is_final: bool,
}

impl TrustOutcome {
    /// Scores `signals`. Each of the five standard signals that is absent fails as not run, and any failure degrades
    /// the `confidence`.
    pub fn score(mut signals: Vec<Signal>, confidence: Confidence) -> Self {
        for kind in REQUIRED {
            if !signals.iter().any(|signal| signal.kind == kind) {
                signals.push(Signal::fail(kind, FailureReason::NotRun, "not checked"));
            }
        }
        signals.sort_by_key(|signal| signal.kind);
        let confidence = if signals.iter().all(Signal::passed) { confidence } else { Confidence::Degraded };
        Self { signals, confidence, error: None, is_final: false }
    }

    /// The verdict when `error` kept the checks from running. It fails every signal, and ends the run.
    pub fn unchecked(error: Error) -> Self {
        Self { error: Some(error), ..Self::score(Vec::new(), Confidence::Degraded).without_retry() }
    }

    /// Says that no other version of a package to blame for this failure is worth trying.
    #[must_use]
    pub fn without_retry(self) -> Self {
        Self { is_final: true, ..self }
    }

    /// Whether it failed, and another candidate might pass. Only the validator decides that.
    pub fn is_retryable(&self) -> bool {
        !self.passed() && !self.is_final
    }

    /// Whether every signal passed.
    pub fn passed(&self) -> bool {
        self.failing().is_empty()
    }

    /// The signals that failed or did not run.
    pub fn failing(&self) -> Vec<SignalKind> {
        self.signals.iter().filter(|signal| !signal.passed()).map(|signal| signal.kind).collect()
    }

    /// Every signal, with what was observed.
    pub fn signals(&self) -> &[Signal] {
        &self.signals
    }

    /// Whether tests stand behind the verdict.
    pub fn confidence(&self) -> Confidence {
        self.confidence
    }

    /// What kept the checks from running, if anything did.
    pub fn error(&self) -> Option<&Error> {
        self.error.as_ref()
    }
}

/// Proof that a change passed.
#[derive(Debug, Clone)]
pub struct Passed(TrustOutcome);

impl Passed {
    pub fn outcome(&self) -> &TrustOutcome {
        &self.0
    }
}

impl TryFrom<TrustOutcome> for Passed {
    type Error = TrustOutcome;

    fn try_from(outcome: TrustOutcome) -> Result<Self, TrustOutcome> {
        if outcome.passed() { Ok(Self(outcome)) } else { Err(outcome) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_five_passes_are_a_pass() {
        // Each signal passes, fails or is absent: all 243 combinations.
        for case in 0..3_u32.pow(5) {
            let states = REQUIRED.into_iter().zip((0..5).map(|digit| case / 3_u32.pow(digit) % 3));
            let signals = states.clone().filter_map(|(kind, state)| match state {
                0 => Some(Signal::pass(kind, "")),
                1 => Some(Signal::fail(kind, FailureReason::CommandFailed, "")),
                _ => None,
            });
            let outcome = TrustOutcome::score(signals.collect(), Confidence::High);
            let expected: Vec<_> = states.filter(|(_, state)| *state > 0).map(|(kind, _)| kind).collect();
            assert_eq!(outcome.failing(), expected);
            assert_eq!(Passed::try_from(outcome).is_ok(), case == 0);
        }
    }

    #[test]
    fn what_could_not_be_checked_does_not_pass() {
        assert_eq!(TrustOutcome::unchecked(Error::new("registry.unreachable", "down")).failing(), REQUIRED);
    }
}
