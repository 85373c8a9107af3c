//! Has the package manager lock upgrades, and turns back any that could not pass whatever the tests say.

use codegenie_ledger::Event;
use codegenie_plan::{Catalog, Delta, Edits, Node, ProbeResult, Search, Upgrade};
use codegenie_ports::{InstallMode, ReleaseFilter, Relock};
use codegenie_trust::new_install_scripts;
use codegenie_types::{PackageName, Result, RiskSignal};
use jiff::Timestamp;

use super::context::Context;
use super::state::{Locked, Refusal, SearchState};
use super::step::Step;
use super::{concerns, ledger};
use crate::candidate::transform::Transform;

/// Enough to find a few refused upgrades by halving. Where there are more, it is cheaper to try each of the rest once.
const MAX_PROBES: usize = 30;

pub(super) async fn wave(run: &Context<'_>, mut state: Box<SearchState>, upgrades: Vec<Upgrade>) -> Result<Step> {
    ledger::matched(run.journal, &upgrades)?;
    add_wave(run, &mut state, upgrades).await?;
    Ok(Step::Unplanned(state))
}

pub(super) async fn probe(run: &Context<'_>, mut state: Box<SearchState>, probe: &[usize]) -> Result<Step> {
    let locked = lock(run, &mut state, probe).await?;
    if let Ok(transform) = locked.as_ref()
        && transform.contents() != state.best().contents()
    {
        let is_reused = state.may_reuse && state.last_failure.is_some();
        let transform = transform.installed(if is_reused { InstallMode::Reused } else { InstallMode::Clean });
        return Ok(Step::Locked(state, transform));
    }
    // It cannot be locked, or it is the tree that passed last. Either way a test would show nothing.
    let result = state.round.search.record(locked.is_ok());
    reject(run, &mut state, result, locked)?;
    Ok(Step::Judged(state))
}

/// Adds the upgrades that lock together and do some good. Where a refusal names no suspect, the search finds one,
/// with no test as its judge.
async fn add_wave(run: &Context<'_>, state: &mut SearchState, upgrades: Vec<Upgrade>) -> Result<()> {
    let earlier = state.round.upgrades.len();
    let number = state.round.waves;
    state.round.waves += 1;
    state.round.upgrades.extend(upgrades.into_iter().map(|upgrade| (number, upgrade)));
    let with_earlier =
        |chosen: &[usize]| (0..earlier).chain(chosen.iter().map(|index| earlier + index)).collect::<Vec<_>>();

    loop {
        let all: Vec<_> = (0..state.round.upgrades.len()).collect();
        let Err(refusal) = lock(run, state, &all).await? else { break };
        let is_suspect = |index: &usize| Some(&state.round.upgrades[*index].1.package) == refusal.suspect.as_ref();
        let Some(index) = (earlier..all.len()).find(is_suspect) else { break };
        reject(run, state, Some(ProbeResult::Blamed(index)), Err(refusal))?;
        state.round.upgrades.remove(index);
        state.round.locked.retain(|set, _| set.iter().all(|index| *index < earlier));
    }

    let planned_on = state.round.head.clone();
    let mut unblamed: Vec<_> = (0..state.round.upgrades.len() - earlier).collect();
    let mut search = Search::new(unblamed.len());
    let mut chosen = Vec::new();
    let mut head = planned_on.clone();
    for _ in 0..MAX_PROBES {
        let Some(probe) = search.probe() else { break };
        let locked = lock(run, state, &with_earlier(&probe)).await?;
        let result = search.record(locked.is_ok());
        if let Ok(transform) = locked {
            (chosen, head) = (probe, transform);
        } else if let Some(ProbeResult::Blamed(index)) = result {
            unblamed.retain(|it| *it != index);
            reject(run, state, Some(ProbeResult::Blamed(earlier + index)), locked)?;
        }
    }
    unblamed.retain(|index| !chosen.contains(index));
    for index in unblamed {
        let mut probe = [&chosen[..], &[index]].concat();
        probe.sort_unstable();
        match lock(run, state, &with_earlier(&probe)).await? {
            Ok(transform) => (chosen, head) = (probe, transform),
            refused => reject(run, state, Some(ProbeResult::Blamed(earlier + index)), refused)?,
        }
    }

    // An owner whose new release still bundles the vulnerable copy, say.
    let does_good = |index: &usize| {
        state.round.upgrades[earlier + index].1.goals.iter().any(|(goal, _)| head.reaches(goal, &planned_on))
    };
    let useful: Vec<_> = chosen.iter().copied().filter(does_good).collect();
    if let Ok(transform) = lock(run, state, &with_earlier(&useful)).await? {
        (chosen, head) = (useful, transform);
    }

    let round = &mut state.round;
    let wave = round.upgrades.split_off(earlier);
    round.upgrades.extend(chosen.iter().map(|index| wave[*index].clone()));
    round.locked.retain(|set, _| set.iter().all(|index| *index < earlier));
    round.locked.insert((0..round.upgrades.len()).collect(), Ok(head.clone()));
    round.head = head;
    run.journal.emit(Event::RecipeApplied {
        transform: round.head.digest(),
        lock_entries_changed: round.head.delta().changed().len(),
    })
}

