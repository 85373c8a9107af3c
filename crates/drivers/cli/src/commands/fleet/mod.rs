//! `codegenie fleet`.

mod args;
mod display;
#[cfg(feature = "temporal")]
mod temporal;

use codegenie::{AdvisoryIndex, Config, Error};
#[cfg(feature = "temporal")]
use codegenie_fleet::temporal::Word;
use codegenie_fleet::{Fleet, Folder, Job, Results};

pub(crate) use self::args::Command;
use self::display::{exit, observer, table};
use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, Exit, Format, Output};
use crate::ui::progress::Progress;

pub(crate) async fn run(config: Config, command: Command, output: Output) -> Result<Exit, Error> {
    match command {
        Command::Run(args) => fleet(config, *args, output).await,
        #[cfg(feature = "temporal")]
        Command::Worker(args) => temporal::work(config, &args).await,
        #[cfg(feature = "temporal")]
        Command::Approve { answer, push } => {
            temporal::answer(config, answer, if push { Word::ApproveAndPush } else { Word::Approve }, output).await
        }
        #[cfg(feature = "temporal")]
        Command::Reject(answer) => temporal::answer(config, answer, Word::Reject, output).await,
        #[cfg(not(feature = "temporal"))]
        _ => Err(not_built()),
    }
}

#[cfg(not(feature = "temporal"))]
fn not_built() -> Error {
    Error::new("temporal.not_built", "this codegenie was built without Temporal")
        .with_hint("install it again with `--features temporal`")
}

async fn fleet(mut config: Config, args: args::Run, output: Output) -> Result<Exit, Error> {
    let only = args.cve.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
    args.choices.configure(&mut config);
    args.jail.configure(&mut config)?;
    args.pull_requests.configure(&mut config);
    let results = Results::of(&args.list)?;
    let progress = Progress::new();
    let folder = Folder::open(args.out.as_deref())?;
    let mut job = Job::new(&config, only, args.label).await;
    (job.now, job.scan_only) = (args.now.unwrap_or(job.now), args.scan_only);
    let fleet =
        Fleet { job, config, folder, results, push: args.push, open_pr: args.open_pr, observer: observer(&progress) };

    let work = async {
        match &args.temporal {
            None => {
                fleet.config.require_model()?;
                let index = AdvisoryIndex::on_demand(&fleet.config, |_| {});
                index.staleness().inspect(|it| output::warn(it));
                fleet.run_here(index, args.jobs.count()).await
            }
            #[cfg(feature = "temporal")]
            Some(address) => {
                fleet.run_on(&codegenie_fleet::temporal::Temporal::connect(address, &args.task_queue).await?).await
            }
            #[cfg(not(feature = "temporal"))]
            Some(_) => Err(not_built()),
        }
    };
    let totals = interruptible(Box::pin(work)).await;
    progress.clear();
    let totals = totals.map_err(|error| match error.id() {
        "orchestrator.interrupted" if args.temporal.is_some() => {
            Error::new(error.id(), "interrupted; the workers go on").with_hint("the same command collects their work")
        }
        "orchestrator.interrupted" => {
            Error::new(error.id(), "interrupted").with_hint("the same command goes on from here")
        }
        _ => error,
    })?;

    if output.0 == Format::Json {
        let report = std::fs::File::open(fleet.folder.json());
        _ = std::io::copy(
            &mut report.map_err(|it| Error::caused("state.unreadable", "report.json", &it))?,
            &mut std::io::stdout(),
        );
    } else {
        table(&fleet, &totals)?;
    }
    Ok(exit(totals.by_status().map(|(status, _)| status)))
}
