//! A pull request's title and text: a few lines that say it all, and the details folded below them.

use std::collections::BTreeMap;
use std::time::Duration;

use codegenie_types::text::{code_span, counted, some_of};
use codegenie_types::{AdvisoryId, Fixed, Reason, Report, Severity, SignalKind};

use super::section::Section;
use super::summary;

const MAX_STALE_COPIES: usize = 5;

/// What a pull request is about.
pub(crate) struct Offered<'a> {
    /// Of all projects together.
    pub whole: &'a Report,
    pub parts: &'a [Report],
    /// How long their runs worked.
    pub took: Duration,
}

impl Offered<'_> {
    /// What it removes or, while it waits for a person, would remove.
    pub(crate) fn fixes(&self) -> &[Fixed] {
        if self.whole.fixed.is_empty() { &self.whole.would_fix } else { &self.whole.fixed }
    }

    /// It names no package, since some forges take a scope in a title for a mention.
    pub(crate) fn title(&self) -> String {
        match &self.whole.requested[..] {
            [] => format!("Fix {}", counted(self.fixes().len(), "known vulnerability", "known vulnerabilities")),
            ids => format!("Fix {}", some_of(&ids.iter().map(AdvisoryId::as_str).collect::<Vec<_>>())),
        }
    }

    /// In at most `room` bytes, unless the first lines alone take more.
    pub(crate) fn text(&self, room: usize) -> String {
        let points = [Some(self.checked()), self.not_loaded(), self.remaining()];
        let points: Vec<_> = points.into_iter().flatten().map(|point| format!("- {point}")).collect();
        let blocks = [vec![self.removed()], self.warnings(), vec![points.join("\n")]].concat();
        let start = inert(&(blocks.join("\n\n") + "\n\n"));

        // The smallest first, so that what one does not need is there for the others.
        let mut sections: Vec<_> = self.sections().into_iter().enumerate().collect();
        sections.sort_by_cached_key(|(_, section)| section.in_full().len());
        let (mut left, mut folded) = (room.saturating_sub(start.len()), BTreeMap::new());
        for (waiting, (place, section)) in (1..=sections.len()).rev().zip(sections) {
            let share = left / waiting;
            // Making it inert can double it at worst.
            let fitted = |room| section.folded(room).map(|text| inert(&text)).filter(|text| text.len() <= share);
            let text = fitted(share).or_else(|| fitted(share / 3)).unwrap_or_default();
            left -= text.len();
            folded.insert(place, text);
        }
        [start].into_iter().chain(folded.into_values()).collect()
    }

    fn removed(&self) -> String {
        let (fixes, all) = (self.fixes(), counted(self.whole.findings_before.unwrap_or(0), "finding", "findings"));
        let verb = if self.whole.fixed.is_empty() { "Would remove" } else { "Removes" };
        format!("**{verb} {} of {all}:** {}.", fixes.len(), by_severity(fixes.iter().map(|it| it.severity)))
    }

    fn warnings(&self) -> Vec<String> {
        let waits = self.whole.branch.is_none().then(|| "**Nobody has approved this change.**".to_owned());
        let failed = self.parts.iter().filter(|part| part.error.is_some() && self.whole.error.is_none()).count();
        let failed =
            (failed > 0).then(|| format!("**{} failed.**", counted(failed, "project's run", "projects' runs")));
        waits.into_iter().chain(failed).chain(summary::warnings(self.whole, MAX_STALE_COPIES)).collect()
    }

    fn checked(&self) -> String {
        let Report { signals, check_plan, evidence, test_runs, baseline_failures, .. } = self.whole;
        let command = |kind| match (kind, check_plan) {
            (SignalKind::Build, Some(plan)) => plan.build_command.as_deref(),
            (SignalKind::Tests, Some(plan)) => plan.test_command.as_deref(),
            _ => None,
        };
        let verdict = |(kind, name): (SignalKind, &str)| {
            let own: Vec<_> = signals.iter().filter(|it| it.kind == kind).collect();
            let has_none = kind == SignalKind::Tests && *test_runs == 0;
            let line = command(kind).map(|line| format!(" ({})", code_span(&line[..line.floor_char_boundary(100)])));
            let result = match own.iter().all(|it| it.passed()) {
                _ if has_none => return Some("no tests ran".to_owned()),
                true if kind != SignalKind::Install && !baseline_failures.is_empty() => "did no worse than before",
                true => "passed",
                false => "did **not** pass",
            };
            (!own.is_empty()).then(|| format!("{name}{} {result}", line.unwrap_or_default()))
        };
        let checks = [
            (SignalKind::Install, "a clean install"),
            (SignalKind::Build, "the build"),
            (SignalKind::Tests, "the tests"),
        ];
        let verdicts: Vec<_> = checks.into_iter().filter_map(verdict).collect();
        let weakest = evidence.filter(|_| self.parts.len() > 1).map(|it| format!(" The weakest evidence is the {it}."));
        let runs = (*test_runs > 0).then(|| format!(", with {}", counted(*test_runs, "test run", "test runs")));
        let (seconds, runs) = (self.took.as_secs().max(1), runs.unwrap_or_default());
        let took = if seconds < 120 { format!("{seconds} s") } else { format!("{} min", seconds / 60) };
        format!("**In a sandbox,** {}. It all took {took}{runs}.{}", verdicts.join("; "), weakest.unwrap_or_default())
    }

    fn not_loaded(&self) -> Option<String> {
        let changed = &self.whole.changed_packages;
        let names: Vec<_> = changed.iter().filter(|it| !it.loaded).map(|it| code_span(&it.package)).collect();
        let some = some_of(&names.iter().map(String::as_str).collect::<Vec<_>>());
        let all = counted(changed.len(), "changed package", "changed packages");
        let lacked = if self.whole.is_compiled() { "were compiled without" } else { "did not load" };
        (!names.is_empty()).then(|| format!("**The tests {lacked}** {} of the {all}: {some}.", names.len()))
    }

    fn remaining(&self) -> Option<String> {
        let is_offered = |id, package| {
            self.whole.fixed.is_empty() && self.fixes().iter().any(|it| (&it.id, &it.package) == (id, package))
        };
        let left: Vec<_> = self.whole.remaining.iter().filter(|it| !is_offered(&it.id, &it.package)).collect();
        let reasons = tally(left.iter().map(|it| why(it.reason))).map(|(why, count)| format!("{count} {why}"));
        let (severities, reasons) = (by_severity(left.iter().map(|it| it.severity)), reasons.collect::<Vec<_>>());
        (!left.is_empty()).then(|| format!("**Still there:** {severities}. Of those, {}.", reasons.join(", ")))
    }

    fn sections(&self) -> Vec<Section> {
        let [_, _, ..] = self.parts else { return summary::sections(self.whole) };
        let own = |part: &Report| {
            let mut sections = summary::sections(part);
            let path = super::combined::project_name(part, self.parts);
            let folder = path.replace(|c: char| !c.is_alphanumeric() && !"./-_ ()".contains(c), "?");
            for section in &mut sections {
                section.title = format!("<code>{folder}</code>: {}", section.title);
            }
            sections
        };
        summary::projects(self.parts).into_iter().chain(self.parts.iter().flat_map(own)).collect()
    }
}

