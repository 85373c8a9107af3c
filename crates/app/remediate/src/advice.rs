//! Turns a jailed command's failure into a signal that names the flag which might help.

use std::path::Path;

use codegenie_ports::{JailOutcome, JailRun, Limits};
use codegenie_types::{FailureReason, Signal, SignalKind, text};

const TAIL_LINES: usize = 30;

/// `what` is the subject of the sentence. `project` is the user's own folder, which may hold what the jail lacked.
pub(crate) fn failure(kind: SignalKind, what: &str, run: &JailRun, limits: &Limits, project: &Path) -> Signal {
    let (timeout, timeout_flag) = match kind {
        SignalKind::Install => (limits.install.as_secs(), "--install-timeout"),
        _ => (limits.tests.as_secs(), "--test-timeout"),
    };
    let (memory, disk) = (limits.memory >> 20, limits.disk >> 20);
    let raise = |flag, value: u64| Some(format!("{flag} {}", value.saturating_mul(2)));
    let (reason, detail, hint) = match &run.outcome {
        JailOutcome::Completed(code) => {
            (FailureReason::CommandFailed, format!("exited with {code}"), missing_opening(&run.output, project))
        }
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
            let hint = Some(format!("--allow-host {host}"));
            (FailureReason::NetworkDenied, format!("failed after the jail kept it from {host}"), hint)
        }
    };
    let mut signal = Signal::fail(kind, reason, format!("{what} {detail}"));
    if let Some(failure) = &mut signal.failure {
        (failure.output, failure.hint) = (Some(text::last_lines(&run.output, TAIL_LINES)), hint);
    }
    signal
}

/// A guess, from a command's output, at what it needed from outside the jail.
fn missing_opening(output: &str, project: &Path) -> Option<String> {
    let port = output.split("ECONNREFUSED ").skip(1).find_map(|rest| {
        let address = rest.split_whitespace().next()?;
        let port = address.strip_prefix("127.0.0.1:").or_else(|| address.strip_prefix("::1:"))?;
        port.split(|c: char| !c.is_ascii_digit()).next()?.parse::<u16>().ok()
    });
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
        .or_else(|| variable.map(|name| format!("--env {name}")))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_opening_out_of_common_errors() {
        let guess = |output| missing_opening(output, Path::new("/nonexistent"));
        assert_eq!(guess("Error: connect ECONNREFUSED 127.0.0.1:5432\n at").unwrap(), "--forward-port 5432");
        assert_eq!(guess("Error: DATABASE_URL is not set").unwrap(), "--env DATABASE_URL");
        assert_eq!(guess("AssertionError [ERR_ASSERTION]: Missing expected exception"), None);
    }
}
