//! A project with its findings. `scan`, the start of a run and its last step all read one, so they count alike.

use std::collections::BTreeSet;

use codegenie_plan::{Graph, Scan, VulnerableCopy};
use codegenie_ports::{Plugin, Project, SourceTree, VulnIndex, is_lockfile};
use codegenie_types::{Finding, Ignored, NotAssessed, Result};

use super::lockfiles::{ecosystems_in, folder_of};
use super::own_packages::OwnPackages;
use super::project_config::{FILE, ProjectConfig};
use super::triage::{Exemptions, Scope, covers};

pub(crate) struct Assessment {
    pub scope: Scope,
    pub project: Project,
    pub config: ProjectConfig,
    pub exemptions: Exemptions,
    /// Every copy.
    pub scan: Scan,
    /// Those that are in scope.
    pub targets: Scan,
    /// Those in the project's second lockfile that are in scope.
    pub in_twin: Scan,
    /// The copies that an advisory only informs about.
    pub remarks: Vec<VulnerableCopy>,
    pub ignored: Vec<Ignored>,
    /// How many findings the filters left out.
    pub filtered: usize,
    pub notes: Vec<String>,
}

impl Assessment {
    /// It fails if the lockfile does not say what an install would bring in.
    pub(crate) fn of(
        mut project: Project,
        plugin: &dyn Plugin,
        tree: &dyn SourceTree,
        scope: Scope,
        index: &dyn VulnIndex,
    ) -> Result<Self> {
        project.out_of_step.take().map_or(Ok(()), Err)?;
        let (ecosystem, in_folder) = (plugin.ecosystem(), ecosystems_in(tree));
        let config = ProjectConfig::read(tree)?;
        // A folder's one plan is that of its first project.
        let config =
            if in_folder.first().is_some_and(|first| *first < ecosystem) { config.without_plan() } else { config };
        let all = match_advisories(&project.graph, index)?;
        let twin = project.twin.as_ref().map(|twin| &twin.graph);
        let all_in_twin = twin.map(|graph| match_advisories(graph, index)).transpose()?.unwrap_or_default();
        let lockfiles: Vec<_> = [(&*project.graph, &all)].into_iter().chain(twin.zip(Some(&all_in_twin))).collect();
        let own = OwnPackages::find(&lockfiles, &scope.own_packages, plugin, tree);
        let ignores = config.ignore.iter().flatten().cloned().chain(project.ignores.iter().map(Into::into)).collect();
        let exemptions = Exemptions { ignores, own: own.hosts };
        let triage = scope.triage(&all, &project.graph, &exemptions);
        let in_twin = twin.map(|graph| scope.triage(&all_in_twin, graph, &exemptions).wanted).unwrap_or_default();
        let remarks = remarks(&project.graph, index)?;

        let mut on_advisories = BTreeSet::from_iter(triage.notes);
        // An ignore may be for the other project in the folder.
        if scope.requested.is_empty() && in_folder.len() < 2 {
            let copies = || all.copies().iter().chain(&remarks);
            let idle = config.ignore.iter().flatten().filter(|ignore| !copies().any(|copy| covers(ignore, copy)));
            on_advisories
                .extend(idle.map(|it| format!("the ignore of {} matches nothing, and can go from {FILE}", it.id)));
        }
        let unheeded = remarks.iter().filter(|copy| !exemptions.ignores.iter().any(|ignore| covers(ignore, copy)));
        on_advisories.extend(unheeded.map(describe));
        let notes = index.staleness(ecosystem, scope.now).into_iter().chain(config.note());
        let notes = notes.chain(on_advisories).chain(own.notes).collect();
        Ok(Self {
            scope,
            project,
            config,
            exemptions,
            scan: all,
            targets: triage.wanted,
            in_twin,
            remarks,
            ignored: triage.ignored,
            filtered: triage.filtered,
            notes,
        })
    }

    /// The findings in scope. One that both lockfiles have counts once.
    pub(crate) fn findings(&self) -> Vec<Finding> {
        let Project { graph, elsewhere, .. } = &self.project;
        let mut findings = self.targets.findings(graph);
        for (finding, copies) in findings.iter_mut().zip(self.targets.by_finding()) {
            finding.lockfile = elsewhere.get(&graph[copies[0].node].key).map(ToString::to_string);
        }
        if let Some(twin) = &self.project.twin {
            for mut finding in self.twin_only().findings(&twin.graph) {
                finding.lockfile = Some(twin.lockfile.to_string());
                findings.push(finding);
            }
        }
        findings
    }

    pub(crate) fn twin_only(&self) -> Scan {
        let own = self.targets.copies();
        self.in_twin.filter(|it| !own.iter().any(|own| own.pin == it.pin && own.advisory.id == it.advisory.id))
    }

    /// The dependencies that cannot be matched, and then each lockfile in the project's folder that was not read.
    pub(crate) fn not_assessed(&self, tree: &dyn SourceTree) -> Result<Vec<NotAssessed>> {
        let mut all = self.project.not_assessed.clone();
        for path in tree.tracked()? {
            if is_lockfile(&path) && !self.project.sources.contains(&path) {
                let reason = match folder_of(&path).filter(|folder| folder != tree.project()) {
                    Some(folder) => format!("this lockfile was not read; {folder} is a project of its own"),
                    None => format!("this lockfile was not read; {} was", self.project.lockfile),
                };
                let mut unread = NotAssessed::new(path.to_string(), reason);
                unread.is_lockfile = true;
                all.push(unread);
            }
        }
        Ok(all)
    }
}

pub(crate) fn match_advisories(graph: &Graph, index: &dyn VulnIndex) -> Result<Scan> {
    index.load(graph.ecosystem, &graph.pins().map(|(_, pin)| &pin.name).collect::<Vec<_>>())?;
    Scan::of(graph, |package| index.by_package(graph.ecosystem, package))
}

fn remarks(graph: &Graph, index: &dyn VulnIndex) -> Result<Vec<VulnerableCopy>> {
    let mut found = Vec::new();
    for (node, pin) in graph.pins() {
        let advisories = index.by_package(graph.ecosystem, &pin.name)?.into_iter();
        let informing = advisories.filter(|it| it.informational.is_some() && it.is_about(&pin.name, &pin.version));
        found.extend(informing.map(|advisory| VulnerableCopy { node, pin: pin.clone(), advisory }));
    }
    Ok(found)
}

fn describe(VulnerableCopy { pin, advisory, .. }: &VulnerableCopy) -> String {
    let what = match advisory.informational.as_deref() {
        Some(word @ ("unmaintained" | "unsound")) => format!("is {word}"),
        _ => "has a notice".to_owned(),
    };
    format!("{pin} {what} ({}): {}", advisory.id, advisory.summary)
}
