//! Most routes of a file ask for a permission, and one does not.

use codegenie_types::{GateFinding, Rule, Severity};

use crate::ir::Name;
use crate::trace::Trace;

pub(super) fn finding(trace: &Trace, all: &[Trace]) -> Option<GateFinding> {
    if !trace.entry.is_served || !trace.entry.is_private || trace.entry.checks_itself {
        return None;
    }
    let peers: Vec<_> = all.iter().filter(|it| it.place.0 == trace.place.0 && it.entry.is_served).collect();
    let is_shared = |name: &Name| peers.iter().all(|it| it.entry.permissions.contains(name));
    let asks = |it: &'_ Trace| it.entry.permissions.iter().find(|name| !is_shared(name)).cloned();
    let asking: Vec<_> = peers.iter().filter_map(|it| Some((it, asks(it)?))).collect();
    let (sibling, permission) = asking.iter().min_by_key(|(it, _)| !it.writes)?;
    // Reading is often left open, so it must stand out more.
    let stands_out = if trace.writes {
        asking.len() >= 2 && asking.len() * 2 > peers.len()
    } else {
        !trace.effects.is_empty() && asking.len() * 5 >= peers.len() * 4
    };
    if asks(trace).is_some() || !stands_out {
        return None;
    }
    let message = format!(
        "{} asks for no permission. {} of the {} routes in its file do, as {} does with `{permission}`.",
        trace.name,
        asking.len(),
        peers.len(),
        sibling.name
    );
    let mut finding = trace.place.finding(Rule::MissingPermission, Severity::Moderate, message);
    finding.related = vec![sibling.place.cited("a route that asks for one")];
    Some(finding)
}