/// GitLab looks for quick actions and for issues to close even in a block of output. And nothing may pass for a comment
/// of codegenie's.
fn inert(text: &str) -> String {
    let numbered = ('0'..='9').map(|digit| format!("#{digit}"));
    let all = ["\n/", "<!--", "/issues/", "/work_items/"].map(str::to_owned).into_iter().chain(numbered);
    all.fold(text.to_owned(), |text, it| text.replace(&it, &format!("{}\u{200b}{}", &it[..1], &it[1..])))
}

/// As in `2 critical, 1 low`.
fn by_severity(all: impl Iterator<Item = Severity>) -> String {
    tally(all).rev().map(|(severity, count)| format!("{count} {severity}")).collect::<Vec<_>>().join(", ")
}

fn tally<T: Ord>(all: impl Iterator<Item = T>) -> impl DoubleEndedIterator<Item = (T, usize)> {
    let mut counts = BTreeMap::new();
    all.for_each(|it| *counts.entry(it).or_insert(0) += 1);
    counts.into_iter()
}

/// It follows a count.
fn why(reason: Reason) -> &'static str {
    match reason {
        Reason::NoFixPublished => "with no fix published",
        Reason::NeedsMajor => "in need of a major upgrade",
        Reason::TooFresh => "with a fix that is too new yet",
        Reason::BreaksTests | Reason::ValidationFailed => "with a fix that fails the checks",
        Reason::NeedsApproval => "in need of approval",
        Reason::FixBlocked | Reason::PolicyViolation | Reason::RegistryFault => "with a fix that is blocked",
        _ => "not settled",
    }
}

#[cfg(test)]
mod tests {
    use codegenie_types::{OutcomeKind, Recipe, Remaining, Signal};

    use super::*;

    #[test]
    fn a_thousand_findings_fit_with_the_gravest_first() {
        let mut whole = Report::new(1, 1.into(), OutcomeKind::Validated);
        for number in 0..500 {
            let (id, package) = (format!("CVE-2099-{number}"), format!("package-{number}"));
            let severity = if number == 499 { Severity::Critical } else { Severity::Low };
            let mut fixed =
                Fixed::new(id.parse().unwrap(), package.clone(), "1.0.0".into(), None, Recipe::Range, severity);
            fixed.summary = "<!-- @all closes #1\n/close ".repeat(20);
            whole.fixed.push(fixed);
            let (reason, detail) = (Reason::NeedsMajor, "a reason ".repeat(30));
            whole.remaining.push(Remaining::new(
                id.parse().unwrap(),
                package,
                "2.0.0".into(),
                severity,
                reason,
                detail,
            ));
        }
        let mut red = Signal::pass(SignalKind::Tests, String::new());
        let output = "not ok - fixes #12 and https://git.example/a/b/-/issues/3\n/close";
        red.failure =
            serde_json::from_value(serde_json::json!({"reason": "command_failed", "output": output})).unwrap();
        whole.baseline = Some(red);
        (whole.findings_before, whole.branch, whole.passed) = (Some(1000), "codegenie/a".parse().ok(), true);
        let offered = Offered { whole: &whole, parts: &[], took: Duration::ZERO };
        for room in [5_000, 60_000, 1_000_000] {
            let text = offered.text(room);
            assert!(text.starts_with("**Removes 500 of 1000 findings:** 1 critical, 499 low."), "{text}");
            assert!(text.len() <= room && text.matches("package-499").count() == 2, "{room}: {}", text.len());
            assert_eq!(text.contains("more entries"), room < 1_000_000);
            assert!(
                text.contains("not ok")
                    && !["<!--", "@all", "#1", "\n/", "/issues/"].iter().any(|it| text.contains(it))
            );
        }
    }
}
