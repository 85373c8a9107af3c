use std::path::Path;

use codegenie_ledger::{Event, Request, State};
use codegenie_ports::EventLog;
use codegenie_types::{Digest, StateId, WorkflowId};
use jiff::Timestamp;

/// `project` is an empty folder.
pub fn event_log(events: &dyn EventLog, project: &Path) {
    let [first, second]: [WorkflowId; 2] = [1.into(), 2.into()];
    let now = Timestamp::UNIX_EPOCH;
    let request =
        || Request { requested: Vec::new(), base_commit: None, now, replay_of: None, planner: 1, settings: 0.into() };
    assert!(events.runs(project).unwrap().is_empty());
    assert_eq!(events.run(project, first).err().unwrap().id(), "run.unknown");

    let log = events.begin(project, first, request()).unwrap();
    assert_eq!(events.begin(project, second, request()).err().unwrap().id(), "run.locked");
    assert!(events.run(project, first).unwrap().is_running);
    log.emit(&Event::Moved { to: State::Completed { report_path: String::new() } }).unwrap_err();
    log.emit(&Event::Moved { to: State::PlanReady { summary: String::new() } }).unwrap();
    log.attach("notes.txt", b"first").unwrap();
    log.attach("notes.txt", b"second").unwrap();
    let evidence = log.keep(b"an answer").unwrap();
    drop(log);

    assert_eq!(events.begin(project, first, request()).err().unwrap().id(), "run.exists");
    let other = events.begin(project, second, request()).unwrap();
    assert_eq!(other.evidence(first, evidence).unwrap(), b"an answer");
    other.evidence(first, Digest::ZERO).unwrap_err();
    drop(other);
    let listed: Vec<_> = events.runs(project).unwrap().iter().map(|it| (it.record.id, it.is_running)).collect();
    assert_eq!(listed, [(second, false), (first, false)]);

    let (log, record) = events.reopen(project, first).unwrap();
    assert_eq!((record.run.state(), record.damage), (StateId::PlanReady, None));
    assert_eq!(log.attachment("notes.txt").unwrap(), b"second");
    let notes = log.path("notes.txt");
    drop(log);
    assert_eq!(events.audit(project, &[(first, record.run.ledger.head())]).unwrap().damage, []);
    assert_eq!(events.audit(project, &[(second, record.run.ledger.head())]).unwrap().damage.len(), 1);

    std::fs::write(notes, "forged").unwrap();
    assert_eq!(events.audit(project, &[]).unwrap().damage.len(), 1);
    assert_eq!(events.reopen(project, first).err().unwrap().id(), "escalate.audit_chain_corrupted");
}
