//! `codegenie eval`.

use std::path::PathBuf;

use clap::{Args, Subcommand};
use codegenie::{Config, Error};
use codegenie_eval::{Bench, CaseResult, Evaluation, Recommendation, TaskClass, TierConfig};

use crate::flags::Jail;
use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, BAD, Exit, FAINT, GOOD, NOTICE, Output, STRONG, plain, styled};
use crate::ui::progress::Progress;

#[derive(Subcommand)]
pub(crate) enum Eval {
    /// Run a bench, and add its report to the log in this folder's .codegenie
    Run(BenchArgs),
}

#[derive(Args)]
pub(crate) struct BenchArgs {
    /// vuln-remediation or security-gate
    task_class: TaskClass,
    /// A folder of cases, or one case
    #[arg(long, value_name = "DIR", default_value = "fixtures/bench")]
    cases: PathBuf,
    /// The tiers, instead of those that are built in
    #[arg(long, value_name = "FILE")]
    tiers: Option<PathBuf>,
    /// Write the verdict to a file, whatever it is
    #[arg(long)]
    with_verdict: bool,
    #[command(flatten)]
    jail: Jail,
}

pub(crate) async fn run(mut config: Config, Eval::Run(args): &Eval, output: Output) -> Result<Exit, Error> {
    args.jail.configure(&mut config)?;
    let tiers = TierConfig::load(args.tiers.as_deref())?;
    let progress = Progress::new();
    let bench = Bench {
        class: args.task_class,
        cases: &args.cases,
        tiers: &tiers,
        config: &config,
        folder: ".".as_ref(),
        with_verdict: args.with_verdict,
        progress: &|case, done, total| {
            progress.step(&format!("[{done}/{total}] {} {}", case.name, if case.passed { "passed" } else { "failed" }));
        },
    };
    progress.step("Running the cases");
    let evaluation = interruptible(Box::pin(bench.run())).await;
    progress.clear();

    let evaluation = evaluation?;
    let broken = evaluation.verdict.reasons.iter().find(|it| it.reason == "chain_broken");
    let error = broken.map(|it| Error::new("escalate.audit_chain_corrupted", &it.detail));
    output.result_or_failure(&evaluation, error.as_ref(), || render(&evaluation))?;
    Ok(match error {
        Some(_) => Exit::Failed,
        None if evaluation.report.cases.iter().any(CaseResult::is_surprise) => Exit::NotPassed,
        None => Exit::Success,
    })
}

fn render(Evaluation { report, verdict, report_path, recommendation_path }: &Evaluation) -> Vec<String> {
    let width = report.cases.iter().map(|case| case.name.chars().count()).max().unwrap_or(0);
    let mut lines: Vec<_> = report.cases.iter().flat_map(|case| row(case, width)).collect();
    let labelled = |label: &str, text: String| format!("{} {text}", styled(STRONG, &format!("{label:8}")));
    let (passed, total, rate, bound) = (report.passed, report.total, report.pass_rate, report.lower_bound_95);
    let measures = report.measures.iter().map(|(name, amount)| format!("{} {amount}", name.replace('_', " ")));
    let target = plain(&verdict.target_tier);
    let current = plain(&verdict.current_tier.as_deref().unwrap_or_default());
    let advice = match verdict.recommendation {
        Recommendation::Promote => format!("enough for {target}; a person may promote it"),
        Recommendation::Hold if verdict.evidence_sufficient => format!("still enough for {current}"),
        Recommendation::Hold => format!("not enough for {target}"),
        Recommendation::ReviewCurrentTier => format!("no longer enough for {current}; a person should review it"),
    };
    lines.extend([
        String::new(),
        labelled("Passed", format!("{passed} of {total}: {rate:.3}, and at least {bound:.3} with 95% confidence")),
    ]);
    lines.extend((!report.measures.is_empty()).then(|| labelled("Counts", measures.collect::<Vec<_>>().join(", "))));
    lines.push(labelled("Evidence", advice));
    lines.extend(verdict.reasons.iter().map(|it| format!("{:9}{}", "", plain(&it.detail))));
    for (label, path) in [("Report", report_path), ("Verdict", recommendation_path)] {
        lines.extend(path.iter().map(|path| labelled(label, output::from_here(path))));
    }
    lines
}

fn row(case: &CaseResult, width: usize) -> impl Iterator<Item = String> {
    let (status, note) = match (case.passed, &case.known_failure) {
        (true, None) => (styled(GOOD, &"pass "), None),
        (true, Some(_)) => (styled(NOTICE, &"pass "), Some("it passes now: remove its known_failure".to_owned())),
        (false, None) => (styled(BAD, &"FAIL "), None),
        (false, Some(why)) => (styled(NOTICE, &"known"), Some(why.clone())),
    };
    let details = case.marks.faults.iter().map(|it| it.detail.clone()).chain(note);
    let head = format!("{status} {:width$}  {}", plain(&case.name), styled(FAINT, &case.about));
    [head].into_iter().chain(details.map(|it| format!("{:8}{}", "", plain(&it))))
}
