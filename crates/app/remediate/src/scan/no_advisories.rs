//! An index for reading a project only in order to install it.

use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_ports::VulnIndex;
use codegenie_types::{AdvisoryId, Ecosystem, PackageName, Result};
use jiff::Timestamp;

/// For reading a project only in order to install it.
pub(crate) struct NoAdvisories;

impl VulnIndex for NoAdvisories {
    fn by_id(&self, _: &AdvisoryId) -> Result<Vec<Advisory>> {
        Ok(Vec::new())
    }

    fn by_package(&self, _: Ecosystem, _: &PackageName) -> Result<Vec<Arc<Advisory>>> {
        Ok(Vec::new())
    }

    fn load(&self, _: Ecosystem, _: &[&PackageName]) -> Result<()> {
        Ok(())
    }

    fn staleness(&self, _: Ecosystem, _: Timestamp) -> Option<String> {
        None
    }
}
