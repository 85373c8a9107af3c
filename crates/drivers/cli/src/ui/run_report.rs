//! A run's report as a few lines for a terminal.

use std::path::Path;

use codegenie::internal::text::{counted, shell_word};
use codegenie::{
    Confidence, Error, FailureReason, Fixed, OutcomeKind, ProjectSummary, Reason, Remaining, Repair, Report, Risk,
    RiskLevel, Signal, printable,
};

use super::output::{
    self, BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, from_here, plain, section, styled, through, unread,
};

use super::publishing;

const LOG_LINES: usize = 12;
const FAILURES: usize = 5;

pub(crate) fn conclude(report: &Report, repo: &Path, output: Output) -> Result<Exit, Error> {
    report.notes.iter().for_each(|note| output::warn(note));
    report.error.iter().for_each(output::complain);
    output.result(report, || render(report, repo))?;
    Ok(report.into())
}

pub(crate) fn render(report: &Report, repo: &Path) -> Vec<String> {
    let mut lines = Vec::from_iter(headline(report));
    if report.projects.len() > 1 {
        lines
            .extend(section("Projects", report.projects.iter().flat_map(|it| project(it, &report.projects)).collect()));
        lines.extend(report.diff.iter().flat_map(|diff| [String::new(), printable(diff.trim_end())]));
        return [lines, vec![String::new()], footer(report, repo)].concat();
    }
    let is_one = report.requested.len() == 1;
    let is_proposed = matches!(report.kind, OutcomeKind::Planned | OutcomeKind::RequiresHumanReview);
    let removed = if is_proposed { &report.would_fix } else { &report.fixed };
    if is_one {
        lines.extend(removed.iter().flat_map(fixed));
    } else {
        lines.extend(removed.chunk_by(|a, b| (&a.package, &a.from) == (&b.package, &b.from)).map(fixed_together));
    }
    if !report.also_fixed.is_empty() {
        lines.push(format!("  and {}", counted(report.also_fixed.len(), "other finding", "other findings")));
    }
    if report.kind != OutcomeKind::Failed {
        let in_full = is_one || report.kind == OutcomeKind::Planned;
        lines.extend(section(if report.branch.is_some() { "Changed" } else { "Planned" }, changes(report, in_full)));
        let accepted = report.accepted.iter().map(|it| plain(&format!("{} {}  {}", it.package, it.version, it.id)));
        lines.extend(section("Brought in, as was accepted", accepted.collect()));
        lines.extend(section("Made anew", report.renewed.iter().map(|it| plain(it)).collect()));
        lines.extend(section("Repair", report.repairs.iter().flat_map(repair).collect()));
        let checks = report
            .signals
            .iter()
            .map(check)
            .chain(loaded(report))
            .filter(|_| report.baseline.is_none() || report.branch.is_some());
        lines.extend(section("Checked", checks.collect()));
        lines.extend(section("Failing without the fix too", some_failures(&report.baseline_failures)));
        lines.extend(risk(report));
    }
    lines.extend(section("Still there", remaining(report)));
    lines.extend(report.diff.iter().flat_map(|diff| [String::new(), printable(diff.trim_end())]));
    let mut failed = report.baseline.iter().chain(report.signals.iter().filter(|_| report.branch.is_none()));
    lines.extend(section("Output", failed.find_map(log_tail).unwrap_or_default()));
    let unassessed = report.not_assessed.iter().map(|it| plain(&format!("{}: {}", it.package, it.reason)));
    lines.extend(section("Not assessed", unassessed.collect()));

    if !lines.is_empty() {
        lines.push(String::new());
    }
    [lines, footer(report, repo)].concat()
}

/// One line, and another if there is something to do about it.
fn project(project: &ProjectSummary, all: &[ProjectSummary]) -> Vec<String> {
    let Some(outcome) = &project.outcome else { return Vec::new() };
    let name = project.name_among(all);
    let all = counted(project.findings.unwrap_or(0), "finding", "findings");
    let (style, words) = match (&project.error, &outcome.detail) {
        (Some(error), _) => (BAD, error.to_string()),
        (None, Some(detail)) => (if project.findings == Some(0) { FAINT } else { NOTICE }, detail.clone()),
        (None, None) => {
            let evidence = outcome.evidence.map(|it| format!(", checked by the {it}")).unwrap_or_default();
            (GOOD, format!("fixed {} of {all}{evidence}", outcome.removed))
        }
    };
    let hint = outcome.hint.as_deref().or(project.error.as_ref().and_then(Error::hint));
    let line = format!("{}  {}", styled(STRONG, &name), styled(style, &words.lines().next().unwrap_or_default()));
    [line].into_iter().chain(hint.map(|hint| format!("  {}", plain(&hint)))).collect()
}

