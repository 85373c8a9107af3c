//! Writes one run. The order of writes is what makes every crash mendable: evidence, then the event that names it,
//! then the ledger line that is folded from that.

use std::fs::File;
use std::io::{self, Read};
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use codegenie_ledger::{Anchors, EVENTS, Event, LEDGER, Record, Request, Run, Stream, TransitionEvent};
use codegenie_ports::RunLog;
use codegenie_types::{Digest, Error, Escalation, Result, WorkflowId};
use flate2::Compression;
use flate2::read::{GzDecoder, GzEncoder};

use crate::chain::{Chain, append, entry};
use crate::store::{
    FORMAT, FORMAT_FILE, Lock, STAGING, Store, corrupted, damage, evidence_file, unreadable, unwritable,
};

pub(crate) struct Writer {
    store: Store,
    id: WorkflowId,
    /// An error once a write has failed.
    files: Mutex<Result<Files>>,
    _running: Lock,
    _project: Lock,
}

struct Files {
    run: Run,
    events: Chain,
    ledger: File,
    /// An error if it did not verify.
    spanning: Result<Chain>,
}

impl Writer {
    pub(crate) fn begin(store: Store, id: WorkflowId, request: Request) -> Result<Self> {
        let lock = store.lock()?;
        let dir = &store.dir;
        let staging = format!("runs/{STAGING}");
        if dir.exists(format!("runs/{id}")) {
            return Err(Error::new("run.exists", format!("there is a run {id} already"))
                .with_hint("resume it, or give a new id"));
        }
        mend_crashes(&store)?;
        let create = || {
            store.hide_from_git()?;
            _ = dir.remove_dir_all(&staging);
            dir.create_dir_all(format!("{staging}/evidence"))?;
            let first = entry(id, Event::RunRequested(request), Anchors::default()).link(Digest::ZERO).0;
            for (name, contents) in [(FORMAT_FILE, format!("{FORMAT}\n")), (EVENTS, first), (LEDGER, String::new())] {
                store.write_durably(&format!("{staging}/{name}"), contents.as_bytes())?;
            }
            dir.rename(&staging, dir, format!("runs/{id}"))
        };
        create().inspect_err(|_| _ = dir.remove_dir_all(&staging)).map_err(|error| unwritable(&store.path, &error))?;
        let spanning = store.spanning()?;
        let record = store.record(id, &Stream::default())?;
        let spanning = Chain::spanning(&store, &spanning);
        Self::open(store, lock, &record, spanning)
    }

    pub(crate) fn reopen(store: Store, id: WorkflowId) -> Result<(Self, Record)> {
        let (lock, spanning) = (store.lock()?, store.spanning()?);
        let mut record = store.record(id, &spanning)?;
        record.expect_known()?;
        store.check_files(&mut record);
        let mut spanning = Chain::spanning(&store, &spanning)?;
        if let Some(error) = record.broken().map(corrupted) {
            let event = Event::Escalated { reason: Escalation::AuditChainCorrupted, message: error.to_string() };
            _ = spanning.append(id, &event, Anchors::default());
            return Err(error);
        }
        let writer = Self::open(store, lock, &record, Ok(spanning))?;
        Ok((writer, record))
    }

    fn open(store: Store, project: Lock, record: &Record, spanning: Result<Chain>) -> Result<Self> {
        let id = record.id;
        let open = || {
            let running = Lock::wait_for(store.append_to(&format!("runs/{id}/{EVENTS}"))?)?;
            let (events, ledger) = open_mended(&store, record)?;
            Ok((running, Files { run: record.run.clone(), events, ledger, spanning }))
        };
        let (running, files) = open().map_err(|error| unwritable(&store.path, &error))?;
        Ok(Self { store, id, files: Mutex::new(Ok(files)), _running: running, _project: project })
    }

    /// Runs `write`, unless an earlier one has failed: what came after a gap could not be derived again.
    fn write<T>(&self, write: impl FnOnce(&mut Files) -> io::Result<Result<T>>) -> Result<T> {
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        write(files.as_mut().map_err(|error| error.clone())?).unwrap_or_else(|error| {
            let error = unwritable(&self.path(""), &error);
            *files = Err(error.clone());
            Err(error)
        })
    }

    fn within(&self, name: &str) -> String {
        format!("runs/{}/{name}", self.id)
    }

    fn stage(&self, contents: &[u8]) -> io::Result<()> {
        let staging = self.within(STAGING);
        self.store.write_durably(&staging, contents).inspect_err(|_| _ = self.store.dir.remove_file(&staging))
    }

