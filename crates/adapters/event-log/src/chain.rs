//! Appends to a chained stream.

use std::fs::File;
use std::io::{self, Write};

use codegenie_ledger::{Anchors, EVENTS, Entry, Event, Stream};
use codegenie_types::{Digest, Result, SCHEMA_VERSION, WorkflowId};
use jiff::Timestamp;

use crate::store::{Store, corrupted, unwritable};

pub(crate) struct Chain {
    pub file: File,
    pub head: Digest,
}

impl Chain {
    /// Drops a torn last line.
    pub(crate) fn open(store: &Store, name: &str, stream: &Stream) -> io::Result<Self> {
        let file = store.append_to(name)?;
        stream.damage.iter().try_for_each(|_| file.set_len(stream.length as u64))?;
        Ok(Self { file, head: stream.head() })
    }

    pub(crate) fn spanning(store: &Store, stream: &Stream) -> Result<Self> {
        match &stream.damage {
            Some(damage) if !damage.torn => Err(corrupted(damage)),
            _ => Self::open(store, EVENTS, stream).map_err(|error| unwritable(&store.path, &error)),
        }
    }

    pub(crate) fn append(&mut self, run: WorkflowId, event: &Event, anchors: Anchors) -> io::Result<()> {
        let (line, head) = entry(run, event.clone(), anchors).link(self.head);
        append(&self.file, &line)?;
        self.head = head;
        let is_checkpoint = matches!(
            event,
            Event::Moved { .. } | Event::Observed { .. } | Event::FileStored { .. } | Event::RunEnded { .. }
        );
        if is_checkpoint || event.spans_runs() { self.file.sync_data() } else { Ok(()) }
    }
}

pub(crate) fn entry(workflow_id: WorkflowId, event: Event, anchors: Anchors) -> Entry {
    Entry { event, schema_version: SCHEMA_VERSION, workflow_id, at: Timestamp::now(), anchors }
}

/// All of the line or, on a full disk, none.
pub(crate) fn append(mut file: &File, line: &str) -> io::Result<()> {
    let length = file.metadata()?.len();
    file.write_all(line.as_bytes()).inspect_err(|_| _ = file.set_len(length))
}
