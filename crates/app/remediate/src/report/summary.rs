//! Markdown from a report. Everything that is not a fixed phrase or a validated id goes through an escaper.

use std::cmp::Reverse;

use codegenie_types::text::{code_block, code_span, counted, markdown};
use codegenie_types::{Approval, Change, Fixed, Ignored, NotAssessed, Repair, Report, Risk, Signal};

use super::combined::project_name;
use super::section::Section;

const FIXED_COLUMNS: &str = "Advisory | Severity | Package | Version | Through";

/// The report has all of them.
const MAX_FAILURES: usize = 30;

/// All of it. It names no path of this machine.
pub(crate) fn summary(report: &Report) -> String {
    let requested = report.requested.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ");
    let subject = match report.findings_before.map(|all| counted(all, "finding", "findings")) {
        _ if !requested.is_empty() => requested,
        Some(all) if report.branch.is_some() => format!("{} of {all}", report.fixed.len()),
        Some(all) => all,
        None => "a project that was not read".to_owned(),
    };
    let title = format!("# {} {subject}", if report.branch.is_some() { "Fix" } else { "No branch for" });
    let caveat = "These checks are evidence, not proof: they cover only what the project's tests exercise.";
    let mut blocks =
        [vec![title], warnings(report, usize::MAX), sections(report).iter().map(Section::in_full).collect()].concat();
    blocks.extend(report.branch.is_some().then(|| caveat.to_owned()));
    blocks.join("\n\n") + "\n"
}

/// What a reader must not miss.
pub(crate) fn warnings(report: &Report, max_stale_copies: usize) -> Vec<String> {
    let mut blocks = Vec::new();
    blocks.extend(report.stale_copies.iter().take(max_stale_copies).map(|it| {
        format!(
            "**{} still holds the flaw.** Renew it on this branch with {}.",
            code_span(&it.path),
            code_span(&it.command)
        )
    }));
    let more = report.stale_copies.len().saturating_sub(max_stale_copies);
    blocks.extend((more > 0).then(|| format!("**So {}.**", counted(more, "more file does", "more files do"))));
    blocks.extend(report.accepted.iter().map(|it| {
        let package = code_span(&format!("{}@{}", it.package, it.version));
        format!("**It brings in {}** with {package}, as was accepted.", markdown(it.id.as_str()))
    }));
    blocks.extend(report.error.as_ref().map(|error| format!("The run failed: {}", markdown(&error.to_string()))));
    blocks.extend(report.detail.as_ref().map(|detail| format!("Why: {}.", markdown(detail))));
    blocks.extend(report.doubt.as_ref().map(|doubt| format!("**Degraded confidence:** {}.", markdown(doubt))));
    if !report.passed && report.branch.is_some() {
        blocks.push("**This change did not pass its checks.** A person approved it all the same.".to_owned());
    }
    blocks
}

pub(crate) fn sections(report: &Report) -> Vec<Section> {
    let would = if report.passed { "Would be removed" } else { "Would be removed (not shown to work)" };
    let changes = if report.branch.is_some() { "What changed" } else { "The change that was planned" };
    let check = |it: &Signal| format!("{} | {} | {}", markdown(it.kind.as_str()), verdict(it), markdown(&it.detail));
    let red = report.baseline_failures.iter().take(MAX_FAILURES).map(|it| markdown(it));
    let more =
        report.baseline_failures.len().checked_sub(MAX_FAILURES + 1).map(|more| format!("and {} more", more + 1));
    let ignored =
        |it: &Ignored| format!("{} in {}{}: {}", it.id, code_span(&it.package), it.until(), markdown(&it.reason));
    let unassessed = |it: &NotAssessed| format!("{}: {}", code_span(&it.package), markdown(&it.reason));
    let others = (report.other_findings > 0).then(|| {
        format!("{} outside this run's scope", counted(report.other_findings, "other finding is", "other findings are"))
    });
    let sections = [
        fixes("Removed", report.fixed.iter().chain(&report.also_fixed)),
        fixes(would, report.would_fix.iter()),
        Section::list(changes, report.changes.iter().map(change_item)),
        Section::list("Made anew in the sandbox, after the checks", report.renewed.iter().map(|it| code_span(it))),
        Section::list("Repairs by a model", report.repairs.iter().map(repair_item)),
        Section::table("What was checked", "Check | Result | Detail", report.signals.iter().map(check)),
        Section::list("Failing without this change too", red.chain(more)),
        loaded(report),
        report.risk.as_ref().and_then(|it| risk(it, &report.approvals)),
        remaining(report),
        failures(report),
        Section::list("Ignored", report.ignored.iter().map(ignored)),
        Section::list("Not assessed", report.not_assessed.iter().map(unassessed)),
        Section::list("Notes", report.notes.iter().chain(&others).map(|note| markdown(note))),
    ];
    sections.into_iter().flatten().collect()
}

