//! The document that a run prints as JSON and stores as YAML. Its keys are a promise: add to them, and change none.

use std::path::PathBuf;

use crate::{
    AdvisoryId, Approval, BranchName, Brief, CheckPlan, Confidence, Ecosystem, Error, Evidence, Finding, Ignored,
    NotAssessed, PullRequest, Repair, Risk, Severity, Signal, SignalKind, WorkflowId, record,
};

/// The `schema_version` of every JSON and YAML document.
pub const SCHEMA_VERSION: u32 = 1;

crate::keywords! {
    /// How a run ended.
    #[non_exhaustive]
    OutcomeKind {
        /// Candidates were checked. `passed` says whether one passed.
        Validated = "validated",
        /// A person must decide.
        RequiresHumanReview = "requires_human_review",
        /// There is nothing that codegenie can change.
        NotApplicable = "not_applicable",
        /// A dry run: a change was planned and locked, and nothing was tested.
        Planned = "planned",
        /// The run could not finish, so it shows nothing about the project.
        Failed = "failed",
    }
}

crate::keywords! {
    /// Why a run wrote no branch, or why a finding remains.
    #[non_exhaustive]
    Reason {
        /// No locked version is affected.
        NotAffected = "not_affected",
        /// The advisory was withdrawn.
        Withdrawn = "withdrawn",
        /// No later version is free of the advisory.
        NoFixPublished = "no_fix_published",
        /// A fix exists, but no recipe can bring it in.
        FixBlocked = "fix_blocked",
        /// The fix, or something that it needs, is younger than the minimum release age.
        TooFresh = "too_fresh",
        /// The registry did not deliver the fix, or something that it needs.
        RegistryFault = "registry_fault",
        /// The fix crosses a major version.
        NeedsMajor = "needs_major",
        /// The fix is riskier than the approval mode lets through.
        NeedsApproval = "needs_approval",
        /// The fix breaks the lockfile policy or brings in malware, which nobody can approve.
        PolicyViolation = "policy_violation",
        /// A person rejected the fix.
        ManifestRejected = "manifest_rejected",
        /// The run's record is damaged, so the run cannot go on.
        CheckpointIntegrity = "checkpoint_integrity",
        /// Every candidate that was tried failed a check.
        ValidationFailed = "validation_failed",
        /// The change that would remove it breaks the install, the build or the tests.
        BreaksTests = "breaks_tests",
        /// The budget of test runs was spent before its fix was tried.
        BudgetSpent = "budget_spent",
        /// The project fails to install or to pass its tests before any change.
        BaselineFailing = "baseline_failing",
        /// The advisory hits several different installed packages.
        MultiPackageCve = "multi_package_cve",
        /// The branch removes it from the lockfile, but no install showed that it is gone.
        Unverified = "unverified",
        /// The run failed or was interrupted first.
        Unfinished = "unfinished",
        /// No plugin serves this kind of project.
        NoConcreteMatch = "no_concrete_match",
    }
}

crate::keywords! {
    /// A way to remove a vulnerable copy. They are ordered from the smallest change to the largest.
    #[non_exhaustive]
    Recipe {
        /// Move the lock entry within the ranges that its dependents allow.
        Lockfile = "lockfile",
        /// Raise a direct dependency's range, or an existing override, within its major.
        Range = "range",
        /// Raise the nearest ancestor that lets the fix in or drops the package.
        Ancestor = "ancestor",
        /// Add an override scoped to the blocking parent, within the copy's major.
        Override = "override",
        /// Cross a major version.
        Major = "major",
    }
}

record! {
    /// A finding whose advisory affects no copy of the package any more, in a scan of the branch or on disk.
    Fixed {
        /// The advisory.
        id: AdvisoryId,
        /// The package's name in the registry.
        package: String,
        /// The vulnerable version.
        from: String,
        /// The version that took its place; `None` when the package left the tree.
        to: Option<String>,
        /// How it was removed.
        recipe: Recipe,
        /// The advisory's severity.
        severity: Severity,
    } .. {
        /// The advisory's other ids.
        aliases: Vec<AdvisoryId>,
        /// The advisory's title.
        summary: String,
        /// The dependency chains that led to it, as in [`Finding::paths`].
        paths: Vec<Vec<String>>,
        /// As in [`Finding::ecosystem`].
        #[serde(skip_serializing_if = "String::is_empty")]
        ecosystem: String,
        /// As in [`Finding::project`].
        #[serde(skip_serializing_if = "String::is_empty")]
        project: String,
    }
}

