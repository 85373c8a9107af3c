//! `codegenie fleet`.

mod args;
#[cfg(feature = "temporal")]
mod temporal;

use std::sync::Arc;

use codegenie::{Config, Error};
#[cfg(feature = "temporal")]
use codegenie_fleet::temporal::Word;
use codegenie_fleet::{Entry, Fleet, Folder, Job, Observer, Progress as Event, Results, Status, Totals};

pub(crate) use self::args::Command;
use crate::args::Format;
use crate::commands::{index, interruptible};
use crate::output::{self, BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, plain, styled};
use crate::progress::Progress;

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
    let (results, progress) = (Results::of(&args.list)?, Progress::new());
    let (folder, mut job) = (Folder::open(args.out.as_deref())?, Job::new(&config, only, args.label).await);
    (job.now, job.scan_only) = (args.now.unwrap_or(job.now), args.scan_only);
    let fleet = Fleet { job, config, folder, results, push: args.push, observer: observer(&progress) };

    let work = async {
        match &args.temporal {
            None => {
                let index = index(&fleet.config).await?;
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

fn observer(progress: &Progress) -> Observer {
    let progress = progress.clone();
    Arc::new(move |event| match event {
        Event::Step(step) => progress.step(step),
        Event::Activity(activity) => progress.activity(activity),
    })
}

fn exit(statuses: impl IntoIterator<Item = Status>) -> Exit {
    let statuses: Vec<_> = statuses.into_iter().collect();
    let order = [
        (Status::Failed, Exit::Failed),
        (Status::Waiting, Exit::NeedsPerson),
        (Status::Unfixed, Exit::NotPassed),
        (Status::Affected, Exit::NotPassed),
    ];
    order.into_iter().find(|(status, _)| statuses.contains(status)).map_or(Exit::Success, |(_, exit)| exit)
}

fn table(Fleet { results, folder, .. }: &Fleet, totals: &Totals) -> Result<(), Error> {
    let mut width = None;
    let mut unread = Vec::new();
    results.entries(|entry| {
        unread.extend(entry.unread_lockfiles().into_iter().map(|path| format!("{path} in {}", entry.name)));
        width = width.max((!entry.is_quiet()).then(|| plain(&entry.name).chars().count().clamp(10, 60)));
        Ok(())
    })?;
    if let Some(width) = width {
        let heading = format!("{:8}  {:width$}  Before  After", "Status", "Repository");
        output::print(&(styled(FAINT, &heading) + "\n"));
        results.entries(|entry| {
            output::print(&if entry.is_quiet() { String::new() } else { row(&entry, width) + "\n" });
            Ok(())
        })?;
        output::print("\n");
    }
    let counts: Vec<_> = totals.by_status().map(|(status, count)| format!("{count} {status}")).collect();
    let Totals { repositories, findings_before: before, findings_after: after, .. } = totals;
    let merged = (after < before).then(|| format!(", and {after} with the branches merged"));
    let unknown = (totals.failed > 0).then_some("; what failed may have more");
    let lines = [
        ("Repositories", format!("{repositories}: {}", counts.join(", "))),
        ("Findings", format!("{before}{}{}", merged.unwrap_or_default(), unknown.unwrap_or_default())),
        ("Report", output::from_here(&folder.html())),
    ];
    let unread: Vec<_> = unread.iter().map(String::as_str).collect();
    let unread = (!unread.is_empty()).then(|| ("Not read", plain(&codegenie::internal::text::some_of(&unread))));
    for (label, text) in lines.into_iter().chain(unread) {
        output::print(&format!("{} {text}\n", styled(STRONG, &format!("{label:12}"))));
    }
    Ok(())
}

fn row(entry: &Entry, width: usize) -> String {
    let style = match entry.status {
        Status::Fixed | Status::Clean => GOOD,
        Status::Waiting | Status::Affected => NOTICE,
        Status::Failed | Status::Unfixed => BAD,
    };
    let [before, after] = entry.counts();
    let (status, name) = (styled(style, &format!("{:8}", entry.status)), plain(&entry.name));
    let line = format!("{status}  {name:width$}  {before:>6}  {after:>5}  {}", plain(&entry.outcome()));
    let hint = entry
        .hint
        .iter()
        .filter(|_| entry.status != Status::Fixed)
        .map(|it| format!("\n{:10}{}", "", styled(FAINT, it)));
    line.trim_end().to_owned() + &hint.collect::<String>()
}
