//! One repository's scan and fix, as workflows with their activities. Each activity starts from a fresh clone and
//! changes nothing outside it, so any can run twice.
//!
//! Running workflows replay this code. A change to what they start, or to its order, needs `patched` or new names.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use codegenie::{AdvisoryIndex, Config, Error, Report, WorkflowId, internal};
use serde::{Deserialize, Serialize};
use temporalio_client::{Client, WorkflowHandle, WorkflowQueryOptions, WorkflowSignalOptions};
use temporalio_common::{Priority, RetryPolicy};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, SyncWorkflowContext, WorkflowContext,
    WorkflowContextView, WorkflowResult,
};

use super::archive::{self, Part, RunArchive};
use super::failed;
use super::work_dir::WorkDir;
use crate::job::{Task, key};
use crate::scanned::Found;
use crate::source::Location;
use crate::steps::{Next, Steps};
use crate::{Job, Observer, Progress, Result, unwritable};

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order<T> {
    pub job: Job,
    pub work: T,
}

/// A person's word on the run as it was when they saw it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub parcel: RunArchive,
    pub approved: bool,
    pub by: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Handback {
    pub task: Task,
    pub parcel: RunArchive,
    pub next: Next,
}

/// An activity gives a repository's failure as its result. Temporal retries only what a lost worker left.
type Outcome<T> = Result<T, Error>;

/// It names the work and not the fleet, so Temporal itself refuses to do the same work twice.
pub(crate) fn fix_id(run: WorkflowId) -> String {
    format!("codegenie-fix-{}", key(run))
}

/// A low `priority` goes first: scans and answers do not wait behind a backlog of fixes.
fn options(priority: u32) -> ActivityOptions {
    ActivityOptions::with_start_to_close_timeout(Duration::from_hours(24))
        .priority(Priority::builder().priority_key(priority).build())
        .heartbeat_timeout(Duration::from_secs(20))
        .retry_policy(RetryPolicy::builder().maximum_attempts(10).build())
        .build()
}

fn settle<T>(result: Result<Outcome<T>, ActivityExecutionError>) -> Outcome<T> {
    result.unwrap_or_else(|error| match error {
        ActivityExecutionError::Cancelled(_) => Err(cancelled()),
        error => Err(Error::caused("temporal.failed", "no worker could finish it", &error)),
    })
}

pub(super) fn cancelled() -> Error {
    Error::new("temporal.cancelled", "its workflow was cancelled")
}

/// Its findings are read by a query. As its result they would swell its parent's history.
#[workflow]
#[derive(Default)]
pub(crate) struct Scan {
    outcome: Option<Outcome<Found>>,
}

#[workflow_methods]
impl Scan {
    #[run(name = "codegenie.Scan")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Location>) -> WorkflowResult<Option<Task>> {
        let outcome = settle(ctx.execute_activity(Activities::scan, order.clone(), options(2)).await);
        let task = outcome.as_ref().ok().and_then(|found| order.job.task(&order.work, found.own.as_ref()?));
        ctx.state_mut(|state| state.outcome = Some(outcome));
        Ok(task)
    }

    #[query]
    pub(crate) fn outcome(&self, _: &WorkflowContextView) -> Option<Outcome<Found>> {
        self.outcome.clone()
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Fix {
    /// By their parcels' hashes, and their numbers.
    parts: BTreeMap<(String, usize), String>,
    /// Of all the parts in its history, where those of a lost attempt stay too.
    received_bytes: usize,
    outcome: Option<Outcome<Handback>>,
    answer: Option<Answer>,
}

#[workflow_methods]
impl Fix {
    #[run(name = "codegenie.Fix")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Task>) -> WorkflowResult<()> {
        let mut outcome = settle(ctx.execute_activity(Activities::fix, order.clone(), options(3)).await);
        loop {
            ctx.state_mut(|state| {
                state.parts.retain(|(hash, _), _| outcome.as_ref().is_ok_and(|it| it.parcel.hash == *hash));
                state.outcome = Some(outcome.clone());
            });
            match outcome.map(|handback| handback.next) {
                Ok(Next::Nothing) => return Ok(()),
                Ok(Next::Answer) => {
                    let waited = ctx.wait_condition(|state| state.answer.is_some()).await;
                    waited.inspect_err(|_| ctx.state_mut(|state| state.outcome = Some(Err(cancelled()))))?;
                }
                // Failing frees the id.
                Ok(Next::Retry) => return Err(ApplicationFailure::non_retryable("it can be tried again").into()),
                Err(error) => return Err(ApplicationFailure::non_retryable(error).into()),
            }
            let Some(answer) = ctx.state_mut(|state| state.answer.take()) else { return Ok(()) };
            let order = Order { job: order.job.clone(), work: (order.work.clone(), answer) };
            outcome = settle(ctx.execute_activity(Activities::answer, order, options(1)).await);
        }
    }

    #[signal]
    pub(crate) fn store(&mut self, _: &mut SyncWorkflowContext<Self>, part: Part) {
        self.received_bytes += part.base64.len();
        self.parts.insert((part.hash, part.number), part.base64);
    }

    /// Only the first answer to a question counts.
    #[signal]
    pub(crate) fn answer(&mut self, _: &mut SyncWorkflowContext<Self>, answer: Answer) {
        let is_asked = |it: &Handback| it.next == Next::Answer && it.parcel.hash == answer.parcel.hash;
        if self.outcome.take_if(|outcome| outcome.as_ref().is_ok_and(is_asked)).is_some() {
            self.answer = Some(answer);
        }
    }

    #[query]
    pub(crate) fn outcome(&self, _: &WorkflowContextView) -> Option<Outcome<Handback>> {
        self.outcome.clone()
    }

    #[query]
    pub(crate) fn received_bytes(&self, _: &WorkflowContextView) -> usize {
        self.received_bytes
    }

    #[query]
    pub(crate) fn part(&self, _: &WorkflowContextView, (hash, number): (String, usize)) -> Option<String> {
        self.parts.get(&(hash, number)).cloned()
    }
}

