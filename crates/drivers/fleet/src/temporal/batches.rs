//! A fleet has batches, and a batch has a child for each repository, so that 10,000 repositories leave no
//! history with more than about 2,000 events.
//!
//! Running workflows replay this code. A change to what they start, or to its order, needs `patched` or new names.

use std::collections::VecDeque;
use std::time::Duration;

use temporalio_macros::{workflow, workflow_methods};
use temporalio_sdk::{
    ChildWorkflowOptions, ChildWorkflowStartError, WorkflowContext, WorkflowContextView, WorkflowIdReusePolicy,
    WorkflowResult, WorkflowTermination,
};

use super::workflows::{Fix, Order, Scan, fix_id};
use crate::job::Task;
use crate::source::Location;

const BATCH: usize = 100;

/// The client follows the list's order, so the work must reach the task queue in about that order. A batch of scans waits
/// for an earlier one to end. One of fixes cannot, since those may wait for a person.
const SCANS_AT_ONCE: usize = 3;

const HEAD_START: Duration = Duration::from_secs(2);

pub(crate) fn scan_id(fleet: &str, number: usize) -> String {
    format!("{fleet}-scans-{}-{}", number / BATCH, number % BATCH)
}

pub(crate) fn fixes_id(fleet: &str, number: usize) -> String {
    format!("{fleet}-fixes-{}", number / BATCH)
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
