//! Runs a line one step at a time in one jail, so that a step which fails hides none of those after it.

use std::fmt::Write;

use cap_std::fs::Dir;
use codegenie_ports::{StepRun, Task};
use codegenie_support::jails::{quoted, read_up_to, write};
use codegenie_support::shell;
use codegenie_types::{RepoPath, Result, Version};

use super::scripts::{Scripts, Step};
use super::{SCRATCH, results};

/// For any one file, and for all logs and reports of one run together.
const MAX_BYTES: u64 = 128 << 20;
const KEPT_BYTES: usize = 16 << 10;

pub(crate) struct StepScript {
    steps: Vec<Step>,
    asks_for_results: bool,
}

impl StepScript {
    pub(crate) fn new(task: Task, scripts: &Scripts, line: &str) -> Self {
        Self { steps: scripts.expand(line).steps, asks_for_results: !task.is_build() }
    }

    /// Writes the script into `tree`, which a jail sees at `root`, and returns the line that runs it. `launched` gives
    /// a line the project's packages.
    pub(crate) fn install(
        &self,
        tree: &Dir,
        root: &str,
        runtime: &Version,
        launched: impl Fn(&str) -> String,
    ) -> Result<String> {
        let own = format!("{root}/{SCRATCH}/steps");
        let hook = format!("--require \"{own}/report-tests.cjs\"");
        let mut script = format!("own={}\n{}", quoted(&own), include_str!("steps.sh"));
        if self.asks_for_results {
            _ = writeln!(script, "export CODEGENIE_HOOK={}", quoted(&hook));
        }
        for (number, step) in self.steps.iter().enumerate() {
            let line = step.with_variables();
            let line = if self.asks_for_results { reporting(&line, runtime) } else { line };
            let words =
                [&*format!("./{}", step.folder), step.scripts.last().map_or("", |it| it), &step.line, &launched(&line)];
            _ = writeln!(script, "step {number} {}", words.map(quoted).join(" "));
        }
        _ = tree.remove_dir_all(format!("{SCRATCH}/steps"));
        write(tree, &file("report-tests.cjs"), include_str!("report-tests.cjs"))?;
        write(tree, &file("run.sh"), script + "exit \"$status\"\n")?;
        Ok(format!("exec sh {}/run.sh", quoted(&own)))
    }

    /// The steps that came to an end, and the output of one that did not.
    pub(crate) fn results(&self, tree: &Dir) -> (Vec<StepRun>, String) {
        let (mut ended, mut left) = (Vec::new(), MAX_BYTES);
        let mut take = |name: &str| {
            let contents = read_up_to(tree, &file(name), left)?;
            left = left.saturating_sub(contents.len() as u64);
            Some(contents)
        };
        for (number, step) in self.steps.iter().enumerate() {
            let log = take(&format!("{number}.log")).unwrap_or_default();
            let output = log[log.floor_char_boundary(log.len().saturating_sub(KEPT_BYTES))..].to_owned();
            let Some(status) = read_up_to(tree, &file(&format!("{number}.status")), 8) else { return (ended, output) };
            let reports = tree.read_dir(file(&number.to_string())).into_iter().flatten().flatten();
            let reports: Vec<_> =
                reports.filter_map(|it| take(&format!("{number}/{}", it.file_name().to_str()?))).collect();
            let may_test = self.asks_for_results && !step.is_chore;
            let tests = if may_test { results::tests(&reports, &log) } else { Vec::new() };
            let has_no_tests = step.is_chore || (tests.is_empty() && results::found_no_tests(&log));
            let named = |passed| tests.iter().filter(|it| it.passed == passed).map(|it| it.name.clone()).collect();
            ended.push(StepRun {
                line: step.line.clone(),
                folder: step.folder.clone(),
                is_chore: if self.asks_for_results { has_no_tests } else { step.only_moves_files },
                passed: status.trim() == "0",
                passed_tests: named(true),
                failed_tests: named(false),
                output,
            });
        }
        (ended, String::new())
    }
}

/// The line, with the hook kept where it sets Node's options itself, and with TAP from Node's own runner.
fn reporting(line: &str, runtime: &Version) -> String {
    let line = line.replace("NODE_OPTIONS=", "NODE_OPTIONS=\"$NODE_OPTIONS \"");
    let words = shell::words(&line);
    // Before 20, TAP is all that it writes to a file.
    if runtime.major() < 20 || !words.contains(&"--test") || !shell::is_simple(&line) {
        return line;
    }
    let mut kept = Vec::new();
    let mut words = words.into_iter();
    while let Some(word) = words.next() {
        match word {
            "--test" => kept.push("--test --test-reporter=tap"),
            "--test-reporter" | "--test-reporter-destination" => _ = words.next(),
            _ if word.starts_with("--test-reporter") => {}
            _ => kept.push(word),
        }
    }
    kept.join(" ")
}

fn file(name: &str) -> RepoPath {
    RepoPath::default().join(&format!("{SCRATCH}/steps/{name}")).unwrap_or_default()
}

pub(super) fn read(tree: &Dir, path: &RepoPath) -> Option<String> {
    read_up_to(tree, path, MAX_BYTES)
}
