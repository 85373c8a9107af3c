use codegenie_ledger::Event;
use codegenie_plan::{Catalog, Delta, Edits, Lesson, Node, Search, Upgrade};
use codegenie_ports::{Freshness, ReleaseFilter, Relock, VulnIndex};
use codegenie_trust::new_install_scripts;
use codegenie_types::{PackageName, Result, RiskSignal};
use jiff::Timestamp;

use super::propose::forbidden;
use super::work::{Locked, Refusal};
use super::{Handoff, NodeResult, Work};
use crate::Transform;
use crate::journal::Journal;
use crate::workshop::Workshop;

/// Has the package manager lock upgrades, and turns back any that could not pass whatever the tests say.
pub(crate) struct ApplyRecipe<'a> {
    pub workshop: &'a Workshop,
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub now: Timestamp,
}

impl ApplyRecipe<'_> {
    pub(crate) async fn wave(&self, mut work: Box<Work>, upgrades: Vec<Upgrade>) -> Result<NodeResult> {
        self.add_wave(&mut work, upgrades).await?;
        Ok(NodeResult::Advance(Handoff::Settled(work)))
    }

    pub(crate) async fn probe(&self, mut work: Box<Work>, probe: &[usize]) -> Result<NodeResult> {
        let locked = self.lock(&mut work, probe).await?;
        if let Ok(transform) = locked.as_ref()
            && transform.contents() != work.best().contents()
        {
            let is_reused = work.may_reuse && work.last_failure.is_some();
            let transform = transform.installed(if is_reused { Freshness::Reused } else { Freshness::Clean });
            return Ok(NodeResult::Advance(Handoff::Locked(work, transform)));
        }
        // It cannot be locked, or it is the tree that passed last. Either way a test would show nothing.
        let lesson = work.round.search.as_mut().and_then(|search| search.record(locked.is_ok()));
        self.reject(&mut work, lesson, locked)?;
        Ok(NodeResult::Advance(Handoff::Settled(work)))
    }

    /// Adds the upgrades that lock together and do some good. Where a refusal names no suspect, the search finds one,
    /// with no test as its judge.
    async fn add_wave(&self, work: &mut Work, upgrades: Vec<Upgrade>) -> Result<()> {
        let (earlier, number) = (work.round.upgrades.len(), work.round.waves);
        work.round.waves += 1;
        work.round.upgrades.extend(upgrades.into_iter().map(|upgrade| (number, upgrade)));
        let with_earlier =
            |chosen: &[usize]| (0..earlier).chain(chosen.iter().map(|index| earlier + index)).collect::<Vec<_>>();

        loop {
            let all: Vec<_> = (0..work.round.upgrades.len()).collect();
            let Err(refusal) = self.lock(work, &all).await? else { break };
            let is_suspect = |index: &usize| Some(&work.round.upgrades[*index].1.package) == refusal.suspect.as_ref();
            let Some(index) = (earlier..all.len()).find(is_suspect) else { break };
            self.reject(work, Some(Lesson::Blamed(index)), Err(refusal))?;
            work.round.upgrades.remove(index);
            work.round.locked.retain(|set, _| set.iter().all(|index| *index < earlier));
        }

        let planned_on = work.round.head.clone();
        let (mut search, mut chosen, mut head) =
            (Search::new(work.round.upgrades.len() - earlier), Vec::new(), planned_on.clone());
        while let Some(probe) = search.probe() {
            let locked = self.lock(work, &with_earlier(&probe)).await?;
            let lesson = search.record(locked.is_ok());
            if let Ok(transform) = locked {
                (chosen, head) = (probe, transform);
            } else if let Some(Lesson::Blamed(index)) = lesson {
                self.reject(work, Some(Lesson::Blamed(earlier + index)), locked)?;
            }
        }

        // An owner whose new release still bundles the vulnerable copy, say.
        let does_good = |index: &usize| {
            work.round.upgrades[earlier + index].1.goals.iter().any(|(goal, _)| head.reaches(goal, &planned_on))
        };
        let useful: Vec<_> = chosen.iter().copied().filter(does_good).collect();
        if let Ok(transform) = self.lock(work, &with_earlier(&useful)).await? {
            (chosen, head) = (useful, transform);
        }

        let round = &mut work.round;
        let wave = round.upgrades.split_off(earlier);
        round.upgrades.extend(chosen.iter().map(|index| wave[*index].clone()));
        round.locked.retain(|set, _| set.iter().all(|index| *index < earlier));
        round.locked.insert((0..round.upgrades.len()).collect(), Ok(head.clone()));
        round.head = head;
        self.journal.emit(Event::RecipeApplied {
            transform: round.head.digest(),
            lock_entries_changed: round.head.delta().changed().len(),
        })
    }

    fn reject(&self, work: &mut Work, lesson: Option<Lesson>, locked: Locked) -> Result<()> {
        let (Some(Lesson::Blamed(index)), Err(refusal)) = (lesson, locked) else { return Ok(()) };
        let upgrade = work.round.upgrades[index].1.clone();
        self.journal.emit(Event::RecipeRejected { change: upgrade.change(), detail: refusal.detail.clone() })?;
        work.history.ban(&upgrade);
        work.rejected.push((upgrade, refusal));
        Ok(())
    }

    /// The round's base with a set of its upgrades, wave by wave, since each wave was planned on the one before.
    async fn lock(&self, Work { round, catalog, .. }: &mut Work, set: &[usize]) -> Result<Locked> {
        let (mut tree, mut done) = (round.base.clone(), Vec::new());
        for wave in set.chunk_by(|a, b| round.upgrades[*a].0 == round.upgrades[*b].0) {
            done.extend(wave);
            if !round.locked.contains_key(&done) {
                let upgrades: Vec<_> = wave.iter().map(|index| &round.upgrades[*index].1).collect();
                let locked = self.relock(&tree, Upgrade::applicable(&upgrades, tree.graph()), catalog).await?;
                round.locked.insert(done.clone(), locked);
            }
            match &round.locked[&done] {
                Ok(next) => tree = next.clone(),
                refused => return Ok(refused.clone()),
            }
        }
        Ok(Ok(tree))
    }

    pub(super) async fn relock(&self, tree: &Transform, upgrades: Vec<Upgrade>, catalog: &Catalog) -> Result<Locked> {
        if upgrades.is_empty() {
            return Ok(Ok(tree.clone()));
        }
        let projects_age = tree.bundle().found.project.release_age.as_ref().map(|rule| rule.age);
        let age = self.workshop.options().min_release_age.max(projects_age.unwrap_or_default());
        let filter = ReleaseFilter {
            published_before: (!age.is_zero()).then(|| self.now.checked_sub(age).unwrap_or(Timestamp::MIN)),
        };
        let edits: Edits = upgrades.iter().map(|upgrade| &upgrade.edits).collect();
        let transform = match self.workshop.relock(tree, &edits, filter).await? {
            Relock::Refused(detail) => return Ok(Err(Refusal { detail, suspect: None, risk: None })),
            Relock::Locked(files) => {
                let graph = self.workshop.read(tree.bundle(), &files).await?.graph;
                tree.then(upgrades, files, graph, self.index)?
            }
        };
        let (graph, step) = (transform.graph(), Delta::between(tree.graph(), transform.graph()));
        let signals = transform.inspect(None);
        if let Some(failed) = signals.iter().find(|signal| signal.observed_failure().is_some()) {
            let introduced = transform.introduced();
            let broken = step.broken_edges().flat_map(|edge| [Some(edge.from), edge.to]).flatten();
            let offenders = broken.chain(introduced.exposures().iter().map(|it| it.node)).map(|id| &graph[id]);
            let (detail, risk) = forbidden(&transform, &signals)
                .map_or((failed.detail.clone(), None), |it| (it.detail, Some(it.signal)));
            return Ok(Err(Refusal { detail, suspect: suspect(&step, &edits, offenders), risk }));
        }
        if !self.workshop.options().takes_high_risks(tree.bundle())
            && let Some((offenders, concern)) = new_install_scripts(&transform.delta(), catalog)
        {
            let suspect = suspect(&step, &edits, offenders.into_iter());
            return Ok(Err(Refusal { detail: concern.detail, suspect, risk: Some(RiskSignal::NewInstallScript) }));
        }
        Ok(Ok(transform))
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
