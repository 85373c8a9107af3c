//! The `codegenie` command. It parses, prints and exits; the `codegenie` crate does everything else.

mod commands;
mod flags;
#[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
mod static_glibc;
mod ui;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};
use codegenie::{Config, Error};

use crate::commands::{audit, check, doctor, eval, fleet, gate, init, remediate, runs, scan, vuln_index};
use crate::ui::output::{self, Exit, Format, Output};

/// Reading a lockfile is mostly small allocations.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Removes known vulnerabilities from a repository's dependencies, and tests the result in a sandbox.
#[derive(Parser)]
#[command(name = "codegenie", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    /// How to print the result. Progress goes to standard error either way
    #[arg(long, global = true, value_enum, default_value_t, display_order = 100)]
    format: Format,
}

#[derive(Subcommand)]
enum Command {
    /// Fix vulnerabilities, test the result in a jail, and write a branch
    Remediate(Box<remediate::Remediate>),
    /// List the vulnerabilities in a lockfile, without a package manager or a jail
    Scan(scan::Scan),
    /// Judge the working tree, or a branch that is checked out, by the checks that a fix must pass
    Check(Box<check::Check>),
    /// Work out how the project is built and tested, try that, and write it as codegenie.yaml
    Init(Box<init::Init>),
    /// Review TypeScript and JavaScript for authorization and concurrency faults
    Gate(gate::Review),
    /// Measure how far a task class can be trusted
    #[command(subcommand)]
    Eval(eval::Eval),
    /// Scan many repositories, and fix those that are affected
    #[command(subcommand)]
    Fleet(fleet::Command),
    /// Look at a project's runs, and resume, approve, reject, publish or replay one
    Runs {
        #[command(subcommand)]
        command: runs::Runs,
        /// The project's folder
        #[arg(long, global = true, default_value = ".")]
        repo: PathBuf,
    },
    /// Check the records of a project's runs
    #[command(subcommand)]
    Audit(audit::Audit),
    /// Manage the local advisory index
    #[command(subcommand)]
    VulnIndex(vuln_index::VulnIndex),
    /// Check that the jail, Node, Rust, the advisory index and the project's registries work on this machine
    Doctor(doctor::Doctor),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

#[tokio::main]
async fn main() -> ExitCode {
    #[cfg(all(target_env = "gnu", target_feature = "crt-static"))]
    static_glibc::load_no_plugins();
    let Cli { command, format } = Cli::parse();
    if format == Format::Sarif && !matches!(command, Command::Scan(_) | Command::Gate(_)) {
        Cli::command().error(ErrorKind::InvalidValue, "only `scan` and `gate` have --format sarif").exit();
    }
    if format == Format::Openvex && !matches!(command, Command::Scan(_)) {
        Cli::command().error(ErrorKind::InvalidValue, "only `scan` has --format openvex").exit();
    }
    let output = Output(format);
    let exit = Box::pin(run(command, output)).await.unwrap_or_else(|error| output.failure(&error));
    ExitCode::from(exit as u8)
}

async fn run(command: Command, output: Output) -> Result<Exit, Error> {
    let config =
        || Config::from_environment().inspect(|config| config.warnings().iter().for_each(|it| output::warn(it)));
    match command {
        Command::Remediate(args) => remediate::run(config()?, &args, output).await,
        Command::Scan(args) => scan::run(config()?, &args, output).await,
        Command::Check(args) => check::run(config()?, &args, output).await,
        Command::Init(args) => init::run(config()?, &args, output).await,
        Command::Gate(args) => gate::run(config()?, &args, output).await,
        Command::Eval(args) => eval::run(config()?, &args, output).await,
        Command::Fleet(command) => Box::pin(fleet::run(config()?, command, output)).await,
        Command::Runs { command, repo } => runs::run(config, command, &repo, output).await,
        Command::Audit(args) => audit::run(&args, output),
        Command::VulnIndex(command) => vuln_index::run(config()?, command, output).await,
        Command::Doctor(arguments) => doctor::run(config()?, &arguments, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "codegenie", &mut script);
            output::print(&String::from_utf8_lossy(&script));
            Ok(Exit::Success)
        }
    }
}
