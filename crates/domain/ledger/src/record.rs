//! Checks a run's two files against each other, and against the heads that are kept elsewhere.

use codegenie_types::{Damage, Digest, Error, WorkflowId};

use crate::stream::{bad_line, torn_line};
use crate::{Entry, Event, Run, Stream, TransitionEvent};

pub const EVENTS: &str = "events.jsonl";
pub const LEDGER: &str = "ledger.jsonl";

/// A stored run, as far as it verifies.
#[derive(Debug, Clone)]
pub struct Record {
    pub id: WorkflowId,
    pub events: Stream,
    pub run: Run,
    /// How many lines of the ledger are whole and right.
    pub ledger_lines: usize,
    /// The first line that is broken or, if none is, the first that is torn.
    pub damage: Option<Damage>,
    /// A later codegenie wrote it, so nothing more than its chain of events can be checked.
    pub is_too_new: bool,
}

impl Record {
    pub fn read(id: WorkflowId, events: &[u8], ledger: &[u8], spanning: &Stream) -> Self {
        let events = Stream::read(&format!("runs/{id}/{EVENTS}"), events);
        let mut record = Self {
            id,
            damage: events.damage.clone(),
            is_too_new: events.entries.iter().any(|entry| entry.event == Event::Unknown),
            events,
            run: Run::new(id),
            ledger_lines: 0,
        };
        if !record.is_too_new {
            for damage in [record.fold(), record.compare(ledger)] {
                record.note(damage);
            }
        }
        for anchors in spanning.entries.iter().filter(|entry| entry.workflow_id == id).map(|entry| entry.anchors) {
            if anchors.events_head.is_some_and(|head| !record.events.passed_through(head)) {
                record.note(Some(record.cut(EVENTS, record.events.entries.len(), "the stream that spans runs")));
            }
            if let Some(head) = anchors.ledger_head.filter(|_| !record.is_too_new) {
                record.expect_head(head, "the stream that spans runs");
            }
        }
        // A run's last event comes after its last anchor. A replay cannot be resumed, so nothing could mend its own.
        let has_ended = |it: &Entry| {
            matches!(it.event, Event::WorkflowCompleted { .. }) && it.anchors.events_head == Some(record.events.head())
        };
        if !record.is_too_new && record.run.replay_of().is_none() && spanning.entries.iter().any(has_ended) {
            record.note(Some(torn_line(&format!("runs/{id}/{EVENTS}"), record.events.entries.len() + 1)));
        }
        record
    }

    /// A run in a later format, of which nothing can be read.
    pub fn of_later_format(id: WorkflowId) -> Self {
        Self { id, events: Stream::default(), run: Run::new(id), ledger_lines: 0, damage: None, is_too_new: true }
    }

    /// Fails if it is too new to be understood, unless it is damaged too.
    pub fn expect_known(&self) -> Result<(), Error> {
        let error = || Error::new("run.too_new", format!("a later codegenie wrote the run {}", self.id));
        if self.is_too_new && self.broken().is_none() { Err(error().with_hint("upgrade codegenie")) } else { Ok(()) }
    }

    /// Notes as damage that the ledger never had a head that `witness` gives for it.
    pub fn expect_head(&mut self, head: Digest, witness: &str) {
        if !self.run.ledger.passed_through(head) {
            self.note(Some(self.cut(LEDGER, self.ledger_lines, witness)));
        }
    }

    /// The damage, unless resuming would mend it.
    pub fn broken(&self) -> Option<&Damage> {
        self.damage.as_ref().filter(|damage| !damage.torn)
    }

    pub fn note(&mut self, damage: Option<Damage>) {
        if self.damage.is_none() || (self.broken().is_none() && damage.as_ref().is_some_and(|it| !it.torn)) {
            self.damage = damage;
        }
    }

    fn fold(&mut self) -> Option<Damage> {
        for (number, entry) in (1..).zip(&self.events.entries) {
            let refusal = match self.run.apply(&entry.event) {
                _ if entry.workflow_id != self.id => "belongs to another run".to_owned(),
                Err(illegal) => format!("is not a legal step: {illegal}"),
                Ok(()) => continue,
            };
            return Some(self.at(EVENTS, number, refusal));
        }
        self.run.request.is_none().then(|| self.at(EVENTS, 1, "is missing".to_owned()))
    }

    /// The ledger must be the fold of the events. It is written second, so a crash may cost it the last move.
    fn compare(&mut self, ledger: &[u8]) -> Option<Damage> {
        let file = format!("runs/{}/{LEDGER}", self.id);
        let moves = self.run.ledger.moves();
        let mut lines = ledger.split_inclusive(|byte| *byte == b'\n').peekable();
        self.ledger_lines = moves.iter().map_while(|it| lines.next_if_eq(&it.line().as_bytes())).count();
        let number = self.ledger_lines + 1;
        let missing = moves.len() - self.ledger_lines;
        let just_moved = matches!(self.events.entries.last(), Some(Entry { event: Event::Moved { .. }, .. }));
        match (lines.next(), missing) {
            (None, 0) => None,
            (Some(line), _) if line.ends_with(b"\n") => {
                let why = serde_json::from_slice::<TransitionEvent>(line).map_or_else(
                    |error| format!("is not a transition: {error}"),
                    |_| "does not match the run's events".into(),
                );
                Some(bad_line(&file, number, line, &why))
            }
            (Some(_), 0 | 1) => Some(torn_line(&file, number)),
            (None, 1) if just_moved => Some(torn_line(&file, number)),
            _ => Some(self.cut(LEDGER, self.ledger_lines, EVENTS)),
        }
    }

