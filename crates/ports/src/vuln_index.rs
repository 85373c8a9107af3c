use std::sync::Arc;

use async_trait::async_trait;
use codegenie_advisory::Advisory;
use codegenie_types::{AdvisoryId, Ecosystem, PackageName, Result};
use jiff::Timestamp;

/// The known advisories.
///
/// An ecosystem's index is never empty, so an empty answer means that there is no such advisory. One that is absent
/// fails with `vuln_index.absent`, and one that is damaged with `escalate.vuln_index_corrupted`.
#[async_trait]
pub trait VulnIndex: Send + Sync {
    /// Gets the ecosystem's index if there is none, and if it may. Any failure is the answer to the next question.
    async fn fetch(&self, _: Ecosystem) {}

    /// The records of any ecosystem that have this id or alias, withdrawn ones included.
    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>>;

    /// One record for each flaw in this package that is not withdrawn.
    fn by_package(&self, ecosystem: Ecosystem, package: &PackageName) -> Result<Vec<Arc<Advisory>>>;

    /// Readies many packages for [`by_package`](Self::by_package) at once, which is far quicker than one at a time.
    fn load(&self, ecosystem: Ecosystem, packages: &[&PackageName]) -> Result<()>;

    /// From now on, answers with what any refresh since it was opened has brought.
    fn catch_up(&self) {}

    /// A warning if the index is too old to be trusted to know what is vulnerable `now`.
    fn staleness(&self, ecosystem: Ecosystem, now: Timestamp) -> Option<String>;
}
