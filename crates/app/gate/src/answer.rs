//! Reads a model's reply.

use codegenie_types::{GateFinding, Leg, RepoPath, Rule, Severity, text};
use serde_json::Value;

pub(crate) struct Answer {
    /// With paths that were shown, and lines that may not exist.
    pub findings: Vec<GateFinding>,
    /// Each with the file that the model says imports it, if that was shown.
    pub unverified: Vec<(Option<RepoPath>, String)>,
}

/// `None` unless the reply holds an object with a list of findings. Prose or a fence may be around it.
pub(crate) fn read(reply: &str, shown: &[RepoPath]) -> Option<Answer> {
    let objects = reply
        .match_indices('{')
        .take(200)
        .filter_map(|(at, _)| serde_json::Deserializer::from_str(&reply[at..]).into_iter().next()?.ok());
    let answer: Value = objects.filter(|it: &Value| it["findings"].is_array()).last()?;
    let file = |item: &Value| {
        let given = item["path"].as_str().or(item["file"].as_str())?.trim_start_matches("./");
        let exact = shown.iter().find(|path| path.as_str() == given);
        exact.or_else(|| shown.iter().find(|path| path.as_str().ends_with(&format!("/{given}")))).cloned()
    };
    let words =
        |value: &Value| value.as_str().map(text::one_line).map(|it| it[..it.floor_char_boundary(1000)].to_owned());
    let finding = |item: &Value| {
        let line = item["line"].as_u64().or_else(|| item["line"].as_str()?.split('-').next()?.trim().parse().ok())?;
        let (message, kind) = (
            words(&item["message"])?,
            item["kind"].as_str().or(item["rule"].as_str()).unwrap_or_default().to_lowercase(),
        );
        let severity = item["severity"].as_str().and_then(|it| it.parse().ok()).unwrap_or(Severity::Moderate);
        let mut finding = GateFinding::new(
            file(item)?.to_string(),
            line.try_into().ok()?,
            rule(&kind),
            severity,
            Leg::Model,
            message,
        );
        finding.fix = words(&item["fix"]).filter(|fix| !fix.is_empty());
        (!is_advice(&kind, &finding.message)).then_some(finding)
    };
    let list = |key: &str| answer[key].as_array().into_iter().flatten().take(200);
    let symbol = |item: &Value| Some((file(item), item["symbol"].as_str().or(item.as_str())?.to_owned()));
    Some(Answer {
        findings: list("findings").filter_map(finding).collect(),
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
    ["fix", "step", "suggest", "recommend"].iter().any(|it| kind.starts_with(it))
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
}