/// Where the results are, and what to do next.
fn footer(report: &Report, repo: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    let field = |label: &str, value: String| format!("{} {value}", styled(STRONG, &format!("{label:7}")));
    lines.extend(report.branch.as_ref().map(|branch| field("Branch", branch.to_string())));
    let patch = report.patch_path.as_ref().filter(|_| report.branch.is_none());
    let document = report.handoff_path.as_ref().or(report.summary_path.as_ref());
    let files = [("Patch", patch), ("Report", document)].into_iter();
    lines.extend(files.filter_map(|(label, path)| Some(field(label, from_here(path?)))));
    lines.extend(report.briefs.iter().map(|brief| field("Brief", from_here(&brief.path))));
    lines.extend(report.pull_request.as_ref().map(publishing::line));
    let unpublished = report.branch.as_ref().filter(|_| report.pull_request.is_none());
    let review = unpublished.map(|branch| format!("{} diff HEAD...{branch}", at(repo, "git", "-C")));
    let resume = report.resumable.then(|| format!("{} resume {}", at(repo, "codegenie runs", "--repo"), report.run_id));
    lines.extend(review.or(resume).or(report.hint.clone()).map(|next| field("Next", plain(&next))));
    lines.extend(unread(&report.not_assessed).map(|paths| field("Unread", paths)));
    lines
}

fn headline(report: &Report) -> Option<String> {
    let (style, verdict) = match (report.kind, report.reason) {
        (OutcomeKind::Failed, _) => return None,
        (OutcomeKind::Planned, _) => {
            return Some(format!(
                "{}{}",
                styled(NOTICE, &"Dry run, untested: would fix"),
                share(report, &report.would_fix)
            ));
        }
        (_, None) => return Some(branch_headline(report)),
        (OutcomeKind::RequiresHumanReview, _) => (NOTICE, "A person must decide"),
        (_, Some(Reason::NotAffected | Reason::Withdrawn)) => (GOOD, "Nothing to do"),
        _ => (BAD, "Not fixed"),
    };
    Some(format!("{}: {}", styled(style, &verdict), plain(&report.detail.as_deref().unwrap_or_default())))
}

/// With all that weakens it.
fn branch_headline(report: &Report) -> String {
    let mut caveats = Vec::new();
    if !report.passed {
        caveats.push("approved although it did not pass".to_owned());
    } else if report.confidence == Some(Confidence::Degraded) {
        caveats
            .push(format!("confidence: degraded; {}", report.doubt.as_deref().unwrap_or("no tests stand behind it")));
    }
    caveats.extend(
        report
            .stale_copies
            .iter()
            .map(|it| format!("{} still holds the flaw: renew it with `{}`", it.path, it.command)),
    );
    let share = share(report, &report.fixed);
    let verdict = if !report.passed || report.fixed.is_empty() {
        "Changed"
    } else if report.stale_copies.is_empty() {
        "Fixed"
    } else {
        "Fixed in the lockfile"
    };
    if caveats.is_empty() {
        styled(GOOD, &verdict) + &share
    } else {
        format!("{}{share} ({})", styled(NOTICE, &verdict), plain(&caveats.join("; ")))
    }
}

/// ` 3 of 5 findings`, unless the run was about one advisory.
fn share(report: &Report, fixed: &[Fixed]) -> String {
    let all = counted(fixed.len() + report.remaining.len(), "finding", "findings");
    if report.requested.len() == 1 { String::new() } else { format!(" {} of {all}", fixed.len()) }
}

fn moved(fixed: &Fixed) -> String {
    styled(STRONG, &format!("{} {} → {}", fixed.package, fixed.from, fixed.to.as_deref().unwrap_or("removed")))
}

fn fixed(fixed: &Fixed) -> Vec<String> {
    let title = format!(
        "  {}  {} ({}) {}",
        moved(fixed),
        fixed.id.usual(&fixed.aliases),
        fixed.severity,
        plain(&fixed.summary)
    );
    [title].into_iter().chain(through(&fixed.paths).map(|path| format!("    {path}"))).collect()
}

fn fixed_together(same: &[Fixed]) -> String {
    let worst = same.iter().max_by_key(|fixed| fixed.severity).unwrap_or(&same[0]);
    let more = if same.len() > 1 { format!(" and {} more", same.len() - 1) } else { String::new() };
    format!("  {}  {} ({}){more}", moved(worst), worst.id.usual(&worst.aliases), worst.severity)
}

/// In short, only the edits to manifests, which are what a reviewer has to read.
fn changes(report: &Report, in_full: bool) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &report.changes {
        let edits = change.edits.iter().filter(|edit| in_full || !edit.starts_with("lock "));
        let remarks = change.remarks.iter().filter(|_| in_full).map(|remark| format!("  {}", styled(FAINT, remark)));
        lines.extend(edits.map(|edit| plain(edit)).chain(remarks));
    }
    if !in_full && !report.changes.is_empty() {
        lines.push(format!("{} moved", counted(report.changes.len(), "package", "packages")));
    }
    lines
}

