//! Most routes like it ask for a permission, and one does not.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::guards::Guard;
use crate::trace::Trace;

pub(super) fn finding(trace: &Trace, all: &[Trace]) -> Option<GateFinding> {
    let entry = &trace.entry;
    if !entry.is_served
        || !entry.is_private
        || entry.body.tests_a_role
        || entry.body.is_personal
        || !entry.body.asked.is_empty()
    {
        return None;
    }
    let is_alike =
        |it: &&Trace| it.entry.is_served && entry.middleware.iter().all(|own| it.entry.middleware.contains(own));
    let served = || all.iter().filter(is_alike).filter(|it| it.entry.is_private);
    let in_its_file: Vec<_> = served().filter(|it| it.place.0 == trace.place.0).collect();
    // Reading is often left open, so it must stand out more.
    let percent = if trace.writes {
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
    let alike: Vec<_> = served().filter(alters).filter(|it| !it.entry.body.is_personal).collect();
    stands_out(trace, &alike, 10, 60, "routes that change a record behind the same middleware")
}

/// Whether at `least` so many `peers`, and `percent` of them, ask for something that `trace` does not.
fn stands_out(trace: &Trace, peers: &[&Trace], least: usize, percent: usize, words: &str) -> Option<GateFinding> {
    let extra = |peer: &'_ Trace| {
        peer.entry
            .permissions
            .iter()
            .find(|it| !trace.entry.permissions.contains(it))
            .or(peer.entry.body.asked.first())
            .cloned()
    };
    let asking: Vec<_> = peers.iter().filter_map(|it| Some((it, extra(it)?))).collect();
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
