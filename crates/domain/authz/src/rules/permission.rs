//! Most routes like it ask for a permission, and one does not.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::entry::Entry;
use crate::guards::Guard;
use crate::trace::Trace;

pub(super) fn finding(trace: &Trace, all: &[Trace]) -> Option<GateFinding> {
    let entry = &trace.entry;
    let is_personal = if trace.changes() { trace.writes_own } else { entry.body.is_personal };
    if !entry.is_served || !entry.is_private() || entry.body.tests_a_role || is_personal {
        return None;
    }
    let is_alike = |other: &Entry| {
        entry.middleware.iter().all(|own| other.middleware.iter().any(|it| it.name == own.name))
            && entry.body.asked.iter().all(|own| other.body.asks(&own.name))
    };
    let served = || all.iter().filter(|it| it.entry.is_served && it.entry.is_private() && is_alike(&it.entry));
    let in_its_file: Vec<_> = served().filter(|it| it.place.0 == trace.place.0).collect();
    // Reading is often left open, so it must stand out more.
    let percent = if trace.changes() {
        51
    } else if trace.effects.is_empty() {
        85
    } else {
        75
    };
    let by_file = stands_out(trace, &in_its_file, 2, percent, "routes in its file");
    let alters =
        |it: &&Trace| it.effects.iter().any(|it| it.alters() && it.subject.is_some() && it.guard != Guard::Waived);
    if by_file.is_some() || !alters(&trace) {
        return by_file;
    }
    let alike: Vec<_> = served().filter(alters).filter(|it| !it.writes_own).collect();
    stands_out(trace, &alike, 10, 60, "routes that change a record behind the same middleware")
}

/// Whether at `least` so many `peers`, and `percent` of them, ask for something that `trace` does not.
fn stands_out(trace: &Trace, peers: &[&Trace], least: usize, percent: usize, words: &str) -> Option<GateFinding> {
    let asking: Vec<_> = peers.iter().filter_map(|it| Some((it, extra(&it.entry, trace)?))).collect();
    let counts = asking.len() >= least && asking.len() * 100 >= peers.len() * percent;
    let (sibling, permission) = asking.iter().filter(|_| counts).min_by_key(|(it, _)| it.writes != trace.writes)?;
    let message = format!(
        "{} asks for no permission. {} of the {} {words} do, as {} does with `{permission}`.",
        trace.name,
        asking.len(),
        peers.len(),
        sibling.name
    );
    let mut finding = trace.place.finding(Rule::MissingPermission, Severity::Moderate, message);
    finding.related = vec![sibling.place.cited("a route that asks for one")];
    Some(finding)
}

/// What `peer` asks for and `trace` does not. One way of checking whose a record is counts as much as another.
fn extra<'a>(peer: &'a Entry, trace: &Trace) -> Option<&'a str> {
    let own = &trace.entry;
    let is_shared = |it| own.permissions.contains(it) || (it.has_arguments && own.middleware.contains(it));
    let middleware = peer.permissions.iter().find(|it| !it.name.is_empty() && !is_shared(it));
    let mut questions = peer.body.asked.iter().filter(|it| it.is_of_a_role || trace.check.is_none());
    middleware.map(|it| &*it.name).or_else(|| questions.find(|it| !own.body.asks(&it.name)).map(|it| &*it.name))
}
