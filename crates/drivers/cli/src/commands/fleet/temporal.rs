use codegenie::{AdvisoryIndex, CheckStatus, Config, Error};
use codegenie_fleet::temporal::{Temporal, Word};
use codegenie_fleet::{Folder, Status};

use super::args;
use super::display::{exit, observer, row};
use crate::ui::interrupt::{interrupt, interruptible};
use crate::ui::output::{self, Exit, Output};
use crate::ui::progress::Progress;

pub(super) async fn work(mut config: Config, args: &args::Worker) -> Result<Exit, Error> {
    args.jail.configure(&mut config)?;
    AdvisoryIndex::open(&config).staleness().inspect(|it| output::warn(it));
    // It would fail every repository that it took, and take them faster than any healthy worker.
    if let Some(check) = codegenie::doctor(&config).await.iter().find(|check| check.status == CheckStatus::Failed) {
        return Err(Error::new("fleet.worker_unfit", format!("{}: {}", check.name, check.detail))
            .with_hint("`codegenie doctor` says how to mend it"));
    }
    let temporal = interruptible(Temporal::connect(&args.temporal, &args.task_queue)).await?;
    let progress = Progress::new();
    progress.step(&format!("Serving the task queue {}", args.task_queue));
    let served = temporal.serve(config, args.jobs.count(), observer(&progress), interrupt()).await;
    progress.clear();
    served.map(|()| Exit::Success)
}

pub(super) async fn answer(mut config: Config, args: args::Answer, word: Word, output: Output) -> Result<Exit, Error> {
    let run = args.run.parse()?;
    let progress = Progress::new();
    let folder = Folder::open(args.out.as_deref())?;
    config.person = args.by;
    progress.step("Answering");
    let entry = interruptible(Box::pin(async {
        let temporal = Temporal::connect(&args.temporal, "").await?;
        temporal.answer(run, word, &config, &folder, &observer(&progress)).await
    }))
    .await;
    progress.clear();
    let entry = entry?;
    let review = entry.hint.as_ref().filter(|_| entry.status == Status::Fixed);
    output.result(&entry, || [row(&entry, 0)].into_iter().chain(review.map(|it| output::plain(it))).collect())?;
    Ok(if entry.status == Status::Unfixed && word == Word::Reject { Exit::Success } else { exit([entry.status]) })
}