fn reject(run: &Context, state: &mut SearchState, result: Option<ProbeResult>, locked: Locked) -> Result<()> {
    let (Some(ProbeResult::Blamed(index)), Err(refusal)) = (result, locked) else { return Ok(()) };
    let upgrade = state.round.upgrades[index].1.clone();
    run.journal.emit(Event::RecipeRejected { change: upgrade.change(), detail: refusal.detail.clone() })?;
    state.tried.ban(upgrade.pins());
    state.rejected.push((upgrade, refusal));
    Ok(())
}

/// The round's base with a set of its upgrades, wave by wave, since each wave was planned on the one before.
async fn lock(
    run: &Context<'_>,
    SearchState { round, catalog, .. }: &mut SearchState,
    set: &[usize],
) -> Result<Locked> {
    let mut tree = round.base.clone();
    let mut done = Vec::new();
    for wave in set.chunk_by(|a, b| round.upgrades[*a].0 == round.upgrades[*b].0) {
        done.extend(wave);
        if !round.locked.contains_key(&done) {
            let upgrades: Vec<_> = wave.iter().map(|index| &round.upgrades[*index].1).collect();
            let mut upgrades = Upgrade::applicable(&upgrades, tree.graph());
            // The wave was planned on all of those before it, and may count on what one that is left out brought in.
            if let Some(first) = upgrades.first_mut() {
                first.edits.vetted.extend(round.brought_in_by_others(&done));
            }
            let locked = relock(run, &tree, upgrades, catalog).await?;
            round.relocks += 1;
            round.locked.insert(done.clone(), locked);
        }
        match &round.locked[&done] {
            Ok(next) => tree = next.clone(),
            refused => return Ok(refused.clone()),
        }
    }
    Ok(Ok(tree))
}

pub(super) async fn relock(
    run: &Context<'_>,
    tree: &Transform,
    upgrades: Vec<Upgrade>,
    catalog: &Catalog,
) -> Result<Locked> {
    if upgrades.is_empty() {
        return Ok(Ok(tree.clone()));
    }
    let edits: Edits = upgrades.iter().map(|upgrade| &upgrade.edits).collect();
    let transform = match apply(run, tree, upgrades).await? {
        Ok(transform) => transform,
        refused => return Ok(refused),
    };
    let graph = transform.graph();
    let step = Delta::between(tree.graph(), transform.graph());
    let signals = transform.inspect(None);
    if let Some(failed) = signals.iter().find(|signal| signal.observed_failure().is_some()) {
        let introduced = transform.introduced();
        let broken = step.broken_edges().flat_map(|edge| [Some(edge.from), edge.to]).flatten();
        let offenders = broken.chain(introduced.copies().iter().map(|it| it.node)).map(|id| &graph[id]);
        let (detail, risk) = concerns::forbidden(&transform, &signals)
            .map_or((failed.detail.clone(), None), |it| (it.detail, Some(it.signal)));
        return Ok(Err(Refusal { detail, suspect: suspect(&step, &edits, offenders), risk }));
    }
    if !tree.base().takes_high_risks(run.options())
        && let Some((offenders, concern)) =
            new_install_scripts(&transform.delta(), catalog, &transform.permitted_scripts())
    {
        let suspect = suspect(&step, &edits, offenders.into_iter());
        return Ok(Err(Refusal { detail: concern.detail, suspect, risk: Some(RiskSignal::NewInstallScript) }));
    }
    Ok(Ok(transform))
}

/// What the package manager makes of the `upgrades`, whatever that is worth.
pub(super) async fn apply(run: &Context<'_>, tree: &Transform, upgrades: Vec<Upgrade>) -> Result<Locked> {
    let projects_age = tree.base().found.project.release_age.as_ref().map(|rule| rule.age);
    let age = run.options().min_release_age.max(projects_age.unwrap_or_default());
    let filter = ReleaseFilter {
        published_before: (!age.is_zero()).then(|| run.request.now.checked_sub(age).unwrap_or(Timestamp::MIN)),
    };
    let edits: Edits = upgrades.iter().map(|upgrade| &upgrade.edits).collect();
    match run.manager.relock(tree, &edits, filter).await? {
        Relock::Refused(detail) => Ok(Err(Refusal { detail, suspect: None, risk: None })),
        Relock::Locked(files) => {
            let graph = run.manager.read(tree.base(), &files).await?.graph;
            tree.then(upgrades, files, graph, &run.index).map(Ok)
        }
    }
}

/// The moved package that is nearest to one of the `offenders`.
fn suspect<'a>(delta: &Delta, edits: &Edits, mut offenders: impl Iterator<Item = &'a Node>) -> Option<PackageName> {
    let traces: Vec<_> =
        edits.moved().into_iter().map(|package| (delta.traced_to(&[package.clone()].into()), package)).collect();
    offenders.find_map(|node| {
        let holding = traces.iter().filter(|(keys, _)| keys.contains(node.key.as_str()));
        holding
            .min_by_key(|(keys, package)| (package.as_str() != node.name(), keys.len()))
            .map(|(_, package)| package.clone())
    })
}
