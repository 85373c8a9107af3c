use std::collections::BTreeSet;

use codegenie_plan::Scan;
use codegenie_ports::SourceEdit;
use codegenie_trust::Clearance;
use codegenie_types::{AdvisoryId, Confidence, Digest, PackageName, Report, SignalKind, WorkflowId, text};

use crate::candidate::fix::FixStep;

const RUN_TRAILER: &str = "Codegenie-Run: ";
const LEDGER_TRAILER: &str = "Codegenie-Ledger: ";

/// What the last commit of a branch says of the whole.
pub(crate) struct Attestation<'a> {
    pub clearance: &'a Clearance,
    pub doubt: Option<&'a str>,
    pub accepted: Scan,
    pub report: &'a Report,
    pub ledger_head: Digest,
}

/// `only` is the advisory and its findings, in a run about one. Only the tip has a `attestation`.
///
/// It quotes no advisory and no package's own words: hosts act on `[skip ci]` and `fixes #1` wherever they stand.
pub(crate) fn of_upgrades(
    only: Option<(&AdvisoryId, &Scan)>,
    steps: &[&FixStep],
    removed: &Scan,
    attestation: Option<&Attestation>,
) -> String {
    let subject = match (only, steps) {
        (Some((id, targets)), _) => {
            format!("Fix {id} in {}", joined(targets.copies().iter().map(|it| it.pin.name.to_string()), ", "))
        }
        (None, [one]) if !one.versions.is_empty() => {
            let peers = if one.moved.len() > 1 { ", with its peers" } else { "" };
            format!(
                "Upgrade {} to {}{peers}",
                one.change.package,
                joined(one.versions.iter().map(ToString::to_string), " and ")
            )
        }
        (None, _) => format!("Upgrade {}", joined(steps.iter().map(|step| step.change.package.clone()), ", ")),
    };
    let edits = steps.iter().flat_map(|step| &step.change.edits).map(|edit| format!("- {}", inert(edit)));
    let removes = joined(removed.copies().iter().map(|it| format!("- {} in {}", it.advisory.id, it.pin.name)), "\n");
    let removes = if removed.is_empty() {
        "A step towards a fix that takes more than one package.".to_owned()
    } else {
        format!("Removes:\n{removes}")
    };
    format!("{subject}\n\n{}\n\n{removes}\n\n{}\n", joined(edits, "\n"), ending(attestation))
}

/// It quotes nothing that the model said.
pub(crate) fn of_repair(
    package: &PackageName,
    SourceEdit { files, models }: &SourceEdit,
    attestation: Option<&Attestation>,
) -> String {
    let files = joined(files.keys().map(|file| format!("- {}", inert(file.as_str()))), "\n");
    let models = inert(&models.join(" and "));
    let ending = ending(attestation);
    format!("Adapt the source to the new {package}\n\nWritten by the model {models}:\n{files}\n\n{ending}\n")
}

pub(crate) fn of_renewal(paths: &[String], attestation: Option<&Attestation>) -> String {
    let paths = joined(paths.iter().map(|path| format!("- {}", inert(path))), "\n");
    let ending = ending(attestation);
    format!(
        "Regenerate the files that hold the packages' code\n\nMade in a sandbox after the checks, which ran without this commit:\n{paths}\n\n{ending}\n"
    )
}

/// Of the one commit of a draft, whose run still waits.
pub(crate) fn of_draft(run: WorkflowId, ledger_head: Digest) -> String {
    let warning = "NOT APPROVED: its run waits for a person. The pull request says why, and what was checked.";
    format!("Propose a fix\n\n{warning}\n\n{RUN_TRAILER}{run}\n{LEDGER_TRAILER}{ledger_head}\n")
}

/// A subject or a title, after the user's `prefix`.
pub(crate) fn prefixed(prefix: Option<&str>, subject: &str) -> String {
    format!("{} {subject}", text::one_line(prefix.unwrap_or_default())).trim_start().to_owned()
}

fn ending(attestation: Option<&Attestation>) -> String {
    attestation.map_or_else(
        || "Checked only as part of the whole branch.".to_owned(),
        |attestation| format!("{}{}\n\n{}", traded(attestation), checked(attestation), trailers(attestation)),
    )
}

fn traded(Attestation { accepted, .. }: &Attestation) -> String {
    let lines = joined(accepted.copies().iter().map(|it| format!("- {} in {}", it.advisory.id, it.pin.name)), "\n");
    if accepted.is_empty() { String::new() } else { format!("The branch brings in, as was accepted:\n{lines}\n\n") }
}

fn checked(Attestation { clearance, doubt, report, .. }: &Attestation) -> String {
    let outcome = clearance.outcome();
    let is_built =
        report.baseline_failures.is_empty() && outcome.signals().iter().any(|it| it.kind == SignalKind::Build);
    let succeeded = if is_built { "a clean install and the build succeeded" } else { "a clean install succeeded" };
    let not_shown = match (&outcome.failing()[..], outcome.confidence()) {
        ([], Confidence::High) => return format!("In a sandbox, {succeeded} and the tests passed."),
        ([], _) => {
            return format!("In a sandbox, {succeeded}, but {}.", doubt.unwrap_or("no tests stand behind it"));
        }
        ([SignalKind::Install, ..], _) => "that the project installs, or that its tests pass",
        ([SignalKind::Build, ..], _) => "that the project builds, or that its tests pass",
        ([SignalKind::Load], _) => "that the changed packages load",
        _ => "that the tests pass",
    };
    let blame = if report.baseline.is_some() { "with and without this change" } else { "with this change" };
    format!("NOT SHOWN: {not_shown}.\nIn a sandbox that failed {blame}, and a person approved it all the same.")
}

fn trailers(Attestation { report, ledger_head, .. }: &Attestation) -> String {
    let approvers = report.approvals.iter().map(|approval| {
        format!("{}: {}\n", if approval.beforehand { "Majors-allowed-by" } else { "Approved-by" }, inert(&approval.by))
    });
    format!("{}{RUN_TRAILER}{}\n{LEDGER_TRAILER}{ledger_head}", joined(approvers, ""), report.run_id)
}

/// The run and the ledger head in a commit's trailers.
pub(crate) fn anchor(message: &str) -> Option<(WorkflowId, Digest)> {
    let trailer = |name| message.lines().rev().find_map(|line| line.strip_prefix(name));
    trailer(RUN_TRAILER)?.parse().ok().zip(trailer(LEDGER_TRAILER)?.parse().ok())
}

fn joined(items: impl Iterator<Item = String>, separator: &str) -> String {
    Vec::from_iter(items.collect::<BTreeSet<_>>()).join(separator)
}

/// A repository's paths and ranges are its own text too.
fn inert(text: &str) -> String {
    text::one_line(text).replace(['[', ']', '#'], "_")
}
