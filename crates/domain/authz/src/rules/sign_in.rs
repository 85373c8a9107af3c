//! Most routes ask who is calling, and one lets anyone write.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::trace::Trace;

pub(super) fn finding(trace: &Trace, all: &[Trace]) -> Option<GateFinding> {
    let may_check = trace.entry.is_private || trace.entry.body.checks || !trace.unresolved.is_empty();
    if may_check || !trace.writes || !should_ask(trace) {
        return None;
    }
    let (asking, open): (Vec<_>, Vec<_>) = all.iter().filter(|it| should_ask(it)).partition(|it| it.entry.is_private);
    if asking.len() < 5 || asking.len() < open.len() {
        return None;
    }
    let sibling = asking.iter().min_by_key(|it| it.place.0 != trace.place.0)?;
    let message = format!(
        "{} asks nobody to sign in. {} of the {} routes that change something do, such as {}.",
        trace.name,
        asking.len(),
        asking.len() + open.len(),
        sibling.name
    );
    let mut finding = trace.place.finding(Rule::MissingPermission, Severity::High, message);
    finding.related = vec![sibling.place.cited("a route that does")];
    Some(finding)
}

fn should_ask(trace: &Trace) -> bool {
    trace.entry.route.is_some() && trace.changes() && !trace.takes_a_secret && !trace.is_named_public()
}
