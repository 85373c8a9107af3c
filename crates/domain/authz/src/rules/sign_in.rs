//! Most routes ask who is calling, and one lets anyone write.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::effect::Effect;
use crate::entry::Audience;
use crate::trace::Trace;
use crate::words::{List, list};

/// In the name of a route for someone who has not signed in.
const FOR_ANYONE: List = list!(
    "public auth login logout signin signup sign register registration password reset forgot verify verification \
     confirm activate oauth oidc sso saml callback webhook hook invite invitation unsubscribe subscribe share shared embed \
     setup onboard onboarding install init initial cron guest anonymous",
);
/// Anyone may add one of these, but not change or delete one.
const ANYONE_ADDS: List = list!(
    "user account session contact newsletter waitlist track collect event telemetry internal client widget test dev"
);

/// The routes that change something, and that one would expect to ask for a sign-in.
pub(super) struct SignIns<'a> {
    asking: Vec<&'a Trace>,
    open: usize,
}

impl<'a> SignIns<'a> {
    pub(super) fn of(all: &'a [Trace]) -> Self {
        let (asking, open): (_, Vec<_>) = all.iter().filter(|it| should_ask(it)).partition(|it| it.entry.is_private());
        Self { asking, open: open.len() }
    }

    pub(super) fn finding(&self, trace: &Trace) -> Option<GateFinding> {
        let (Self { asking, open }, entry) = (self, &trace.entry);
        let may_check = entry.is_private() || entry.is_behind_more || entry.body.checks || !trace.unresolved.is_empty();
        if asking.len() < 5.max(*open) || may_check || !trace.writes || !should_ask(trace) {
            return None;
        }
        let sibling = asking.iter().min_by_key(|it| it.place.0 != trace.place.0)?;
        let message = format!(
            "{} asks nobody to sign in. {} of the {} routes that change something do, such as {} ({}).",
            trace.name,
            asking.len(),
            asking.len() + open,
            sibling.name,
            sibling.place
        );
        let mut finding = trace.place.finding(Rule::MissingPermission, Severity::High, message);
        finding.related = vec![sibling.place.cited("a route that does")];
        Some(finding)
    }
}

fn should_ask(trace: &Trace) -> bool {
    let only_adds = || trace.is_named(ANYONE_ADDS) && !trace.effects.iter().any(Effect::alters);
    let is_public = || trace.entry.audience == Audience::Public || trace.is_named(FOR_ANYONE) || only_adds();
    trace.entry.route.is_some() && trace.changes() && !trace.takes_a_secret && !is_public()
}
