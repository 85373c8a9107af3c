//! A scan as SARIF 2.1.0.

use std::collections::BTreeMap;

use codegenie_types::text::markdown;
use codegenie_types::{Digest, Finding, ScanReport, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const URI_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// A scan as a SARIF 2.1.0 log: a rule for each advisory, and a result for each vulnerable copy at its lockfile line.
pub fn sarif(report: &ScanReport) -> String {
    let rules: BTreeMap<_, _> = report.findings.iter().map(|finding| (&finding.id, rule(finding))).collect();
    let uri = utf8_percent_encode(&report.lockfile, URI_PATH).to_string();
    let results = report.findings.iter().flat_map(|finding| {
        finding.paths.iter().zip(&finding.lines).map(|(path, line)| result(finding, path, &uri, *line))
    });
    let unassessed = report.not_assessed.iter().map(|it| format!("{} was not assessed: {}", it.package, it.reason));
    let notifications =
        unassessed.chain(report.notes.clone()).map(|note| json!({"level": "warning", "message": message(&note)}));
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "codegenie", "version": env!("CARGO_PKG_VERSION"), "rules": rules.values().collect::<Vec<_>>()}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications.collect::<Value>()}],
            "results": results.collect::<Value>(),
        }],
    });
    format!("{log:#}")
}

fn rule(finding: &Finding) -> Value {
    let title = if finding.summary.is_empty() { finding.id.as_str() } else { &finding.summary };
    let mut properties = json!({"tags": ["security"], "aliases": finding.aliases});
    // GitHub reads a score. These are the middle of each band, since an advisory may have a rating and no score.
    let scores =
        [(Severity::Critical, "9.5"), (Severity::High, "8.0"), (Severity::Moderate, "5.5"), (Severity::Low, "2.0")];
    if let Some((_, score)) = scores.iter().find(|(severity, _)| *severity == finding.severity) {
        properties["security-severity"] = (*score).into();
    }
    json!({
        "id": finding.id,
        "shortDescription": message(title),
        "fullDescription": message(title),
        "help": {"text": message(title)["text"], "markdown": markdown(title)},
        "helpUri": format!("https://osv.dev/vulnerability/{}", finding.id),
        "properties": properties,
    })
}

fn result(finding: &Finding, path: &[String], uri: &str, line: usize) -> Value {
    let Finding { id, package, version, severity, .. } = finding;
    let fix =
        finding.first_fixed.as_ref().map_or_else(|| "No fix is known".to_owned(), |fixed| format!("Fixed in {fixed}"));
    let scope = if finding.dev { "development" } else { "runtime" };
    let level = match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Low => "note",
        _ => "warning",
    };
    json!({
        "ruleId": id,
        "level": level,
        "message": message(&format!("{package}@{version} has {id} ({severity}). {fix}. It is a {scope} dependency: {}", path.join(" > "))),
        "locations": [{"physicalLocation": {"artifactLocation": {"uri": uri}, "region": {"startLine": line}}}],
        "partialFingerprints": {"codegenie/v1": Digest::of([id.as_str(), uri].into_iter().chain(path.iter().map(String::as_str)))},
    })
}

/// In SARIF's plain text, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let escaped =
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({"text": escaped})
}
