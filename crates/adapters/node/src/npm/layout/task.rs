//! What a layout starts from, and why it may be given up.

use std::collections::BTreeMap;

use codegenie_plan::{Edits, Graph};
use serde_json::Value;

use super::package::Arrival;
use crate::addresses::Addresses;
use crate::npm::sources::Sources;

/// A shape that is left to npm, in words.
#[derive(Debug)]
pub(in crate::npm) struct Unmodelled(pub String);

pub(in crate::npm) struct Layout<'a> {
    /// The edited manifests, and the lockfile from before.
    pub sources: &'a Sources,
    pub old_manifests: &'a BTreeMap<String, Value>,
    /// From before.
    pub graph: &'a Graph,
    pub edits: &'a Edits,
    pub arrivals: &'a [Arrival],
    pub addresses: &'a Addresses,
}
