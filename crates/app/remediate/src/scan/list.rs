//! Lists a project's findings. It runs nothing and uses no network.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use codegenie_advisory::{Advisory, Resolution};
use codegenie_plan::{Graph, NodeId, Scan};
use codegenie_ports::{Plugin, Published, SourceTree, VulnIndex};
use codegenie_types::{AdvisoryId, Error, Files, RepoPath, Result, SCHEMA_VERSION, ScanReport, Severity};

use super::assessment::Assessment;
use super::discovery::require;
use super::triage::Scope;

pub fn scan(
    tree: &dyn SourceTree,
    plugins: &[Arc<dyn Plugin>],
    index: &dyn VulnIndex,
    manager: Option<&str>,
    scope: Scope,
) -> Result<ScanReport> {
    let plugin = require(plugins, tree, manager)?;
    let found = Assessment::of(plugin.read(tree, &Files::new(), &Published::new())?, tree, scope, index)?;
    let project = &found.project;
    // For each finding, the line of each copy.
    let lines = |scan: &Scan, graph: &Graph, lockfile: &RepoPath| -> Result<Vec<Vec<usize>>> {
        let lines =
            if scan.is_empty() { HashMap::new() } else { plugin.lines(&tree.read(lockfile)?.unwrap_or_default()) };
        let line = |node: NodeId| lines.get(&graph[node].key).copied().unwrap_or(1);
        Ok(scan.by_finding().map(|copies| copies.iter().map(|copy| line(copy.node)).collect()).collect())
    };
    let mut all_lines = lines(&found.targets, &project.graph, &project.lockfile)?;
    if let Some(twin) = &project.twin {
        all_lines.extend(lines(&found.twin_only(), &twin.graph, &twin.lockfile)?);
    }

    let mut report = ScanReport::new(SCHEMA_VERSION, project.lockfile.to_string(), project.graph.pins().count());
    report.findings = found.findings();
    report.findings.iter_mut().zip(all_lines).for_each(|(finding, lines)| finding.lines = lines);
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

    report.not_assessed = found.not_assessed(tree)?;
    report.notes = [found.notes, found.project.notes].concat();
    report.ignored = found.ignored;
    report.filtered = found.filtered;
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
                return Err(Error::lasting(
                    "advisory.unknown",
                    format!("{id} is not in the advisory index, so nothing was checked"),
                )
                .with_hint("check the id; if the advisory is new, run `codegenie vuln-index refresh`"));
            }
        }
    }
    Ok(live)
}
