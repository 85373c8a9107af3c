//! What a fleet keeps of one repository's scan.

use codegenie::{AdvisoryId, CommitId, Digest, Ignored, NotAssessed, Reason, Severity};
use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scanned {
    pub commit: CommitId,
    pub lockfile_hash: Digest,
    pub findings: Vec<Finding>,
    pub ignored: Vec<Ignored>,
    pub not_assessed: Vec<NotAssessed>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Finding {
    pub id: AdvisoryId,
    pub aliases: Vec<AdvisoryId>,
    pub package: String,
    pub version: String,
    pub severity: Severity,
    pub summary: String,
    /// Whether the branch removes it.
    pub fixed: bool,
    /// If not, why.
    pub reason: Option<Reason>,
}
