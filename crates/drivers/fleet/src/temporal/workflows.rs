//! A fleet has batches, and a batch has a child for each repository, so that 10,000 repositories leave no
//! history with more than about 2,000 events.
//!
//! Running workflows replay this code. A change to what they start, or to its order, needs `patched` or new names.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use codegenie::{Error, WorkflowId};
use serde::{Deserialize, Serialize};
use temporalio_common::{Priority, RetryPolicy};
use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ActivityExecutionError, ActivityOptions, ApplicationFailure, ChildWorkflowOptions, ChildWorkflowStartError,
    SyncWorkflowContext, WorkflowContext, WorkflowContextView, WorkflowIdReusePolicy, WorkflowResult,
    WorkflowTermination,
};

use super::parcel::{Parcel, Part};
use super::worker::Activities;
use crate::Job;
use crate::job::{Task, key};
use crate::source::Location;
use crate::steps::{Next, Scanned};

const BATCH: usize = 100;
/// The client follows the list's order, so the work must reach the task queue in about that order. A batch of scans waits
/// for an earlier one to end. One of fixes cannot, since those may wait for a person.
const SCANS_AT_ONCE: usize = 3;
const HEAD_START: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Order<T> {
    pub job: Job,
    pub work: T,
}

/// A person's word on the run as it was when they saw it.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Answer {
    pub parcel: Parcel,
    pub approved: bool,
    pub by: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Handback {
    pub task: Task,
    pub parcel: Parcel,
    pub next: Next,
}

/// An activity gives a repository's failure as its result. Temporal retries only what a lost worker left.
type Outcome<T> = Result<T, Error>;

pub(crate) fn scan_id(fleet: &str, number: usize) -> String {
    format!("{fleet}-scans-{}-{}", number / BATCH, number % BATCH)
}

pub(crate) fn fixes_id(fleet: &str, number: usize) -> String {
    format!("{fleet}-fixes-{}", number / BATCH)
}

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

fn cancelled() -> Error {
    Error::new("temporal.cancelled", "its workflow was cancelled")
}

#[workflow]
#[derive(Default)]
pub(crate) struct Fleet;

#[workflow_methods]
impl Fleet {
    #[run(name = "codegenie.Fleet")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Vec<Location>>) -> WorkflowResult<()> {
        let (Order { job, work }, id) = (order, ctx.workflow_id());
        let (mut scans, mut affected, mut fixes) = (VecDeque::new(), Vec::new(), Vec::new());
        for (batch, locations) in work.chunks(BATCH).enumerate() {
            let named = ChildWorkflowOptions::workflow_id(format!("{id}-scans-{batch}"));
            let order = Order { job: job.clone(), work: locations.to_vec() };
            scans.push_back(ctx.start_child_workflow(Scans::run, order, named).await?);
            if let Some(oldest) = (scans.len() == SCANS_AT_ONCE).then(|| scans.pop_front()).flatten() {
                affected.push(oldest.result().await?);
            }
        }
        for batch in scans {
            affected.push(batch.result().await?);
        }
        for (batch, work) in affected.into_iter().enumerate().filter(|(_, tasks)| !tasks.is_empty() && !job.scan_only) {
            if !fixes.is_empty() {
                ctx.timer(HEAD_START).await;
            }
            let named = ChildWorkflowOptions::workflow_id(fixes_id(id, batch * BATCH));
            fixes.push(ctx.start_child_workflow(Fixes::run, Order { job: job.clone(), work }, named).await?);
        }
        for batch in fixes {
            batch.result().await?;
        }
        if ctx.cancellation_token().is_cancelled() { Err(WorkflowTermination::cancelled()) } else { Ok(()) }
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Scans;

#[workflow_methods]
impl Scans {
    #[run(name = "codegenie.Scans")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Vec<Location>>) -> WorkflowResult<Vec<Task>> {
        let (mut children, mut tasks) = (Vec::new(), Vec::new());
        for (number, work) in order.work.into_iter().enumerate() {
            let named = ChildWorkflowOptions::workflow_id(format!("{}-{number}", ctx.workflow_id()));
            children.push(ctx.start_child_workflow(Scan::run, Order { job: order.job.clone(), work }, named).await?);
        }
        for child in children {
            tasks.extend(child.result().await.ok().flatten());
        }
        Ok(tasks)
    }
}

/// Its findings are read by a query. As its result they would swell its parent's history.
#[workflow]
#[derive(Default)]
pub(crate) struct Scan {
    outcome: Option<Outcome<Scanned>>,
}

#[workflow_methods]
impl Scan {
    #[run(name = "codegenie.Scan")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Location>) -> WorkflowResult<Option<Task>> {
        let outcome = settle(ctx.execute_activity(Activities::scan, order.clone(), options(2)).await);
        let task = outcome.as_ref().ok().and_then(|scanned| order.job.task(&order.work, scanned));
        ctx.state_mut(|state| state.outcome = Some(outcome));
        Ok(task)
    }

    #[query]
    pub(crate) fn outcome(&self, _: &WorkflowContextView) -> Option<Outcome<Scanned>> {
        self.outcome.clone()
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Fixes {
    has_started_all: bool,
}

#[workflow_methods]
impl Fixes {
    #[run(name = "codegenie.Fixes")]
    pub(crate) async fn run(ctx: &mut WorkflowContext<Self>, order: Order<Vec<Task>>) -> WorkflowResult<()> {
        let mut children = Vec::new();
        for work in order.work {
            let mut named = ChildWorkflowOptions::workflow_id(fix_id(work.run));
            named.id_reuse_policy = WorkflowIdReusePolicy::AllowDuplicateFailedOnly;
            match ctx.start_child_workflow(Fix::run, Order { job: order.job.clone(), work }, named).await {
                // An earlier fleet has finished it, or is still at it.
                Err(ChildWorkflowStartError::StartFailed { .. }) => {}
                child => children.push(child?),
            }
        }
        ctx.state_mut(|state| state.has_started_all = true);
        for child in children {
            _ = child.result().await;
        }
        Ok(())
    }

    /// Until then, a fix's id may still name an earlier attempt that failed.
    #[query]
    pub(crate) fn has_started_all(&self, _: &WorkflowContextView) -> Option<bool> {
        self.has_started_all.then_some(true)
    }
}

#[workflow]
#[derive(Default)]
pub(crate) struct Fix {
    /// By their parcels' hashes, and their numbers.
    parts: BTreeMap<(String, usize), String>,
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
    pub(crate) fn part(&self, _: &WorkflowContextView, (hash, number): (String, usize)) -> Option<String> {
        self.parts.get(&(hash, number)).cloned()
    }
}