fn repair(repair: &Repair) -> Vec<String> {
    let outcome = match &repair.error {
        Some(error) => format!("{}: {}", styled(BAD, &"failed"), plain(error)),
        None => plain(&format!("edited {}", repair.files.join(", "))),
    };
    let attempts = counted(repair.attempts, "attempt", "attempts");
    let cost = format!("{}, {attempts}, {} tokens", repair.models.join(" and "), repair.tokens);
    let refusals = repair.receipts.iter().filter(|it| it.was_refused()).take(5).map(|it| styled(NOTICE, &it.detail));
    let remarks = (repair.tokens > 0).then(|| styled(FAINT, &cost)).into_iter().chain(refusals);
    let remarks = remarks.chain(repair.error.iter().filter_map(|error| Some(plain(&error.hint()?))));
    [format!("{}  {outcome}", styled(STRONG, &format!("{} {}", repair.package, repair.version)))]
        .into_iter()
        .chain(remarks.map(|it| format!("  {it}")))
        .collect()
}

/// Only where a person has, or had, something to weigh.
fn risk(report: &Report) -> Vec<String> {
    let is_notable = |risk: &&Risk| {
        risk.level > RiskLevel::Medium || report.reason == Some(Reason::NeedsApproval) || !report.approvals.is_empty()
    };
    let Some(risk) = report.risk.as_ref().filter(is_notable) else { return Vec::new() };
    let concerns = risk.concerns.iter().map(|it| format!("{:18} {}", it.signal, plain(&it.detail)));
    let approvals = report.approvals.iter().map(|it| plain(it));
    section(&format!("Risk: {} ({})", risk.level, risk.tier), concerns.chain(approvals).collect())
}

pub(crate) fn some_failures(failures: &[String]) -> Vec<String> {
    let (first, rest) = failures.split_at(failures.len().min(FAILURES));
    first.iter().map(|it| plain(it)).chain((!rest.is_empty()).then(|| format!("and {} more", rest.len()))).collect()
}

fn loaded(report: &Report) -> Option<String> {
    let unloaded: Vec<_> =
        report.changed_packages.iter().filter(|it| !it.loaded).map(|it| it.package.as_str()).collect();
    let (had, lacked) =
        if report.is_compiled() { ("were compiled with", "were compiled without") } else { ("loaded", "never loaded") };
    let line = match (&report.changed_packages[..], &unloaded[..]) {
        ([], _) => return None,
        ([one], []) => format!("the tests {had} {}", one.package),
        (all, []) => format!("the tests {had} all {} changed packages", all.len()),
        (_, few @ ([_] | [_, _] | [_, _, _])) => format!("the tests {lacked} {}", few.join(", ")),
        (all, many) => format!("the tests {lacked} {} of the {} changed packages", many.len(), all.len()),
    };
    Some(styled(if unloaded.is_empty() { FAINT } else { NOTICE }, &line))
}

/// A line for each version and obstacle, unless the headline has said it.
fn remaining(report: &Report) -> Vec<String> {
    let line = |same: &[Remaining]| {
        let what = if let [one] = same { one.id.to_string() } else { counted(same.len(), "finding", "findings") };
        let Remaining { package, version, was, detail, .. } = &same[0];
        let version = was.as_ref().map_or_else(|| version.clone(), |was| format!("{was} → {version}"));
        format!(
            "{}  {what}: {}",
            styled(STRONG, &format!("{package} {version}")),
            plain(&detail.lines().next().unwrap_or_default())
        )
    };
    let mut remaining = report.remaining.clone();
    let is_said = |it: &Remaining| report.detail.as_ref().is_some_and(|said| said.contains(&it.detail));
    let is_the_one = report.requested.len() == 1 && report.reason == Some(Reason::ValidationFailed);
    remaining.retain(|it| !is_said(it) && !is_the_one && report.kind != OutcomeKind::Failed);
    remaining
        .sort_by(|a, b| (&a.package, &a.version, &a.was, &a.detail).cmp(&(&b.package, &b.version, &b.was, &b.detail)));
    remaining
        .chunk_by(|a, b| (&a.package, &a.version, &a.was, &a.detail) == (&b.package, &b.version, &b.was, &b.detail))
        .map(line)
        .collect()
}

pub(crate) fn check(signal: &Signal) -> String {
    let status = match &signal.failure {
        None => styled(GOOD, &"ok    "),
        Some(failure) if failure.reason == FailureReason::NotRun => styled(FAINT, &"-     "),
        Some(_) => styled(BAD, &"failed"),
    };
    format!("{status} {:15} {}", signal.kind, plain(&signal.detail))
}

pub(crate) fn log_tail(signal: &Signal) -> Option<Vec<String>> {
    let lines: Vec<_> = signal.failure.as_ref()?.output.as_ref()?.lines().collect();
    Some(lines[lines.len().saturating_sub(LOG_LINES)..].iter().map(|line| format!("| {}", plain(line))).collect())
}

/// The start of a command, with the `flag` that takes it to `repo` if that is not the current folder.
fn at(repo: &Path, command: &str, flag: &str) -> String {
    let place = (repo != Path::new(".")).then(|| format!(" {flag} {}", shell_word(&repo.to_string_lossy())));
    format!("{command}{}", place.unwrap_or_default())
}
