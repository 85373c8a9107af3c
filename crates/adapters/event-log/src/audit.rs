use codegenie_ledger::{EVENTS, Event, Record, Stream};
use codegenie_ports::StoredRun;
use codegenie_types::{Audit, Damage, Digest, Result, WorkflowId};

use crate::store::{Store, damage};

pub(crate) fn audit(store: &Store, committed: &[(WorkflowId, Digest)]) -> Result<Audit> {
    // A run is written before the line that anchors it, and the line before the run's anchor of that.
    let spanning = store.spanning()?;
    let runs = store.runs()?.into_iter().rev().map(|run| store.snapshot(run, &spanning)).collect::<Result<Vec<_>>>()?;
    let spanning_since = store.spanning()?;

    let mut audit = Audit::default();
    let is_busy = runs.iter().any(|run| run.is_running);
    let mut entries =
        (1..).zip(&spanning.entries).filter(|(_, it)| !matches!(it.event, Event::Evaluated { .. } | Event::Unknown));
    let orphan = entries.find(|(_, entry)| !runs.iter().any(|run| run.record.id == entry.workflow_id));
    let orphan = orphan.map(|(line, entry)| {
        damage(format!("runs/{}", entry.workflow_id), &format!("is missing: line {line} of {EVENTS} knows that run"))
    });
    let cut = || runs.iter().find_map(|run| cut_tail(&run.record, &spanning_since));
    audit
        .damage
        .extend(spanning.damage.clone().filter(|it| !(it.torn && is_busy)).or_else(cut).into_iter().chain(orphan));

    audit.absent =
        committed.iter().map(|(run, _)| *run).filter(|id| !runs.iter().any(|run| run.record.id == *id)).collect();
    for StoredRun { mut record, is_running } in runs {
        if is_running {
            audit.running.push(record.id);
            continue;
        }
        if record.is_too_new {
            audit.too_new.push(record.id);
            audit.damage.extend(record.damage);
            continue;
        }
        for (_, head) in committed.iter().filter(|(run, _)| *run == record.id).collect::<Vec<_>>() {
            record.expect_head(*head, "a commit's trailer");
        }
        store.check_files(&mut record);
        audit.runs += 1;
        audit.transitions += record.ledger_lines;
        audit.files += record.run.evidence.len() + record.run.files.len();
        audit.damage.extend(record.damage);
    }
    let (evaluations, damage) = crate::evaluations::audit(store)?;
    audit.evaluations = evaluations;
    audit.damage.extend(damage);
    Ok(audit)
}

fn cut_tail(record: &Record, spanning: &Stream) -> Option<Damage> {
    let mut heads = record.events.entries.iter().filter_map(|entry| entry.anchors.spanning_head);
    let detail = format!("is missing: the run {} knows a head that the file does not reach", record.id);
    let is_cut = heads.any(|head| !spanning.passed_through(head));
    is_cut.then(|| Damage::new(EVENTS.to_owned(), Some(spanning.entries.len() + 1), detail, false))
}
