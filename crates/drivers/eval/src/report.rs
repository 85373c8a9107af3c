//! What a bench found. It is stored, so its keys only grow.

use std::collections::BTreeMap;

use codegenie::{SCHEMA_VERSION, WorkflowId};
use jiff::Timestamp;
use serde::Serialize;

use crate::{Case, Result, TaskClass};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Fault {
    /// A branch was written that does not install, or fails the tests.
    BrokenBranch,
    /// A vulnerability or a fault is there, and the result says that it is not.
    FalseClean,
    /// Any other difference from what the case expects.
    Unexpected,
    /// The case could not be run or graded.
    NotChecked,
}

#[derive(Debug, Clone, Serialize)]
pub struct Mark {
    pub kind: Fault,
    pub detail: String,
}

/// What a rubric makes of one case.
#[derive(Debug, Clone, Default, Serialize)]
pub struct Marks {
    pub faults: Vec<Mark>,
    pub measures: BTreeMap<&'static str, usize>,
}

impl Marks {
    pub(crate) fn fault(&mut self, kind: Fault, detail: impl Into<String>) {
        self.faults.push(Mark { kind, detail: detail.into() });
    }

    /// An error adds to what was found before it, and erases nothing.
    pub(crate) async fn of(grade: impl AsyncFnOnce(&mut Self) -> Result<()>) -> Self {
        let mut marks = Self::default();
        if let Err(error) = grade(&mut marks).await {
            marks.fault(Fault::NotChecked, error.to_string());
        }
        marks
    }

    pub(crate) fn count(&mut self, measure: &'static str, amount: usize) {
        *self.measures.entry(measure).or_default() += amount;
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct CaseResult {
    pub name: String,
    pub about: String,
    pub passed: bool,
    pub known_failure: Option<String>,
    #[serde(flatten)]
    pub marks: Marks,
}

impl CaseResult {
    pub(crate) fn new<T>(case: &Case<T>, marks: Marks) -> Self {
        let name = case.name.clone();
        let about = case.header.about.clone();
        Self { name, about, passed: marks.faults.is_empty(), known_failure: case.header.known_failure.clone(), marks }
    }

    /// A known failure that passes is a surprise too. Once its note is gone, it has to keep passing.
    pub fn is_surprise(&self) -> bool {
        let is_inexcusable = |it: &Mark| matches!(it.kind, Fault::NotChecked | Fault::BrokenBranch);
        self.passed == self.known_failure.is_some() || self.marks.faults.iter().any(is_inexcusable)
    }
}

#[derive(Debug, Clone, Serialize)]
pub struct EvalReport {
    pub schema_version: u32,
    pub run_id: WorkflowId,
    pub task_class: TaskClass,
    pub codegenie_version: &'static str,
    pub started_at: Timestamp,
    pub passed: usize,
    pub total: usize,
    pub pass_rate: f64,
    pub lower_bound_95: f64,
    /// The sums over the cases.
    pub measures: BTreeMap<&'static str, usize>,
    pub cases: Vec<CaseResult>,
}

impl EvalReport {
    pub(crate) fn new(
        run_id: WorkflowId,
        task_class: TaskClass,
        started_at: Timestamp,
        cases: Vec<CaseResult>,
    ) -> Self {
        let passed = cases.iter().filter(|it| it.passed).count();
        let total = cases.len();
        let mut sums = Marks::default();
        cases.iter().flat_map(|case| &case.marks.measures).for_each(|(name, amount)| sums.count(name, *amount));
        let (pass_rate, lower_bound_95) = rate_and_bound(passed, total);
        Self {
            schema_version: SCHEMA_VERSION,
            run_id,
            task_class,
            codegenie_version: env!("CARGO_PKG_VERSION"),
            started_at,
            passed,
            total,
            pass_rate,
            lower_bound_95,
            measures: sums.measures,
            cases,
        }
    }
}

/// The bound is the lower end of Wilson's two-sided 95% interval.
#[expect(clippy::cast_precision_loss, reason = "no bench has 2^52 cases")]
fn rate_and_bound(passed: usize, total: usize) -> (f64, f64) {
    const Z: f64 = 1.959_963_984_540_054;
    if passed == 0 {
        return (0.0, 0.0);
    }
    let p = passed as f64 / total as f64;
    let n = total as f64;
    let margin = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt();
    (p, (p + Z * Z / (2.0 * n) - margin) / (1.0 + Z * Z / n))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_wilsons() {
        // The last three are the worked examples in Newcombe (1998), Statistics in Medicine 17.
        let known = [
            (10, 10, "0.7225"),
            (0, 0, "0.0000"),
            (0, 20, "0.0000"),
            (81, 263, "0.2553"),
            (15, 148, "0.0624"),
            (1, 29, "0.0061"),
        ];
        for (passed, total, bound) in known {
            assert_eq!(format!("{:.4}", rate_and_bound(passed, total).1), bound);
        }
    }
}
