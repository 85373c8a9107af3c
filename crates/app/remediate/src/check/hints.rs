//! Turns a jailed command's failure into a signal that names the flag which might help.

use std::collections::BTreeSet;
use std::path::Path;

use codegenie_ports::{Finished, JailOutcome};
use codegenie_types::{FailureReason, Signal, SignalKind, text};

use crate::options::Options;

const TAIL_LINES: usize = 30;

/// `what` is the subject of the sentence. `project` is the user's own folder, which may hold what the jail lacked.
pub(crate) fn failure(kind: SignalKind, what: &str, finished: &Finished, options: &Options, project: &Path) -> Signal {
    let Finished { run, cause, remedy } = finished;
    let limits = &options.limits;
    let (timeout, timeout_flag) = match kind {
        SignalKind::Install => (limits.install.as_secs(), "--install-timeout"),
        _ => (limits.tests.as_secs(), "--test-timeout"),
    };
    let (memory, disk) = (limits.memory >> 20, limits.disk >> 20);
    let raise = |flag, value: u64| Some(format!("{flag} {}", value.saturating_mul(2)));
    let (reason, detail, hint) = match &run.outcome {
        JailOutcome::Completed(code) => (
            FailureReason::CommandFailed,
            format!("exited with {code}"),
            missing_opening(&run.output, &options.exported, project),
        ),
        JailOutcome::TimedOut => {
            (FailureReason::TimedOut, format!("timed out after {timeout} s"), raise(timeout_flag, timeout))
        }
        JailOutcome::OomKilled => {
            (FailureReason::OomKilled, format!("went over {memory} MiB of memory"), raise("--memory-limit", memory))
        }
        JailOutcome::DiskQuotaExceeded => {
            (FailureReason::DiskQuotaExceeded, format!("filled {disk} MiB of disk"), raise("--disk-limit", disk))
        }
        JailOutcome::NetworkDenied(host) => {
            let port = port_after(&run.output, &format!("{host}:")).filter(|port| ![80, 443].contains(port));
            let hint =
                Some(port.map_or_else(|| format!("--allow-host {host}"), |port| format!("--allow-host {host}:{port}")));
            (FailureReason::NetworkDenied, format!("failed after the jail kept it from {host}"), hint)
        }
    };
    let cause = cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    let mut signal = Signal::fail(kind, reason, format!("{what} {detail}{cause}"));
    if let Some(failure) = &mut signal.failure {
        failure.output = Some(text::last_lines(&run.output, TAIL_LINES));
        failure.hint = remedy.clone().or(hint);
    }
    signal
}

fn port_after(output: &str, words: &str) -> Option<u16> {
    output.split(words).skip(1).find_map(|rest| rest.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

/// A guess, from a command's output, at what it needed from outside the jail. The user has the `exported` variables.
fn missing_opening(output: &str, exported: &BTreeSet<String>, project: &Path) -> Option<String> {
    let port = port_after(output, "ECONNREFUSED 127.0.0.1:").or_else(|| port_after(output, "ECONNREFUSED ::1:"));
    let says_missing = |line: &&str| {
        let line = line.to_ascii_lowercase();
        ["not set", "missing", "required", "must be set", "not defined", "unset"]
            .iter()
            .any(|words| line.contains(words))
    };
    let is_variable = |word: &&str| {
        let shouts = word.starts_with(|c: char| c.is_ascii_uppercase()) && !word.contains(char::is_lowercase);
        shouts && word.contains('_') && !word.starts_with("ERR_") && *word != "MODULE_NOT_FOUND"
    };
    let words = output
        .lines()
        .filter(says_missing)
        .flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'));
    let variable = words.into_iter().find(is_variable);
    let has_dotenv = project.join(".env").is_file() && (variable.is_some() || output.contains(".env"));

    (port.map(|port| format!("--forward-port {port}")))
        .or_else(|| has_dotenv.then(|| "--copy .env".to_owned()))
        .or_else(|| variable.map(|name| format!("--env {name}{}", if exported.contains(name) { "" } else { "=VALUE" })))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_opening_out_of_common_errors() {
        let guess = |output| missing_opening(output, &["API_KEY".into()].into(), Path::new("/nonexistent"));
        assert_eq!(guess("Error: connect ECONNREFUSED 127.0.0.1:5432\n at").unwrap(), "--forward-port 5432");
        assert_eq!(guess("Error: DATABASE_URL is not set").unwrap(), "--env DATABASE_URL=VALUE");
        assert_eq!(guess("Error: API_KEY is not set").unwrap(), "--env API_KEY");
        assert_eq!(guess("AssertionError [ERR_ASSERTION]: Missing expected exception"), None);
    }
}
