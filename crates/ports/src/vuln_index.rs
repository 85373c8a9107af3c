use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_types::{AdvisoryId, PackageName, Result};
use jiff::Timestamp;

/// The known advisories.
///
/// An index that exists is never empty, so an empty answer means that there is no such advisory. A damaged one
/// fails with `escalate.vuln_index_corrupted`.
pub trait VulnIndex: Send + Sync {
    /// The records that have this id or alias, withdrawn ones included.
    fn by_id(&self, id: &AdvisoryId) -> Result<Vec<Advisory>>;

    /// The records that name this package and are not withdrawn.
    fn by_package(&self, package: &PackageName) -> Result<Vec<Arc<Advisory>>>;

    /// Readies many packages for [`by_package`](Self::by_package) at once, which is far quicker than one at a time.
    fn load(&self, packages: &[&PackageName]) -> Result<()>;

    /// From now on, answers with what any refresh since it was opened has brought.
    fn catch_up(&self) -> Result<()>;

    /// A warning if the index is too old to be trusted to know what is vulnerable `now`.
    fn staleness(&self, now: Timestamp) -> Option<String>;
}
