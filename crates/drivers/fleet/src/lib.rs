//! Scans a list of repositories, and then fixes those that are affected.
//!
//! Internal to codegenie. Use `codegenie fleet` instead.

mod entry;
mod folder;
mod html;
mod job;
mod json;
mod local;
mod results;
mod source;
mod steps;
#[cfg(feature = "temporal")]
pub mod temporal;

use std::fmt::Display;
use std::path::Path;
use std::sync::Arc;

use codegenie::{Config, Error};
use futures::{StreamExt, TryStreamExt};

pub use crate::entry::{Entry, Status};
pub use crate::folder::Folder;
pub use crate::job::Job;
use crate::job::Task;
pub use crate::results::{Results, Totals};
use crate::source::Location;
use crate::steps::{Ran, Scanned};

type Result<T, E = Error> = std::result::Result<T, E>;

pub enum Progress<'a> {
    /// Something that is worth a line in a log.
    Step(&'a str),
    /// What is going on at this moment.
    Activity(&'a str),
}

pub type Observer = Arc<dyn Fn(Progress) + Send + Sync>;

/// Where the work is done.
trait Backend {
    /// How many repositories to ask about at once.
    fn width(&self) -> usize;

    async fn scan(&self, number: usize, location: &Location) -> Result<Scanned>;

    /// Any branch is then in [`Folder::checkout`].
    async fn fix(&self, number: usize, task: &Task) -> Result<Ran>;
}

pub struct Fleet {
    pub job: Job,
    pub config: Config,
    pub folder: Folder,
    pub results: Results,
    pub push: bool,
    pub observer: Observer,
}

impl Fleet {
    async fn run(&self, backend: &impl Backend) -> Result<Totals> {
        let results = &self.results;
        let scan = async |number| {
            let source = results.source(number)?;
            let scanned = backend.scan(number, &source.location).await;
            Ok(Entry::new(source.name, scanned))
        };
        let totals = self.phase("Scanned", results.len()?, 0..results.len()?, backend.width(), scan).await?;
        if self.job.scan_only {
            return self.folder.publish(self, true).map(|()| totals);
        }
        self.folder.publish(self, false)?;
        (self.observer)(Progress::Step(&format!("{} of {} are affected", totals.affected, totals.repositories)));

        let fix = async |number| {
            let (location, mut entry) = (results.source(number)?.location, results.entry(number)?);
            if let Some(task) = entry.scanned.as_ref().and_then(|scanned| self.job.task(&location, scanned)) {
                let (ran, push) = match self.folder.pushed(&task) {
                    Some(earlier) => (Ok(earlier), true),
                    None => (backend.fix(number, &task).await, self.push),
                };
                self.folder.deliver(&task, ran, push.then_some(&self.config), &mut entry).await;
            }
            Ok(entry)
        };
        let totals = self.phase("Finished", totals.affected, results.affected()?, backend.width(), fix).await?;
        self.folder.publish(self, true).map(|()| totals)
    }

    /// An error here is the fleet's own. A repository's is in its entry.
    async fn phase(
        &self,
        verb: &str,
        count: usize,
        numbers: impl IntoIterator<Item = usize>,
        width: usize,
        work: impl AsyncFn(usize) -> Result<Entry>,
    ) -> Result<Totals> {
        let entries = futures::stream::iter(numbers).map(async |number| Ok::<_, Error>((number, work(number).await?)));
        let (mut entries, mut done) = (entries.buffer_unordered(width), 0);
        while let Some((number, entry)) = entries.try_next().await? {
            done += 1;
            (self.observer)(Progress::Step(&format!("{verb} [{done}/{count}] {}: {}", entry.name, entry.status)));
            self.results.put(number, &entry)?;
        }
        self.results.totals()
    }
}

fn unwritable(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::caused("state.unwritable", format!("could not write to {}", path.display()), &error)
}

fn bug(error: impl Display) -> Error {
    Error::new("orchestrator.uncaught_exception", format!("codegenie has a bug: {error}"))
}
