use codegenie_ledger::{End, Event, PatchStep, State};
use codegenie_types::text::counted;

/// One event in words. Empty for bookkeeping.
pub(crate) fn moment(event: &Event) -> String {
    match event {
        Event::RunRequested(request) => {
            let goal =
                if request.requested.is_empty() { "every finding".to_owned() } else { listed(&request.requested) };
            request
                .replay_of
                .map_or_else(|| format!("started, for {goal}"), |run| format!("started, as a replay of {run}"))
        }
        Event::RunResumed => "taken up again".to_owned(),
        Event::Replanned { why } => format!("gave up the plan: {why}"),
        Event::RunEnded(End { resumable: true, .. }) => "stopped, and can be resumed".to_owned(),
        Event::RunEnded(End { reason: Some(reason), .. }) => format!("stopped: {reason}"),
        Event::Moved { to } => format!("→ {}{}", to.id(), cause(to).map(|it| format!(" ({it})")).unwrap_or_default()),
        Event::BundleBuilt { base_commit, packages, findings, .. } => {
            format!(
                "{} among {} at {base_commit:.12}",
                counted(findings.len(), "finding", "findings"),
                counted(*packages, "package", "packages")
            )
        }
        Event::RecipeMatched { changes, .. } => format!("planned {}", listed(changes.iter().map(|it| &it.package))),
        Event::RecipeRejected { change, detail } => format!("turned back {}: {detail}", change.package),
        Event::BaselinePartlyRed { failures, .. } if !failures.is_empty() => {
            format!(
                "set aside {}",
                counted(failures.len(), "failure of the unchanged project", "failures of the unchanged project")
            )
        }
        Event::InstallStageOutcome { tree, signal, .. }
        | Event::BuildStageOutcome { tree, signal }
        | Event::TestStageOutcome { tree, signal, .. } => {
            format!("{tree}: {}", signal.detail)
        }
        Event::PatchMoved {
            patch,
            step: step @ (PatchStep::Validated { .. } | PatchStep::Rejected { .. }),
            synthetic,
        } => {
            let verdict = if matches!(step, PatchStep::Validated { .. }) { "validated" } else { "rejected" };
            format!("{patch} {verdict}{}", if *synthetic { " (synthetic: nothing ran)" } else { "" })
        }
        Event::ChangeBlamed { change, .. } => format!("blamed {}", change.package),
        Event::ChangeCleared { change } => format!("cleared {}", change.package),
        Event::FlakyTestsSeen => "the tests are flaky".to_owned(),
        Event::RepairStarted { package, version } => format!("began to repair the source for {package} {version}"),
        Event::ContextBuilt { tokens, turns, sources } => {
            let turns = counted(*turns, "earlier turn", "earlier turns");
            format!("packed about {tokens} tokens: {}", listed([turns].iter().chain(sources)))
        }
        Event::ContextBuildFailed { error, .. } => format!("no prompt: {error}"),
        Event::ModelAnswered { model, tokens, .. } => format!("{model} answered, for {tokens} tokens"),
        Event::InferenceTimeout { model, seconds } => format!("{model} timed out after {seconds} s"),
        Event::ProviderUnavailable { model, detail } => format!("{model} is unavailable: {detail}"),
        Event::ToolCalled(receipt) => format!("{} exited with {}: {}", receipt.tool, receipt.exit_code, receipt.detail),
        Event::RepairEnded { error: Some(error), .. } => format!("the repair failed: {error}"),
        Event::RepairEnded { files, .. } => format!("repaired {}", listed(files)),
        Event::RiskAssessed(risk) => {
            let signals = listed(risk.concerns.iter().map(|it| it.signal));
            format!("risk {} ({}) {signals}", risk.level, risk.tier).trim_end().to_owned()
        }
        Event::Granted { approval, .. } => approval.to_string(),
        Event::Declined { by } => format!("rejected by {by}"),
        Event::ApprovalBypassed { signals } => format!("yolo let through {}", listed(signals)),
        Event::LocalBranchWritten { branch, reused, .. } => {
            format!("{} {branch}", if *reused { "found" } else { "wrote" })
        }
        Event::Published(pull) => format!("{} {}", pull.action, pull.url),
        Event::PublishingFailed { error } => format!("was not published: {error}"),
        Event::StageTimedOut { stage, seconds } => format!("{stage} timed out after {seconds} s"),
        Event::StageFailed { stage, error } => format!("{stage} failed: {error}"),
        Event::ReplayDiverged { recorded, derived } => format!("diverged: {derived}, and not {recorded}"),
        _ => String::new(),
    }
}

fn cause(state: &State) -> Option<String> {
    match state {
        State::GateFailedRetryable { failing_signals, attempt } => {
            Some(format!("attempt {attempt}: {}", listed(failing_signals)))
        }
        State::AwaitingHumanReview { reason, .. } => Some(reason.to_string()),
        State::FailedUnrecoverable { reason } => Some(reason.to_string()),
        _ => None,
    }
}

fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
