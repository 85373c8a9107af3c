//! `codegenie check`.

use std::path::PathBuf;

use clap::Args;
use codegenie::internal::text::counted;
use codegenie::{ChangeOutcome, Config, Error, Finding, Judgement, Signal};

use crate::flags::Checking;
use crate::ui::attended::{index, orchestrator};
use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, plain, section, styled};
use crate::ui::run_report::{check, log_tail, some_failures};

#[derive(Args)]
pub(crate) struct Check {
    /// The folder of a project or of several, in a git repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    /// The branch or commit that the change began from [default: the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// An advisory that the change may bring in
    #[arg(long, value_name = "ID")]
    accept: Vec<String>,
    /// Let the change edit the tests, the scripts or a tool's configuration
    #[arg(long)]
    allow_test_edits: bool,
    /// Fail if the change fails anything, even what fails without it too
    #[arg(long)]
    require_green: bool,
    #[command(flatten)]
    checking: Checking,
    /// Copy a file that is not in git, such as .env, into the jail; the path is from REPO
    #[arg(long, value_name = "FILE")]
    copy: Vec<PathBuf>,
}

pub(crate) async fn run(mut config: Config, args: &Check, output: Output) -> Result<Exit, Error> {
    config.accept = args.accept.iter().map(|id| id.parse()).collect::<Result<_, _>>()?;
    (config.require_green, config.allow_test_edits) = (args.require_green, args.allow_test_edits);
    config.copy_files.clone_from(&args.copy);
    args.checking.configure(&mut config)?;
    let (orchestrator, progress) = orchestrator(&config, index(&config, &args.repo).await?, &args.repo);
    let judgement = interruptible(orchestrator.judge(&args.repo, args.base.as_deref())).await;
    progress.clear();
    let judgement = judgement?;
    judgement.outcome.notes.iter().for_each(|note| output::warn(note));
    output.result(&judgement, || render(&judgement))?;
    Ok(if judgement.outcome.passed { Exit::Success } else { Exit::NotPassed })
}

fn render(Judgement { base, base_commit, changed_files, outcome, .. }: &Judgement) -> Vec<String> {
    let files = counted(changed_files.len(), "file differs", "files differ");
    let left = outcome.remaining.len() + outcome.introduced.len() + outcome.accepted.len();
    let left = counted(left, "finding is", "findings are");
    let mut lines =
        vec![headline(outcome), styled(FAINT, &format!("  {files} from {base} ({base_commit:.7}), and {left} left"))];
    lines.extend(section("Removed", findings(&outcome.removed)));
    lines.extend(section("Brought in", findings(&outcome.introduced)));
    lines.extend(section("Brought in, as was accepted", findings(&outcome.accepted)));
    lines.extend(section("Checked", outcome.signals.iter().map(check).collect()));
    lines.extend(section("Failing without the change too", some_failures(&outcome.baseline_failures)));
    lines.extend(section("Output", outcome.signals.iter().find_map(log_tail).unwrap_or_default()));
    let hint = |signal: &Signal| signal.failure.as_ref()?.hint.clone();
    lines.extend(outcome.signals.iter().find_map(hint).map(|hint| format!("This may help: {}", plain(&hint))));
    lines
}

fn headline(outcome: &ChangeOutcome) -> String {
    match (outcome.passed, &outcome.doubt, &outcome.baseline) {
        (true, None, _) => styled(GOOD, &"The change passes"),
        (true, Some(doubt), _) => {
            format!("{} (confidence: degraded; {})", styled(NOTICE, &"The change passes"), plain(doubt))
        }
        (false, _, None) => styled(BAD, &"The change does not pass"),
        (false, _, Some(red)) => {
            format!(
                "{}: the project fails before the change too: {}",
                styled(BAD, &"The change cannot be judged"),
                plain(&red.detail)
            )
        }
    }
}

/// A line for each version.
fn findings(all: &[Finding]) -> Vec<String> {
    let mut all: Vec<_> = all.iter().collect();
    all.sort_by_key(|it| (&it.package, &it.version, std::cmp::Reverse(it.severity)));
    let line = |same: &[&Finding]| {
        let Finding { package, version, id, aliases, severity, .. } = same[0];
        let more = if same.len() > 1 { format!(" and {} more", same.len() - 1) } else { String::new() };
        format!("{}  {} ({severity}){more}", styled(STRONG, &format!("{package} {version}")), id.usual(aliases))
    };
    all.chunk_by(|a, b| (&a.package, &a.version) == (&b.package, &b.version)).map(line).collect()
}
