//! The faults that are looked for.

mod identity;
mod mediation;
mod ownership;
mod permission;
mod wording;

use std::cmp::Reverse;

use codegenie_types::GateFinding;

use crate::effect::Effect;
use crate::guards::Guard;
use crate::keys::Keys;
use crate::trace::Trace;

type Rule<'a> = &'a dyn Fn(&Trace, &Effect) -> Option<GateFinding>;

/// Those of the `own` handlers, which are among `all`.
pub(crate) fn findings(own: &[&Trace], all: &[Trace]) -> Vec<GateFinding> {
    let (siblings, owners) = (mediation::Siblings::of(all), ownership::Owners::of(all));
    // An id that is left unchecked is one fault, so it gets one finding: that of the rule with the most to show.
    let rules: [Rule; 4] = [
        &identity::finding,
        &|trace, effect| siblings.finding(trace, effect),
        &|trace, effect| owners.finding(trace, effect),
        &|trace, effect| owners.finding_by_habit(trace, effect),
    ];
    let mut findings = Vec::new();
    for trace in own {
        let mut open: Vec<_> = trace.effects.iter().filter(|it| it.guard == Guard::None || it.is_inverted()).collect();
        open.sort_by_key(|it| Reverse(wording::severity(it)));
        let mut reported = Keys::NONE;
        for (rule, effect) in rules.iter().flat_map(|rule| open.iter().map(move |effect| (rule, effect))) {
            if let Some(finding) = (!effect.keys.meets(reported)).then(|| rule(trace, effect)).flatten() {
                findings.push(finding);
                reported |= effect.keys;
            }
        }
        if reported.is_empty() {
            findings.extend(siblings.too_wide(trace).or_else(|| permission::finding(trace, all)));
        }
        findings.extend(trace.collision.clone());
    }
    findings
}
