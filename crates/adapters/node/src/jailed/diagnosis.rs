//! What a package manager's output says of why a command failed.

use codegenie_ports::{Finished, JailOutcome, JailRun};
use codegenie_types::{Error, Result, text};

use super::Runner;

/// What marks the line that names the cause, the most telling first.
const CAUSES: [&str; 9] = [
    "npm error Missing: ",
    "npm error Invalid: ",
    "ERR_PNPM_",
    "YN0028: The lockfile",
    "npm error notsup",
    "Error: ",
    "not found",
    "npm error command sh",
    "error ",
];

/// What the managers say when the lockfile is not the one that they would write.
const STALE_LOCKFILE: [&str; 6] = [
    "are in sync",
    // npm 12 reads no shrinkwrap.
    "can only install with an existing",
    "ERR_PNPM_OUTDATED_LOCKFILE",
    "ERR_PNPM_LOCKFILE_CONFIG_MISMATCH",
    "Your lockfile needs to be updated",
    "YN0028",
];

/// Of an install that failed in the jail that fetches. `lock_command` brings the lockfile up to date.
pub(crate) fn of_fetch(mut run: JailRun, lock_command: &str) -> Finished {
    // npm follows the cause with its whole usage text.
    if let Some(usage) = run.output.find("npm error Clean install a project") {
        run.output.truncate(usage);
    }
    let remedy = is_stale(&run).then(|| format!("run `{lock_command}`, and commit the lockfile"));
    // A forwarded port does not reach the jail that fetches.
    let port = text::port_after(&run.output, "request to http://localhost:");
    let remedy = remedy.or(port.map(|port| format!("--allow-host localhost:{port}")));
    Finished { cause: cause(&run), remedy, run }
}

/// The package, as `name@version`, whose `engines` made Yarn 1 give up.
pub(crate) fn refusing_node(run: &JailRun) -> Option<&str> {
    let (before, _) = run.output.split_once(": The engine \"node\" is incompatible with this module")?;
    before.rsplit(' ').next().filter(|_| !run.succeeded())
}

pub(crate) fn is_stale(run: &JailRun) -> bool {
    !run.succeeded() && STALE_LOCKFILE.iter().any(|words| run.output.contains(words))
}

/// Of an install that failed in the jail that runs scripts.
pub(crate) async fn of_scripts(runner: &Runner, run: JailRun, lock_command: &str) -> Result<Finished> {
    if runner.lacked_registry(&run).await? {
        return Ok(without_registry(run));
    }
    Ok(of_fetch(run, lock_command))
}

/// Of a build or of tests. `missing` says how to get a program that they may have failed for want of.
pub(crate) async fn of_task(runner: &Runner, run: JailRun, missing: Option<&Error>) -> Result<Finished> {
    if runner.lacked_registry(&run).await? {
        return Ok(without_registry(run));
    }
    let missing = missing.filter(|_| !run.succeeded());
    Ok(Finished { run, cause: missing.map(Error::to_string), remedy: missing.and_then(Error::hint).map(str::to_owned) })
}

/// Code that could reach a registry could also publish to it, so the way out is never to let it.
fn without_registry(run: JailRun) -> Finished {
    let remedy = "add what the script downloads to devDependencies, or take that step out of it".to_owned();
    let cause = "it tried to download packages, and the jail that runs code has no registry".to_owned();
    Finished { run, cause: Some(cause), remedy: Some(remedy) }
}

fn cause(run: &JailRun) -> Option<String> {
    let output = text::last_lines(&run.output, usize::MAX).replace("npm ERR!", "npm error");
    let lines = || output.lines().filter(|line| !line.starts_with("npm error code") && !line.contains("    at "));
    let line = CAUSES.iter().find_map(|mark| lines().find(|line| line.contains(mark) && line.trim() != "npm error"))?;
    let line = text::one_line(line.trim_start_matches("npm error"));
    matches!(run.outcome, JailOutcome::Completed(_)).then_some(line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_the_line_that_names_the_cause() {
        for (output, expected) in [
            ("npm error code E404\nnpm error\nnpm error 404 no such thing\n", "404 no such thing"),
            (
                "npm error command sh -c node a.js\nnpm error Error: no python\nnpm error     at a.js",
                "Error: no python",
            ),
            (
                "Progress: 1\n\x1b[41m ERR_PNPM_UNSUPPORTED_ENGINE \x1b[0m Bad Node\n",
                "ERR_PNPM_UNSUPPORTED_ENGINE Bad Node",
            ),
            ("[1/4] Resolving\nerror a@1.0.0: The engine is wrong\n", "error a@1.0.0: The engine is wrong"),
        ] {
            let run = JailRun { outcome: JailOutcome::Completed(1), output: output.into() };
            assert_eq!(cause(&run).unwrap(), expected);
        }
    }
}
