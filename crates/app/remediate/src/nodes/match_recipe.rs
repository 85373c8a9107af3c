use std::collections::{BTreeSet, VecDeque};

use codegenie_plan::{Candidate, Goal, Obstacle, Scan};
use codegenie_ports::VulnIndex;
use codegenie_types::{Event, Reason, Recipe, Result};
use futures::future::try_join_all;
use jiff::Timestamp;

use super::{Ending, NodeResult, Step, Stop, Work, remaining};
use crate::bundle::Bundle;
use crate::journal::Journal;
use crate::planning::{self, Planning};
use crate::transform;
use crate::workshop::Workshop;

/// How many candidates to plan for each copy once the first has failed. Those that fail to lock cost no retry.
const FALLBACKS: usize = 8;

/// Chooses the next thing to try: one candidate for every vulnerable copy, since fixed means that none remains.
pub(crate) struct MatchRecipe<'a> {
    pub workshop: &'a Workshop,
    pub index: &'a dyn VulnIndex,
    pub journal: &'a Journal,
    pub now: Timestamp,
}

type Plans = Vec<(Goal, Result<Vec<Candidate>, Obstacle>)>;

impl MatchRecipe<'_> {
    pub(crate) async fn run(&self, mut work: Work) -> Result<NodeResult> {
        self.journal.progress("Choosing versions");
        let attempt = if work.attempts == 0 {
            let plans = self.plan(&work.bundle, 1).await?;
            let best = nth_attempt(&plans, 0);
            if let Some(ending) = several_packages(&work.bundle) {
                self.announce(&best)?;
                return Ok(NodeResult::ShortCircuit(ending));
            }
            if let Some(stop) = blocked(&work.bundle, &plans) {
                return Ok(NodeResult::ShortCircuit(Ending::NotApplicable(stop)));
            }
            Some(best)
        } else if work.failures.len() > self.workshop.options.max_retries {
            None
        } else {
            if work.fallbacks.is_none() {
                work.fallbacks = Some(fallbacks(&self.plan(&work.bundle, FALLBACKS).await?));
            }
            work.fallbacks.as_mut().and_then(VecDeque::pop_front)
        };
        let Some(attempt) = attempt else { return Ok(NodeResult::ShortCircuit(self.exhausted(work))) };
        self.announce(&attempt)?;
        work.attempts += 1;
        Ok(NodeResult::Advance(Step::ApplyRecipe(work, attempt)))
    }

    async fn plan(&self, bundle: &Bundle, count: usize) -> Result<Plans> {
        let manager = self.workshop.manager(bundle).await?;
        let policy = planning::policy(&self.workshop.options, manager, self.now);
        let planning =
            Planning { manager, index: self.index, graph: &bundle.project.graph, known: &bundle.scan, policy };
        let goals = bundle.targets.goals();
        let plans = try_join_all(goals.iter().map(|goal| planning.candidates(goal, count))).await?;
        Ok(goals.into_iter().zip(plans).collect())
    }

    fn announce(&self, attempt: &[Candidate]) -> Result<()> {
        let recipe = attempt.iter().map(|candidate| candidate.recipe).max().unwrap_or(Recipe::Lockfile);
        self.journal.emit(Event::RecipeMatched { recipe, changes: transform::changes(attempt) })
    }

    fn exhausted(&self, mut work: Work) -> Ending {
        let (report, targets) = (self.journal.report(), &work.bundle.targets);
        let installed = report.attempts.iter().rfind(|attempt| !attempt.failing.is_empty());
        let why = installed.or(report.attempts.first()).map_or("", |attempt| &attempt.detail);
        if let Some((transform, trust)) = work.failures.pop() {
            let stop = Stop::new(Reason::ValidationFailed, format!("no candidate passed: {why}"), targets);
            return Ending::NonePassed(transform, trust, stop);
        }
        let graph = &work.bundle.project.graph;
        let sealed = targets.exposures().iter().find(|exposure| graph[exposure.node].is_sealed());
        let sealed = sealed
            .map(|it| format!("{}: {}", it.pin, Obstacle::Sealed { owner: graph[graph.owner(it.node)].to_string() }));
        let detail = sealed.unwrap_or_else(|| format!("no candidate could be locked: {why}"));
        Ending::NotApplicable(Stop::new(Reason::FixBlocked, detail, targets))
    }
}

/// Each copy's nth candidate, or its last.
fn nth_attempt(plans: &Plans, n: usize) -> Vec<Candidate> {
    let options = plans.iter().filter_map(|(_, plan)| plan.as_ref().ok());
    options.filter_map(|options| options.get(n).or(options.last()).cloned()).collect()
}

/// The later attempts. Each moves one copy on, or all of them, and those that cross a major come last.
fn fallbacks(plans: &Plans) -> VecDeque<Vec<Candidate>> {
    let options: Vec<_> = plans.iter().filter_map(|(_, plan)| plan.as_ref().ok()).collect();
    let mut choices = Vec::new();
    for n in 1..FALLBACKS {
        let alone =
            (0..options.len()).map(|one| (0..options.len()).map(|copy| if copy == one { n } else { 0 }).collect());
        for mut choice in alone.chain([vec![n; options.len()]]) {
            choice.iter_mut().zip(&options).for_each(|(n, options)| *n = (*n).min(options.len() - 1));
            if choice.iter().any(|n| *n > 0) && !choices.contains(&choice) {
                choices.push(choice);
            }
        }
    }
    let attempt = |choice: &Vec<usize>| choice.iter().zip(&options).map(|(n, options)| options[*n].clone()).collect();
    let mut attempts: Vec<Vec<Candidate>> = choices.iter().take(2 * FALLBACKS).map(attempt).collect();
    attempts.sort_by_key(|attempt| attempt.iter().any(|candidate| candidate.recipe == Recipe::Major));
    attempts.into()
}

fn several_packages(bundle: &Bundle) -> Option<Ending> {
    let packages: BTreeSet<_> = bundle.targets.exposures().iter().map(|exposure| exposure.pin.name.as_str()).collect();
    let names = Vec::from_iter(packages);
    let detail = format!("{} affects several packages ({}); the plan is untested", bundle.requested, names.join(", "));
    (names.len() > 1).then(|| Ending::Review(None, Stop::new(Reason::MultiPackageCve, detail, &bundle.targets)))
}

fn blocked(bundle: &Bundle, plans: &Plans) -> Option<Stop> {
    let obstacles = || plans.iter().filter_map(|(goal, plan)| Some((goal, plan.as_ref().err()?)));
    // Waiting helps only if nothing else is in the way.
    let (goal, obstacle) = obstacles().min_by_key(|(_, obstacle)| obstacle.reason() == Reason::TooFresh)?;
    let mut stop = Stop::new(obstacle.reason(), format!("{}: {obstacle}", goal.pin), &Scan::default());
    for copies in bundle.targets.by_finding() {
        let finding = copies.iter().copied().cloned().collect();
        stop.remaining.extend(match obstacles().find(|(goal, _)| goal.pin == copies[0].pin) {
            Some((_, own)) => remaining(&finding, own.reason(), &own.to_string()),
            None => {
                remaining(&finding, Reason::FixBlocked, &format!("it could be fixed, but {} would remain", goal.pin))
            }
        });
    }
    Some(stop)
}