    fn put_in_place(&self, name: &str) -> io::Result<()> {
        self.store.dir.rename(self.within(STAGING), &self.store.dir, self.within(name))
    }
}

/// Opens a run's events and ledger for appending, after finishing whichever write a crash cut short.
fn open_mended(store: &Store, record: &Record) -> io::Result<(Chain, File)> {
    let within = |name: &str| format!("runs/{}/{name}", record.id);
    let events = Chain::open(store, &within(EVENTS), &record.events)?;
    let ledger = store.append_to(&within(LEDGER))?;
    if record.damage.is_some() {
        let (whole, lost) = record.run.ledger.moves().split_at(record.ledger_lines);
        ledger.set_len(whole.iter().map(|it| it.line().len() as u64).sum())?;
        append(&ledger, &lost.iter().map(TransitionEvent::line).collect::<String>())?;
    }
    match store.staged(record) {
        Some(name) => store.dir.rename(within(STAGING), &store.dir, within(name))?,
        None => _ = store.dir.remove_file(within(STAGING)),
    }
    Ok((events, ledger))
}

/// Mends each run that a crash left torn, since its user may start a new one and never resume it.
fn mend_crashes(store: &Store) -> Result<()> {
    let spanning = store.spanning()?;
    for id in store.runs()?.into_iter().filter(|run| !store.ended_in_order(*run)) {
        let Ok(mut record) = store.record(id, &spanning) else { continue };
        store.check_files(&mut record);
        if !record.is_too_new && record.damage.as_ref().is_some_and(|damage| damage.torn) {
            let mend = || open_mended(store, &record)?.0.append(id, &Event::CrashMended, Anchors::default());
            mend().map_err(|error| unwritable(&store.path, &error))?;
        }
    }
    Ok(())
}

impl RunLog for Writer {
    fn emit(&self, event: &Event) -> Result<()> {
        self.write(|Files { run, events, ledger, spanning }| {
            if event.spans_runs() {
                let anchors = Anchors {
                    events_head: Some(events.head),
                    ledger_head: Some(run.ledger.head()),
                    spanning_head: None,
                };
                return match spanning {
                    Ok(chain) => events.file.sync_data().and_then(|()| chain.append(self.id, event, anchors)).map(Ok),
                    Err(broken) => Ok(Err(broken.clone())),
                };
            }
            if let Err(illegal) = run.apply(event) {
                return Ok(Err(illegal.into()));
            }
            let spanning_head = spanning.as_ref().ok().filter(|_| run.end.is_some()).map(|chain| chain.head);
            events.append(self.id, event, Anchors { spanning_head, ..Anchors::default() })?;
            if let (Event::Moved { .. }, Some(transition)) = (event, run.ledger.moves().last()) {
                append(ledger, &transition.line())?;
                ledger.sync_data()?;
            }
            Ok(Ok(()))
        })
    }

    fn path(&self, name: &str) -> PathBuf {
        self.store.path.join(self.within(name))
    }

    /// The event comes before the file takes the place of an earlier one, so that every file always has a hash on record.
    fn attach(&self, name: &str, contents: &[u8]) -> Result<()> {
        self.write(|_| self.stage(contents).map(Ok))?;
        self.emit(&Event::FileStored { name: name.to_owned(), digest: Digest::of_file(contents) })?;
        self.write(|_| self.put_in_place(name).map(Ok))
    }

    fn attachment(&self, name: &str) -> Result<Vec<u8>> {
        let digest = self.write(|files| Ok(Ok(files.run.files.get(name).copied())))?;
        let digest = digest.ok_or_else(|| damage(self.within(name), "was never written"));
        digest.and_then(|digest| self.store.checked(self.id, name, digest)).map_err(|damage| corrupted(&damage))
    }

    fn keep(&self, evidence: &[u8]) -> Result<Digest> {
        self.write(|_| {
            let mut packed = Vec::new();
            GzEncoder::new(evidence, Compression::fast()).read_to_end(&mut packed)?;
            let digest = Digest::of_file(&packed);
            self.stage(&packed).and_then(|()| self.put_in_place(&evidence_file(digest))).map(|()| Ok(digest))
        })
    }

    fn evidence(&self, run: WorkflowId, digest: Digest) -> Result<Vec<u8>> {
        let packed = self.store.checked(run, &evidence_file(digest), digest).map_err(|damage| corrupted(&damage))?;
        let mut evidence = Vec::new();
        GzDecoder::new(&*packed).read_to_end(&mut evidence).map_err(|error| unreadable(&self.store.path, &error))?;
        Ok(evidence)
    }
}
