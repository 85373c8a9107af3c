//! Development tasks: `cargo xtask --help`.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "it is a terminal program")]

mod bench;
mod demo;
mod dist;
mod fence;
mod jobs;
mod model;
mod repairs;
mod setup;
mod shell;

use std::process::Command;

use anyhow::Result;
use clap::Parser;

use crate::shell::{Run, cargo};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fix a small express app, and show the diff
    Demo,
    /// Run the tests
    Test {
        /// Build with Temporal, and test against its dev server too
        #[arg(long)]
        temporal: bool,
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Check the rules of the architecture
    Fence,
    /// Check the dependencies' licences, sources and duplicates, by deny.toml
    Deny,
    /// Lint the workflows and the action
    LintJobs,
    /// Build a static binary, and pack it as an archive, as npm packages and as a wheel
    Dist {
        /// Install each of them, and fix the demo with it
        #[arg(long)]
        check: bool,
    },
    /// Run the contract suite and one repair against a real model
    Model(model::Options),
    /// Measure a model or a coding agent on real breaking upgrades
    Repairs(repairs::Options),
    /// Measure the release binary on real projects
    Bench(bench::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => setup::ensure(setup::FOR_RUNS).and_then(|()| demo::run()),
        Task::Dist { check } => dist::run(check),
        Task::LintJobs => jobs::lint(),
        Task::Test { temporal, arguments } => {
            setup::ensure(&[setup::FOR_RUNS, setup::FOR_TESTS].concat())?;
            ["managers", "packages", "vendors", "verdaccio"]
                .into_iter()
                .try_for_each(|it| setup::packages(it).map(drop))?;
            setup::for_check_plans()?;
            setup::for_forges()?;
            setup::for_python()?;
            temporal.then(|| setup::from_conda("temporal", "temporalio-cli")).transpose()?;
            cargo()
                .args(["test", "--workspace", "--locked"])
                .args(temporal.then_some("--all-features"))
                .args(arguments)
                .run()
        }
        Task::Model(options) => setup::ensure(setup::FOR_RUNS).and_then(|()| model::run(&options)),
        Task::Repairs(options) => setup::ensure(setup::FOR_RUNS).and_then(|()| repairs::run(&options)),
        Task::Fence => fence::run(),
        Task::Deny => Command::new(setup::from_conda("cargo-deny", "cargo-deny")?)
            .current_dir(shell::root())
            .args(["--locked", "check", "licenses", "bans", "sources"])
            .run(),
        Task::Bench(options) => {
            setup::ensure(&[setup::FOR_RUNS, setup::FOR_BENCH].concat()).and_then(|()| bench::run(&options))
        }
    }
}
