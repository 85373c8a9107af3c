use serde::{Deserialize, Serialize};

crate::keywords! {
    /// One of the checks that a change must pass.
    #[non_exhaustive]
    SignalKind {
        /// A clean install from the lockfile succeeds, install scripts included.
        Install = "install",
        /// The project builds. Only a project with a build or a type check has this check.
        Build = "build",
        /// The project's tests pass. Where some fail without the change too, all the others do.
        Tests = "tests",
        /// The changed runtime packages that the tests never load can still be imported. Only a change that has such
        /// packages has this check.
        Load = "load",
        /// New entries have an integrity hash and no new host, and nothing unrelated changed.
        LockfilePolicy = "lockfile_policy",
        /// No vulnerable copy remains, in the lockfile or on disk.
        VulnRemoved = "vuln_removed",
        /// The change brings in no other advisory.
        CveDelta = "cve_delta",
        /// Edits to the source bring in no finding of the security gate's. Only a change with such edits has this check.
        SecurityGate = "security_gate",
        /// The change leaves the tests, and how they are run, as they were. Only somebody else's change can fail it.
        TestsIntact = "tests_intact",
    }
}

impl SignalKind {
    /// Whether it runs the project in the jail, and so may fail without any change.
    #[doc(hidden)]
    pub fn runs_the_project(self) -> bool {
        matches!(self, Self::Install | Self::Build | Self::Tests)
    }
}

crate::keywords! {
    /// Why a signal failed.
    #[non_exhaustive]
    FailureReason {
        /// The command ended with a status other than 0.
        CommandFailed = "command_failed",
        /// The jail ended the command at its time limit.
        TimedOut = "timed_out",
        /// The jail ended the command at its memory limit.
        OomKilled = "oom_killed",
        /// The command failed after the jail kept it from a host.
        NetworkDenied = "network_denied",
        /// The command filled the jail's disk.
        DiskQuotaExceeded = "disk_quota_exceeded",
        /// The lockfile or the tests changed in a way that the policy forbids.
        PolicyViolation = "policy_violation",
        /// A package no longer gets a dependency or a peer that it asks for.
        BrokenDependency = "broken_dependency",
        /// A vulnerable copy is still there.
        StillVulnerable = "still_vulnerable",
        /// Another advisory came in.
        AdvisoryIntroduced = "advisory_introduced",
        /// The security gate has a finding that it did not have before.
        FindingIntroduced = "finding_introduced",
        /// The check did not run, which never counts as a pass.
        NotRun = "not_run",
    }
}

crate::keywords! {
    /// How much a verdict rests on.
    #[non_exhaustive]
    Confidence {
        /// Tests passed that loaded a changed package, and that fail when it is broken.
        High = "high",
        /// Anything less.
        Degraded = "degraded",
    }
}

crate::keywords! {
    /// The strongest check that ran, and could have shown that a change breaks the project.
    #[non_exhaustive]
    Evidence {
        /// The install.
        Install = "install",
        /// The project's build or type check.
        Build = "build",
        /// The project's tests.
        Tests = "tests",
    }
}

/// What one check found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Signal {
    /// Which check.
    pub kind: SignalKind,
    /// What was observed, in a sentence.
    pub detail: String,
    /// Present exactly when the check failed.
    #[serde(flatten)]
    pub failure: Option<Failure>,
}

/// The evidence for a failed [`Signal`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Failure {
    /// The kind of failure.
    pub reason: FailureReason,
    /// The end of the command's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
    /// The flag that might help, or else a sentence on what to do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hint: Option<String>,
}

impl Signal {
    /// A check that passed.
    pub fn pass(kind: SignalKind, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), failure: None }
    }

    /// A check that failed.
    pub fn fail(kind: SignalKind, reason: FailureReason, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into(), failure: Some(Failure { reason, output: None, hint: None }) }
    }

    /// Whether the check passed.
    pub fn passed(&self) -> bool {
        self.failure.is_none()
    }

    /// The failure of a check that really ran.
    #[doc(hidden)]
    pub fn observed_failure(&self) -> Option<&Failure> {
        self.failure.as_ref().filter(|failure| failure.reason != FailureReason::NotRun)
    }
}
