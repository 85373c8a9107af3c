use std::collections::BTreeSet;

use codegenie_plan::{Candidate, Search, Upgrade};
use codegenie_ports::Freshness;
use codegenie_types::{Event, Reason, Recipe, Result, text};

use super::explain::explain;
use super::{Apply, Ending, NodeResult, Purpose, Step, Stop, Work, failures};
use crate::Transform;
use crate::journal::Journal;
use crate::planning::Planning;
use crate::trial::Trials;

/// Real projects settle in two or three.
const MAX_WAVES: usize = 12;

/// Decides what to try next: another wave of upgrades, the search's next probe, or nothing more.
pub(crate) struct MatchRecipe<'a> {
    pub planning: Planning<'a>,
    pub trials: &'a Trials,
    pub journal: &'a Journal,
}

impl MatchRecipe<'_> {
    pub(crate) async fn run(&self, mut work: Box<Work>) -> Result<NodeResult> {
        let options = &self.planning.workshop.options;
        loop {
            if let Some(search) = &work.round.search {
                let (probe, dropped_any) = (search.probe(), search.dropped_any());
                work.is_over_budget =
                    (probe.is_some() || dropped_any) && self.journal.report().test_runs >= options.max_test_runs;
                match probe {
                    _ if work.is_over_budget => break,
                    Some(probe) => return Ok(NodeResult::Advance(Step::ApplyRecipe(work, Apply::Probe(probe)))),
                    None if dropped_any => work.next_round(),
                    None => break,
                }
            }

            let (wave, is_whole) = self.next_wave(&mut work).await?;
            let upgrades = Upgrade::from_candidates(&wave, work.round.head.graph());
            if let Some(stop) = several_packages(&work.unchanged) {
                self.announce(&upgrades)?;
                return Ok(NodeResult::ShortCircuit(Ending::Review(None, stop)));
            }
            if is_whole && !upgrades.is_empty() && work.round.waves < MAX_WAVES {
                self.announce(&upgrades)?;
                work.history.note(&wave);
                return Ok(NodeResult::Advance(Step::ApplyRecipe(work, Apply::Wave(upgrades))));
            }
            if work.round.upgrades.is_empty() || !is_enough(&work.round.head) {
                break;
            }
            if options.dry_run {
                let head = work.round.head.clone();
                let remaining = explain(&self.planning, &mut work, &head).await?;
                return Ok(NodeResult::ShortCircuit(Ending::Planned(head, remaining)));
            }
            work.round.search = Some(Search::new(work.round.upgrades.len()));
        }
        self.finish(work).await
    }

    /// The candidates, and whether they are worth locking: for one advisory, only if every copy has one.
    async fn next_wave(&self, work: &mut Work) -> Result<(Vec<Candidate>, bool)> {
        self.journal.progress("Choosing versions");
        let Work { round, catalog, history, .. } = work;
        let left = round.head.left();
        if round.head.bundle().only().is_none() {
            return Ok((
                self.planning.answer(&round.head, catalog, |planner| planner.wave(&left, history)).await?,
                true,
            ));
        }
        let fix = self.planning.answer(&round.head, catalog, |planner| planner.whole_fix(&left, history)).await?;
        let is_whole = fix.iter().all(Option::is_some);
        Ok((fix.into_iter().flatten().collect(), is_whole))
    }

    fn announce(&self, upgrades: &[Upgrade]) -> Result<()> {
        let recipe = upgrades.iter().map(Upgrade::recipe).max().unwrap_or(Recipe::Lockfile);
        self.journal.emit(Event::RecipeMatched { recipe, changes: upgrades.iter().map(Upgrade::change).collect() })
    }

    async fn finish(&self, mut work: Box<Work>) -> Result<NodeResult> {
        let targets = work.unchanged.left();
        if let Some((transform, passed)) = work.kept.clone().filter(|(transform, _)| is_enough(transform)) {
            if transform.freshness == Freshness::Reused {
                return Ok(NodeResult::Advance(Step::Stage6Validate(
                    work,
                    transform.installed(Freshness::Clean),
                    Purpose::Confirm,
                )));
            }
            if transform.edits().crosses_major() && !self.planning.workshop.options.allow_major {
                let detail = "the fix passed its checks, but it crosses a major version".to_owned();
                let stop = Stop::new(Reason::NeedsMajor, detail, &targets)
                    .with_hint("read the patch, then run again with --allow-major");
                return Ok(NodeResult::ShortCircuit(Ending::Review(Some((transform, passed.outcome().clone())), stop)));
            }
            let remaining = explain(&self.planning, &mut work, &transform).await?;
            return Ok(NodeResult::Advance(Step::WriteBranch(transform, passed, remaining)));
        }

        // npm may refuse every change because it refuses the project.
        if !work.rejected.is_empty()
            && !work.baseline_is_green
            && let Some(red) = self.trials.baseline_install(work.unchanged.bundle()).await?
        {
            return Ok(NodeResult::ShortCircuit(Ending::Review(None, Stop::red_baseline(&red, &targets))));
        }
        let unchanged = work.unchanged.clone();
        let mut stop = Stop::summing_up(explain(&self.planning, &mut work, &unchanged).await?);
        Ok(NodeResult::ShortCircuit(
            match work.culprits.pop().map(|it| (it.transform, it.outcome)).or(work.last_failure) {
                Some((transform, outcome)) => {
                    let why = if work.is_over_budget {
                        "the budget of test runs was spent".into()
                    } else {
                        failures(&outcome)
                    };
                    (stop.reason, stop.detail) = (Reason::ValidationFailed, format!("no candidate passed: {why}"));
                    Ending::NonePassed(transform, outcome, stop)
                }
                None => Ending::NotApplicable(stop),
            },
        ))
    }
}

/// Whether the tree is worth a branch.
fn is_enough(transform: &Transform) -> bool {
    let (bundle, left) = (transform.bundle(), transform.left());
    // A copy that only moved to another vulnerable version, and an ancestor that only made way, fix nothing.
    let went =
        || left.exposures().len() < bundle.targets.exposures().len() || !bundle.targets.absent_from(&left).is_empty();
    if bundle.only().is_some() { left.is_empty() } else { went() }
}

fn several_packages(unchanged: &Transform) -> Option<Stop> {
    let (id, targets) = (unchanged.bundle().only()?, &unchanged.bundle().targets);
    let packages: BTreeSet<_> = targets.exposures().iter().map(|exposure| exposure.pin.name.as_str()).collect();
    let names = Vec::from_iter(packages);
    let detail = format!(
        "{id} affects {} ({}); the plan is untested",
        text::counted(names.len(), "package", "packages"),
        names.join(", ")
    );
    let hint = "name one package's own advisory with --cve, or leave --cve out to fix every finding";
    (names.len() > 1).then(|| Stop::new(Reason::MultiPackageCve, detail, targets).with_hint(hint))
}
