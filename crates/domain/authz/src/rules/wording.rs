//! An effect, in a finding's words.

use codegenie_types::Severity;

use crate::access::Verb;
use crate::effect::Effect;

pub(super) fn describe(Effect { verb, kind, .. }: &Effect) -> String {
    match verb {
        Verb::Pay => format!("calls `{kind}` on a record that the request chose"),
        Verb::Create => format!("creates a new `{kind}` for a record that the request chose"),
        Verb::Delete => format!("deletes the `{kind}` that the request chose"),
        Verb::Update => format!("changes the `{kind}` that the request chose"),
        Verb::Send => format!("returns the `{kind}` that the request chose"),
        Verb::Read => format!("reads the `{kind}` that the request chose"),
        Verb::Refer => format!("stores the id of the `{kind}` that the request chose"),
    }
}

pub(super) fn severity(effect: &Effect) -> Severity {
    if matches!(effect.verb, Verb::Read | Verb::Send | Verb::Refer) { Severity::Moderate } else { Severity::High }
}
