use codegenie_plan::{Exposure, Pin, Scan};
use codegenie_types::{FailureReason, Signal, SignalKind};

use crate::listed;

/// Checks that no advisory in `targets` affects its package any more, as `locked` or as `installed`.
pub fn vuln_removed(targets: &Scan, locked: &Scan, installed: Option<&[Pin]>) -> Signal {
    let in_lockfile = (locked.exposures().iter().filter(|it| targets.has(&it.advisory.id, &it.pin.name)))
        .map(|it| format!("{} is still locked", it.pin));
    let on_disk = (installed.into_iter().flatten())
        .filter(|pin| {
            targets.exposures().iter().any(|it| it.pin.name == pin.name && it.advisory.affects(&pin.name, &pin.version))
        })
        .map(|pin| format!("{pin} is still installed"));
    let kind = SignalKind::VulnRemoved;
    match (listed(in_lockfile).or_else(|| listed(on_disk)), installed) {
        (Some(left), _) => Signal::fail(kind, FailureReason::StillVulnerable, left),
        (None, Some(_)) => Signal::pass(kind, "gone from the lockfile and from the installed files"),
        (None, None) => Signal::fail(kind, FailureReason::NotRun, "gone from the lockfile, but not checked on disk"),
    }
}

/// Checks that every advisory that affects a package now affected it before.
pub fn cve_delta(before: &Scan, after: &Scan) -> Signal {
    let introduced = after.absent_from(before);
    let describe = |it: &Exposure| format!("{} brings in {}", it.pin, it.advisory.id);
    match listed(introduced.exposures().iter().map(describe)) {
        Some(detail) => Signal::fail(SignalKind::CveDelta, FailureReason::AdvisoryIntroduced, detail),
        None => Signal::pass(SignalKind::CveDelta, "no other advisory came in"),
    }
}