/// Well under the 2 MB at which a server refuses a payload.
const MAX_SCAN_BYTES: usize = 1_500_000;

pub(crate) struct Activities {
    pub config: Config,
    pub observer: Observer,
}

#[activities]
impl Activities {
    #[activity(name = "codegenie.scan")]
    pub(crate) async fn scan(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order<Location>,
    ) -> Result<Result<Found>, ActivityError> {
        let scan = async {
            let steps = self.steps(order.job);
            steps.index.expect_known(&steps.job.request.only).await?;
            let clone = WorkDir::prepare(&steps, &order.work, None).await?;
            let scanned = steps.scan(clone.project.clone()).await?;
            let fits = serde_json::to_vec(&scanned).is_ok_and(|json| json.len() <= MAX_SCAN_BYTES);
            fits.then_some(scanned).ok_or_else(|| {
                Error::new("fleet.record_too_large", "it has too many findings to hand back")
                    .with_hint("run this one without --temporal")
            })
        };
        self.attend(&ctx, "Scanning", &order.work, scan).await
    }

    #[activity(name = "codegenie.fix")]
    pub(crate) async fn fix(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order<Task>,
    ) -> Result<Result<Handback>, ActivityError> {
        let steps = self.steps(order.job);
        let task = &order.work;
        let fix = async {
            let work_dir = WorkDir::prepare(&steps, &task.location, Some(&task.commit)).await?;
            let report = steps.fix(steps.orchestrator(), &work_dir.project, task.run).await;
            hand_back(&work_dir, &ctx, task, &report).await
        };
        self.attend(&ctx, "Fixing", &task.location, fix).await
    }

    #[activity(name = "codegenie.answer")]
    pub(crate) async fn answer(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order<(Task, Answer)>,
    ) -> Result<Result<Handback>, ActivityError> {
        let (mut steps, (task, Answer { parcel, approved, by })) = (self.steps(order.job), order.work);
        steps.config.person = Some(by);
        let answer = async {
            let work_dir = WorkDir::prepare(&steps, &task.location, Some(&task.commit)).await?;
            let workflow = &workflow(&ctx)?;
            let unpacked = work_dir.folder.join("parcel");
            let fetch = |which| async move {
                let part = workflow.query(Fix::part, which, WorkflowQueryOptions::default()).await;
                part.map(Option::unwrap_or_default).map_err(failed)
            };
            parcel.unpack(&unpacked, fetch).await?;
            archive::restore(&unpacked, &work_dir.project).map_err(unwritable(&work_dir.project))?;
            let report = if approved {
                steps.orchestrator().approve(&work_dir.project, task.run).await
            } else {
                steps.orchestrator().reject(&work_dir.project, task.run)?
            };
            hand_back(&work_dir, &ctx, &task, &report).await
        };
        self.attend(&ctx, "Answering for", &task.location, answer).await
    }
}

impl Activities {
    /// The index is opened each time, so that a refresh needs no restart.
    fn steps(&self, job: Job) -> Steps {
        Steps { config: job.configure(self.config.clone()), index: AdvisoryIndex::on_demand(&self.config, |_| {}), job }
    }

    /// Heartbeats while `work` runs, and drops it, which ends its jail, if the activity is no longer this worker's.
    async fn attend<T>(
        &self,
        ctx: &ActivityContext,
        verb: &str,
        location: &Location,
        work: impl Future<Output = Result<T>>,
    ) -> Result<Result<T>, ActivityError> {
        (self.observer)(Progress::Step(&format!("{verb} {location}")));
        // As a task of its own, it also beats while `work` keeps its thread busy.
        let beating = ctx.clone();
        let _heart = tokio_util::task::AbortOnDropHandle::new(tokio::spawn(async move {
            while beating.record_heartbeat(()).await.is_ok() {
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
        }));
        tokio::select! {
            result = Box::pin(work) => match result {
                Err(error) if error.id() == "temporal.failed" => Err(error.into()),
                result => Ok(result),
            },
            () = ctx.cancelled() => Err(ActivityError::Cancelled { details: None }),
        }
    }
}

pub(super) fn workflow(ctx: &ActivityContext) -> Result<WorkflowHandle<Client, Fix>> {
    ctx.workflow_handle().ok_or_else(|| failed("the activity has no workflow"))
}

async fn hand_back(work_dir: &WorkDir<'_>, ctx: &ActivityContext, task: &Task, report: &Report) -> Result<Handback> {
    if let (None, Some(error)) = (&report.report_path, &report.error) {
        return Err(error.clone());
    }
    let bundle = work_dir.folder.join(archive::BUNDLE);
    if let Some(branch) = &report.branch {
        internal::git(work_dir.config, &work_dir.project).bundle(branch, &bundle).await?;
    }
    let (parcel, parts) = RunArchive::pack(report, &work_dir.project, report.branch.is_some().then_some(&bundle))?;
    let received = workflow(ctx)?.query(Fix::received_bytes, (), WorkflowQueryOptions::default()).await;
    archive::expect_room(received.map_err(failed)?, &parts)?;
    for part in parts {
        workflow(ctx)?.signal(Fix::store, part, WorkflowSignalOptions::default()).await.map_err(failed)?;
    }
    Ok(Handback { task: task.clone(), parcel, next: Next::after(report, &work_dir.project) })
}
