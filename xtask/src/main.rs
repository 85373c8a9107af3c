//! Development tasks: `cargo xtask --help`.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "it is a terminal program")]

mod bench;
mod demo;
mod fence;
mod model;
mod setup;
mod shell;

use std::process::Command;

use anyhow::Result;
use clap::Parser;

use crate::shell::{Run, build, cargo, root};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Fix a small express app, and show the diff
    Demo,
    /// Run the tests
    Test {
        /// Passed on to `cargo test`
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<String>,
    },
    /// Run both benches, and fail if a case does not do as its file says
    Eval,
    /// Check the rules of the architecture
    Fence,
    /// Run the contract suite and one repair against a real model
    Model(model::Options),
    /// Measure the release binary on real projects
    Bench(bench::Options),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Demo => setup::ensure(setup::FOR_RUNS).and_then(|()| demo::run()),
        Task::Test { arguments } => {
            setup::ensure(&[setup::FOR_RUNS, setup::FOR_TESTS].concat())?;
            setup::packages("managers").and_then(|_| setup::packages("packages"))?;
            cargo().args(["test", "--workspace", "--locked"]).args(arguments).run()
        }
        Task::Model(options) => setup::ensure(setup::FOR_RUNS).and_then(|()| model::run(&options)),
        Task::Eval => {
            setup::ensure(setup::FOR_RUNS)?;
            let (binary, home) = (build("dev")?, root().join("target/eval"));
            ["security-gate", "vuln-remediation"].into_iter().try_for_each(|class| {
                Command::new(&binary)
                    .args(["eval", "run", class])
                    .current_dir(root())
                    .env("CODEGENIE_HOME", &home)
                    .run()
            })
        }
        Task::Fence => fence::run(),
        Task::Bench(options) => {
            setup::ensure(&[setup::FOR_RUNS, setup::FOR_BENCH].concat()).and_then(|()| bench::run(&options))
        }
    }
}
