//! Downloads the locked packages while a project's first run is still planning.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_plan::Pin;
use codegenie_types::PackageName;
use tokio_util::task::AbortOnDropHandle;

use super::lockfile;
use super::sources::Sources;
use crate::jailed::Runner;
use crate::registry::{Registries, is_for_this_machine};

/// Fewer are planned before their downloads have begun.
const FEWEST_PACKAGES: usize = 100;

pub(super) struct HeadStart(Mutex<State>);

enum State {
    Waiting(Vec<Pin>),
    Running { _task: AbortOnDropHandle<()> },
    Over,
}

impl HeadStart {
    pub(super) fn new(runner: &Runner, sources: &Sources) -> Self {
        // Once npm has a cache for the project, it asks for little.
        if runner.cache.exists() {
            return Self(State::Over.into());
        }
        let entries = lockfile::entries(&sources.lock.value);
        let downloaded = entries.iter().filter(|(_, entry)| !lockfile::is_bundled(entry) && is_for_this_machine(entry));
        let mut pins: Vec<_> = downloaded.filter_map(|(key, entry)| lockfile::pin(key, entry)).collect();
        pins.sort();
        pins.dedup();
        Self(Mutex::new(if pins.len() < FEWEST_PACKAGES { State::Over } else { State::Waiting(pins) }))
    }

    pub(super) fn begin(&self, registries: &Arc<Registries>, leaving: &BTreeSet<PackageName>) {
        let mut state = self.state();
        if let State::Waiting(pins) = &mut *state {
            pins.retain(|pin| !leaving.contains(&pin.name));
            let (pins, registries) = (std::mem::take(pins), registries.clone());
            let task = tokio::spawn(async move { registries.fetch_ahead(pins).await });
            *state = State::Running { _task: AbortOnDropHandle::new(task) };
        }
    }

    pub(super) fn end(&self) {
        *self.state() = State::Over;
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
