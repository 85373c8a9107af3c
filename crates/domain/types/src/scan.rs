//! The document that a scan prints. Its keys are a promise: add to them, and change none.

use crate::{Finding, Ignored, NotAssessed, ProjectSummary, record};

record! {
    /// What a scan found.
    ScanReport {
        /// The version of this document's format.
        schema_version: u32,
        /// The lockfile's path from the root of its repository. Of several projects, the first one's.
        lockfile: String,
        /// How many registry packages it locks.
        packages: usize,
    } .. {
        /// Grouped by package, the most severe first.
        findings: Vec<Finding>,
        /// Dependencies that could not be checked.
        not_assessed: Vec<NotAssessed>,
        /// Findings that `codegenie.yaml` sets aside.
        ignored: Vec<Ignored>,
        /// How many findings the severity and development filters left out.
        filtered: usize,
        /// Each project that was looked at. The other keys cover them all.
        projects: Vec<ProjectSummary>,
        /// Warnings.
        notes: Vec<String>,
    }
}
