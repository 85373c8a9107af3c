//! Each command: one call into the library, and its result.

use std::io::IsTerminal;
use std::path::Path;
use std::task::Poll;

use codegenie::{
    AdvisoryIndex, CheckStatus, Config, Error, EventLog, IndexStatus, PluginRegistry, Refresh, RemediationOrchestrator,
    Report,
};
use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use crate::args::{Filters, Format, Remediate};
use crate::output::{self, BAD, Exit, GOOD, NOTICE, Output, counted, plain, styled};
use crate::progress::Progress;
use crate::prompt::Prompt;
use crate::{findings, remediation};

pub(crate) async fn remediate(mut config: Config, args: &Remediate, output: Output) -> Result<Exit, Error> {
    let only = args.cve.iter().map(|id| id.parse()).collect::<Result<Vec<_>, _>>()?;
    args.configure(&mut config)?;
    let (orchestrator, progress) = orchestrator(&config, index(&config).await?, &args.repo);
    let outcome = orchestrator.run_all(&args.repo, &only, None).await;
    progress.clear();
    conclude(outcome.report(), &args.repo, output)
}

/// One that shows its progress, asks on a terminal, and heeds Ctrl-C.
pub(crate) fn orchestrator(config: &Config, index: AdvisoryIndex, repo: &Path) -> (RemediationOrchestrator, Progress) {
    let progress = Progress::new();
    let spinner = progress.clone();
    let mut orchestrator =
        RemediationOrchestrator::new(PluginRegistry::standard(config), index, EventLog::new(), config)
            .on_progress(move |it| spinner.step(it))
            .interrupt_on(interrupt());
    if std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
        orchestrator = orchestrator.ask_through(Prompt { progress: progress.clone(), repo: repo.to_owned() });
    }
    (orchestrator, progress)
}

pub(crate) fn conclude(report: &Report, repo: &Path, output: Output) -> Result<Exit, Error> {
    report.notes.iter().for_each(|note| output::warn(note));
    report.error.iter().for_each(output::complain);
    output.result(report, || remediation::render(report, repo))?;
    Ok(report.into())
}

pub(crate) async fn scan(mut config: Config, repo: &Path, filters: &Filters, output: Output) -> Result<Exit, Error> {
    filters.configure(&mut config);
    let report = codegenie::scan(repo, &PluginRegistry::standard(&config), &index(&config).await?, &config)?;
    report.notes.iter().for_each(|note| output::warn(note));
    output.result(&report, || {
        if output.0 == Format::Sarif { vec![codegenie::sarif(&report)] } else { findings::render(&report) }
    })?;
    Ok(if report.findings.is_empty() { Exit::Success } else { Exit::NotPassed })
}

pub(crate) async fn index(config: &Config) -> Result<AdvisoryIndex, Error> {
    let progress = Progress::new();
    let bar = progress.clone();
    let index =
        interruptible(async { Ok(AdvisoryIndex::open_or_download(config, move |it| bar.refresh(it)).await) }).await;
    progress.clear();
    index
}

pub(crate) async fn refresh(
    mut config: Config,
    from: Option<String>,
    full: bool,
    output: Output,
) -> Result<Exit, Error> {
    config.advisory_source = from.unwrap_or(config.advisory_source);
    let (progress, extent) = (Progress::new(), if full { Refresh::Full } else { Refresh::Changes });
    let bar = progress.clone();
    let summary = interruptible(AdvisoryIndex::refresh(&config, extent, move |it| bar.refresh(it))).await;
    progress.clear();

    let summary = summary?;
    summary.skipped_examples.iter().for_each(|skip| output::warn(&format!("skipped {skip}")));
    let (imported, skipped) = (counted(summary.imported, "record", "records"), summary.skipped);
    output.result(&summary, || vec![format!("Imported {imported}, skipped {skipped}."), describe(&summary.status)])?;
    Ok(Exit::Success)
}

pub(crate) fn status(config: &Config, output: Output) -> Result<Exit, Error> {
    let index = AdvisoryIndex::open(config);
    let (status, warning) = (index.status()?, index.staleness());
    if let Some(warning) = &warning {
        output::warn(warning);
    }
    let mut data = json!(status);
    data["stale"] = warning.is_some().into();
    output.result(&data, || vec![describe(status)])?;
    Ok(Exit::Success)
}

fn describe(status: &IndexStatus) -> String {
    let (records, source) = (counted(status.records, "record", "records"), plain(&status.source));
    let (refreshed, newest) = (status.refreshed_at.strftime("%F %R UTC"), status.newest_record.strftime("%F"));
    format!("The index has {records} from {source}, refreshed on {refreshed}. The newest is from {newest}.")
}

pub(crate) async fn doctor(config: &Config, output: Output) -> Result<Exit, Error> {
    let checks = codegenie::doctor(config).await;
    let healthy = checks.iter().all(|check| check.status != CheckStatus::Failed);
    let lines = checks.iter().flat_map(|check| {
        let status = match check.status {
            CheckStatus::Ok => styled(GOOD, &"ok     "),
            CheckStatus::Warning => styled(NOTICE, &"warning"),
            _ => styled(BAD, &"failed "),
        };
        let hint = check.hint.iter().map(|hint| format!("{:24}{}", "", plain(hint)));
        [format!("{status} {:15} {}", check.name, plain(&check.detail))].into_iter().chain(hint)
    });
    output.result(&json!({"healthy": healthy, "checks": checks}), || lines.collect())?;
    Ok(if healthy { Exit::Success } else { Exit::Failed })
}

/// Completes on Ctrl-C, `SIGTERM` or `SIGHUP`. It listens from the call on, and not only once it is polled.
pub(crate) fn interrupt() -> impl Future<Output = ()> {
    let signals = [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()];
    let mut signals: Vec<_> = signals.into_iter().filter_map(|kind| signal(kind).ok()).collect();
    std::future::poll_fn(move |context| {
        signals
            .iter_mut()
            .map(|signal| signal.poll_recv(context).map(drop))
            .find(Poll::is_ready)
            .unwrap_or(Poll::Pending)
    })
}

/// Drops `work` on an interrupt, so that it tidies up.
pub(crate) async fn interruptible<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::select! {
        result = work => result,
        () = interrupt() => Err(Error::new("orchestrator.interrupted", "interrupted; nothing was changed")),
    }
}