record! {
    /// A finding that is still there.
    Remaining {
        /// The advisory.
        id: AdvisoryId,
        /// The package's name in the registry.
        package: String,
        /// The locked version.
        version: String,
        /// The advisory's severity.
        severity: Severity,
        /// The kind of obstacle.
        reason: Reason,
        /// The obstacle and the next step, in words.
        detail: String,
    } .. {
        /// The version that was locked before the change, if that one is gone and `version` has the same advisory.
        was: Option<String>,
        /// As in [`Finding::ecosystem`].
        #[serde(skip_serializing_if = "String::is_empty")]
        ecosystem: String,
        /// As in [`Finding::project`].
        #[serde(skip_serializing_if = "String::is_empty")]
        project: String,
    }
}

record! {
    /// Committed files that still hold the code of a version which the branch removes from the lockfile.
    StaleCopy {
        /// A file or a folder, from the repository's root.
        path: String,
        /// What renews it, when it is run in the project's folder on the branch.
        command: String,
    }
}

record! {
    /// The edits that move one package.
    Change {
        /// The package: a vulnerable one, or an ancestor that held it.
        package: String,
        /// The most invasive recipe among the edits.
        recipe: Recipe,
        /// Each edit, in words.
        edits: Vec<String>,
        /// What a reviewer should know: the edge that blocked a smaller change, versions passed over, deprecation.
        remarks: Vec<String>,
    }
}

record! {
    /// A package version that is new to the lockfile.
    ChangedPackage {
        /// Its name.
        package: String,
        /// The new version.
        version: String,
        /// Whether the tests read any of its code or, for a crate, were compiled with it. If not, their passing says
        /// nothing about it.
        loaded: bool,
    }
}

record! {
    /// One project of a repository, and what came of it. A scan fills in only `findings` or `error`.
    ProjectSummary {
        /// Its folder, from the repository's root.
        path: String,
        /// As OSV names it.
        ecosystem: String,
        /// Its package manager. `None` if its files leave that open.
        manager: Option<String>,
    } .. {
        /// How many it has. `None` when it could not be read.
        findings: Option<usize>,
        /// Why it could not be read, or why its run failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
        /// Its run.
        #[serde(flatten)]
        outcome: Option<ProjectOutcome>,
    }
}

impl ProjectSummary {
    /// Its folder, with its ecosystem if another of `all` is in there too.
    #[doc(hidden)]
    pub fn name_among<'a>(&self, all: impl IntoIterator<Item = &'a Self>) -> String {
        let is_shared = all.into_iter().any(|it| it.path == self.path && it.ecosystem != self.ecosystem);
        if is_shared { format!("{} ({})", self.path, self.ecosystem) } else { self.path.clone() }
    }
}

record! {
    /// The gist of a project's own [`Report`], under the same keys.
    ProjectOutcome {
        /// The run, which is stored in the project's folder.
        run_id: WorkflowId,
        /// How it ended.
        kind: OutcomeKind,
    } .. {
        /// How many findings the branch removes from this project.
        removed: usize,
        /// The branch, if the project's fix is on it.
        branch: Option<BranchName>,
        /// Whether that passed every check.
        passed: bool,
        /// Whether tests stand behind it.
        confidence: Option<Confidence>,
        /// The strongest check that could judge it.
        evidence: Option<Evidence>,
        /// Why there is no fix.
        reason: Option<Reason>,
        /// The reason, in words.
        detail: Option<String>,
        /// What to try next.
        hint: Option<String>,
    }
}

record! {
    /// A candidate that was tried and did not pass.
    Attempt {
        /// What it changed.
        change: Change,
        /// What went wrong.
        detail: String,
    } .. {
        /// The checks that it failed. Empty when it was given up before an install.
        failing: Vec<Signal>,
    }
}

