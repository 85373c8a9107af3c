//! A worker: it serves the workflows and their activities.

use std::num::NonZeroUsize;
use std::time::Duration;

use codegenie::Config;
use temporalio_sdk::runtime::RuntimeOptions;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions, WorkflowRegistrationError};

use super::batches::{Fixes, Fleet, Scans};
use super::workflows::{Activities, Fix, Scan};
use super::{Temporal, failed};
use crate::{Observer, Result};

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
