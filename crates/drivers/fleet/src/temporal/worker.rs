//! A worker and its activities. Each starts from a fresh clone and changes nothing outside it, so any can run twice.

use std::fs::{File, TryLockError};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use codegenie::internal::{self, CommitId};
use codegenie::{AdvisoryIndex, Config, Error, Report};
use temporalio_client::{Client, WorkflowHandle, WorkflowQueryOptions, WorkflowSignalOptions};
use temporalio_macros::activities;
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions, WorkflowRegistrationError};

use super::parcel::{self, Parcel};
use super::workflows::{Answer, Fix, Fixes, Fleet, Handback, Order, Scan, Scans};
use super::{Temporal, failed};
use crate::job::Task;
use crate::source::Location;
use crate::steps::{Next, Scanned, Steps};
use crate::{Job, Observer, Progress, Result, unwritable};

/// Well under the 2 MB at which a server refuses a payload.
const MAX_SCAN_BYTES: usize = 1_500_000;

impl Temporal {
    /// Works until `stop` completes. What it is then in the middle of goes to another worker.
    pub async fn serve(
        self,
        config: Config,
        jobs: NonZeroUsize,
        observer: Observer,
        stop: impl Future<Output = ()>,
    ) -> Result<()> {
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(FixedSizeSlotSupplier::new(jobs.get()))
            .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(16))
            .local_activity_task_slot_supplier(FixedSizeSlotSupplier::new(1))
            .nexus_task_slot_supplier(FixedSizeSlotSupplier::new(1));
        let options = WorkerOptions::new(&self.task_queue)
            .tuner(tuner.build())
            // A workflow in the cache holds its parcel.
            .max_cached_workflows(100)
            .graceful_shutdown_period(Duration::ZERO)
            .max_heartbeat_throttle_interval(Duration::from_secs(5))
            .register_activities(Activities { config, observer });
        let register = || -> Result<_, WorkflowRegistrationError> {
            let options =
                options.register_workflow::<Fleet>()?.register_workflow::<Scans>()?.register_workflow::<Scan>()?;
            Ok(options.register_workflow::<Fixes>()?.register_workflow::<Fix>()?.build())
        };
        let runtime = Runtime::from_current_tokio(RuntimeOptions::default()).map_err(failed)?;
        let mut worker = Worker::new(&runtime, self.client, register().map_err(failed)?).map_err(failed)?;
        let shut_down = worker.shutdown_handle();
        let patience = async {
            stop.await;
            shut_down();
            // A server that is down cannot be told, and will notice by itself.
            tokio::time::sleep(Duration::from_secs(10)).await;
        };
        tokio::select! {
            ended = worker.run() => ended.map_err(failed),
            () = patience => Ok(()),
        }
    }
}

pub(crate) struct Activities {
    config: Config,
    observer: Observer,
}

#[activities]
impl Activities {
    #[activity(name = "codegenie.scan")]
    pub(crate) async fn scan(
        self: Arc<Self>,
        ctx: ActivityContext,
        order: Order<Location>,
    ) -> Result<Result<Scanned>, ActivityError> {
        let scan = async {
            let steps = self.steps(order.job);
            internal::expect_known(&steps.index, &steps.job.request.only)?;
            let clone = Desk::prepare(&steps, &order.work, None).await?;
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
        let (steps, task) = (self.steps(order.job), &order.work);
        let fix = async {
            let desk = Desk::prepare(&steps, &task.location, Some(&task.commit)).await?;
            let report = steps.fix(steps.orchestrator(), &desk.project, task.run).await;
            desk.hand_back(&ctx, task, &report).await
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
            let desk = Desk::prepare(&steps, &task.location, Some(&task.commit)).await?;
            let (workflow, unpacked) = (&workflow(&ctx)?, desk.folder.join("parcel"));
            let fetch = |which| async move {
                let part = workflow.query(Fix::part, which, WorkflowQueryOptions::default()).await;
                part.map(Option::unwrap_or_default).map_err(failed)
            };
            parcel.unpack(&unpacked, fetch).await?;
            parcel::restore(&unpacked, &desk.project).map_err(unwritable(&desk.project))?;
            let report = if approved {
                steps.orchestrator().approve(&desk.project, task.run).await
            } else {
                steps.orchestrator().reject(&desk.project, task.run)?
            };
            desk.hand_back(&ctx, &task, &report).await
        };
        self.attend(&ctx, "Answering for", &task.location, answer).await
    }
}

impl Activities {
    /// The index is opened each time, so that a refresh needs no restart.
    fn steps(&self, job: Job) -> Steps {
        Steps { config: job.configure(self.config.clone()), index: AdvisoryIndex::open(&self.config), job }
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

fn workflow(ctx: &ActivityContext) -> Result<WorkflowHandle<Client, Fix>> {
    ctx.workflow_handle().ok_or_else(|| failed("the activity has no workflow"))
}

/// Where one activity works. Each has one place for each repository, so that its next attempt clears what a kill has left.
struct Desk<'a> {
    config: &'a Config,
    folder: PathBuf,
    project: PathBuf,
    _lock: File,
}

impl<'a> Desk<'a> {
    async fn prepare(steps: &'a Steps, location: &Location, commit: Option<&CommitId>) -> Result<Self> {
        let (config, desks) = (&steps.config, internal::cache(&steps.config).join("fleet"));
        let desks = std::fs::create_dir_all(&desks).and_then(|()| desks.canonicalize()).map_err(unwritable(&desks))?;
        let folder = desks.join(location.slug() + if commit.is_some() { "-fix" } else { "-scan" });
        let mut desk =
            Self { config, project: PathBuf::new(), _lock: lock(&folder.with_extension("lock")).await?, folder };
        _ = std::fs::remove_dir_all(&desk.folder);

        let ((url, within), own_author) = match location {
            Location::Remote(url, within) => ((url.clone(), within.clone()), None),
            Location::Checkout(path) => {
                let git = internal::git(config, path);
                let hint = |error: Error| error.with_hint("a worker must be able to clone it: list its URL instead");
                let (root, within) = git.locate().map_err(hint)?;
                ((root.display().to_string(), within), git.identity(true).await)
            }
        };
        desk.project = steps.fetch((&url, &within), commit, &desk.folder.join("clone")).await?;
        if let Some(author) = own_author.as_ref().or(steps.job.author.as_ref()).filter(|_| commit.is_some()) {
            internal::git(config, &desk.project).set_identity(author).await?;
        }
        Ok(desk)
    }

    async fn hand_back(&self, ctx: &ActivityContext, task: &Task, report: &Report) -> Result<Handback> {
        if let (None, Some(error)) = (&report.report_path, &report.error) {
            return Err(error.clone());
        }
        let bundle = self.folder.join(parcel::BUNDLE);
        if let Some(branch) = &report.branch {
            internal::git(self.config, &self.project).bundle(branch, &bundle).await?;
        }
        let (parcel, parts) = Parcel::pack(report, &self.project, report.branch.is_some().then_some(&bundle))?;
        for part in parts {
            workflow(ctx)?.signal(Fix::store, part, WorkflowSignalOptions::default()).await.map_err(failed)?;
        }
        Ok(Handback { task: task.clone(), parcel, next: Next::after(report, &self.project) })
    }
}

impl Drop for Desk<'_> {
    fn drop(&mut self) {
        internal::forget(self.config, &self.project);
        _ = std::fs::remove_dir_all(&self.folder);
    }
}

/// An attempt that Temporal has given up on may still hold it for a moment.
async fn lock(path: &Path) -> Result<File> {
    let file = File::create(path).map_err(unwritable(path))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(unwritable(path)(error)),
            Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    }
}
