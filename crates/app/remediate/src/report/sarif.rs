//! Reports as SARIF 2.1.0, in the form that GitHub's code scanning reads.

use std::collections::BTreeMap;

use codegenie_types::text::markdown;
use codegenie_types::{Digest, Finding, GateFinding, GateReport, LineMark, Rule, ScanReport, Severity};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

const URI_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The gate's rules. Code scanning gives all of a rule's alerts the rule's severity, so that never depends on a finding.
const GATE_RULES: [(Rule, Severity, &str); 10] = [
    (Rule::MissingMediation, Severity::High, "A handler lacks the identity guard that a sibling has. Add that guard."),
    (Rule::IdentityCollision, Severity::High, "Value moves between two users who may be the same. Refuse that case."),
    (Rule::UncheckedRecord, Severity::High, "An id from the request is never checked. Check who owns its record."),
    (Rule::MissingPermission, Severity::Moderate, "A route lacks the permission check of those beside it. Add one."),
    (Rule::UnawaitedCheck, Severity::High, "A check's promise is tested, which always passes. Await it first."),
    (Rule::Authorization, Severity::High, "Someone can act on what is not theirs. Check who owns the record."),
    (Rule::Identity, Severity::High, "The user is taken from something that they control. Take it from the session."),
    (Rule::Race, Severity::Moderate, "Two requests at once, or a repeat, can both take effect. Make the step atomic."),
    (Rule::Money, Severity::High, "An amount can come out wrong. Work it out on the server, and check its range."),
    (Rule::Input, Severity::Moderate, "Input is trusted. Validate it before it is used."),
];

/// A scan as a SARIF 2.1.0 log: a rule for each advisory, and a result for each vulnerable copy at its lockfile line.
pub fn sarif(report: &ScanReport) -> String {
    let rules: BTreeMap<_, _> = report.findings.iter().map(|finding| (&finding.id, rule(finding))).collect();
    let results = report.findings.iter().flat_map(|finding| {
        let uri = utf8_percent_encode(finding.lockfile.as_ref().unwrap_or(&report.lockfile), URI_PATH).to_string();
        let copies = finding.paths.iter().zip(&finding.lines).enumerate();
        copies.map(move |(copy, (path, line))| result(finding, path, &uri, (*line, finding.marks.get(copy))))
    });
    let unassessed = report.not_assessed.iter().map(|it| format!("{} was not assessed: {}", it.package, it.reason));
    let is_complete = report.projects.iter().all(|project| project.error.is_none());
    // An upload replaces the last one of its category, so a project that is scanned alone has its own.
    let category = match &report.projects[..] {
        [project] if project.path != "." => format!("scan/{}", project.path),
        _ => "scan".to_owned(),
    };
    log(&category, rules.into_values(), results, unassessed.chain(report.notes.clone()), is_complete, &json!({}))
}

/// The security gate's report as a SARIF 2.1.0 log. What is unresolved or suppressed is a notification, since code
/// scanning would open an alert for a suppressed result.
pub fn gate_sarif(report: &GateReport) -> String {
    let rules = GATE_RULES.into_iter().map(|(rule, severity, help)| {
        json!({
            "id": rule,
            "shortDescription": message(&rule.as_str().replace('_', " ")),
            "fullDescription": message(help),
            "help": message(help),
            "defaultConfiguration": {"level": level(severity)},
            "properties": properties(severity),
        })
    });
    let place =
        |path: &str, line: u32, mark| location(&utf8_percent_encode(path, URI_PATH).to_string(), line as usize, mark);
    let results = report.findings.iter().map(|finding| {
        let GateFinding { path, line, rule, excerpt, mark, .. } = finding;
        let related = (1..).zip(&finding.related).map(|(id, it)| {
            json!({"id": id, "physicalLocation": place(&it.path, it.line, None), "message": message(&it.message)})
        });
        json!({
            "ruleId": rule,
            "level": level(finding.severity),
            "message": message(&finding.message),
            "locations": [{"physicalLocation": place(path, *line, mark.as_ref())}],
            "relatedLocations": related.collect::<Value>(),
            "partialFingerprints": fingerprints(Digest::of([rule.as_str(), path, excerpt]), mark.as_ref()),
            "properties": {"leg": finding.leg, "rolls": finding.rolls},
        })
    });
    let unresolved = report.unresolved.iter().map(|it| format!("{} was not checked in full: {}", it.path, it.reason));
    let suppressed = report.suppressed.iter().map(|GateFinding { path, line, rule, suppression, .. }| {
        format!("{rule} at {path}:{line} is suppressed: {}", suppression.as_deref().unwrap_or_default())
    });
    let properties = json!({"verdict": report.verdict, "legs": report.legs});
    log("gate", rules, results, unresolved.chain(suppressed).chain(report.notes.clone()), true, &properties)
}

