//! What the search is told about each upgrade, besides whether a set passes.

use codegenie_plan::{Background, Clue, EVEN_ODDS, Suspicion, Upgrade};
use codegenie_trust::TrustOutcome;

use super::state::{Culprit, Round};
use crate::candidate::transform::Transform;

pub(super) fn backgrounds(round: &Round) -> Vec<Background> {
    let background = |(place, (_, upgrade)): (usize, &(usize, Upgrade))| {
        let stands_alone = !Upgrade::applicable(&[upgrade], round.base.graph()).is_empty();
        let makes_way = |earlier: &usize| {
            let other = &round.upgrades[*earlier].1;
            upgrade.shares_a_goal(other) || upgrade.edits.moves.values().any(|it| other.edits.vetted.contains(&it.from))
        };
        let needs = if stands_alone { Vec::new() } else { (0..place).filter(makes_way).collect() };
        Background { needs, has_failed_before: upgrade.retry > 0 }
    };
    round.upgrades.iter().enumerate().map(background).collect()
}

/// What the `outcome` of the tree that `failed` says about one of its upgrades.
pub(super) fn of_failure(upgrade: &Upgrade, failed: &Transform, outcome: &TrustOutcome, culprits: &[Culprit]) -> Clue {
    let mut earlier = culprits.iter().filter(|it| it.upgrade.package == upgrade.package);
    Clue {
        suspicion: suspicion(upgrade, failed),
        is_a_repeat: earlier.any(|it| wording(&it.outcome) == wording(outcome)),
    }
}

/// Without the digits, since times and versions differ.
fn wording(outcome: &TrustOutcome) -> String {
    let failures = outcome.signals().iter().filter_map(|signal| Some((&signal.detail, signal.observed_failure()?)));
    let texts = failures.flat_map(|(detail, failure)| [detail].into_iter().chain(&failure.output));
    texts.flat_map(|text| text.chars()).filter(|it| !it.is_ascii_digit() && *it != '.').collect()
}

/// By how far it goes, whether the tests loaded it, and whether their output names it. A wrong guess only costs runs.
fn suspicion(upgrade: &Upgrade, failed: &Transform) -> Suspicion {
    let ecosystem = failed.graph().ecosystem;
    let is_major = upgrade.edits.moves.values().any(|it| !ecosystem.is_compatible(&it.from.version, &it.to));
    let usual = match (is_major, upgrade.edits.raises.is_empty()) {
        (true, false) => EVEN_ODDS * 3 / 4,
        (true, true) => EVEN_ODDS / 4,
        (false, _) => EVEN_ODDS / 32,
    };
    let (moved, tested) = (upgrade.edits.moved(), failed.tested());
    let mut own = tested.changed_packages.iter().filter(|it| moved.iter().any(|name| name.as_str() == it.package));
    let were_none_seen = tested.changed_packages.iter().all(|it| !it.loaded);
    if !moved.is_disjoint(&tested.named) {
        (8 * usual).min(EVEN_ODDS)
    } else if were_none_seen || own.any(|it| it.loaded) {
        usual
    } else {
        usual / 8
    }
}
