use codegenie_ledger::{Event, State};
use codegenie_plan::{Candidate, Search, Upgrade};
use codegenie_ports::Freshness;
use codegenie_types::{Recipe, Result, RiskSignal};

use super::explain::explain;
use super::propose::{Proposal, plan_ready};
use super::{Change, Ending, Handoff, NodeResult, Work};
use crate::fix::Fix;
use crate::journal::Journal;
use crate::planning::Planning;
use crate::trial::Trials;

/// Real projects settle in two or three.
const MAX_WAVES: usize = 12;

/// Decides what to try next: another wave of upgrades, the search's next probe, a repair, or nothing more.
pub(crate) struct MatchRecipe<'a> {
    pub planning: Planning<'a>,
    pub trials: &'a Trials,
    pub journal: &'a Journal,
}

impl MatchRecipe<'_> {
    pub(crate) async fn run(&self, mut work: Box<Work>) -> Result<NodeResult> {
        let options = self.planning.workshop.options();
        if work.red_baseline.is_some() {
            return self.finish(work).await;
        }
        // Repairs come after the search, which is then over for good.
        while work.offered.is_empty() {
            if let Some(search) = &work.round.search {
                let (probe, dropped_any) = (search.probe(), search.dropped_any());
                work.is_over_budget =
                    (probe.is_some() || dropped_any) && self.trials.test_runs() >= options.max_test_runs;
                match probe {
                    _ if work.is_over_budget => break,
                    Some(probe) => return Ok(NodeResult::Advance(Handoff::Probe(work, probe))),
                    None if dropped_any => work.next_round(),
                    None => break,
                }
            }

            let wave = self.next_wave(&mut work).await?;
            let upgrades = Upgrade::from_candidates(&wave, work.round.head.graph(), &work.history);
            let is_granted = options.dry_run || self.journal.folds().run.grants.contains(&RiskSignal::MultiPackageCve);
            if let Some(stop) = Proposal::several_packages(&work.unchanged).filter(|_| !is_granted) {
                self.announce(&upgrades)?;
                return self.propose_plan(work, &upgrades, stop).await;
            }
            if !upgrades.is_empty() && work.round.waves < MAX_WAVES {
                self.announce(&upgrades)?;
                work.history.note(&wave);
                return Ok(NodeResult::Advance(Handoff::Wave(work, upgrades)));
            }
            if work.round.upgrades.is_empty() || !work.round.head.is_enough() {
                break;
            }
            if options.dry_run {
                let head = work.round.head.clone();
                let fix = Fix::of(&head, None, &explain(&self.planning, &mut work, &head).await?.remaining);
                return Ok(NodeResult::ShortCircuit(Ending::Planned(Change { transform: head, fix })));
            }
            plan_ready(self.journal, &work, &work.round.head.upgrades())?;
            self.journal.enter(State::PatchApplied { patch_digest: work.round.head.digest() })?;
            work.round.search = Some(Search::new(work.round.upgrades.len()));
        }
        match work.kept.as_ref().filter(|(kept, _)| kept.is_enough() && kept.freshness == Freshness::Reused) {
            Some((kept, _)) => {
                let clean = kept.installed(Freshness::Clean);
                Ok(NodeResult::Advance(Handoff::Unconfirmed(work, clean)))
            }
            None => match work.next_broken().filter(|_| options.repair) {
                Some(package) => Ok(NodeResult::Advance(Handoff::Broken(work, package))),
                None => self.finish(work).await,
            },
        }
    }

    /// For one advisory, a package is worth moving only if every copy of it can be.
    async fn next_wave(&self, work: &mut Work) -> Result<Vec<Candidate>> {
        self.journal.progress("Choosing versions");
        let Work { round, catalog, history, .. } = work;
        let left = round.head.left();
        if round.head.bundle().only().is_none() {
            return self.planning.deliverable(&round.head, catalog, |planner| planner.wave(&left, history)).await;
        }
        self.planning.deliverable(&round.head, catalog, |planner| planner.whole_fix(&left, history)).await
    }

    fn announce(&self, upgrades: &[Upgrade]) -> Result<()> {
        let recipe = upgrades.iter().map(Upgrade::recipe).max().unwrap_or(Recipe::Lockfile);
        self.journal.emit(Event::RecipeMatched { recipe, changes: upgrades.iter().map(Upgrade::change).collect() })
    }
}