/// The same for several projects: a table of them, and then the summary of each.
pub(crate) fn overview(whole: &Report, parts: &[Report]) -> String {
    let all = counted(whole.findings_before.unwrap_or(0), "finding", "findings");
    let subject = if whole.branch.is_some() { format!("Fix {} of", whole.fixed.len()) } else { "No branch for".into() };
    let title = format!("# {subject} {all} in {}", counted(parts.len(), "project", "projects"));
    let unread = whole.not_assessed.iter().filter(|it| it.is_lockfile).map(|it| code_span(&it.package));
    let shared = projects(parts).into_iter().chain(Section::list("Not read", unread)).map(|it| it.in_full());
    let own = parts
        .iter()
        .map(|part| summary(part).replacen("# ", &format!("# {}: ", code_span(&project_name(part, parts))), 1));
    let blocks = [title].into_iter().chain(shared).chain(own);
    blocks.map(|block| block.trim_end().to_owned()).collect::<Vec<_>>().join("\n\n") + "\n"
}

pub(crate) fn projects(parts: &[Report]) -> Option<Section> {
    let row = |part: &Report| {
        let why = part.error.as_ref().map(ToString::to_string).or(part.detail.clone()).or(part.doubt.clone());
        let (before, evidence) =
            (part.findings_before.map(|it| it.to_string()), part.evidence.map(|it| it.to_string()));
        let cells = [before.unwrap_or("?".into()), part.fixed.len().to_string(), evidence.unwrap_or_default()];
        format!(
            "{} | {} | {}",
            code_span(&project_name(part, parts)),
            cells.join(" | "),
            markdown(&why.unwrap_or_default())
        )
    };
    Section::table("Projects", "Project | Findings | Removed | Evidence | Remark", parts.iter().map(row))
}

/// The summary, and what a person can do about it.
pub(crate) fn handoff(report: &Report) -> String {
    let patch = report.patch_path.as_ref().map(|path| {
        format!(
            "To take the change by hand, run `git apply` on {} at the repository's root.",
            code_span(&path.display().to_string())
        )
    });
    let steps = Section::list("What to do", report.hint.iter().map(|hint| markdown(hint)).chain(patch));
    summary(report) + &steps.map(|steps| format!("\n{}\n", steps.in_full())).unwrap_or_default()
}

/// The gravest first.
fn fixes<'a>(title: &str, all: impl Iterator<Item = &'a Fixed>) -> Option<Section> {
    let mut all: Vec<_> = all.collect();
    all.sort_by_key(|it| Reverse(it.severity));
    Section::table(title, FIXED_COLUMNS, all.into_iter().map(fixed_row))
}

fn loaded(report: &Report) -> Option<Section> {
    let sentence = |(loaded, lead)| {
        let packages = report.changed_packages.iter().filter(|it| it.loaded == loaded);
        let names: Vec<_> = packages.map(|it| code_span(&format!("{}@{}", it.package, it.version))).collect();
        (!names.is_empty()).then(|| format!("{lead} {}.", names.join(", ")))
    };
    let leads = if report.is_compiled() {
        [
            (false, "The tests were compiled **without**, and so say nothing about,"),
            (true, "The tests were compiled with"),
        ]
    } else {
        [(false, "The tests did **not** load, and so say nothing about,"), (true, "The tests loaded")]
    };
    Section::blocks("What the tests reach", leads.into_iter().filter_map(sentence))
}

