//! Why each finding that is left is left, and what to do next.

use codegenie_plan::{Candidate, Copies, Goal, Majors, Obstacle, Plan, Tried, Upgrade, VulnerableCopy, for_each};
use codegenie_types::{Error, Reason, Remaining, Result, RiskSignal, SignalKind, text};

use super::context::Context;
use super::state::SearchState;
use super::{metadata, trades};
use crate::candidate::tally::{self, Tally};
use crate::candidate::transform::Transform;
use crate::check::validator::failures;

const OUTPUT_LINES: usize = 15;
const NO_EFFECT: &str = "the package manager locked the vulnerable version again, so something that the lockfile does not \
    show holds it there, such as a hook or a package extension";

pub(super) struct Explanation {
    pub remaining: Vec<Remaining>,
    /// The first fault of a registry's that stands in the way of a fix.
    pub registry_fault: Option<Error>,
}

pub(super) async fn explain(run: &Context<'_>, state: &mut SearchState, tree: &Transform) -> Result<Explanation> {
    let left = tree.left();
    let may_cross = run.options().takes_majors() || tree.base().only().is_some();
    let majors = if may_cross { Majors::Propose } else { Majors::Never };
    let goal = |it: &VulnerableCopy| Goal { copy: it.node, pin: it.pin.clone(), advisories: vec![it.advisory.clone()] };
    let plans = metadata::answer(run, tree, &mut state.catalog, tree.base().found.scope.accepted.clone(), |planner| {
        for_each(left.copies(), |it| planner.plan(&goal(it), majors, &Tried::default()))
    });
    let plans = plans.await?;
    let trades = trades::on(run, state, tree).await?;

    let own_reason = |(copy, plan): (&VulnerableCopy, &Plan)| match plan {
        Ok(candidate) => setback(state, candidate, run.options().stages.validate.max_retries).or_else(|| {
            let owner = tree.graph()[tree.graph().owner(copy.node)].to_string();
            tree.graph()[copy.node].is_sealed().then(|| (Reason::FixBlocked, Obstacle::Sealed { owner }.to_string()))
        }),
        Err(obstacle) => Some((obstacle.reason(), obstacle.to_string())),
    };
    let reasons: Vec<_> = left.copies().iter().zip(left.copies().iter().zip(&plans).map(own_reason)).collect();

    let remaining = left.by_finding().map(|copies| {
        let VulnerableCopy { advisory, pin, .. } = copies[0];
        let same_finding = reasons.iter().filter(|(it, _)| it.advisory.id == advisory.id && it.pin.name == pin.name);
        let stuck = same_finding.filter_map(|(it, reason)| Some((&it.pin, reason.as_ref()?)));
        // Waiting helps only if nothing else is in the way.
        let (reason, detail) =
            match stuck.min_by_key(|(other, (reason, _))| (*other != pin, *reason == Reason::TooFresh)) {
                Some((other, own)) if other == pin => own.clone(),
                Some((other, (reason, detail))) => {
                    (*reason, format!("this copy could move, but {other} would remain: {detail}"))
                }
                None if state.is_over_budget => {
                    (Reason::BudgetSpent, "the test runs ran out first; raise --max-test-runs".to_owned())
                }
                None if state.was_cut_short => (
                    Reason::BudgetSpent,
                    "the planning stopped before it got to this; run again on top of the fix".to_owned(),
                ),
                None if tree.base().found.targets.by_finding().count() > 1 && tree.base().only().is_none() => (
                    Reason::FixBlocked,
                    "its fix did not take effect beside the others; try it alone with --cve".to_owned(),
                ),
                None => (Reason::FixBlocked, NO_EFFECT.to_owned()),
            };
        match trades.iter().find(|trade| trade.removed.has(&advisory.id, &pin.name)) {
            Some(trade) if matches!(reason, Reason::FixBlocked | Reason::NeedsMajor | Reason::NoFixPublished) => {
                tally::remaining(copies[0], Reason::NeedsApproval, trade.words.clone())
            }
            _ => tally::remaining(copies[0], reason, detail),
        }
    });
    let registry_fault = plans.iter().find_map(|plan| match plan {
        Err(Obstacle::Registry(fault)) => Some(fault.clone()),
        _ => None,
    });
    Ok(Explanation { remaining: Tally::of(tree, |_| None, &remaining.collect::<Vec<_>>()).remaining, registry_fault })
}

/// What went wrong with a package that the candidate moves.
fn setback(state: &SearchState, candidate: &Candidate, max_retries: usize) -> Option<(Reason, String)> {
    let moved = candidate.edits.moved();
    let named = |upgrade: &Upgrade| {
        let pins = upgrade.pins().map(|pin| (pin.name != upgrade.package, pin.to_string()));
        pins.min().unwrap_or_default().1
    };
    if let Some(culprit) = state.culprits.iter().find(|culprit| moved.contains(&culprit.upgrade.package)) {
        let output = culprit.outcome.signals().iter().find_map(|signal| signal.failure.as_ref()?.output.as_deref());
        let output = output.map(|output| format!("\n{}", text::last_lines(output, OUTPUT_LINES))).unwrap_or_default();
        let (upgrade, why) = (named(&culprit.upgrade), failures(&culprit.outcome));
        let tries = state.culprits.iter().filter(|it| it.upgrade.package == culprit.upgrade.package).count();
        let next = if state.retries < tries && tries == max_retries {
            "its last retry would need approval, so only --cve or --approval prompt tries that"
        } else if culprit
            .outcome
            .signals()
            .iter()
            .any(|it| it.kind == SignalKind::VulnRemoved && it.observed_failure().is_some())
        {
            match state.unchanged.graph().rules().copies {
                Copies::One => {
                    "something that the project installs without a pin caps it, and has to be upgraded by hand"
                }
                _ => "another package bundles it, and has to be upgraded by hand",
            }
        } else if culprit.is_repairable() && !state.offered.contains(&culprit.upgrade.package) {
            "adapt the project to that version, or let a model try with --repair"
        } else {
            "adapt the project to that version, then run again"
        };
        return Some((Reason::BreaksTests, format!("with {upgrade}, {why}; {next}{output}")));
    }
    let (upgrade, refusal) = state.rejected.iter().find(|(upgrade, _)| moved.contains(&upgrade.package))?;
    let upgrade = named(upgrade);
    let why = &refusal.detail;
    Some(match refusal.risk {
        None => (Reason::FixBlocked, format!("{upgrade} could not be locked: {why}")),
        Some(RiskSignal::NewInstallScript) => {
            (Reason::NeedsApproval, format!("with {upgrade}, {why}; fix it alone with --cve, or use --approval prompt"))
        }
        Some(_) => (Reason::PolicyViolation, format!("with {upgrade}, {why}")),
    })
}
