//! Upgrades that would remove more findings than they bring in. None is made unless a person accepts what it brings.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use codegenie_plan::{Accepted, Candidate, Pin, Planner, Scan, Tried, Upgrade};
use codegenie_trust::new_install_scripts;
use codegenie_types::{Result, SignalKind, text};

use super::context::Context;
use super::state::SearchState;
use super::{lock, metadata};
use crate::candidate::transform::Transform;

/// Each takes an update of the lockfile to weigh.
const MAX_WEIGHED: usize = 3;

pub(super) struct Trade {
    pub removed: Scan,
    pub words: String,
}

/// Those that could be made on top of `tree`, the most promising first. They are locked and not tested.
pub(super) async fn on(run: &Context<'_>, state: &mut SearchState, tree: &Transform) -> Result<Vec<Trade>> {
    let left = tree.left();
    if count(&left) < 2 {
        return Ok(Vec::new());
    }
    let SearchState { catalog, rejected, culprits, .. } = state;
    let mut tried = Tried::default();
    tried.ban(culprits.iter().flat_map(|it| it.upgrade.pins()));
    // What a bundle holds shows only once it is locked.
    let turned_back: BTreeSet<_> = rejected.iter().flat_map(|(upgrade, _)| upgrade.pins()).collect();
    let candidates = metadata::answer(run, tree, catalog, Accepted::Any, |planner| {
        let mut candidates = planner.candidates(&left, &tried)?;
        candidates.retain(|it| it.edits.vetted.iter().any(|pin| turned_back.contains(pin) || is_flawed(planner, pin)));
        Ok(candidates)
    });

    let mut by_ancestor = BTreeMap::<Pin, Vec<Candidate>>::new();
    for candidate in candidates.await? {
        let upgrades = Upgrade::from_candidates(std::slice::from_ref(&candidate), tree.graph(), &tried);
        if let Some(edit) = upgrades.first().and_then(|first| first.edits.moves.values().next()) {
            by_ancestor.entry(edit.from.clone()).or_default().push(candidate);
        }
    }
    let promised = |group: &[Candidate]| group.iter().map(|it| it.goal.advisories.len()).sum::<usize>();
    let mut groups: Vec<_> = by_ancestor.into_values().filter(|group| promised(group) >= 2).collect();
    groups.sort_by_key(|group| Reverse(promised(group)));

    let mut trades = Vec::new();
    for group in groups.into_iter().take(MAX_WEIGHED) {
        let upgrades = Upgrade::from_candidates(&group, tree.graph(), &tried);
        let subject = upgrades.first().and_then(|first| first.pins().max());
        let traded = match lock::apply(run, tree, upgrades).await {
            // The run can do without knowing.
            Err(error) if error.id().starts_with("registry.") => continue,
            locked => locked?.ok(),
        };
        let has_no_new_script =
            |it: &Transform| new_install_scripts(&it.delta(), catalog, &it.permitted_scripts()).is_none();
        let traded = traded.filter(has_no_new_script);
        trades.extend(subject.zip(traded).and_then(|(subject, traded)| weigh(&subject, &left, &traded)));
    }
    Ok(trades)
}

/// Whether it has an advisory that the project has not.
fn is_flawed(planner: &Planner, pin: &Pin) -> bool {
    let mut advisories = planner.catalog.get(&pin.name).into_iter().flat_map(|listing| listing.advisories_on(pin));
    advisories.any(|advisory| !planner.known.has(&advisory.id, &pin.name))
}

fn weigh(subject: &Pin, left: &Scan, traded: &Transform) -> Option<Trade> {
    let (removed, introduced) = (left.absent_from(&traded.left()), traded.introduced());
    let is_sound =
        traded.inspect(None).iter().all(|it| it.kind == SignalKind::CveDelta || it.observed_failure().is_none());
    let has_malware = introduced.copies().iter().any(|it| it.advisory.malware);
    if !is_sound || has_malware || !(1..count(&removed)).contains(&count(&introduced)) {
        return None;
    }
    let named = |scan: &Scan, words: fn(&str, &str) -> String| {
        let all = scan.copies().iter().map(|it| words(it.advisory.id.as_str(), it.pin.name.as_str()));
        Vec::from_iter(all.collect::<BTreeSet<_>>())
    };
    let words = format!(
        "{subject} would remove {} and bring in {} (in {}); to try that trade, add {}",
        text::counted(count(&removed), "finding", "findings"),
        count(&introduced),
        named(&introduced, |_, package| package.to_owned()).join(", "),
        named(&introduced, |id, _| format!("--accept {id}")).join(" "),
    );
    Some(Trade { removed, words })
}

/// Of advisories on packages, whatever their versions.
fn count(scan: &Scan) -> usize {
    scan.copies().iter().map(|it| (&it.advisory.id, &it.pin.name)).collect::<BTreeSet<_>>().len()
}