fn risk(risk: &Risk, approvals: &[Approval]) -> Option<Section> {
    let concerns = risk.concerns.iter().map(|it| format!("`{}`: {}", it.signal, markdown(&it.detail)));
    let approvals =
        approvals.iter().map(|it| format!("{} on {}", markdown(&it.to_string()), it.at.strftime("%F %R UTC")));
    Section::list(&format!("Risk: {} ({})", risk.level, risk.tier), concerns.chain(approvals))
}

fn remaining(report: &Report) -> Option<Section> {
    let mut all: Vec<_> = report.remaining.iter().collect();
    all.sort_by_key(|it| Reverse(it.severity));
    let rows = all.into_iter().map(|it| {
        format!(
            "{} | {} | {}{} | {}",
            it.id,
            it.severity,
            code_span(&format!("{}@{}", it.package, it.version)),
            it.was.as_ref().map(|was| format!(", in place of {}", code_span(was))).unwrap_or_default(),
            markdown(it.detail.lines().next().unwrap_or_default())
        )
    });
    Section::table("Still there", "Advisory | Severity | Package | Why", rows)
}

fn failures(report: &Report) -> Option<Section> {
    if let Some(red) = &report.baseline {
        return Section::blocks("The unchanged project", evidence(red));
    }
    let blocks = report.attempts.iter().flat_map(|attempt| {
        let edits: Vec<_> = attempt.change.edits.iter().map(|edit| markdown(edit)).collect();
        let lead = format!("**{}**: {}", edits.join("; "), markdown(&attempt.detail));
        [lead].into_iter().chain(attempt.failing.iter().filter_map(output))
    });
    Section::blocks("Tried, and did not pass", blocks)
}

fn fixed_row(fixed: &Fixed) -> String {
    let cves = fixed.aliases.iter().filter(|alias| alias.as_str().starts_with("CVE-")).map(|alias| format!(" {alias}"));
    let advisory = format!(
        "[{0}](https://osv.dev/vulnerability/{0}){1}<br>{2}",
        fixed.id,
        cves.collect::<String>(),
        markdown(&fixed.summary)
    );
    let paths: Vec<_> = fixed.paths.iter().take(3).map(|path| code_span(&path.join(" > "))).collect();
    let to = fixed.to.as_deref().unwrap_or("removed");
    format!(
        "{advisory} | {} | {} | {} → {to} | {}",
        fixed.severity,
        code_span(&fixed.package),
        fixed.from,
        paths.join("<br>")
    )
}

fn repair_item(repair: &Repair) -> String {
    let outcome = match &repair.error {
        _ if repair.passed => {
            let files: Vec<_> = repair.files.iter().map(|file| code_span(file)).collect();
            format!("edited {}. **Read these edits**: tests cannot show that they are right", files.join(", "))
        }
        Some(error) => format!("failed: {}", markdown(&error.to_string())),
        None => "unfinished".to_owned(),
    };
    let title = format!("{}: {outcome}", code_span(&format!("{}@{}", repair.package, repair.version)));
    let cost = format!("{}, {} tokens", repair.models.join(" and "), repair.tokens);
    let refusals = repair.receipts.iter().filter(|receipt| receipt.was_refused()).map(|receipt| &receipt.detail);
    let lines = [&cost].into_iter().filter(|_| repair.tokens > 0).chain(refusals.take(10));
    lines.fold(title, |item, line| format!("{item}\n  - {}", markdown(line)))
}

fn change_item(change: &Change) -> String {
    let title = format!("{}, by the {} recipe", code_span(&change.package), change.recipe);
    change.edits.iter().chain(&change.remarks).fold(title, |item, line| format!("{item}\n  - {}", markdown(line)))
}

fn verdict(signal: &Signal) -> String {
    signal.failure.as_ref().map_or_else(|| "passed".to_owned(), |failure| format!("`{}`", failure.reason))
}

fn evidence(signal: &Signal) -> impl Iterator<Item = String> {
    [format!("Before any change, {}.", markdown(&signal.detail))].into_iter().chain(output(signal))
}

fn output(signal: &Signal) -> Option<String> {
    signal.failure.as_ref()?.output.as_deref().filter(|output| !output.is_empty()).map(code_block)
}
