//! A header or a cookie that only names a user is taken for the actor.

use codegenie_types::{GateFinding, Rule, Severity};

use super::wording::describe;
use crate::effect::Effect;
use crate::trace::Trace;

pub(super) fn finding(trace: &Trace, effect: &Effect) -> Option<GateFinding> {
    let header = effect.claim.as_ref().filter(|_| !effect.caller.is_privileged)?;
    let message = format!(
        "{} {}, and takes the acting user from `{header}`, which any caller can send.",
        trace.name,
        describe(effect)
    );
    Some(effect.place.finding(Rule::Identity, Severity::High, message))
}
