//! The faults that are looked for.

mod awaiting;
mod custom;
mod identity;
mod mediation;
mod ownership;
mod permission;
mod sign_in;
mod wording;

use std::cmp::Reverse;

use codegenie_types::GateFinding;

pub(crate) use self::custom::discount_signing_in;
use crate::effect::Effect;
use crate::guards::Guard;
use crate::keys::Keys;
use crate::trace::Trace;

type Rule<'a> = &'a dyn Fn(&Trace, &Effect) -> Option<GateFinding>;

/// Those of the `own` handlers, which are among `all`.
pub(crate) fn findings(own: &[&Trace], all: &[Trace]) -> Vec<GateFinding> {
    let (siblings, owners) = (mediation::Siblings::of(all), ownership::Owners::of(all));
    let (customs, sign_ins) = (custom::Customs::of(all), sign_in::SignIns::of(all));
    // An id that is left unchecked is one fault, so it gets one finding: that of the rule with the most to show.
    let rules: [Rule; 4] = [
        &identity::finding,
        &|trace, effect| siblings.finding(trace, effect),
        &|trace, effect| owners.finding(trace, effect),
        &|trace, effect| owners.finding_by_habit(trace, effect),
    ];
    let mut findings = Vec::new();
    for trace in own {
        let is_meant = |it: &Effect| it.claim.is_none() && customs.allow(trace, it);
        let is_open = |it: &&Effect| it.is_inverted() || (it.guard == Guard::None && !is_meant(it));
        let mut open: Vec<_> = trace.effects.iter().filter(is_open).collect();
        open.sort_by_key(|it| Reverse(wording::severity(it)));
        let mut reported = Keys::NONE;
        for (rule, effect) in rules.iter().flat_map(|rule| open.iter().map(move |effect| (rule, effect))) {
            if let Some(finding) = (!effect.keys.meets(reported)).then(|| rule(trace, effect)).flatten() {
                findings.push(finding);
                reported |= effect.keys;
            }
        }
        if reported.is_empty() {
            let of_the_handler = siblings
                .too_wide(trace)
                .or_else(|| permission::finding(trace, all))
                .or_else(|| sign_ins.finding(trace))
                .or_else(|| owners.unfiltered(trace));
            findings.extend(of_the_handler);
        }
        findings.extend(awaiting::finding(trace));
        findings.extend(trace.collision.clone());
    }
    findings
}