fn location(uri: &str, line: usize, mark: Option<&LineMark>) -> Value {
    let mut region = json!({"startLine": line, "startColumn": 1, "endLine": line});
    if let Some(mark) = mark {
        region["endColumn"] = (mark.width + 1).into();
    }
    json!({"artifactLocation": {"uri": uri}, "region": region})
}

fn fingerprints(own: Digest, mark: Option<&LineMark>) -> Value {
    let githubs = mark.map(|mark| ("primaryLocationLineHash", mark.hash.clone()));
    githubs.into_iter().chain([("codegenie/v1", own.to_string())]).collect()
}

fn log(
    category: &str,
    rules: impl Iterator<Item = Value>,
    results: impl Iterator<Item = Value>,
    warnings: impl Iterator<Item = String>,
    is_complete: bool,
    properties: &Value,
) -> String {
    let notifications: Value = warnings.map(|note| json!({"level": "warning", "message": message(&note)})).collect();
    let log = json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "codegenie", "version": env!("CARGO_PKG_VERSION"), "rules": rules.collect::<Value>()}},
            "automationDetails": {"id": format!("codegenie/{category}/")},
            "invocations": [{"executionSuccessful": is_complete, "toolExecutionNotifications": notifications}],
            "results": results.collect::<Value>(),
            "properties": properties,
        }],
    });
    format!("{log:#}")
}

/// GitHub reads a score. These are the middle of each band, since a finding may have a rating and no score.
fn properties(severity: Severity) -> Value {
    let mut properties = json!({"tags": ["security"]});
    let scores =
        [(Severity::Critical, "9.5"), (Severity::High, "8.0"), (Severity::Moderate, "5.5"), (Severity::Low, "2.0")];
    if let Some((_, score)) = scores.iter().find(|it| it.0 == severity) {
        properties["security-severity"] = (*score).into();
    }
    properties
}

fn level(severity: Severity) -> &'static str {
    match severity {
        Severity::Critical | Severity::High => "error",
        Severity::Low => "note",
        _ => "warning",
    }
}

fn rule(finding: &Finding) -> Value {
    let title = if finding.summary.is_empty() { finding.id.as_str() } else { &finding.summary };
    let advice = "Run `codegenie remediate` for a tested fix, or ignore the advisory in `codegenie.yaml`.";
    let mut properties = properties(finding.severity);
    properties["aliases"] = json!(finding.aliases);
    json!({
        "id": finding.id,
        "shortDescription": message(title),
        "fullDescription": message(title),
        "help": {"text": message(&format!("{title}\n\n{advice}"))["text"], "markdown": format!("{}\n\n{advice}", markdown(title))},
        "defaultConfiguration": {"level": level(finding.severity)},
        "helpUri": format!("https://osv.dev/vulnerability/{}", finding.id),
        "properties": properties,
    })
}

fn result(finding: &Finding, path: &[String], uri: &str, (line, mark): (usize, Option<&LineMark>)) -> Value {
    let own = Digest::of([finding.id.as_str(), uri].into_iter().chain(path.iter().map(String::as_str)));
    let Finding { id, package, version, severity, .. } = finding;
    let fix =
        finding.first_fixed.as_ref().map_or_else(|| "No fix is known".to_owned(), |fixed| format!("Fixed in {fixed}"));
    let scope = if finding.dev { "development" } else { "runtime" };
    json!({
        "ruleId": id,
        "level": level(*severity),
        "message": message(&format!("{package}@{version} has {id} ({severity}). {fix}. It is a {scope} dependency: {}", path.join(" > "))),
        "locations": [{"physicalLocation": location(uri, line, mark)}],
        "partialFingerprints": fingerprints(own, mark),
    })
}

/// In SARIF's plain text, square brackets make a link and braces a placeholder.
fn message(text: &str) -> Value {
    let escaped =
        text.replace('\\', "\\\\").replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}");
    json!({"text": escaped})
}
