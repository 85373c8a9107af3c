//! `codegenie gate`.

use std::path::PathBuf;

use clap::Args;
use codegenie::internal::text::counted;
use codegenie::{Config, Error, Gate, GateFinding, GateReport, Leg, Severity, Unresolved, Verdict};

use crate::ui::interrupt::interruptible;
use crate::ui::output::{self, BAD, Exit, FAINT, Format, GOOD, NOTICE, Output, STRONG, plain, section, styled};
use crate::ui::progress::Progress;

#[derive(Args)]
pub(crate) struct Review {
    /// Files and folders
    #[arg(value_name = "PATH", required_unless_present = "diff", default_value = ".", hide_default_value = true)]
    paths: Vec<PathBuf>,
    /// Only the files that differ from where HEAD left this revision
    #[arg(long, value_name = "REF")]
    diff: Option<String>,
    /// The only model to ask: anthropic:NAME, openai:NAME, ollama:NAME, or an id from config.yaml
    #[arg(long)]
    model: Option<String>,
    /// How often a model is asked about each file; with 0 no code is sent to one [default: 3]
    #[arg(long, value_name = "K")]
    rolls: Option<u8>,
    /// How many imports away a file may be pulled in [default: 2]
    #[arg(long, value_name = "N")]
    depth: Option<usize>,
}

pub(crate) async fn run(mut config: Config, args: &Review, output: Output) -> Result<Exit, Error> {
    config.gate.rolls = args.rolls.map_or(config.gate.rolls, usize::from);
    config.gate.depth = args.depth.unwrap_or(config.gate.depth);
    config.model.clone_from(&args.model);
    config.require_model()?;
    let progress = Progress::new();
    let spinner = progress.clone();
    let gate = args.diff.iter().fold(Gate::new(&config).on_progress(move |it| spinner.step(it)), Gate::changed_since);
    let report = interruptible(gate.review(".", &args.paths)).await;
    progress.clear();

    let report = report?;
    report.notes.iter().for_each(|note| output::warn(note));
    output.result(&report, || {
        if output.0 == Format::Sarif { vec![codegenie::gate_sarif(&report)] } else { render(&report) }
    })?;
    Ok(match report.verdict {
        Verdict::Clean => Exit::Success,
        Verdict::Flagged => Exit::NotPassed,
        _ => Exit::NeedsPerson,
    })
}

fn render(report: &GateReport) -> Vec<String> {
    let mut lines: Vec<_> = report.findings.iter().flat_map(|it| finding(it, report.rolls)).collect();
    let pulled = report.scope.iter().filter(|it| !it.reason.starts_with("it "));
    lines.extend(section("Pulled in", pulled.map(|it| plain(&format!("{}: {}", it.path, it.reason))).collect()));
    let suppressed = report
        .suppressed
        .iter()
        .map(|it| format!("{}:{} {}: {}", it.path, it.line, it.rule, it.suppression.as_deref().unwrap_or_default()));
    lines.extend(section("Set aside", suppressed.map(|it| plain(&it)).collect()));
    lines.extend(section("Not checked", report.unresolved.iter().map(unresolved).collect()));

    let verdict = match report.verdict {
        Verdict::Clean => styled(GOOD, &"Clean"),
        Verdict::Flagged => {
            format!("{}: {}", styled(BAD, &"Flagged"), counted(report.findings.len(), "finding", "findings"))
        }
        _ => styled(NOTICE, &"Incomplete"),
    };
    let legs = if report.legs.contains(&Leg::Model) {
        format!("the oracle, and {} of {}", counted(report.rolls, "roll", "rolls"), plain(&report.models.join(" and ")))
    } else {
        "the oracle alone; no model ran".to_owned()
    };
    lines.push(format!("{verdict} in {} ({legs}).", counted(report.scope.len(), "file", "files")));
    lines.push(match report.handlers {
        0 => "The oracle found no handler there, so it checked nothing.".to_owned(),
        handlers => format!(
            "The oracle followed {}, with {} on records that the request chose.",
            counted(handlers, "handler", "handlers"),
            counted(report.effects, "effect", "effects")
        ),
    });
    lines
}

fn finding(finding: &GateFinding, rolls: usize) -> Vec<String> {
    let GateFinding { path, line, rule, severity, message, excerpt, .. } = finding;
    let by = [
        (finding.leg == Leg::Oracle).then(|| "oracle".to_owned()),
        (finding.rolls > 0).then(|| format!("{} of {rolls} rolls", finding.rolls)),
    ];
    let by = by.into_iter().flatten().collect::<Vec<_>>().join(", ");
    let severity = styled(if *severity >= Severity::High { BAD } else { NOTICE }, severity);
    let code =
        |line: &u32, excerpt: &String| format!("  {} {}", styled(FAINT, &format!("{line:>5} |")), plain(excerpt));
    let mut lines = vec![format!("{}  {severity} {rule} ({by})", styled(STRONG, &format!("{path}:{line}")))];
    lines.extend([format!("  {}", plain(message)), code(line, excerpt)]);
    for it in &finding.related {
        lines.extend([
            format!("  {}", styled(FAINT, &format!("{}, in {}:", it.message, it.path))),
            code(&it.line, &it.excerpt),
        ]);
    }
    lines.extend(finding.fix.iter().map(|fix| format!("  A model suggests: {}", plain(fix))));
    lines.push(String::new());
    lines
}

fn unresolved(Unresolved { path, line, reason, .. }: &Unresolved) -> String {
    let place = line.map_or_else(|| path.clone(), |line| format!("{path}:{line}"));
    plain(&if place.is_empty() { reason.clone() } else { format!("{place}: {reason}") })
}
