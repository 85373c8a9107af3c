//! A Yarn project, as it was read.

use codegenie_types::Version;

use super::table::Table;
use crate::store::Sources;

pub(crate) struct Yarn {
    pub(super) sources: Sources,
    pub(super) table: Table,
    pub(super) vendored: Option<Version>,
}
