//! A run's report as a few lines for a terminal.

use std::path::Path;

use codegenie::{Confidence, FailureReason, Fixed, OutcomeKind, Reason, Report, Signal};

use crate::output::{BAD, FAINT, GOOD, NOTICE, STRONG, counted, plain, styled};

const LOG_LINES: usize = 12;

pub(crate) fn render(report: &Report, repo: &Path) -> Vec<String> {
    let mut lines = Vec::from_iter(headline(report));
    lines.extend(report.fixed.iter().flat_map(fixed));
    if !report.also_fixed.is_empty() {
        lines.push(format!("  and {}", counted(report.also_fixed.len(), "other finding", "other findings")));
    }
    if report.kind != OutcomeKind::Failed {
        lines.extend(section(if report.branch.is_some() { "Changed" } else { "Planned" }, changes(report)));
        lines.extend(section(
            "Checked",
            report.signals.iter().filter(|_| report.baseline.is_none()).map(check).collect(),
        ));
    }
    let mut failed = report.baseline.iter().chain(report.signals.iter().filter(|_| report.branch.is_none()));
    lines.extend(section("Output", failed.find_map(log_tail).unwrap_or_default()));
    let unassessed = report.not_assessed.iter().map(|it| plain(&format!("{}: {}", it.package, it.reason)));
    lines.extend(section("Not assessed", unassessed.collect()));

    if !lines.is_empty() {
        lines.push(String::new());
    }
    let field = |label: &str, value: String| format!("{} {value}", styled(STRONG, &format!("{label:7}")));
    lines.extend(report.branch.as_ref().map(|branch| field("Branch", branch.to_string())));
    let patch = report.patch_path.as_ref().filter(|_| report.branch.is_none());
    let document = report.handoff_path.as_ref().or(report.summary_path.as_ref());
    let files = [("Patch", patch), ("Report", document)].into_iter();
    lines.extend(files.filter_map(|(label, path)| Some(field(label, from_here(path?)))));
    let review = report.branch.as_ref().map(|branch| format!("{} diff HEAD...{branch}", git(repo)));
    lines.extend(review.or(report.hint.clone()).map(|next| field("Next", plain(&next))));
    lines
}

fn headline(report: &Report) -> Option<String> {
    let (style, verdict) = match (report.kind, report.reason) {
        (OutcomeKind::Failed, _) => return None,
        (_, None) if report.confidence == Some(Confidence::Degraded) => {
            return Some(format!("{} (confidence: degraded; no tests ran)", styled(NOTICE, &"Fixed")));
        }
        (_, None) => return Some(styled(GOOD, &"Fixed")),
        (OutcomeKind::RequiresHumanReview, _) => (NOTICE, "A person must decide"),
        (_, Some(Reason::NotAffected | Reason::Withdrawn)) => (GOOD, "Nothing to do"),
        _ => (BAD, "Not fixed"),
    };
    Some(format!("{}: {}", styled(style, &verdict), plain(&report.detail.as_deref().unwrap_or_default())))
}

fn fixed(fixed: &Fixed) -> Vec<String> {
    let id = fixed.aliases.iter().find(|alias| alias.as_str().starts_with("CVE-")).unwrap_or(&fixed.id);
    let moved = format!("{} {} → {}", fixed.package, fixed.from, fixed.to.as_deref().unwrap_or("removed"));
    let mut lines = vec![format!("  {}  {id} ({}) {}", styled(STRONG, &moved), fixed.severity, plain(&fixed.summary))];
    let through = |path: &Vec<String>| {
        if path.len() == 1 { "a direct dependency".to_owned() } else { format!("through {}", path.join(" > ")) }
    };
    lines.extend(fixed.paths.iter().take(3).map(|path| format!("    {}", styled(FAINT, &through(path)))));
    lines
}

fn changes(report: &Report) -> Vec<String> {
    let mut lines = Vec::new();
    for change in &report.changes {
        let remarks = change.remarks.iter().map(|remark| styled(FAINT, remark));
        for line in change.edits.iter().map(|edit| plain(edit)).chain(remarks) {
            if !lines.contains(&line) {
                lines.push(line);
            }
        }
    }
    lines
}

fn check(signal: &Signal) -> String {
    let status = match &signal.failure {
        None => styled(GOOD, &"ok    "),
        Some(failure) if failure.reason == FailureReason::NotRun => styled(FAINT, &"-     "),
        Some(_) => styled(BAD, &"failed"),
    };
    format!("{status} {:15} {}", signal.kind, plain(&signal.detail))
}

fn log_tail(signal: &Signal) -> Option<Vec<String>> {
    let lines: Vec<_> = signal.failure.as_ref()?.output.as_ref()?.lines().collect();
    Some(lines[lines.len().saturating_sub(LOG_LINES)..].iter().map(|line| format!("| {}", plain(line))).collect())
}

fn section(title: &str, lines: Vec<String>) -> Vec<String> {
    let title = (!lines.is_empty()).then(|| styled(STRONG, &title));
    title.into_iter().chain(lines.into_iter().map(|line| format!("  {line}"))).collect()
}

fn from_here(path: &Path) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    plain(&path.strip_prefix(here).unwrap_or(path).display())
}

/// The start of a git command for `repo` that can be pasted into a shell.
fn git(repo: &Path) -> String {
    match repo.display().to_string() {
        here if here == "." => "git".to_owned(),
        path if path.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"/._-".contains(&byte)) => {
            format!("git -C {path}")
        }
        path => format!("git -C '{}'", path.replace('\'', r"'\''")),
    }
}
