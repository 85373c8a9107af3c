//! Runs one class's cases, and keeps the result.

use std::path::{Path, PathBuf};

use codegenie::internal::EvaluationLog;
use codegenie::{Config, Error, EventLog, new_workflow_id};
use futures::StreamExt;
use jiff::Timestamp;
use serde::Serialize;

use crate::case::{self, Case, TaskClass};
use crate::promotion::{Chain, PromotionGate, PromotionVerdict, Recommendation};
use crate::report::{CaseResult, EvalReport, Marks};
use crate::tiers::TierConfig;
use crate::{Result, gate, recommendation, remediation};

pub struct Bench<'a> {
    pub class: TaskClass,
    /// A folder of cases, or of such folders that are named after their classes.
    pub cases: &'a Path,
    pub tiers: &'a TierConfig,
    pub config: &'a Config,
    /// Whose `.codegenie/` keeps the result.
    pub folder: &'a Path,
    pub with_verdict: bool,
    /// Hears of each result, with how many cases are done and how many there are.
    pub progress: &'a dyn Fn(&CaseResult, usize, usize),
}

#[derive(Serialize)]
pub struct Evaluation {
    #[serde(flatten)]
    pub report: EvalReport,
    pub verdict: PromotionVerdict,
    /// `None` if the log is too damaged to take it.
    pub report_path: Option<PathBuf>,
    pub recommendation_path: Option<PathBuf>,
}

impl Bench<'_> {
    pub async fn run(&self) -> Result<Evaluation> {
        let gate = PromotionGate::new(self.tiers, self.class)?;
        let config = self.config;
        match self.class {
            TaskClass::VulnRemediation => {
                self.grade(&gate, async |case| remediation::grade(case, config, remediation::fix).await).await
            }
            TaskClass::SecurityGate => self.grade(&gate, async |case| gate::grade(case, config).await).await,
        }
    }

    async fn grade<T: case::Task>(
        &self,
        gate: &PromotionGate<'_>,
        grade: impl AsyncFn(&Case<T>) -> Marks,
    ) -> Result<Evaluation> {
        let own = Some(self.cases.join(self.class.as_str())).filter(|it| it.is_dir());
        let cases = Case::read_all(own.as_deref().unwrap_or(self.cases))?;
        let log =
            codegenie::EventLog::new().expect_untracked(self.folder).and_then(|()| EvaluationLog::open(self.folder))?;
        let run_id = new_workflow_id();
        let started_at = Timestamp::now();
        let mut results = Vec::new();

        let at_once = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(4));
        let graded = cases.iter().map(async |case| CaseResult::new(case, grade(case).await));
        let mut graded = futures::stream::iter(graded).buffered(at_once);
        while let Some(result) = graded.next().await {
            (self.progress)(&result, results.len() + 1, cases.len());
            results.push(result);
            // The gate's oracle never waits, so an interrupt would go unheard.
            tokio::task::yield_now().await;
        }
        self.conclude(gate, &log, EvalReport::new(run_id, self.class, started_at, results))
    }

    fn conclude(&self, gate: &PromotionGate, log: &EvaluationLog, report: EvalReport) -> Result<Evaluation> {
        let class = self.class.as_str();
        let previously = log.last_sufficient_for(class)?;
        let damage = match EventLog::new().verify(self.folder) {
            // There is nothing in it yet.
            Err(error) if error.id() == "git.not_a_repository" => None,
            // Adding the report mends a line that a crash tore.
            audit => audit?.damage.iter().find(|it| !it.torn).map(|first| format!("in .codegenie, {first}")),
        };
        let sufficient_for = gate.sufficient_for(&report).filter(|_| damage.is_none());
        let logged = log.append(report.run_id, class, sufficient_for, &pretty(&report)?);
        let (report_path, head) = if damage.is_some() { logged.ok() } else { Some(logged?) }.unzip();

        let verdict = gate.evaluate(&report, &Chain { head, damage });
        let is_news = verdict.recommendation == Recommendation::ReviewCurrentTier
            || (verdict.evidence_sufficient && previously.as_ref() != Some(&verdict.target_tier));
        let write = || recommendation::write(log.folder(), Timestamp::now(), &pretty(&verdict)?);
        let recommendation_path = (self.with_verdict || is_news).then(write).transpose()?;
        Ok(Evaluation { report, verdict, report_path, recommendation_path })
    }
}

pub(crate) fn pretty(document: &impl Serialize) -> Result<String> {
    serde_json::to_string_pretty(document).map(|it| it + "\n").map_err(|error| Error::new("state.unwritable", error))
}
