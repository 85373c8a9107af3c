//! Lists a project's findings. It runs nothing and uses no network.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use codegenie_advisory::{Advisory, Resolution};
use codegenie_plan::{NodeId, Scan};
use codegenie_ports::{Plugin, Published, SourceTree, VulnIndex};
use codegenie_types::{
    AdvisoryId, Contents, Error, Files, LineMark, RepoPath, Result, SCHEMA_VERSION, ScanReport, Severity,
};

use super::assessment::Assessment;
use super::discovery::{self, require};
use super::projects::{self, Search};
use super::triage::Scope;

/// The findings of each project that `search` finds. One that cannot be read does not stop the others.
pub fn scan_all(tree: &dyn SourceTree, search: Search, index: &dyn VulnIndex, scope: &Scope) -> Result<ScanReport> {
    let projects = search.projects(tree)?;
    if projects.is_empty() {
        return scan(tree, search.plugins, index, search.manager, scope.clone());
    }
    let mut whole = ScanReport::new(SCHEMA_VERSION, String::new(), 0);
    for project in &projects {
        let folder = project.name_among(&projects);
        let own = match scan(project, search.plugins, index, project.manager, scope.clone()) {
            Ok(own) => own,
            Err(error) => {
                let mut summary = project.summary();
                let hint = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
                whole.notes.push(format!("{folder} was not scanned: {error}{hint}"));
                summary.error = Some(error);
                whole.projects.push(summary);
                continue;
            }
        };
        if whole.lockfile.is_empty() {
            whole.lockfile.clone_from(&own.lockfile);
        }
        whole.findings.extend(own.findings.into_iter().map(|mut finding| {
            finding.lockfile.get_or_insert_with(|| own.lockfile.clone());
            finding
        }));
        whole.notes.extend(own.notes.iter().map(|note| format!("{folder}: {note}")));
        whole.not_assessed.extend(own.not_assessed);
        whole.ignored.extend(own.ignored);
        whole.projects.extend(own.projects);
        whole.packages += own.packages;
        whole.filtered += own.filtered;
    }
    let unread = projects::unread(tree, &projects, &whole.not_assessed)?;
    whole.not_assessed.retain(|it| !it.is_lockfile);
    whole.not_assessed.extend(unread.into_iter().chain(search.unlocked_above(tree, &projects)));
    Ok(whole)
}

/// The findings of the one project in the tree's folder.
pub fn scan(
    tree: &dyn SourceTree,
    plugins: &[Arc<dyn Plugin>],
    index: &dyn VulnIndex,
    manager: Option<&str>,
    scope: Scope,
) -> Result<ScanReport> {
    let plugin = require(plugins, tree, manager)?;
    let found = Assessment::of(plugin.read(tree, &Files::new(), &Published::new())?, &**plugin, tree, scope, index)?;
    let project = &found.project;
    let mut all_lines = lines(tree, &**plugin, &found.targets, |node| {
        let key = &project.graph[node].key;
        (project.elsewhere.get(key).unwrap_or(&project.lockfile), key)
    })?;
    if let Some(twin) = &project.twin {
        all_lines.extend(lines(tree, &**plugin, &found.twin_only(), |node| (&twin.lockfile, &twin.graph[node].key))?);
    }

    let mut report = ScanReport::new(SCHEMA_VERSION, project.lockfile.to_string(), project.graph.pins().count());
    report.findings = found.findings();
    let mut summary = discovery::summary(&**plugin, tree);
    for (finding, lines) in report.findings.iter_mut().zip(all_lines) {
        (finding.lines, finding.marks) = lines;
        (finding.ecosystem, finding.project) = (summary.ecosystem.clone(), summary.path.clone());
    }
    summary.findings = Some(report.findings.len());
    report.projects.push(summary);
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

    report.not_assessed = [found.not_assessed(tree)?, discovery::unlocked(plugins, tree)].concat();
    report.notes = [found.notes, found.project.notes].concat();
    report.ignored = found.ignored;
    for ignored in &mut report.ignored {
        (ignored.ecosystem, ignored.project) = (plugin.ecosystem().to_string(), tree.project().to_string());
    }
    report.filtered = found.filtered;
    Ok(report)
}

/// For each finding, the line of each copy, with its mark. `place` gives a copy's file and its key.
fn lines<'a>(
    tree: &dyn SourceTree,
    plugin: &dyn Plugin,
    scan: &Scan,
    place: impl Fn(NodeId) -> (&'a RepoPath, &'a String),
) -> Result<Vec<(Vec<usize>, Vec<LineMark>)>> {
    let places = || scan.copies().iter().map(|copy| (copy.node, place(copy.node)));
    let mut marked = HashMap::new();
    for file in places().map(|(_, (file, _))| file).collect::<BTreeSet<_>>() {
        let text = tree.read(file)?.unwrap_or_default();
        let lines = plugin.lines(&text);
        let own = places().filter(|(_, (own, _))| *own == file);
        let own: Vec<_> = own.map(|(node, (_, key))| (node, lines.get(key).copied().unwrap_or(1))).collect();
        let marks = LineMark::of(&Contents::from(text), &own.iter().map(|(_, line)| *line).collect());
        marked
            .extend(own.into_iter().map(|(node, line)| (node, (line, marks.get(&line).cloned().unwrap_or_default()))));
    }
    Ok(scan.by_finding().map(|copies| copies.iter().map(|copy| marked[&copy.node].clone()).unzip()).collect())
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
