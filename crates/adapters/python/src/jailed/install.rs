//! Fills a new virtual environment with the plan's install command.

use std::sync::Arc;

use codegenie_ports::{Finished, Install};
use codegenie_support::jails::{self, TREE, volume_error};
use codegenie_support::shell;
use codegenie_types::{Files, Result, text};

use super::on_disk::Environment;
use super::runner::Runner;
use super::tree::InstalledTree;
use crate::project::{Format, Sources};

/// What a build prints if a system library is missing, and the Debian package that has it.
const LIBRARIES: [(&str, &str); 6] = [
    ("pg_config", "libpq-dev"),
    ("mysql_config", "default-libmysqlclient-dev"),
    ("MYSQLCLIENT_CFLAGS", "default-libmysqlclient-dev"),
    ("lber.h", "libldap2-dev and libsasl2-dev"),
    ("ffi.h", "libffi-dev"),
    ("Python.h", "python3-dev"),
];

pub(super) async fn install(runner: &Arc<Runner>, changes: &Files) -> Result<Install> {
    let sources = runner.read(changes)?;
    runner.indexes.admit(&sources.entries);
    let (volume, mut notes) = runner.volume(changes).await?;
    let line = runner.session.plan.install_command.as_deref().unwrap_or_default();
    let run = runner.with_gateway(&*volume, line, runner.format != Format::Uv, None).await?;
    if !run.succeeded() {
        return Ok(Install::Failed(Finished { cause: cause(&run.output), remedy: remedy(runner, &run.output), run }));
    }
    let tree = volume.dir().open_dir(TREE).map_err(volume_error)?;
    jails::copy_in(&runner.session, &tree)?;
    notes.extend(left_out(runner, &sources, changes, line));
    let environment = Environment::read(&tree, runner.python.program.minor, |name| sources.mentions(name))?;
    Ok(Install::Installed(Box::new(InstalledTree::new(runner.clone(), volume, environment, notes))))
}

/// A note for each changed requirements file that the install does not read.
fn left_out(runner: &Runner, sources: &Sources, changes: &Files, line: &str) -> Vec<String> {
    let project = runner.session.checkout.project();
    let read = sources
        .requirements
        .reached_from(shell::words(line).into_iter().filter_map(|it| project.join(shell::bare(it))));
    let unread = changes.keys().filter(|it| sources.requirements.get(it).is_some() && !read.contains(*it));
    unread
        .map(|path| {
            format!("the check plan does not install {path}, so only the packages' metadata judged its changes")
        })
        .collect()
}

/// The line that says best why it failed.
fn cause(output: &str) -> Option<String> {
    let signs = ["Failed to build", "Failed building wheel", "ERROR:", "error:", "Error"];
    let line = signs.into_iter().find_map(|sign| output.lines().find(|line| line.contains(sign)));
    line.or(output.lines().rfind(|line| !line.trim().is_empty())).map(|line| text::one_line(line.trim()))
}

fn remedy(runner: &Runner, output: &str) -> Option<String> {
    let library = LIBRARIES.into_iter().find(|(sign, _)| output.contains(sign));
    let is_built =
        ["Failed to build", "Failed building wheel", "not supporting PEP 517", "subprocess-exited-with-error"];
    if output.contains("changed significantly since") {
        Some("run `poetry lock`, and commit poetry.lock".to_owned())
    } else if let Some((_, package)) = library {
        Some(format!(
            "a package is built from source, and needs a library that this machine lacks: on Debian, {package}"
        ))
    } else {
        is_built.iter().any(|sign| output.contains(sign)).then(|| {
            let version = &runner.python.version;
            format!("it does not build with Python {version}; name another as `python`, or other packages as `install_command`, in codegenie.yaml")
        })
    }
}
