//! Reads a model's reply.

use codegenie_types::{GateFinding, Leg, RepoPath, Rule, Severity, text};
use serde_json::Value;

pub(crate) struct Answer {
    /// With paths that were shown, and lines that may not exist.
    pub findings: Vec<GateFinding>,
    /// Each with the file that the model says imports it, if that was shown.
    pub unverified: Vec<(Option<RepoPath>, String)>,
}

/// `None` unless the reply holds an object with a list of findings, each of which says what and where. Prose or a fence
/// may be around it.
pub(crate) fn read(reply: &str, shown: &[RepoPath]) -> Option<Answer> {
    let objects = reply
        .match_indices('{')
        .take(200)
        .filter_map(|(at, _)| serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok());
    let count = |it: &Value| it["findings"].as_array().map(Vec::len);
    let answer: Value = objects.filter(|it| count(it).is_some()).max_by_key(count)?;
    let file = |given: &str| {
        let given = given.split(':').next().unwrap_or_default().trim_start_matches("./");
        let exact = shown.iter().find(|path| path.as_str() == given);
        exact.or_else(|| shown.iter().find(|path| path.as_str().ends_with(&format!("/{given}")))).cloned()
    };
    let words = |item: &Value, keys: [&str; 2]| {
        keys.iter()
            .find_map(|key| item[key].as_str())
            .map(text::one_line)
            .map(|it| it[..it.floor_char_boundary(1000)].to_owned())
    };
    let finding = |item: &Value| {
        let digits = || item["line"].as_str()?.split(|c: char| !c.is_ascii_digit()).find_map(|it| it.parse().ok());
        let line = item["line"].as_u64().or_else(digits)?;
        let message = words(item, ["message", "description"])?;
        let path = words(item, ["path", "file"])
            .or_else(|| shown.first().filter(|_| shown.len() == 1).map(ToString::to_string))?;
        let kind = words(item, ["kind", "rule"]).unwrap_or_default().to_lowercase();
        let severity = item["severity"].as_str().and_then(|it| it.parse().ok()).unwrap_or(Severity::Moderate);
        let path = file(&path).unwrap_or_default().to_string();
        let line = line.try_into().unwrap_or(0);
        let mut finding = GateFinding::new(path, line, rule(&kind), severity, Leg::Model, message);
        finding.fix = words(item, ["fix", "suggestion"]).filter(|fix| !fix.is_empty());
        Some((is_advice(&kind, &finding.message), finding))
    };
    let list = |key: &str| answer[key].as_array().into_iter().flatten().take(200);
    let mut findings: Vec<_> = list("findings").map(finding).collect::<Option<_>>()?;
    // Advice is the fix of some finding. By itself, it is how this model words one.
    let has_finding = findings.iter().any(|(is_advice, _)| !is_advice);
    findings
        .retain(|(is_advice, it)| !(*is_advice && has_finding) && shown.iter().any(|path| path.as_str() == it.path));
    let symbol = |item: &Value| {
        let symbol = words(item, ["symbol", "name"]).or(item.as_str().map(str::to_owned))?;
        Some((words(item, ["path", "file"]).and_then(|it| file(&it)), symbol))
    };
    Some(Answer {
        findings: findings.into_iter().map(|(_, finding)| finding).collect(),
        unverified: list("unverified").filter_map(symbol).collect(),
    })
}

/// A finding of a kind that was not asked for is still a finding.
fn rule(kind: &str) -> Rule {
    let signs = [
        (Rule::Race, "race concurren idempoten toctou atomic"),
        (Rule::Authorization, "authoriz authz access idor mediation owner"),
        (Rule::Identity, "identity authent self"),
        (Rule::Money, "money amount pay"),
    ];
    signs
        .into_iter()
        .find(|(_, signs)| signs.split(' ').any(|sign| kind.contains(sign)))
        .map_or(Rule::Input, |(rule, _)| rule)
}

/// Models list the steps of a fix as findings of their own.
fn is_advice(kind: &str, message: &str) -> bool {
    let message = message.trim_start_matches(|c: char| !c.is_alphabetic()).to_lowercase();
    let orders = "step ,fix:,suggested fix,recommendation,to fix,then ,add a ,add an ,wrap the ,use a ,use an ,replace the ,consider ";
    ["fix", "step", "suggestion", "recommendation"].iter().any(|it| kind.split([' ', '_', '-']).any(|word| word == *it))
        || orders.split(',').any(|it| message.starts_with(it))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_findings_out_of_prose_and_leaves_the_steps_of_a_fix() {
        let reply = r#"So {this}: ```json
            {"findings": [
              {"path": "./a.ts", "line": "4-6", "kind": "Race condition", "severity": "MEDIUM", "message": "Two\nwin"},
              {"path": "a.ts", "line": 5, "kind": "race", "message": "Step 2: add a unique index"},
              {"path": "a.ts", "line": 5, "kind": "race", "message": "1. Wrap the insert in a transaction"},
              {"path": "other.ts", "line": 1, "kind": "race", "message": "Made up"}
            ], "unverified": ["load"]}```"#;
        let answer = read(reply, &[crate::path("src/a.ts")]).unwrap();
        let expected =
            GateFinding::new("src/a.ts".into(), 4, Rule::Race, Severity::Moderate, Leg::Model, "Two win".into());
        assert_eq!((answer.findings, answer.unverified), (vec![expected], vec![(None, "load".into())]));
        assert!(read("It looks fine. {}", &[]).is_none());
    }

    #[test]
    fn no_finding_is_lost_to_its_wording() {
        let count = |item: &str| {
            let reply = format!(r#"{{"findings": [{item}]}} Otherwise I would say {{"findings": []}}"#);
            read(&reply, &[crate::path("a.ts")]).map(|it| it.findings.len())
        };
        assert_eq!(count(r#"{"line": "L2", "kind": "fixation", "description": "Bad"}"#), Some(1));
        assert_eq!(count(r#"{"path": "a.ts:2", "line": 2, "message": "Use a stolen id, and it is yours"}"#), Some(1));
        assert_eq!([r#""a.ts is open""#, r#"{"path": "a.ts", "message": "Somewhere"}"#].map(count), [None; 2]);
    }
}