    fn cut(&self, file: &str, lines: usize, witness: &str) -> Damage {
        self.at(file, lines + 1, format!("is missing: {witness} knows a head that the file does not reach"))
    }

    fn at(&self, file: &str, line: usize, detail: String) -> Damage {
        Damage::new(format!("runs/{}/{file}", self.id), Some(line), detail, false)
    }
}

#[cfg(test)]
mod tests {
    use jiff::Timestamp;

    use super::*;
    use crate::{Anchors, Request, State};

    fn entry(event: Event, anchors: Anchors) -> Entry {
        Entry { event, schema_version: 1, workflow_id: 7.into(), at: Timestamp::UNIX_EPOCH, anchors }
    }

    /// The events and the ledger of a run that has just made its third move.
    fn files() -> (Vec<u8>, Vec<u8>) {
        let request = Request {
            requested: vec![],
            base_commit: None,
            now: Timestamp::UNIX_EPOCH,
            replay_of: None,
            planner: 0,
            settings: 1.into(),
        };
        let events = [
            Event::RunRequested(request),
            Event::Moved { to: State::PlanReady { summary: "lib@1.0.1".into() } },
            Event::Moved { to: State::PatchApplied { patch_digest: Digest::ZERO } },
            Event::FlakyTestsSeen,
            Event::Moved { to: State::Completed { report_path: "report.yaml".into() } },
        ];
        let (mut run, mut head, mut text) = (Run::new(7.into()), Digest::ZERO, String::new());
        for event in events {
            run.apply(&event).unwrap();
            let (line, next) = entry(event, Anchors::default()).link(head);
            (text, head) = (text + &line, next);
        }
        (text.into(), run.ledger.moves().iter().map(TransitionEvent::line).collect::<String>().into())
    }

    fn damage(events: &[u8], ledger: &[u8]) -> Option<Damage> {
        Record::read(7.into(), events, ledger, &Stream::default()).damage
    }

    fn first_lines(file: &[u8], count: usize) -> Vec<u8> {
        file.split_inclusive(|byte| *byte == b'\n').take(count).flatten().copied().collect()
    }

    #[test]
    fn every_changed_dropped_or_added_byte_is_caught_on_its_line() {
        let (events, ledger) = files();
        assert_eq!(damage(&events, &ledger), None);
        for (name, good) in [(EVENTS, &events), (LEDGER, &ledger)] {
            for at in 0..good.len() {
                let line = good[..at].split(|byte| *byte == b'\n').count();
                let [flipped, recased, spaced] =
                    [[good[at] ^ 1].to_vec(), [good[at] ^ 0x20].to_vec(), [b' ', good[at]].to_vec()];
                for replacement in [flipped, recased, spaced, Vec::new()] {
                    let bad = [&good[..at], &replacement, &good[at + 1..]].concat();
                    let found = if name == EVENTS { damage(&bad, &ledger) } else { damage(&events, &bad) }.unwrap();
                    // Without its last newline, the last move is gone from the events, and the ledger has one too many.
                    let is_named = found.file.ends_with(name) && found.line == Some(line);
                    assert!(is_named || (name, at) == (EVENTS, good.len() - 1), "byte {at} of {name}: {found}");
                }
            }
        }
    }

    #[test]
    fn whatever_a_crash_leaves_is_only_torn() {
        let (events, ledger) = files();
        let (before_event, before_line) = (first_lines(&events, 4), first_lines(&ledger, 2));
        for length in before_event.len() + 1..events.len() {
            assert!(damage(&events[..length], &before_line).unwrap().torn);
        }
        for length in before_line.len()..ledger.len() {
            assert!(damage(&events, &ledger[..length]).unwrap().torn);
        }
    }

    #[test]
    fn a_cut_tail_shows_against_the_events_or_an_anchor() {
        let (events, ledger) = files();
        assert!(damage(&events, &first_lines(&ledger, 1)).is_some_and(|it| !it.torn && it.line == Some(2)));

        let whole = Record::read(7.into(), &events, &ledger, &Stream::default());
        let (events, ledger) = (first_lines(&events, 4), first_lines(&ledger, 2));
        assert_eq!(damage(&events, &ledger), None);
        for anchors in [
            Anchors { events_head: Some(whole.events.head()), ..Anchors::default() },
            Anchors { ledger_head: Some(whole.run.ledger.head()), ..Anchors::default() },
        ] {
            let spanning = Stream::read(EVENTS, entry(Event::WorkflowResumed, anchors).link(Digest::ZERO).0.as_bytes());
            assert!(Record::read(7.into(), &events, &ledger, &spanning).broken().is_some());
        }
    }
}
