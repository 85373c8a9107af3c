//! What a check is asked to try.

use std::collections::BTreeMap;

use codegenie_ledger::Tree;
use codegenie_plan::Pin;
use codegenie_types::SignalKind;

use super::result::{CheckRun, Installed};
use crate::candidate::transform::Transform;

pub(crate) struct CheckRequest<'a> {
    pub tree: Tree,
    pub transform: &'a Transform,
    /// The keys of some lock entries.
    pub watched: &'a [String],
    /// Lock entries to import, unless the tests load them.
    pub imported: &'a BTreeMap<String, Pin>,
    pub is_worth_testing: &'a (dyn Fn(&Installed) -> bool + Sync),
}

impl<'a> CheckRequest<'a> {
    pub(crate) fn of(
        tree: Tree,
        transform: &'a Transform,
        is_worth_testing: &'a (dyn Fn(&Installed) -> bool + Sync),
    ) -> Self {
        static NONE: BTreeMap<String, Pin> = BTreeMap::new();
        Self { tree, transform, watched: &[], imported: &NONE, is_worth_testing }
    }

    /// Whether `check` went as far as this asks.
    pub(super) fn is_answered_by(&self, check: &CheckRun) -> bool {
        let went_on = check.signals.iter().any(|signal| signal.kind != SignalKind::Install);
        check.installed.as_ref().is_none_or(|installed| (self.is_worth_testing)(installed) == went_on)
    }
}
