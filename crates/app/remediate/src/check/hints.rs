//! Turns a jailed command's failure into a signal that names the flag which might help.

use std::collections::BTreeSet;
use std::path::Path;

use codegenie_ports::{Finished, JailOutcome, Openings};
use codegenie_types::text::port_after;
use codegenie_types::{CheckPlan, FailureReason, Signal, SignalKind, text};
use jiff::Timestamp;

use crate::candidate::base::BaseProject;
use crate::options::Options;

pub(super) const TAIL_LINES: usize = 30;

/// `what` is the subject of the sentence.
pub(crate) fn failure(
    kind: SignalKind,
    what: &str,
    finished: &Finished,
    options: &Options,
    plan: &CheckPlan,
    base: &BaseProject,
) -> Signal {
    let Finished { run, cause, remedy } = finished;
    let tail = text::last_lines(&run.output, TAIL_LINES);
    let limits = options.limits_for(base.plugin.ecosystem());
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
            missing_opening(&run.output, &options.exported, base.checkout.location())
                .or_else(|| other_surroundings(&tail, &options.openings).filter(|_| kind == SignalKind::Tests)),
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
        JailOutcome::NetworkDenied(hosts) => (
            FailureReason::NetworkDenied,
            format!("failed after the jail kept it from {}", hosts.join(", ")),
            Some(run.allow_flags()),
        ),
    };
    let cause = cause.as_ref().map(|cause| format!(": {cause}")).unwrap_or_default();
    let mut signal = Signal::fail(kind, reason, format!("{what} {detail}{cause}"));
    if let Some(failure) = &mut signal.failure {
        failure.output = Some(tail);
        let may_lack_one =
            kind == SignalKind::Tests && matches!(reason, FailureReason::CommandFailed | FailureReason::TimedOut);
        failure.hint = remedy.clone().or_else(|| start_yourself(plan).filter(|_| may_lack_one)).or(hint);
    }
    signal
}

fn start_yourself(CheckPlan { other_containers, .. }: &CheckPlan) -> Option<String> {
    let names: Vec<_> = other_containers.keys().map(String::as_str).collect();
    let flags: Vec<_> = other_containers.values().flatten().map(|port| format!("--forward-port {port}")).collect();
    let names = text::one_line(&text::some_of(&names));
    (!flags.is_empty())
        .then(|| format!("the jail cannot start {names}: start that yourself, and run again with {}", flags.join(" ")))
}

/// A guess, from the end of a command's output, that it expects another time zone or locale than the jail's.
fn other_surroundings(output: &str, openings: &Openings) -> Option<String> {
    let lower = output.to_ascii_lowercase();
    let mentions = |signs: &[&str]| signs.iter().any(|sign| lower.contains(sign));
    let is_zone = mentions(&["time zone", "timezone", "gmt+0000"]) || has_times_a_zone_apart(output);
    let (fact, flag) = if is_zone && !openings.env.contains_key("TZ") {
        ("time zone is UTC", "--env TZ=Area/City")
    } else if mentions(&["tolocale", "intl."]) && !openings.env.contains_key("LANG") {
        ("locale is C.UTF-8", "--env LANG=NAME")
    } else {
        return None;
    };
    Some(format!("the jail's {fact}, and {flag} sets another; or name tests that pass with --test-command"))
}

/// Whether two times in a row, such as the one expected and the one received, differ by some zone's offset.
fn has_times_a_zone_apart(output: &str) -> bool {
    const QUARTER_HOUR: u64 = 15 * 60 * 1000;
    let words = output.split(|c: char| !c.is_ascii_alphanumeric() && !"-+:.".contains(c));
    let times: Vec<_> = words.filter_map(|word| word.parse().ok()).map(Timestamp::as_millisecond).collect();
    let mut gaps = times.windows(2).map(|pair| pair[0].abs_diff(pair[1]));
    gaps.any(|gap| gap % QUARTER_HOUR == 0 && (4..=56).contains(&(gap / QUARTER_HOUR)))
}

/// A guess, from a command's output, at what it needed from outside the jail. The user has the `exported` variables,
/// and their own folder of the `project`.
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

    #[test]
    fn names_every_host_at_once() {
        let outcome = JailOutcome::NetworkDenied(vec!["db.test".into(), "github.com".into()]);
        let flags =
            |output: &str| codegenie_ports::JailRun { outcome: outcome.clone(), output: output.into() }.allow_flags();
        assert_eq!(flags("db.test:5432 github.com:443"), "--allow-host db.test:5432 --allow-host github.com");
        let release = flags("https://github.com/a/b/releases/download/v1/b.tar.gz");
        assert!(release.ends_with(" --allow-host release-assets.githubusercontent.com"), "{release}");
    }

    #[test]
    fn tells_a_time_zone_or_locale_from_other_wrong_dates() {
        let guess = |output| other_surroundings(output, &Openings::default()).unwrap_or_default();
        assert!(guess("Expected: \"2020-01-01T00:00:00.000Z\"\nReceived: 2019-12-31T18:30:00.000Z").contains("TZ="));
        assert!(guess("Wed Jan 01 2020 00:00:00 GMT+0000").contains("TZ="));
        assert!(guess("at Number.toLocaleString").contains("LANG="));
        assert_eq!(guess("ok 1 formats the locale"), "");
        assert_eq!(guess("Expected: 2020-01-01T00:00:00.000Z\nReceived: 2020-01-02T00:00:00.000Z"), "");
        assert_eq!(guess("2020-01-01T00:00:00.000Z started\n2020-01-01T00:00:00.000Z failed"), "");
    }
}
