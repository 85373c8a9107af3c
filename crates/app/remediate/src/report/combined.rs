//! One report of the runs of several projects.

use codegenie_types::text::counted;
use codegenie_types::{OutcomeKind, Report, SCHEMA_VERSION};

/// `parts` has each project's own. `None` if there are none.
pub(crate) fn of(parts: &[Report]) -> Option<Report> {
    let lead = parts.iter().min_by_key(|part| gravity(part))?;
    let mut whole = Report::new(SCHEMA_VERSION, lead.run_id, lead.kind);
    let of = |part: &Report, words: &String| format!("{}: {words}", project_name(part, parts));
    (whole.requested, whole.base_commit) = (lead.requested.clone(), lead.base_commit.clone());
    (whole.branch, whole.reason, whole.error) =
        (parts.iter().find_map(|it| it.branch.clone()), lead.reason, lead.error.clone());
    (whole.detail, whole.hint) = (lead.detail.as_ref().map(|it| of(lead, it)), lead.hint.clone());
    (whole.passed, whole.failing, whole.baseline) = (lead.passed, lead.failing.clone(), lead.baseline.clone());
    whole.findings_before = parts.iter().filter_map(|part| part.findings_before).reduce(|a, b| a + b);

    // A branch is as sure as the least sure of its fixes.
    let on_branch = || parts.iter().filter(|part| part.branch.is_some());
    if let Some(weakest) = on_branch().min_by_key(|part| (part.passed, part.doubt.is_none(), part.evidence)) {
        (whole.passed, whole.failing) = (weakest.passed, weakest.failing.clone());
        (whole.confidence, whole.doubt) = (weakest.confidence, weakest.doubt.as_ref().map(|it| of(weakest, it)));
        whole.evidence = on_branch().map(|part| part.evidence).min().flatten();
    }
    whole.risk = on_branch().filter_map(|part| part.risk.clone()).max_by_key(|risk| risk.level);
    for part in parts {
        let own = part.clone();
        whole.projects.extend(own.projects);
        whole.fixed.extend(own.fixed);
        whole.would_fix.extend(own.would_fix);
        whole.also_fixed.extend(own.also_fixed);
        whole.remaining.extend(own.remaining);
        whole.ignored.extend(own.ignored);
        whole.stale_copies.extend(own.stale_copies);
        whole.renewed.extend(own.renewed);
        whole.attempts.extend(own.attempts);
        whole.repairs.extend(own.repairs);
        whole.briefs.extend(own.briefs);
        whole.approvals.extend(own.approvals);
        whole.notes.extend(own.notes.iter().map(|it| of(part, it)));
        whole.baseline_failures.extend(own.baseline_failures.iter().map(|it| of(part, it)));
        whole.not_assessed.extend(own.not_assessed.into_iter().filter(|it| !it.is_lockfile));
        whole.flaky |= own.flaky;
        whole.test_runs += own.test_runs;
        whole.tokens_used += own.tokens_used;
        whole.other_findings += own.other_findings;
        if let Some(diff) = own.diff {
            whole.diff.get_or_insert_default().push_str(&diff);
        }
        if own.branch == whole.branch {
            whole.changes.extend(own.changes);
            whole.accepted.extend(own.accepted);
            whole.changed_packages.extend(own.changed_packages);
            whole.lock_entries_changed += own.lock_entries_changed;
            whole.signals.extend(own.signals.into_iter().map(|mut signal| {
                signal.detail = of(part, &signal.detail);
                signal
            }));
        }
    }
    if whole.kind == OutcomeKind::NotApplicable && whole.remaining.is_empty() {
        whole.detail = Some(format!("there is nothing to fix in {}", counted(parts.len(), "project", "projects")));
    }
    Some(whole)
}

/// What the project of one of the `parts` is called.
pub(super) fn project_name(part: &Report, parts: &[Report]) -> String {
    let all = parts.iter().flat_map(|part| &part.projects);
    part.projects.first().map(|own| own.name_among(all)).unwrap_or_default()
}

/// The project with the lowest says how it all ended: one with a branch, and else the one with the gravest outcome.
fn gravity(part: &Report) -> u8 {
    match part.kind {
        _ if part.error.as_ref().is_some_and(|it| it.id() == "orchestrator.interrupted") => 0,
        _ if part.branch.is_some() => 1,
        OutcomeKind::Failed => 2,
        OutcomeKind::RequiresHumanReview => 3,
        OutcomeKind::Validated => 4,
        OutcomeKind::Planned => 5,
        _ if !part.remaining.is_empty() => 6,
        _ => 7,
    }
}
