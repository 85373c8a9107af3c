//! Takes out of what has passed the upgrades that only made way for one that failed.

use codegenie_plan::{Goal, Upgrade};
use codegenie_types::Result;

use super::context::Context;
use super::lock;
use super::state::SearchState;
use crate::candidate::transform::Transform;

/// Each takes some updates of the lockfile to try.
const MAX_TRIED: usize = 8;

/// `tree` without those that it removes as much without. `None` if there are none.
pub(super) async fn without_needless(
    run: &Context<'_>,
    state: &SearchState,
    tree: &Transform,
) -> Result<Option<Transform>> {
    let has_failed =
        |goal: &Goal| state.culprits.iter().flat_map(|it| &it.upgrade.goals).any(|(own, _)| own.pin == goal.pin);
    let made_way =
        |upgrade: &Upgrade| upgrade.goals.iter().all(|(goal, _)| goal.pin.name != upgrade.package && has_failed(goal));
    let mut trimmed = None;
    // The innermost first, since the others may have made way for those too.
    for idle in tree.upgrades().into_iter().rev().filter(made_way).take(MAX_TRIED) {
        let whole = trimmed.as_ref().unwrap_or(tree);
        let leaves_no_more = |lighter: &Transform| {
            lighter.left().copies().len() <= whole.left().copies().len()
                && lighter.left().absent_from(&whole.left()).is_empty()
        };
        if let Some(lighter) = without(run, state, whole, &idle).await?.filter(leaves_no_more) {
            trimmed = Some(lighter);
        }
    }
    Ok(trimmed.filter(|lighter| lighter.contents() != tree.contents()))
}

/// Locks each step again, from the first that has the `idle` upgrade's package.
async fn without(
    run: &Context<'_>,
    state: &SearchState,
    tree: &Transform,
    idle: &Upgrade,
) -> Result<Option<Transform>> {
    let steps = tree.steps();
    let Some(first) = steps.iter().position(|(_, step)| step.iter().any(|it| it.package == idle.package)) else {
        return Ok(None);
    };
    let mut lighter = steps[first].0.clone();
    for (_, step) in &steps[first..] {
        let others: Vec<_> = step.iter().filter(|it| it.package != idle.package).collect();
        match lock::relock(run, &lighter, Upgrade::applicable(&others, lighter.graph()), &state.catalog).await? {
            Ok(next) => lighter = next,
            Err(_) => return Ok(None),
        }
    }
    Ok(Some(lighter))
}
