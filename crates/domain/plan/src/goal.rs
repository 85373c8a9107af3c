//! What one fix sets out to do.

use std::sync::Arc;

use codegenie_advisory::Advisory;

use crate::{NodeId, Pin};

/// One copy, and the advisories to clear it of.
#[derive(Debug, Clone)]
pub struct Goal {
    pub copy: NodeId,
    pub pin: Pin,
    pub advisories: Vec<Arc<Advisory>>,
}
