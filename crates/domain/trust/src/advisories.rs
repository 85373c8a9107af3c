use codegenie_plan::{Pin, Scan, VulnerableCopy};
use codegenie_types::{FailureReason, Signal, SignalKind};

use crate::listed;

/// Checks that the advisories which are `gone` from the lockfile do not affect what is `installed` either.
pub fn vuln_removed(gone: &Scan, installed: Option<&[Pin]>) -> Signal {
    let kind = SignalKind::VulnRemoved;
    let Some(installed) = installed else {
        return Signal::fail(kind, FailureReason::NotRun, "gone from the lockfile, but not checked on disk");
    };
    let is_affected = |pin: &&Pin| {
        gone.copies().iter().any(|it| it.pin.name == pin.name && it.advisory.affects(&pin.name, &pin.version))
    };
    match listed(installed.iter().filter(is_affected).map(|pin| format!("{pin} is still installed"))) {
        Some(left) => Signal::fail(kind, FailureReason::StillVulnerable, left),
        None => Signal::pass(kind, "gone from the lockfile and from the installed files"),
    }
}

/// Checks that no finding was `introduced`.
pub fn cve_delta(introduced: &Scan, accepted: &Scan) -> Signal {
    let describe = |it: &VulnerableCopy| format!("{} brings in {}", it.pin, it.advisory.id);
    match listed(introduced.copies().iter().map(describe)) {
        Some(detail) => Signal::fail(SignalKind::CveDelta, FailureReason::AdvisoryIntroduced, detail),
        None if let Some(detail) = listed(accepted.copies().iter().map(describe)) => {
            Signal::pass(SignalKind::CveDelta, format!("only what was accepted came in: {detail}"))
        }
        None => Signal::pass(SignalKind::CveDelta, "no other advisory came in"),
    }
}
