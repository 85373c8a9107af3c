//! What Cargo's verbose output says: which crates went into a build, and which tests passed.

use std::collections::HashSet;

use codegenie_types::text;

const KEPT_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Log {
    /// Each as `name vVERSION`.
    crates: HashSet<String>,
    pub passed: Vec<String>,
    pub failed: Vec<String>,
    /// The test programs that Cargo has started, in their order.
    suites: Vec<Suite>,
    /// Whether a harness has summed up some, even if it named none.
    counted_tests: bool,
    /// Its end, without what only verbose output has.
    pub output: String,
}

struct Suite {
    program: String,
    /// Two packages may each have a program of that name.
    name: String,
    /// If not, it is one test as a whole.
    has_harness: bool,
    has_failed: bool,
}

impl Log {
    pub(super) fn parse(text: &str) -> Self {
        let mut log = Self::default();
        for line in text.lines() {
            let (verb, rest) = line.trim_start().split_once(' ').unwrap_or_default();
            let is_verbose = ["Fresh", "Dirty"].contains(&verb) || rest.contains(" --crate-name ");
            match (verb, log.suites.last_mut()) {
                ("Compiling" | "Fresh", _) => log.add_crate(rest),
                ("error:", _) if let Some(rest) = rest.strip_prefix("checksum for `") => {
                    log.add_crate(&rest.replace('`', " "));
                }
                ("error:", Some(suite)) if rest.contains("test failed, to rerun pass") => suite.has_failed = true,
                ("Running", _) if !is_verbose && let Some(name) = program(rest) => log.add_suite(name),
                ("Doc-tests", _) => log.add_suite(&format!("{rest} (docs)")),
                ("running", Some(suite)) if rest.ends_with(" tests") || rest == "1 test" => suite.has_harness = true,
                ("test", suite) if let Some((name, result)) = rest.rsplit_once(" ... ") => {
                    let name = suite.map_or_else(|| name.to_owned(), |suite| format!("{}: {name}", suite.name));
                    log.add_test(name, result, ["ok", "FAILED"]);
                }
                ("PASS" | "FAIL", _) if let Some((_, name)) = rest.split_once("] ") => {
                    let name = name.split_once(") ").filter(|_| name.starts_with('(')).map_or(name, |(_, name)| name);
                    log.add_test(name.to_owned(), verb, ["PASS", "FAIL"]);
                }
                _ => {}
            }
            if !is_verbose {
                log.output.extend([line, "\n"]);
            } else if let Some(before) = log.output.strip_suffix("\nCaused by:\n") {
                log.output.truncate(before.len());
            }
        }
        for suite in log.suites.iter().filter(|suite| !suite.has_harness) {
            if suite.has_failed { &mut log.failed } else { &mut log.passed }.push(suite.name.clone());
        }
        log.counted_tests =
            text.lines().any(|it| it.starts_with("test result: ") && !it.contains(" 0 passed; 0 failed"));
        log.output.drain(..log.output.ceil_char_boundary(log.output.len().saturating_sub(KEPT_BYTES)));
        log
    }

    fn add_suite(&mut self, program: &str) {
        let name = match self.suites.iter().filter(|suite| suite.program == program).count() {
            0 => program.to_owned(),
            earlier => format!("{program} ({})", earlier + 1),
        };
        self.suites.push(Suite { program: program.to_owned(), name, has_harness: false, has_failed: false });
    }

    fn add_crate(&mut self, words: &str) {
        self.crates.insert(words.split(' ').take(2).collect::<Vec<_>>().join(" "));
    }

    fn add_test(&mut self, name: String, result: &str, [passed, failed]: [&str; 2]) {
        if result.starts_with(passed) {
            self.passed.push(name);
        } else if result.starts_with(failed) {
            self.failed.push(name);
        }
    }

    pub(super) fn mentions(&self, name: &str, version: &semver::Version) -> bool {
        self.crates.contains(&format!("{name} v{version}"))
    }

    pub(super) fn ran_cargo(&self) -> bool {
        !self.crates.is_empty() || self.counted_tests
    }

    pub(super) fn has_no_tests(&self) -> bool {
        !self.suites.is_empty() && !self.counted_tests && self.passed.is_empty() && self.failed.is_empty()
    }
}

/// `app` from `` `/target/debug/deps/app-1a2b --nocapture` ``. The hash changes with the dependencies.
fn program(command: &str) -> Option<&str> {
    Some(command.split_once("/deps/")?.1.split(['`', ' ', ')']).next()?.rsplit_once('-')?.0)
}

/// The crate that did not compile, if one did not.
pub(super) fn uncompiled(output: &str) -> Option<&str> {
    Some(output.split_once("error: could not compile `")?.1.split_once('`')?.0)
}

/// The line that says best why a command failed: the first failing test, or else the first error.
pub(super) fn cause(output: &str) -> Option<String> {
    let failed = output.lines().find_map(|line| line.strip_prefix("test ")?.strip_suffix(" ... FAILED"));
    let error = || output.lines().find(|line| line.starts_with("error")).map(str::to_owned);
    failed.map(|name| format!("{name} failed")).or_else(error).as_deref().map(text::one_line)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_standard_harness_and_nextest() {
        let log = Log::parse(
            "       Fresh a v1.0.0+x (registry `corp`)\n   Compiling app v0.1.0 (/work)\n\
             Running `rustc --crate-name app -L /t/deps/x-1`\n     Running `/t/debug/deps/my_app-12ab`\n\
             running 3 tests\ntest x::y ... ok\ntest z - should panic ... FAILED\ntest slow ... ignored\n\
             test result: FAILED. 1 passed; 1 failed\n   Doc-tests app\nrunning 1 test\ntest src/lib.rs - f (line 3) ... ok\n\
             PASS [   0.004s] (1/2) app::it one\n",
        );
        assert!(log.mentions("a", &"1.0.0+x".parse().unwrap()) && !log.has_no_tests());
        assert_eq!(log.passed, ["my_app: x::y", "app (docs): src/lib.rs - f (line 3)", "app::it one"]);
        assert_eq!(log.failed, ["my_app: z - should panic"]);
        assert!(!log.output.contains("Fresh") && !log.output.contains("--crate-name"));
    }

    #[test]
    fn a_program_without_a_harness_is_one_test_and_no_two_share_a_name() {
        let (start, empty) = ("Running `/t/deps/it-1a`\n", "running 0 tests\ntest result: ok. 0 passed; 0 failed\n");
        assert!(Log::parse(&format!("{start}{empty}")).has_no_tests());
        let log =
            Log::parse(&format!("{start}{empty}{start}{start}error: test failed, to rerun pass `-p c --test it`"));
        assert_eq!((&log.passed[..], &log.failed[..]), (&["it (2)".to_owned()][..], &["it (3)".to_owned()][..]));
        assert!(!log.has_no_tests());
    }
}
