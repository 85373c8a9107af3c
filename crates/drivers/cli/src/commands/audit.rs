//! `codegenie audit`.

use std::path::PathBuf;

use clap::Subcommand;
use codegenie::internal::text::counted;
use codegenie::{Error, EventLog};
use serde_json::json;

use crate::ui::output::{self, Exit, GOOD, Output, plain, styled};

#[derive(Subcommand)]
pub(crate) enum Audit {
    /// Check the ledgers, the event streams and the evidence, and name the first bad record
    Verify {
        /// The project's folder
        #[arg(default_value = ".")]
        repo: PathBuf,
    },
}

pub(crate) fn run(Audit::Verify { repo }: &Audit, output: Output) -> Result<Exit, Error> {
    let audit = EventLog::new().verify(repo)?;
    audit.running.iter().for_each(|run| output::warn(&format!("{run} is running, and was not checked")));
    audit
        .absent
        .iter()
        .for_each(|run| output::warn(&format!("a branch comes from the run {run}, which is not kept here")));
    let too_new = audit.too_new.first().map(|run| {
        Error::new("run.too_new", format!("a later codegenie wrote the run {run}, so this one cannot verify it"))
            .with_hint("upgrade codegenie")
    });
    let damaged = audit.damage.first().map(|first| {
        let error = Error::new("escalate.audit_chain_corrupted", format!("in .codegenie, {first}"));
        if first.torn {
            error.with_hint("a crash can do that; `codegenie runs resume` mends it, or for a bench its next run")
        } else {
            error
        }
    });
    let error = damaged.or(too_new);
    let mut data = json!(audit);
    data["verified"] = error.is_none().into();
    let reports = counted(audit.evaluations, "report of a bench", "reports of benches");
    output.result_or_failure(&data, error.as_ref(), || match (&audit.damage[..], audit.runs, audit.evaluations) {
        ([], ..) if error.is_some() => Vec::new(),
        ([], 0, 0) => vec!["There is no finished run to verify.".to_owned()],
        ([], 0, _) => vec![format!("{} {reports}.", styled(GOOD, &"Verified"))],
        ([], runs, evaluations) => {
            let lines = counted(audit.transitions, "ledger line", "ledger lines");
            let files = counted(audit.files, "file", "files");
            let runs = counted(runs, "run", "runs");
            let more = (evaluations > 0).then(|| format!(", and {reports}"));
            vec![format!("{} {runs}, with {lines} and {files}{}.", styled(GOOD, &"Verified"), more.unwrap_or_default())]
        }
        ([_, others @ ..], ..) => others.iter().map(|damage| format!("Also, {}", plain(damage))).collect(),
    })?;
    Ok(if error.is_none() { Exit::Success } else { Exit::Failed })
}