record! {
    /// Everything that a run did and saw.
    Report {
        /// The version of this document's format.
        schema_version: u32,
        /// The run.
        run_id: WorkflowId,
        /// How it ended.
        kind: OutcomeKind,
    } .. {
        /// The advisories that the run was asked to fix. Empty for all of them.
        requested: Vec<AdvisoryId>,
        /// Whether a change passed every check.
        passed: bool,
        /// The checks that the last change failed or did not reach.
        failing: Vec<SignalKind>,
        /// Whether tests stand behind `passed`. `None` when nothing was validated.
        confidence: Option<Confidence>,
        /// Why a change that passed has only degraded confidence.
        doubt: Option<String>,
        /// The strongest check that could judge the change. `None` when none could.
        evidence: Option<Evidence>,
        /// The branch that holds the fix.
        branch: Option<BranchName>,
        /// What `--open-pr` did. The stored report is older than that, and lacks it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pull_request: Option<PullRequest>,
        /// Why there is no branch.
        reason: Option<Reason>,
        /// The reason, in words.
        detail: Option<String>,
        /// What to try next.
        hint: Option<String>,
        /// Why the run failed.
        #[serde(skip_serializing_if = "Option::is_none")]
        error: Option<Error>,
        /// Whether `codegenie runs resume` can go on from where the run failed.
        resumable: bool,
        /// How risky the change is. `None` when it never came to a decision.
        risk: Option<Risk>,
        /// What people allowed, beforehand or when they were asked.
        approvals: Vec<Approval>,
        /// The commit that the run worked from.
        base_commit: Option<String>,
        /// How often the tests were started.
        test_runs: usize,
        /// How many findings the run was asked to fix, as a scan counts them. Each is in `fixed` or in `remaining`; in a
        /// dry run, in `would_fix` or in `remaining`. `None` when the project could not be read.
        findings_before: Option<usize>,
        /// The findings that the branch removes.
        fixed: Vec<Fixed>,
        /// What the branch leaves as it is, although it holds a version that is gone from the lockfile.
        stale_copies: Vec<StaleCopy>,
        /// Committed products of the install or the build that the branch has made anew, from the repository's root.
        renewed: Vec<String>,
        /// The findings that a change's lockfile no longer has, while it is only planned, waits or did not install.
        would_fix: Vec<Fixed>,
        /// Findings that `codegenie.yaml` sets aside.
        ignored: Vec<Ignored>,
        /// Whether the same tree both failed and passed.
        flaky: bool,
        /// Each version that the change adds, and whether the tests loaded it. Empty when no tests ran.
        changed_packages: Vec<ChangedPackage>,
        /// Findings that the run was not asked to fix, and that the branch removes too.
        also_fixed: Vec<Fixed>,
        /// How many findings the run was not asked to fix, and left.
        other_findings: usize,
        /// The findings that the run was asked to fix, and that are still there.
        remaining: Vec<Remaining>,
        /// The change on the branch or, without a branch, the last one that was planned.
        changes: Vec<Change>,
        /// How many lock entries that change adds, removes or alters.
        lock_entries_changed: usize,
        /// The findings that it brings in, all of which a person accepted beforehand.
        accepted: Vec<Finding>,
        /// Every check of that change.
        signals: Vec<Signal>,
        /// The check that the unchanged project failed.
        baseline: Option<Signal>,
        /// The tests, and the steps of the build and of the test script, that fail without the change too.
        baseline_failures: Vec<String>,
        /// How the project was checked. `None` when there was nothing to check.
        check_plan: Option<CheckPlan>,
        /// The candidates that did not pass.
        attempts: Vec<Attempt>,
        /// What a model tried, with `--repair`.
        repairs: Vec<Repair>,
        /// One for each package whose upgrade broke the project, and was not repaired.
        briefs: Vec<Brief>,
        /// The tokens of all repairs.
        tokens_used: usize,
        /// Dependencies that could not be checked.
        not_assessed: Vec<NotAssessed>,
        /// Warnings.
        notes: Vec<String>,
        /// Each project that was looked at. The other keys cover them all.
        projects: Vec<ProjectSummary>,
        /// This document as YAML. `None` when the run could not open its folder.
        report_path: Option<PathBuf>,
        /// The same in Markdown.
        summary_path: Option<PathBuf>,
        /// What the run showed, as `OpenVEX`. `None` when there is nothing to state.
        #[serde(skip_serializing_if = "Option::is_none")]
        openvex_path: Option<PathBuf>,
        /// In a dry run, and for an approver, the change as a unified diff.
        #[serde(skip_serializing_if = "Option::is_none")]
        diff: Option<String>,
        /// The change as a unified diff, in a file.
        patch_path: Option<PathBuf>,
        /// What a person needs in order to decide.
        #[serde(skip_serializing_if = "Option::is_none")]
        handoff_path: Option<PathBuf>,
        /// On failure, this document with what was known by then.
        #[serde(skip_serializing_if = "Option::is_none")]
        partial_report_path: Option<PathBuf>,
    }
}

impl Report {
    /// Whether its packages are compiled into the tests, and not loaded by them.
    #[doc(hidden)]
    pub fn is_compiled(&self) -> bool {
        let is_compiled = |it: &ProjectSummary| Ecosystem::named(&it.ecosystem).is_some_and(Ecosystem::is_compiled);
        !self.projects.is_empty() && self.projects.iter().all(is_compiled)
    }
}
