//! Fixes one advisory through the library: `cargo run -p codegenie --example fix -- REPO CVE-2024-21501`.

#![expect(clippy::print_stdout, reason = "an example shows its result")]

use codegenie::{Config, RemediationOrchestrator, RemediationOutcome};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut arguments = std::env::args().skip(1);
    let (repo, id) = arguments.next().zip(arguments.next()).ok_or("usage: fix REPO ADVISORY_ID")?;

    let config = Config::from_environment()?;
    let orchestrator = RemediationOrchestrator::open(&config).on_progress(|activity| println!("{activity}"));
    let outcome = orchestrator.run(repo, id.parse()?, None).await;

    match &outcome {
        RemediationOutcome::Failed(failed) => return Err(failed.error.clone().into()),
        RemediationOutcome::Validated(fix) if let Some(branch) = fix.branch() => println!("Fixed on {branch}"),
        _ => println!("No branch: {}", codegenie::printable(outcome.report().detail.as_deref().unwrap_or_default())),
    }
    Ok(())
}
