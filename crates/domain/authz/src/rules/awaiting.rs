//! The promise of a check is tested in place of its answer.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::trace::Trace;

pub(super) fn finding(trace: &Trace) -> Option<GateFinding> {
    let message = || format!("{} tests a check that it has not awaited. A promise is always truthy.", trace.name);
    Some(trace.unawaited.as_ref()?.finding(Rule::UnawaitedCheck, Severity::High, message()))
}
