use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use codegenie_advisory::OsvRecord;
use codegenie_http::Network;
use codegenie_types::{Ecosystem, Error, Result};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

use crate::download::Export;
use crate::index::SqliteIndex;
use crate::progress::{Progress, RefreshSummary, Skips};
use crate::source::Records;
use crate::writer::{Writer, unwritable};
use crate::{IndexStatus, Source};

/// What the name of a new index begins with, until it is whole.
const UNFINISHED: &str = ".refresh-";

/// Brings the indexes up to date that a source has records for, each whole or not at all.
#[derive(Clone)]
pub struct Refresh {
    pub folder: PathBuf,
    pub source: Source,
    /// Those whose index it may write.
    pub ecosystems: Vec<Ecosystem>,
    /// Read everything even where the changes would do, and take it even if most of the index is lost.
    pub full: bool,
    pub network: Network,
    pub progress: Arc<dyn Fn(Progress) + Send + Sync>,
}

/// An index that is being built.
struct Draft {
    file: NamedTempFile,
    writer: Writer,
    /// Whether a record is about this ecosystem alone.
    has_own_record: bool,
    /// Whether a record is about others alone.
    lacks_a_record: bool,
}

impl Refresh {
    /// For one ecosystem, from where the source has that.
    #[must_use]
    pub fn only(&self, ecosystem: Ecosystem) -> Self {
        Self { source: self.source.for_ecosystem(ecosystem), ecosystems: vec![ecosystem], ..self.clone() }
    }

    pub async fn run(self) -> Result<RefreshSummary> {
        std::fs::create_dir_all(&self.folder).map_err(unwritable)?;
        let _turn = take_turn(&self.folder).await.map_err(unwritable)?;
        let unreadable = |error| self.source.unreadable(&error);
        let records = match &self.source {
            Source::Path(path) => Records::at(path),
            Source::Url(url) => {
                let export = Export::at(url, &self.network, &*self.progress).map_err(unreadable)?;
                if let Some((ecosystem, known)) = self.built_from_the_source().filter(|_| !self.full)
                    && let Some(dates) = known.dates()
                    && let Some(ids) = export.changed(dates).await
                {
                    return self.update(ecosystem, known.status(), export.records(ids).await.map_err(unreadable)?);
                }
                export.archive(&self.folder).await.and_then(Records::zip)
            }
        };
        let records = records.map_err(unreadable)?;
        let abandoned = CancellationToken::new();
        let _guard = abandoned.clone().drop_guard();
        tokio::task::spawn_blocking(move || self.rebuild(records, &abandoned)).await.map_err(unwritable)?
    }

    /// The index that came from this source, if exactly one did.
    fn built_from_the_source(&self) -> Option<(Ecosystem, SqliteIndex)> {
        let all = self.ecosystems.iter().filter_map(|it| Some((*it, SqliteIndex::open(&self.folder, *it).ok()?)));
        let mut own = all.filter(|(_, index)| index.status().source == self.source.to_string());
        own.next().filter(|_| own.next().is_none())
    }

    fn update(
        &self,
        ecosystem: Ecosystem,
        known: &IndexStatus,
        records: Vec<(String, String)>,
    ) -> Result<RefreshSummary> {
        let mut writer = Writer::update(&SqliteIndex::file(&self.folder, ecosystem), ecosystem, known)?;
        let mut skips = Skips::default();
        for (name, text) in records {
            if let Some(record) = parse(&name, Ok(text), &mut skips) {
                writer.add(&name, &record, &mut skips)?;
            }
        }
        let imported = writer.imported;
        let status = writer.commit(self.source.to_string())?;
        self.summary(status.as_slice(), imported, skips, true)
    }

