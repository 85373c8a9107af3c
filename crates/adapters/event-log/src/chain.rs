//! The stream that spans runs. Each line is a record with one more key, `head`: the chain's head after that record.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::Path;

use codegenie_types::{Digest, Escalation, Result};
use serde_json::Value;

pub(crate) struct Chain {
    file: File,
    head: Digest,
}

impl Chain {
    /// Verifies the stream. A last line without its newline is a write that was cut short, and is dropped.
    pub(crate) fn open(file: File, path: &Path) -> io::Result<Result<Self>> {
        let (mut reader, mut line) = (BufReader::new(&file), Vec::new());
        let (mut head, mut length) = (Digest::ZERO, 0);
        for number in 1.. {
            line.clear();
            reader.read_until(b'\n', &mut line)?;
            if !line.ends_with(b"\n") {
                break;
            }
            let Some(next) = verify(head, &line) else {
                return Ok(Err(Escalation::AuditChainCorrupted
                    .error(format!("line {number} of {} does not match the chain", path.display()))
                    .with_hint("the record of earlier runs was altered; keep it as evidence, and move it away to start a new one")));
            };
            (head, length) = (next, length + line.len() as u64);
        }
        file.set_len(length)?;
        Ok(Ok(Self { file, head }))
    }

    pub(crate) fn append(&mut self, record: Value) -> io::Result<()> {
        let (head, line) = link(self.head, record);
        self.file.write_all(line.as_bytes())?;
        self.head = head;
        Ok(())
    }
}

fn link(previous: Digest, mut record: Value) -> (Digest, String) {
    let head = previous.chain(record.clone());
    record["head"] = head.to_string().into();
    (head, format!("{record}\n"))
}

/// The head after `line`, if it is byte for byte what [`link`] would have written.
fn verify(previous: Digest, line: &[u8]) -> Option<Digest> {
    let mut record: serde_json::Map<_, _> = serde_json::from_slice(line).ok()?;
    record.shift_remove("head")?;
    let (head, expected) = link(previous, record.into());
    (expected.as_bytes() == line).then_some(head)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn open(path: &Path) -> Result<Chain> {
        Chain::open(File::options().read(true).append(true).create(true).open(path).unwrap(), path).unwrap()
    }

    fn two_records(path: &Path) -> Vec<u8> {
        for event in ["WorkflowStarted", "WorkflowCompleted"] {
            open(path).unwrap().append(json!({"event": event})).unwrap();
        }
        std::fs::read(path).unwrap()
    }

    #[test]
    fn any_changed_byte_before_the_last_newline_is_caught() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let good = two_records(file.path());
        for at in 0..good.len() - 1 {
            let mut bad = good.clone();
            bad[at] ^= 0x20;
            std::fs::write(file.path(), bad).unwrap();
            assert_eq!(open(file.path()).err().unwrap().id(), "escalate.audit_chain_corrupted", "byte {at}");
        }
    }

    #[test]
    fn a_torn_last_line_is_dropped() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let good = two_records(file.path());
        std::fs::write(file.path(), [&good[..], b"{\"event\":\"Work"].concat()).unwrap();
        assert!(open(file.path()).is_ok());
        assert_eq!(std::fs::read(file.path()).unwrap(), good);
    }
}
