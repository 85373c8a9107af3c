//! `codegenie scan`.

use std::path::{Path, PathBuf};

use clap::Args;
use codegenie::internal::text::counted;
use codegenie::{Config, Error, Finding, PluginRegistry, ScanReport, Severity, Timestamp};

use crate::flags::Filters;
use crate::ui::attended::index;
use crate::ui::output::{
    self, BAD, Exit, FAINT, Format, GOOD, NOTICE, Output, STRONG, plain, section, styled, through, unread,
};

#[derive(Args)]
pub(crate) struct Scan {
    /// The project's folder
    #[arg(default_value = ".")]
    repo: PathBuf,
    #[command(flatten)]
    filters: Filters,
}

pub(crate) async fn run(mut config: Config, Scan { repo, filters }: &Scan, output: Output) -> Result<Exit, Error> {
    filters.configure(&mut config);
    let report = codegenie::scan(repo, &PluginRegistry::standard(&config), &index(&config, repo).await?, &config)?;
    report.notes.iter().for_each(|note| output::warn(note));
    output.result(&report, || match output.0 {
        Format::Sarif => vec![codegenie::sarif(&report)],
        Format::Openvex => Vec::from_iter(openvex(&report, repo)),
        _ => render(&report),
    })?;
    if report.projects.iter().any(|project| project.error.is_some()) {
        return Ok(Exit::Failed);
    }
    Ok(if report.findings.is_empty() { Exit::Success } else { Exit::NotPassed })
}

fn openvex(report: &ScanReport, repo: &Path) -> Option<String> {
    let document = codegenie::openvex(report, &repo.canonicalize().unwrap_or_default(), Timestamp::now());
    if document.is_none() {
        output::warn("there is no finding, and OpenVEX has no document without a statement");
    }
    document
}

fn render(report: &ScanReport) -> Vec<String> {
    let mut lines = Vec::new();
    for same in
        report.findings.chunk_by(|a, b| (&a.project, &a.package, &a.version) == (&b.project, &b.package, &b.version))
    {
        let Finding { package, version, dev, paths, lockfile, .. } = &same[0];
        let place = lockfile.as_ref().map(|it| format!(", in {}", plain(it))).unwrap_or_default();
        lines.push(format!(
            "{} ({}{place})",
            styled(STRONG, &format!("{package} {version}")),
            if *dev { "dev" } else { "runtime" }
        ));
        lines.extend(through(paths).map(|path| format!("  {path}")));
        lines.extend(same.iter().map(advisory));
        lines.push(String::new());
    }
    let ignored =
        report.ignored.iter().map(|it| plain(&format!("{} in {}{}: {}", it.id, it.package, it.until(), it.reason)));
    lines.extend(section("Ignored", ignored.collect()));
    let unassessed = report.not_assessed.iter().map(|it| plain(&format!("{}: {}", it.package, it.reason)));
    lines.extend(section("Not assessed", unassessed.collect()));
    lines.push(total(report));
    lines
}

fn advisory(finding: &Finding) -> String {
    let style = match finding.severity {
        Severity::Critical | Severity::High => BAD,
        Severity::Low => FAINT,
        _ => NOTICE,
    };
    let severity = styled(style, &format!("{:8}", if finding.malware { "malware" } else { finding.severity.as_str() }));
    let fix =
        finding.first_fixed.as_ref().map_or_else(|| "no fix known".to_owned(), |fixed| format!("fixed in {fixed}"));
    format!("  {severity} {:19} {fix:18} {}", finding.id.usual(&finding.aliases), plain(&finding.summary))
}

fn total(report: &ScanReport) -> String {
    let unscanned = report.projects.iter().filter(|project| project.error.is_some()).count();
    let projects = counted(report.projects.len() - unscanned, "project", "projects");
    let packages = counted(report.packages, "package", "packages");
    let packages = if report.projects.len() > 1 { format!("{packages} of {projects}") } else { packages };
    let count = report.findings.len();
    let runtime = report.findings.iter().filter(|finding| !finding.dev).count();
    let mut total = match count {
        0 => format!("{} in {packages}", styled(GOOD, &"No findings")),
        _ => format!("{} in {packages}, {runtime} at runtime", styled(STRONG, &counted(count, "finding", "findings"))),
    };
    let aside = [
        (unscanned, "more could not be scanned"),
        (report.filtered, "filtered out"),
        (report.ignored.len(), "ignored"),
        (report.not_assessed.iter().filter(|it| !it.is_lockfile).count(), "not assessed"),
    ];
    total.extend(aside.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("; {count} {what}")));
    total.extend(unread(&report.not_assessed).map(|paths| format!("; {} {paths}", styled(NOTICE, &"not read:"))));
    total + if count > 0 { ". `codegenie remediate` fixes what it can." } else { "." }
}
