//! The fleet on this machine. What is finished is known from each project's own runs.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use codegenie::internal::{self, text::shell_word};
use codegenie::{AdvisoryIndex, EventLog, Report, WorkflowId};
use tokio_util::task::AbortOnDropHandle;

use crate::fleet::Backend;
use crate::job::{Task, key};
use crate::scanned::Found;
use crate::source::Location;
use crate::steps::{Next, Ran, Steps};
use crate::{Fleet, Observer, Progress, Result, Totals, bug};

struct Local<'a> {
    fleet: &'a Fleet,
    steps: Steps,
    jobs: NonZeroUsize,
}

impl Fleet {
    pub async fn run_here(&self, index: AdvisoryIndex, jobs: NonZeroUsize) -> Result<Totals> {
        index.expect_known(&self.job.request.only).await?;
        let steps = Steps { job: self.job.clone(), config: self.config.clone(), index };
        self.run(&Local { fleet: self, steps, jobs }).await
    }
}

impl Backend for Local<'_> {
    fn width(&self) -> usize {
        self.jobs.get()
    }

    async fn scan(&self, _: usize, location: &Location) -> Result<Found> {
        let project = match location {
            Location::Checkout(path) => path.clone(),
            Location::Remote(url, folder) => {
                self.steps.fetch((url, folder), None, &self.fleet.folder.clone_of(location)).await?
            }
        };
        self.steps.scan(project).await
    }

    async fn fix(&self, number: usize, task: &Task) -> Result<Ran> {
        let Fleet { folder, results, observer, .. } = self.fleet;
        let project = folder.checkout(&task.location);
        let name = results.source(number)?.name;
        // As a task of its own, one repository's planning holds up no other's jail.
        let work = fix(self.steps.clone(), project, task.run, (name, observer.clone()));
        AbortOnDropHandle::new(tokio::spawn(work)).await.map_err(bug)
    }

    fn records(&self, task: &Task) -> PathBuf {
        self.fleet.folder.checkout(&task.location)
    }
}

async fn fix(steps: Steps, project: PathBuf, run: WorkflowId, (name, observer): (String, Observer)) -> Ran {
    let orchestrator =
        steps.orchestrator().on_progress(move |it| observer(Progress::Activity(&format!("{name}: {it}"))));
    let mut earlier = EventLog::new().runs(&project).unwrap_or_default().into_iter().map(|it| it.run_id);
    let resumed = match earlier.find(|id| key(*id) == key(run)) {
        Some(earlier) => Some(orchestrator.resume(&project, earlier).await),
        None => None,
    };
    let report = match resumed {
        Some(report) if report.run_id == run || report.resumable || stands(&steps, &report, &project).await => report,
        _ => steps.fix(orchestrator, &project, run).await,
    };
    let next = Next::after(&report, &project);
    if next == Next::Nothing {
        steps.config.clear_cache_of(&project);
    }
    let approve =
        || format!("codegenie runs approve {} --repo {}", report.run_id, shell_word(&project.to_string_lossy()));
    Ran { approval: (next == Next::Answer).then(approve), report }
}

async fn stands(steps: &Steps, report: &Report, project: &Path) -> bool {
    match &report.branch {
        Some(branch) => internal::git(&steps.config, project).has(branch).await,
        None => Next::after(report, project) != Next::Retry,
    }
}
