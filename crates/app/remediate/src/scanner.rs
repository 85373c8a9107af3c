//! Lists a project's findings. It runs nothing and uses no network.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use codegenie_advisory::{Advisory, Resolution};
use codegenie_plan::Exposure;
use codegenie_ports::{Plugin, Published, SourceTree, VulnIndex};
use codegenie_types::{AdvisoryId, Error, Files, NotAssessed, Result, SCHEMA_VERSION, ScanReport, Severity};
use jiff::Timestamp;

use crate::bundle;
use crate::plugins::require;
use crate::project_config::ProjectConfig;
use crate::triage::{Filters, requested, triage};

pub fn scan(
    tree: &dyn SourceTree,
    plugins: &[Arc<dyn Plugin>],
    index: &dyn VulnIndex,
    manager: Option<&str>,
    filters: Filters,
    only: &[AdvisoryId],
    now: Timestamp,
) -> Result<ScanReport> {
    let plugin = require(plugins, tree, manager)?;
    let (project, config) = (plugin.read(tree, &Files::new(), &Published::new())?, ProjectConfig::read(tree)?);
    let graph = &project.graph;
    let (asked, ignores) = requested(&bundle::scan(graph, index)?, &config, only);
    let triage = triage(&asked, graph, filters, ignores, now);

    let lines = if triage.wanted.is_empty() {
        HashMap::new()
    } else {
        plugin.lines(&tree.read(&project.lockfile)?.unwrap_or_default())
    };
    let finding = |copies: Vec<&Exposure>| {
        let mut finding = copies[0].finding(&copies, graph);
        finding.lines = copies.iter().map(|copy| lines.get(&graph[copy.node].key).copied().unwrap_or(1)).collect();
        finding
    };
    let mut report = ScanReport::new(SCHEMA_VERSION, project.lockfile.to_string(), graph.pins().count());
    report.findings = triage.wanted.by_finding().map(finding).collect();

    let mut worst = HashMap::<String, Severity>::new();
    for finding in &report.findings {
        let worst = worst.entry(finding.package.clone()).or_insert(finding.severity);
        *worst = finding.severity.max(*worst);
    }
    // The sort is stable, and the findings come ordered by package, version and id.
    report.findings.chunk_by_mut(|a, b| (&a.package, &a.version) == (&b.package, &b.version)).for_each(|same| {
        same.sort_by_key(|finding| Reverse(finding.severity));
    });
    report.findings.sort_by_key(|finding| Reverse(worst[&finding.package]));

    let out_of_step =
        project.out_of_step.map(|error| NotAssessed::new(project.lockfile.to_string(), error.to_string()));
    report.not_assessed = out_of_step.into_iter().chain(project.not_assessed).collect();
    report.notes =
        index.staleness(now).into_iter().chain(config.note()).chain(triage.notes).chain(project.notes).collect();
    (report.ignored, report.filtered) = (triage.ignored, triage.filtered);
    Ok(report)
}

/// The requested advisories that are not withdrawn.
pub fn resolve(index: &dyn VulnIndex, requested: &[AdvisoryId]) -> Result<Vec<Advisory>> {
    let mut live = Vec::new();
    for id in requested {
        match Resolution::of(index.by_id(id)?) {
            Resolution::Live(advisories) => live.extend(advisories),
            Resolution::Withdrawn => {}
            Resolution::Unknown => {
                return Err(Error::new(
                    "advisory.unknown",
                    format!("{id} is not in the advisory index, so nothing was checked"),
                )
                .with_hint("check the id; if the advisory is new, run `codegenie vuln-index refresh`"));
            }
        }
    }
    Ok(live)
}
