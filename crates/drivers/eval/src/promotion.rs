//! Whether a report is evidence enough for a tier. It is pure, and only advises.

use codegenie::{SCHEMA_VERSION, WorkflowId};
use serde::Serialize;

use crate::tiers::Tier;
use crate::{EvalReport, Fault, TaskClass, TierConfig, TierConfigInvalid};

pub struct PromotionGate<'a> {
    current: Option<Tier<'a>>,
    target: Tier<'a>,
}

/// The log that the report has joined.
pub struct Chain {
    pub head: Option<String>,
    /// The first thing in it that does not verify.
    pub damage: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct PromotionVerdict {
    pub schema_version: u32,
    pub task_class: TaskClass,
    pub target_tier: String,
    pub current_tier: Option<String>,
    pub evidence_sufficient: bool,
    /// Every reason why it is not, for the target tier and then for the current one.
    pub reasons: Vec<Shortfall>,
    pub recommendation: Recommendation,
    pub lower_bound_95: f64,
    pub chain_head: Option<String>,
    pub run_id: WorkflowId,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Recommendation {
    Promote,
    Hold,
    /// The evidence no longer supports the tier that the class holds.
    ReviewCurrentTier,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Shortfall {
    pub reason: &'static str,
    pub detail: String,
}

impl<'a> PromotionGate<'a> {
    pub fn new(tiers: &'a TierConfig, class: TaskClass) -> Result<Self, TierConfigInvalid> {
        tiers.standing(class).map(|(current, target)| Self { current, target })
    }

    pub fn evaluate(&self, report: &EvalReport, chain: &Chain) -> PromotionVerdict {
        let against = |tier| {
            let damage = chain.damage.clone().map(|detail| Shortfall { reason: "chain_broken", detail });
            shortfalls(report, tier).chain(damage).collect::<Vec<_>>()
        };
        let mut reasons = against(self.target);
        let for_current = self.current.map(against).unwrap_or_default();
        let recommendation = match self.current {
            Some(_) if !for_current.is_empty() => Recommendation::ReviewCurrentTier,
            Some(current) if current.name == self.target.name => Recommendation::Hold,
            _ if reasons.is_empty() => Recommendation::Promote,
            _ => Recommendation::Hold,
        };
        let others: Vec<_> = for_current.into_iter().filter(|it| !reasons.contains(it)).collect();
        reasons.extend(others);
        PromotionVerdict {
            schema_version: SCHEMA_VERSION,
            task_class: report.task_class,
            target_tier: self.target.name.to_owned(),
            current_tier: self.current.map(|tier| tier.name.to_owned()),
            evidence_sufficient: reasons.is_empty(),
            reasons,
            recommendation,
            lower_bound_95: report.lower_bound_95,
            chain_head: chain.head.clone(),
            run_id: report.run_id,
        }
    }

    /// The target tier, if the report is enough for it in a log that verifies.
    pub(crate) fn sufficient_for(&self, report: &EvalReport) -> Option<&str> {
        self.evaluate(report, &Chain { head: None, damage: None }).evidence_sufficient.then_some(self.target.name)
    }
}

fn shortfalls(report: &EvalReport, Tier { name, threshold, min_passed }: Tier) -> impl Iterator<Item = Shortfall> {
    let EvalReport { lower_bound_95: bound, passed, cases, .. } = report;
    let guilty = |fault, what| {
        let cases = cases.iter().filter(|case| case.marks.faults.iter().any(|it| it.kind == fault));
        let names: Vec<_> = cases.map(|case| &*case.name).collect();
        (!names.is_empty()).then(|| format!("{what}: {}", names.join(", ")))
    };
    let all = [
        (
            "lower_bound",
            (*bound < threshold).then(|| format!("the lower bound is {bound:.3}, and {name} needs {threshold}")),
        ),
        ("too_few_passed", (*passed < min_passed).then(|| format!("{passed} passed, and {name} needs {min_passed}"))),
        ("broken_branch", guilty(Fault::BrokenBranch, "a broken branch")),
        ("false_clean", guilty(Fault::FalseClean, "a false \"clean\"")),
    ];
    all.into_iter().filter_map(|(reason, detail)| Some(Shortfall { reason, detail: detail? }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{CaseResult, Mark, Marks};

    const CLASS: TaskClass = TaskClass::SecurityGate;
    const TWO_TIERS: &str = "schema_version: 1\nthresholds: {silver: 0.9, bronze: 0.7}\n";

    /// The recommendation, the target, and then each reason.
    fn verdict(tiers: &TierConfig, passed: usize, faults: &[Fault], damage: Option<&str>) -> String {
        let case = |fault: Option<Fault>| {
            let faults = fault.map(|kind| Mark { kind, detail: String::new() }).into_iter().collect();
            let marks = Marks { faults, ..Marks::default() };
            CaseResult { name: "a".into(), about: String::new(), passed: fault.is_none(), known_failure: None, marks }
        };
        let cases = (0..passed).map(|_| None).chain(faults.iter().copied().map(Some)).map(case).collect();
        let report = EvalReport::new(1.into(), CLASS, "2026-01-01T00:00:00Z".parse().unwrap(), cases);
        let chain = Chain { head: None, damage: damage.map(Into::into) };
        let verdict = PromotionGate::new(tiers, CLASS).unwrap().evaluate(&report, &chain);
        assert_eq!(verdict.evidence_sufficient, verdict.reasons.is_empty());
        let reasons = verdict.reasons.iter().flat_map(|it| [" ", it.reason]).collect::<String>();
        format!("{:?} {}{reasons}", verdict.recommendation, verdict.target_tier)
    }

    fn tiers(yaml: &str) -> TierConfig {
        serde_yaml::from_str(yaml).unwrap()
    }

    #[test]
    fn each_condition_is_needed_and_each_failure_is_named() {
        let built_in = &TierConfig::load(None).unwrap();
        assert_eq!(verdict(built_in, 10, &[], None), "Promote bronze");
        assert_eq!(verdict(built_in, 9, &[], None), "Hold bronze too_few_passed");
        assert_eq!(verdict(built_in, 10, &[Fault::NotChecked], None), "Hold bronze lower_bound");
        assert_eq!(verdict(built_in, 99, &[Fault::Unexpected], None), "Promote bronze");
        assert_eq!(verdict(built_in, 99, &[Fault::BrokenBranch], None), "Hold bronze broken_branch");
        assert_eq!(verdict(built_in, 99, &[Fault::FalseClean], None), "Hold bronze false_clean");
        assert_eq!(verdict(built_in, 99, &[], Some("cut")), "Hold bronze chain_broken");
        assert_eq!(
            verdict(built_in, 0, &[Fault::FalseClean, Fault::BrokenBranch], Some("cut")),
            "Hold bronze lower_bound too_few_passed broken_branch false_clean chain_broken"
        );
    }

    #[test]
    fn a_class_aims_at_the_next_tier_and_is_reviewed_below_its_own() {
        let holding =
            |tier| tiers(&format!("{TWO_TIERS}min_passed: {{silver: 40}}\ncurrent_tiers: {{security-gate: {tier}}}"));
        assert_eq!(verdict(&holding("bronze"), 40, &[], None), "Promote silver");
        assert_eq!(verdict(&holding("bronze"), 39, &[], None), "Hold silver too_few_passed");
        assert_eq!(verdict(&holding("silver"), 40, &[], None), "Hold silver");
        assert_eq!(verdict(&holding("silver"), 99, &[Fault::FalseClean], None), "ReviewCurrentTier silver false_clean");
    }

    #[test]
    fn an_undeclared_tier_is_named() {
        let invalid = |yaml: &str| PromotionGate::new(&tiers(yaml), CLASS).err().unwrap().0;
        assert_eq!(invalid("schema_version: 1\nthresholds: {silver: 0.9}"), "bronze");
        assert_eq!(invalid(&format!("{TWO_TIERS}current_tiers: {{vuln-remediation: gold}}")), "gold");
        assert_eq!(invalid(&format!("{TWO_TIERS}min_passed: {{Silver: 1}}")), "Silver");
    }
}
