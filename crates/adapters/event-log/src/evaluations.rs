//! The reports of benches, each of which has a line in the stream that spans runs.

use std::path::{Path, PathBuf};

use codegenie_ledger::{Anchors, EVENTS, Entry, Event, Stream};
use codegenie_types::{Damage, Digest, Result, WorkflowId};

use crate::chain::Chain;
use crate::store::{Lock, Store, damage, unwritable};

const REPORTS: &str = "eval/reports";
/// A report is called this until its line is written, so every report that has its name has a line too.
const STAGED: &str = "eval/.partial";

/// It holds the project's lock.
pub struct EvaluationLog {
    store: Store,
    folder: PathBuf,
    _project: Lock,
}

impl EvaluationLog {
    /// Puts in place a report that a crash left staged.
    pub fn open(project: &Path) -> Result<Self> {
        let store = Store::create(project)?;
        let (lock, spanning) = (store.lock()?, store.spanning()?);
        let prepare = || {
            store.hide_from_git()?;
            store.dir.create_dir_all(REPORTS)?;
            let staged =
                reports(&spanning).filter(|(file, digest)| !store.dir.exists(file) && has(&store, STAGED, *digest));
            staged.take(1).try_for_each(|(file, _)| store.dir.rename(STAGED, &store.dir, file))
        };
        prepare().map_err(|error| unwritable(&store.path, &error))?;
        Ok(Self { folder: store.path.join("eval"), store, _project: lock })
    }

    /// Where whatever else belongs to benches goes.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The tier that the class's latest report was evidence enough for.
    pub fn last_sufficient_for(&self, class: &str) -> Result<Option<String>> {
        let latest = self.store.spanning()?.entries.into_iter().rev().find_map(|entry| match entry.event {
            Event::Evaluated { task_class, sufficient_for, .. } if task_class == class => Some(sufficient_for),
            _ => None,
        });
        Ok(latest.flatten())
    }

    /// Returns the report's path, and the chain's head after it.
    pub fn append(
        &self,
        id: WorkflowId,
        class: &str,
        sufficient_for: Option<&str>,
        report: &str,
    ) -> Result<(PathBuf, String)> {
        let store = &self.store;
        let file = format!("{REPORTS}/{id}.json");
        let event = Event::Evaluated {
            task_class: class.to_owned(),
            report: Digest::of_file(report.as_bytes()),
            sufficient_for: sufficient_for.map(Into::into),
        };
        let mut chain = Chain::spanning(store, &store.spanning()?)?;
        store
            .write_durably(STAGED, report.as_bytes())
            .and_then(|()| chain.append(id, &event, Anchors::default()))
            .and_then(|()| store.dir.rename(STAGED, &store.dir, &file))
            .map_err(|error| unwritable(&store.path, &error))?;
        Ok((store.path.join(file), chain.head.to_string()))
    }
}

/// Each report's file and hash.
fn reports(spanning: &Stream) -> impl Iterator<Item = (String, Digest)> {
    spanning.entries.iter().filter_map(|Entry { event, workflow_id, .. }| match event {
        Event::Evaluated { report, .. } => Some((format!("{REPORTS}/{workflow_id}.json"), *report)),
        _ => None,
    })
}

fn has(store: &Store, file: &str, digest: Digest) -> bool {
    store.dir.read(file).is_ok_and(|contents| Digest::of_file(&contents) == digest)
}

/// How many reports there are, and what is wrong with them.
pub(crate) fn audit(store: &Store) -> Result<(usize, Vec<Damage>)> {
    // A line is written before its report gets its name, so the names are read first.
    let entries = store.dir.read_dir(REPORTS).into_iter().flatten().flatten();
    let names: Vec<_> = entries.filter_map(|entry| entry.file_name().into_string().ok()).collect();
    let spanning = store.spanning()?;
    let logged: Vec<_> = reports(&spanning).collect();

    let is_intact = |(file, digest): &&(String, Digest)| {
        (!store.dir.exists(file) && has(store, STAGED, *digest)) || has(store, file, *digest)
    };
    let altered = logged.iter().filter(|it| !is_intact(it));
    let altered = altered.map(|(file, _)| damage(file.clone(), "is missing, or does not have the hash on record"));
    let files = names.iter().filter(|it| it.strip_suffix(".json").is_some_and(|id| id.parse::<WorkflowId>().is_ok()));
    let unlogged = files.map(|name| format!("{REPORTS}/{name}")).filter(|file| !logged.iter().any(|it| it.0 == *file));
    let unlogged = unlogged.map(|file| damage(file, &format!("has no line in {EVENTS}")));
    Ok((logged.len(), altered.chain(unlogged).collect()))
}