    /// Builds new files beside the old ones and then renames them, so that readers never wait and never see half.
    fn rebuild(&self, mut records: Records, abandoned: &CancellationToken) -> Result<RefreshSummary> {
        let mut drafts = self.ecosystems.iter().map(|it| Draft::new(&self.folder, *it)).collect::<Result<Vec<_>>>()?;
        let mut skips = Skips::default();
        let total = records.len();
        for index in 0..total {
            if abandoned.is_cancelled() {
                return Err(unwritable(std::io::Error::from(std::io::ErrorKind::Interrupted)));
            }
            if let Some((name, text)) = records.get(index).map_err(|error| self.source.unreadable(&error))?
                && let Some(record) = parse(&name, text, &mut skips)
            {
                drafts.iter_mut().try_for_each(|draft| draft.offer(&name, &record, &mut skips))?;
            }
            (self.progress)(Progress::Importing { done: index as u64 + 1, total: total as u64 });
        }

        let (mut statuses, mut files, mut imported) = (Vec::new(), Vec::new(), 0);
        for Draft { file, writer, .. } in drafts.into_iter().filter(Draft::is_what_the_source_is_for) {
            let (ecosystem, count) = (writer.ecosystem, writer.imported);
            let Some(status) = writer.commit(self.source.to_string())? else { continue };
            if !self.full {
                self.refuse_to_lose_most(ecosystem, file.path())?;
            }
            imported += count;
            statuses.push(status);
            files.push((file, SqliteIndex::file(&self.folder, ecosystem)));
        }
        for (file, index) in files {
            file.as_file().sync_all().map_err(unwritable)?;
            // The journal of an update that was killed belongs to the old file, and would corrupt the new one.
            _ = std::fs::remove_file(index.with_extension("sqlite-journal"));
            file.persist(index).map_err(unwritable)?;
        }
        self.summary(&statuses, imported, skips, false)
    }

    fn summary(
        &self,
        written: &[IndexStatus],
        imported: u64,
        skips: Skips,
        incremental: bool,
    ) -> Result<RefreshSummary> {
        let Skips { count: skipped, examples: skipped_examples } = skips;
        if written.is_empty() {
            let wanted = self.ecosystems.iter().map(|it| it.as_str()).collect::<Vec<_>>().join(" or ");
            let why = skipped_examples.first().map_or_else(String::new, |skip| format!(" ({skipped} skipped; {skip})"));
            let message =
                format!("{} has no usable {wanted} advisory{why}, so the index was left as it was", self.source);
            return Err(Error::new("vuln_index.empty_source", message));
        }
        Ok(RefreshSummary {
            status: IndexStatus::sum(written.iter()),
            imported,
            skipped,
            skipped_examples,
            incremental,
        })
    }

    /// A wrong folder, or half of an export, would make every project look clean.
    fn refuse_to_lose_most(&self, ecosystem: Ecosystem, new: &Path) -> Result<()> {
        let ids =
            |path: &Path| SqliteIndex::at(path, ecosystem).ok().and_then(|it| it.usable_ids()).unwrap_or_default();
        let had = ids(&SqliteIndex::file(&self.folder, ecosystem));
        let lost = had.difference(&ids(new)).count();
        if lost <= had.len() / 2 {
            return Ok(());
        }
        let message = format!(
            "{} lacks {lost} of the {} records in the index for {ecosystem}, which was left as it was",
            self.source,
            had.len()
        );
        Err(Error::new("vuln_index.would_shrink", message)
            .with_hint("a refresh replaces an ecosystem's whole index; if that is what you want, add --full"))
    }
}

impl Draft {
    fn new(folder: &Path, ecosystem: Ecosystem) -> Result<Self> {
        let file = NamedTempFile::with_prefix_in(UNFINISHED, folder).map_err(unwritable)?;
        Ok(Self { writer: Writer::create(file.path(), ecosystem)?, file, has_own_record: false, lacks_a_record: false })
    }

    /// Takes the record unless it is about other ecosystems alone.
    fn offer(&mut self, name: &str, record: &OsvRecord, skips: &mut Skips) -> Result<()> {
        let named = record.ecosystems();
        if !named.is_empty() && !named.contains(&Some(self.writer.ecosystem)) {
            self.lacks_a_record = true;
            return Ok(());
        }
        self.has_own_record |= named.len() == 1;
        self.writer.add(name, record, skips)
    }

    /// One ecosystem's export has a few records that name another's packages too. An index of only those would make
    /// nearly every project look clean.
    fn is_what_the_source_is_for(&self) -> bool {
        self.has_own_record || !self.lacks_a_record
    }
}

fn parse(name: &str, text: std::io::Result<String>, skips: &mut Skips) -> Option<OsvRecord> {
    let text = text.inspect_err(|error| skips.add(name, error)).ok()?;
    OsvRecord::parse(&text).inspect_err(|bad| skips.add(name, bad)).ok()
}

/// Waits for any other refresh in the folder to end, and then removes what a killed one left.
async fn take_turn(folder: &Path) -> std::io::Result<File> {
    let lock = File::open(folder)?;
    while matches!(lock.try_lock(), Err(std::fs::TryLockError::WouldBlock)) {
        tokio::time::sleep(std::time::Duration::from_millis(100)).await;
    }
    for entry in folder.read_dir()?.flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(UNFINISHED.as_bytes()) {
            _ = std::fs::remove_file(entry.path());
        }
    }
    Ok(lock)
}
