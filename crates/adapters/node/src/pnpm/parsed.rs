//! A pnpm project, as it was read.

use std::collections::HashMap;

use serde_json::Value;

use super::lockfile::Document;
use crate::store::Sources;

pub(crate) struct Pnpm {
    pub(super) sources: Sources,
    pub(super) lock: Document,
    pub(super) local_manifests: HashMap<String, Value>,
    /// Whether a pnpmfile may change any manifest before pnpm goes by it.
    pub(super) has_hook: bool,
}
