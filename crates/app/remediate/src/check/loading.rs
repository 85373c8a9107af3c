//! Whether the changed runtime packages that the tests never load can still be imported.

use std::collections::BTreeMap;

use codegenie_ledger::Tree;
use codegenie_plan::Pin;
use codegenie_types::{FailureReason, Result, Signal, SignalKind, text};

use super::checker::Checker;
use super::request::CheckRequest;
use crate::candidate::transform::Transform;

/// Of the lock entries with these keys, those that the project needs at run time and had another version of.
pub(super) fn importable(transform: &Transform, keys: &[String]) -> BTreeMap<String, Pin> {
    let graph = transform.graph();
    if graph.ecosystem.is_compiled() {
        return BTreeMap::new();
    }
    let entry = |key: &String| {
        let pin = graph[graph.find(key).filter(|id| !graph.is_dev(*id))?].pin()?;
        earlier(transform, key, pin).map(|_| (key.clone(), pin.clone()))
    };
    keys.iter().filter_map(entry).collect()
}

/// The lock entry that this one took the place of: the one with its key, or else the nearest version below.
fn earlier(transform: &Transform, key: &str, pin: &Pin) -> Option<(String, Pin)> {
    let graph = &transform.base().found.project.graph;
    let copies = graph.copies(&pin.name).iter().filter_map(|id| Some((&graph[*id].key, graph[*id].pin()?)));
    let (key, old) = copies.max_by_key(|(own, old)| (*own == key, *old < pin, *old))?;
    Some((key.clone(), old.clone()))
}

impl Checker {
    /// `imports` has the error, or none, of each of the `entries` that was imported. One that throws counts only if it
    /// loaded before, which is then tried. `None` if there is nothing to say.
    pub(super) async fn load_signal(
        &self,
        transform: &Transform,
        entries: &BTreeMap<String, Pin>,
        imports: &BTreeMap<String, Option<String>>,
    ) -> Result<Option<Signal>> {
        let thrown = imports.iter().filter_map(|(key, error)| {
            let pin = entries.get(key)?;
            Some((pin, error.as_ref()?, earlier(transform, key, pin)?))
        });
        let thrown: Vec<_> = thrown.collect();
        let mut unknown: BTreeMap<_, _> = thrown.iter().map(|(.., before)| before.clone()).collect();
        unknown.retain(|key, _| !self.loaded_before().contains_key(key));
        if !unknown.is_empty() {
            let unchanged = &transform.undone();
            let request =
                CheckRequest { imported: &unknown, ..CheckRequest::of(Tree::Baseline, unchanged, &|_| false) };
            let before = self.run(request).await?.imports;
            self.loaded_before().extend(unknown.into_keys().map(|key| (key.clone(), before.get(&key) == Some(&None))));
        }
        if let Some((pin, error, (_, old))) = thrown.iter().find(|(.., (key, _))| self.loaded_before()[key]) {
            let error = text::one_line(&text::last_lines(error, 1));
            let detail = format!("{pin} throws when it is imported, and {old} did not: {error}");
            return Ok(Some(Signal::fail(SignalKind::Load, FailureReason::CommandFailed, detail)));
        }
        let count = imports.values().filter(|error| error.is_none()).count();
        let counted = text::counted(count, "changed package", "changed packages");
        Ok((count > 0).then(|| Signal::pass(SignalKind::Load, format!("{counted} could be imported"))))
    }
}
