//! `// codegenie-ignore RULE: reason`, on a finding's line or the one above it.

use std::collections::BTreeSet;
use std::sync::Arc;

use codegenie_authz::ir::Module;
use codegenie_ports::Sources;
use codegenie_types::{GateReport, Rule, text};

use crate::merge::kind;

pub(crate) fn apply(report: &mut GateReport, scope: &[Arc<Module>], sources: &dyn Sources) {
    let flagged = report.findings.iter().map(|finding| crate::path(&finding.path));
    let paths: BTreeSet<_> = scope.iter().map(|module| module.path.clone()).chain(flagged).collect();
    for module in paths.iter().filter_map(|path| sources.module(path).ok()) {
        for (line, comment) in &module.comments {
            let Some(rest) =
                comment.trim_start_matches(['*', '/', ' ', '\t', '\r', '\n']).strip_prefix("codegenie-ignore")
            else {
                continue;
            };
            let Some((rule, reason)) = parse(rest) else {
                let form = "write `codegenie-ignore RULE: reason`";
                report.notes.push(format!(
                    "{}:{line}: the comment sets nothing aside without a rule and a reason; {form}",
                    module.path
                ));
                continue;
            };
            let covered = report.findings.extract_if(.., |it| {
                it.path == module.path.as_str() && (*line..=line + 1).contains(&it.line) && kind(it.rule) == kind(rule)
            });
            report.suppressed.extend(covered.map(|mut finding| {
                finding.suppression = Some(reason.clone());
                finding
            }));
        }
    }
}

fn parse(directive: &str) -> Option<(Rule, String)> {
    let (rule, reason) = directive.trim().split_once([':', ' '])?;
    let reason = text::one_line(reason.trim_start_matches([':', '-', ' ']));
    serde_json::from_value(rule.to_lowercase().replace('-', "_").into())
        .ok()
        .zip(Some(reason).filter(|it| !it.is_empty()))
}
