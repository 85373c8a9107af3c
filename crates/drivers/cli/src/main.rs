//! The `codegenie` command. It parses, prints and exits; the `codegenie` crate does everything else.

mod args;
mod commands;
mod eval;
mod findings;
mod fleet;
mod gate;
mod output;
mod progress;
mod prompt;
mod remediation;
mod runs;

use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser};
use codegenie::{Config, Error};

use crate::args::{Audit, Cli, Command, Eval, Format, VulnIndex};
use crate::output::{Exit, Output};

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, format } = Cli::parse();
    if format == Format::Sarif && !matches!(command, Command::Scan { .. } | Command::Gate(_)) {
        Cli::command().error(ErrorKind::InvalidValue, "only `scan` and `gate` have --format sarif").exit();
    }
    let output = Output(format);
    let exit = Box::pin(run(command, output)).await.unwrap_or_else(|error| output.failure(&error));
    ExitCode::from(exit as u8)
}

async fn run(command: Command, output: Output) -> Result<Exit, Error> {
    let config =
        || Config::from_environment().inspect(|config| config.warnings().iter().for_each(|it| output::warn(it)));
    match command {
        Command::Remediate(args) => commands::remediate(config()?, &args, output).await,
        Command::Scan { repo, filters } => commands::scan(config()?, &repo, &filters, output).await,
        Command::Gate(args) => gate::run(config()?, &args, output).await,
        Command::Eval(Eval::Run(args)) => eval::run(config()?, &args, output).await,
        Command::Fleet(command) => fleet::run(config()?, command, output).await,
        Command::Runs { command, repo } => runs::run(config, command, &repo, output).await,
        Command::Audit(Audit::Verify { repo }) => runs::verify(&repo, output),
        Command::VulnIndex(VulnIndex::Refresh { from, full }) => commands::refresh(config()?, from, full, output).await,
        Command::VulnIndex(VulnIndex::Status) => commands::status(&config()?, output),
        Command::Doctor => commands::doctor(&config()?, output).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "codegenie", &mut script);
            output::print(&String::from_utf8_lossy(&script));
            Ok(Exit::Success)
        }
    }
}
