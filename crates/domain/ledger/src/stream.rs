//! A chained stream of events. Each line is an [`Entry`] with one more key, `head`: the chain's head after it.

use codegenie_types::{Damage, Digest, WorkflowId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::Event;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Entry {
    #[serde(flatten)]
    pub event: Event,
    pub schema_version: u32,
    pub workflow_id: WorkflowId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub anchors: Anchors,
}

/// The heads that other chains had when an entry was written. A chain that no longer has its head was cut.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Anchors {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub events_head: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ledger_head: Option<Digest>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spanning_head: Option<Digest>,
}

impl Entry {
    /// Its line after the head `previous`, and the head after that.
    pub fn link(&self, previous: Digest) -> (String, Digest) {
        link(previous, json!(self))
    }
}

fn link(previous: Digest, mut entry: Value) -> (String, Digest) {
    let head = previous.chain(entry.clone());
    entry["head"] = head.to_string().into();
    (format!("{entry}\n"), head)
}

/// A stream, as far as it verifies.
#[derive(Debug, Clone, Default)]
pub struct Stream {
    pub entries: Vec<Entry>,
    heads: Vec<Digest>,
    /// How many bytes those entries take.
    pub length: usize,
    /// The line after them, if there is one.
    pub damage: Option<Damage>,
}

impl Stream {
    pub fn read(file: &str, bytes: &[u8]) -> Self {
        let mut stream = Self::default();
        for (number, line) in (1..).zip(bytes.split_inclusive(|byte| *byte == b'\n')) {
            let Some((entry, head)) = verify(stream.head(), line) else {
                stream.damage = Some(bad_line(file, number, line, "does not match the chain"));
                break;
            };
            stream.entries.push(entry);
            stream.heads.push(head);
            stream.length += line.len();
        }
        stream
    }

    pub fn head(&self) -> Digest {
        self.heads.last().copied().unwrap_or(Digest::ZERO)
    }

    /// Whether `head` was ever the head.
    pub fn passed_through(&self, head: Digest) -> bool {
        head == Digest::ZERO || self.heads.contains(&head)
    }
}

/// The entry and the head after it, if `line` is byte for byte what [`link`] would have written.
fn verify(previous: Digest, line: &[u8]) -> Option<(Entry, Digest)> {
    let mut fields: Map<_, _> = serde_json::from_slice(line).ok()?;
    fields.shift_remove("head")?;
    let entry = Entry::deserialize(&fields).ok().or_else(|| of_later_release(&fields))?;
    let (expected, head) = link(previous, fields.into());
    (expected.as_bytes() == line).then_some((entry, head))
}

/// All but the event, which has a name or a value that this release does not know.
fn of_later_release(fields: &Map<String, Value>) -> Option<Entry> {
    Some(Entry {
        event: Event::Unknown,
        schema_version: u32::deserialize(fields.get("schema_version")?).ok()?,
        workflow_id: WorkflowId::deserialize(fields.get("workflow_id")?).ok()?,
        at: Timestamp::deserialize(fields.get("at")?).ok()?,
        anchors: Anchors::deserialize(fields).ok()?,
    })
}

pub(crate) fn bad_line(file: &str, number: usize, line: &[u8], otherwise: &str) -> Damage {
    let detail = match line {
        _ if !line.ends_with(b"\n") => return torn_line(file, number),
        [0xef, 0xbb, 0xbf, ..] => "has gained a byte order mark, as if an editor had saved it",
        [.., b'\r', b'\n'] => "has gained a carriage return, as if an editor had saved it",
        _ => otherwise,
    };
    Damage::new(file.to_owned(), Some(number), detail.to_owned(), false)
}

/// A write that was cut short, perhaps before its first byte.
pub(crate) fn torn_line(file: &str, number: usize) -> Damage {
    Damage::new(file.to_owned(), Some(number), "is cut short".to_owned(), true)
}
