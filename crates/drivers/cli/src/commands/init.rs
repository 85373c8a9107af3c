//! `codegenie init`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use codegenie::internal::text::counted;
use codegenie::{AdvisoryIndex, Config, Error, TriedPlan};
use serde_json::json;

use crate::flags::Checking;
use crate::ui::attended::orchestrator;
use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, BAD, Exit, GOOD, NOTICE, Output, from_here, plain, section, styled};
use crate::ui::run_report::{log_tail, some_failures};

#[derive(Args)]
pub(crate) struct Init {
    /// The project's folder, in a git repository
    #[arg(default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    checking: Checking,
}

pub(crate) async fn run(mut config: Config, args: &Init, output: Output) -> Result<Exit, Error> {
    let path = args.repo.join("codegenie.yaml");
    if path.symlink_metadata().is_ok() {
        return Err(Error::new("init.exists", format!("{} is there already, and was left as it is", path.display()))
            .with_hint("edit it, or move it away and run again"));
    }
    args.checking.configure(&mut config)?;
    let (orchestrator, progress) = orchestrator(&config, AdvisoryIndex::open(&config), &args.repo);
    let tried = interruptible(orchestrator.try_plan(&args.repo)).await;
    progress.clear();
    let tried = tried?;
    let written = File::create_new(&path).and_then(|mut file| file.write_all(tried.to_yaml().as_bytes()));
    written.map_err(|error| Error::caused("init.unwritable", path.display(), &error))?;

    tried.notes.iter().for_each(|note| output::warn(note));
    let mut data = json!(tried);
    data["path"] = path.to_string_lossy().into();
    output.result(&data, || render(&tried, &path))?;
    Ok(if tried.baseline.is_some() { Exit::NotPassed } else { Exit::Success })
}

fn render(tried: &TriedPlan, path: &Path) -> Vec<String> {
    let mut lines = vec![match (&tried.baseline, tried.baseline_failures.len()) {
        (Some(red), _) => format!("{}: {}", styled(BAD, &"The plan does not work yet"), plain(&red.detail)),
        (None, 0) => styled(GOOD, &"The plan works"),
        (None, red) => {
            format!("{}, apart from {}", styled(NOTICE, &"The plan works"), counted(red, "failure", "failures"))
        }
    }];
    lines.extend(section("Failing", some_failures(&tried.baseline_failures)));
    lines.extend(section("Output", tried.baseline.as_ref().and_then(log_tail).unwrap_or_default()));
    let hint = tried.baseline.as_ref().and_then(|red| red.failure.as_ref()?.hint.as_ref());
    lines.extend(hint.map(|hint| format!("This may help: {}", plain(hint))));
    lines.push(format!("Wrote {}. Read it, and commit it.", from_here(path)));
    lines
}
