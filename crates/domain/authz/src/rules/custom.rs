//! What the whole project does. A fault stands out from that, so what most of its handlers do is taken to be meant.

use std::collections::{HashMap, HashSet};

use crate::access::Verb;
use crate::effect::Effect;
use crate::guards::Guard;
use crate::trace::Trace;
use crate::words::{PERMITS, SIGNS_IN};

/// How many handlers check an id of some kind of record, and how many do not.
#[derive(Default, Clone, Copy)]
struct Tally {
    checking: usize,
    open: usize,
}

/// By the kind of record, and by whether only the handlers that alter it are counted. That anyone may read a record does
/// not show that anyone may change it.
pub(super) struct Customs<'a>(HashMap<(&'a str, bool), Tally>);

impl<'a> Customs<'a> {
    pub(super) fn of(all: &'a [Trace]) -> Self {
        let mut tallies = HashMap::<_, Tally>::new();
        for trace in all.iter().filter(|it| it.entry.is_served) {
            let mut is_checked = HashMap::<_, bool>::new();
            for effect in trace.effects.iter().filter(|it| !it.caller.is_privileged) {
                if let (Some(subject), Guard::Is(_) | Guard::None) = (&effect.subject, &effect.guard) {
                    for alters in [false, effect.alters()] {
                        *is_checked.entry((&**subject, alters)).or_default() |= effect.guard != Guard::None;
                    }
                }
            }
            for (key, is_checked) in is_checked {
                let tally = tallies.entry(key).or_default();
                *(if is_checked { &mut tally.checking } else { &mut tally.open }) += 1;
            }
        }
        Self(tallies)
    }

    /// Whether this project usually leaves such an id unchecked.
    pub(super) fn allow(&self, trace: &Trace, effect: &Effect) -> bool {
        let tally = effect.subject.as_deref().and_then(|it| self.0.get(&(it, effect.alters())));
        let Tally { checking, open } = tally.copied().unwrap_or_default();
        let is_shared_by_all = open >= 15 && open > 2 * checking;
        let is_left_to_permissions = !trace.entry.permissions.is_empty() && open >= 4 && open > checking;
        // Many records may be referred to by anyone, so that needs the most to show.
        let may_be_referred_to = effect.verb == Verb::Refer && checking < 2 * open;
        is_shared_by_all || is_left_to_permissions || may_be_referred_to
    }
}

/// Middleware that is named for signing in, and that half of all routes run, does no more, whatever roles it looks at.
pub(crate) fn discount_signing_in(traces: &mut [Trace]) {
    let routes: Vec<_> = traces.iter().map(|it| &it.entry).filter(|it| it.is_private() && it.route.is_some()).collect();
    let mut counts = HashMap::<_, usize>::new();
    for permission in routes.iter().flat_map(|it| HashSet::<_>::from_iter(&it.permissions)) {
        *counts.entry(permission.clone()).or_default() += 1;
    }
    let least = routes.len().div_ceil(2).max(20);
    let only_signs_in = |name: &str| SIGNS_IN.touches(name) && !PERMITS.touches(name);
    counts.retain(|it, count| *count >= least && !it.has_arguments && only_signs_in(&it.name));
    for Trace { entry, effects, .. } in traces.iter_mut().filter(|it| !it.entry.permissions.is_empty()) {
        entry.permissions.retain(|it| !counts.contains_key(it));
        if entry.permissions.is_empty() && !entry.body.tests_a_role {
            for effect in effects {
                (effect.caller.is_permitted, effect.caller.is_privileged) = (false, false);
            }
        }
    }
}
