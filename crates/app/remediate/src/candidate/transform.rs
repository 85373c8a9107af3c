use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_plan::{Accepted, Delta, Edits, Goal, Graph, Pin, Scan, Upgrade, VulnerableCopy};
use codegenie_ports::{Checkout, InstallMode, Manual, Published, SourceEdit, VulnIndex};
use codegenie_trust::{cve_delta, lockfile_policy, vuln_removed};
use codegenie_types::{
    Change, ChangedPackage, CommitId, Digest, Evidence, Files, PackageName, Recipe, RepoPath, Result, Signal,
};
use serde::{Deserialize, Serialize};

use super::base::BaseProject;
use crate::scan::assessment::match_advisories;

/// A candidate fix, as the new contents of manifests, a lockfile and any repaired source on top of one commit.
#[derive(Clone)]
pub struct Transform {
    inner: Arc<Inner>,
    /// How a validator should install it.
    pub(crate) install_mode: InstallMode,
}

struct Inner {
    base: Arc<BaseProject>,
    /// The one that the latest of the `upgrades` were locked on.
    previous: Option<Transform>,
    upgrades: Vec<Upgrade>,
    /// What the package manager wrote.
    locked: Files,
    /// Each is laid over those before it.
    source_edits: Vec<(PackageName, SourceEdit)>,
    /// Both together.
    files: Files,
    /// Read back from `locked`, and so what was observed and not what was planned.
    graph: Arc<Graph>,
    scan: Scan,
    foreign: Option<Foreign>,
    /// From its latest validation.
    tested: Mutex<Tested>,
}

/// A change that somebody else has made. It may delete and move files, so it is a tree of its own and has no `files`.
pub(crate) struct Foreign {
    pub checkout: Arc<dyn Checkout>,
    /// The project's files that differ from the base's.
    pub changed: Vec<RepoPath>,
}

impl Inner {
    /// Without a history.
    fn new(
        base: Arc<BaseProject>,
        locked: Files,
        source_edits: Vec<(PackageName, SourceEdit)>,
        graph: Arc<Graph>,
        scan: Scan,
    ) -> Self {
        let files =
            locked.clone().into_iter().chain(source_edits.iter().flat_map(|(_, it)| it.files.clone())).collect();
        let (previous, upgrades, foreign, tested) = Default::default();
        Self { base, previous, upgrades, locked, source_edits, files, graph, scan, foreign, tested }
    }
}

/// How much the checks of a change showed.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(crate) struct Tested {
    pub changed_packages: Vec<ChangedPackage>,
    pub evidence: Option<Evidence>,
    /// Why it passed with only degraded confidence.
    pub doubt: Option<String>,
    /// The moved packages that the output of a failed command names.
    #[serde(skip)]
    pub named: BTreeSet<PackageName>,
    /// That output.
    #[serde(skip)]
    pub log: String,
    /// After a failure, those of the moved packages that the project's own code could be adapted to.
    #[serde(skip)]
    pub manuals: BTreeMap<PackageName, Manual>,
}

impl Transform {
    /// The path from the repository's root, and the new contents, of each file that changes.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.inner.files.iter().map(|(path, contents)| (path.as_str(), &**contents))
    }

    /// What it does to each package that it moves.
    pub fn changes(&self) -> Vec<Change> {
        self.upgrades().iter().map(Upgrade::change).collect()
    }

    /// The project as it is.
    pub(crate) fn unchanged(base: Arc<BaseProject>) -> Self {
        let graph = base.found.project.graph.clone();
        let scan = base.found.scan.clone();
        Self::of(Inner::new(base, Files::new(), Vec::new(), graph, scan))
    }

    /// The project without this change, to be installed in the same way.
    pub(crate) fn undone(&self) -> Self {
        Self::unchanged(self.inner.base.clone()).installed(self.install_mode)
    }

    /// These files on top of the commit, whichever plan they came from. It is fit to scan, and not to plan on.
    pub(crate) fn of_files(
        base: Arc<BaseProject>,
        locked: Files,
        source_edits: Vec<(PackageName, SourceEdit)>,
        index: &dyn VulnIndex,
    ) -> Result<Self> {
        let mut project = base.plugin.read(&*base.checkout, &locked, &Published::new())?;
        project.out_of_step.take().map_or(Ok(()), Err)?;
        let scan = match_advisories(&project.graph, index)?;
        Ok(Self::of(Inner::new(base, locked, source_edits, project.graph, scan)))
    }

    /// Like [`of_files`](Self::of_files), it is not fit to plan on.
    pub(crate) fn of_foreign(base: Arc<BaseProject>, foreign: Foreign, graph: Arc<Graph>, scan: Scan) -> Self {
        Self::of(Inner { foreign: Some(foreign), ..Inner::new(base, Files::new(), Vec::new(), graph, scan) })
    }

    /// What the package manager made of this and some more upgrades.
    pub(crate) fn then(
        &self,
        upgrades: Vec<Upgrade>,
        files: Files,
        graph: Arc<Graph>,
        index: &dyn VulnIndex,
    ) -> Result<Self> {
        let base = self.inner.base.clone();
        let scan = match_advisories(&graph, index)?;
        let upgrades = [self.inner.upgrades.clone(), upgrades].concat();
        let inner = Inner::new(base, files, self.inner.source_edits.clone(), graph, scan);
        Ok(Self::of(Inner { previous: Some(self.clone()), upgrades, ..inner }))
    }

    /// This, with the source adapted to a package.
    pub(crate) fn mended(&self, package: &PackageName, edit: SourceEdit) -> Self {
        let Inner { base, previous, upgrades, locked, source_edits, graph, scan, .. } = &*self.inner;
        let source_edits = source_edits.iter().cloned().chain([(package.clone(), edit)]).collect();
        let inner = Inner::new(base.clone(), locked.clone(), source_edits, graph.clone(), scan.clone());
        Self::of(Inner { previous: previous.clone(), upgrades: upgrades.clone(), ..inner })
    }

    fn of(inner: Inner) -> Self {
        Self { inner: Arc::new(inner), install_mode: InstallMode::Clean }
    }

    /// Each update of the lockfile that led here, in order: the tree before it, and its upgrades.
    pub(crate) fn steps(&self) -> Vec<(&Self, &[Upgrade])> {
        let Some(previous) = &self.inner.previous else { return Vec::new() };
        let mut steps = previous.steps();
        steps.push((previous, &self.inner.upgrades[previous.inner.upgrades.len()..]));
        steps
    }

    pub(crate) fn installed(&self, install_mode: InstallMode) -> Self {
        Self { inner: self.inner.clone(), install_mode }
    }

    pub(crate) fn base(&self) -> &BaseProject {
        &self.inner.base
    }

    pub(crate) fn foreign(&self) -> Option<&Foreign> {
        self.inner.foreign.as_ref()
    }

    /// The commit that its [`contents`](Self::contents) are laid over.
    pub(crate) fn checkout(&self) -> &Arc<dyn Checkout> {
        self.foreign().map_or(&self.base().checkout, |foreign| &foreign.checkout)
    }

    /// The releases whose install scripts the project allows with this change, and did not before.
    pub(crate) fn permitted_scripts(&self) -> BTreeSet<Pin> {
        let BaseProject { plugin, checkout, .. } = self.base();
        let pinned = |changes| plugin.pinned_scripts(&**checkout, changes).unwrap_or_default();
        &pinned(self.locked()) - &pinned(&Files::new())
    }

    pub(crate) fn contents(&self) -> &Files {
        &self.inner.files
    }

    pub(crate) fn locked(&self) -> &Files {
        &self.inner.locked
    }

    pub(crate) fn source_edits(&self) -> &[(PackageName, SourceEdit)] {
        &self.inner.source_edits
    }

    pub(crate) fn edits_to_source(&self) -> Files {
        self.inner.source_edits.iter().flat_map(|(_, edit)| edit.files.clone()).collect()
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.inner.graph
    }

    pub(crate) fn scan(&self) -> &Scan {
        &self.inner.scan
    }

    pub(crate) fn tested(&self) -> MutexGuard<'_, Tested> {
        self.inner.tested.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One for each package, without the moves that the result does not show: a later one may have dropped them.
    pub(crate) fn upgrades(&self) -> Vec<Upgrade> {
        let mut upgrades = Upgrade::by_package(self.inner.upgrades.iter().cloned());
        for upgrade in &mut upgrades {
            // Where a copy is shared, another upgrade may have needed a later version of it.
            for edit in upgrade.edits.moves.values_mut().filter(|edit| !self.graph().has(&edit.pin())) {
                let mut locked = self.graph().copies(&edit.from.name).iter().filter_map(|id| self.graph()[*id].pin());
                if let Some(later) = locked.find(|it| it.version > edit.to && self.graph().are_rivals(it, &edit.pin()))
                {
                    edit.to = later.version.clone();
                }
            }
            upgrade.edits.moves.retain(|_, edit| self.graph().has(&edit.pin()));
        }
        upgrades.retain(|upgrade| !upgrade.edits.describe().is_empty());
        upgrades
    }

    /// The largest recipe that was planned for a vulnerable version.
    pub(crate) fn recipe_for(&self, pin: &Pin) -> Option<Recipe> {
        let goals = self.inner.upgrades.iter().flat_map(|upgrade| &upgrade.goals);
        goals.filter(|(goal, _)| goal.pin == *pin).map(|(_, recipe)| *recipe).max()
    }

    /// The findings that the run is to remove, and that are still there.
    pub(crate) fn left(&self) -> Scan {
        let found = &self.base().found;
        // A copy that a filter left out before may be in scope now: a development one that runtime code has come to use.
        let wanted = found.scope.triage(self.scan(), self.graph(), &found.exemptions).wanted;
        wanted.filter(|copy| found.targets.has(&copy.advisory.id, &copy.pin.name))
    }

    /// The new findings that nobody has accepted.
    pub(crate) fn introduced(&self) -> Scan {
        self.new_findings().absent_from(&self.accepted())
    }

    pub(crate) fn accepted(&self) -> Scan {
        let accepted = &self.base().found.scope.accepted;
        if *accepted == Accepted::default() {
            return Scan::default();
        }
        self.new_findings().filter(|copy| accepted.covers(&copy.advisory))
    }

    /// The findings that the project did not have, or that a scan with the run's filters did not list.
    fn new_findings(&self) -> Scan {
        let found = &self.base().found;
        let listed = |scan, graph| found.scope.listed(scan, graph, &found.exemptions);
        let surfaced = listed(self.scan(), self.graph()).absent_from(&listed(&found.scan, &found.project.graph));
        self.scan().filter(|VulnerableCopy { advisory, pin, .. }| {
            surfaced.has(&advisory.id, &pin.name) || !found.scan.has(&advisory.id, &pin.name)
        })
    }

    /// Whether it is worth a branch.
    pub(crate) fn is_enough(&self) -> bool {
        let targets = &self.base().found.targets;
        let left = self.left();
        if self.base().only().is_some() {
            let is_cleared = |target: &VulnerableCopy| left.copies().iter().all(|it| it.pin.name != target.pin.name);
            return targets.copies().iter().any(is_cleared);
        }
        // A copy that only moved to another vulnerable version, and an ancestor that only made way, fix nothing.
        left.copies().len() < targets.copies().len() || !targets.absent_from(&left).is_empty()
    }

    /// Whether the goal's copy is gone from its place, or has none of the goal's advisories any more.
    pub(crate) fn reaches(&self, goal: &Goal, planned_on: &Self) -> bool {
        let now_there = self.graph().find(&planned_on.graph()[goal.copy].key).and_then(|id| self.graph()[id].pin());
        now_there.is_none_or(|pin| !goal.advisories.iter().any(|advisory| advisory.affects(&pin.name, &pin.version)))
    }

    pub(crate) fn digest(&self) -> Digest {
        digest(self.checkout().commit(), self.contents())
    }

    pub(crate) fn edits(&self) -> Edits {
        self.inner.upgrades.iter().map(|upgrade| &upgrade.edits).collect()
    }

    pub(crate) fn delta(&self) -> Delta<'_> {
        Delta::between(&self.base().found.project.graph, self.graph())
    }

    /// The three signals that need no command. `vuln_removed` cannot pass without the `installed` packages.
    pub(crate) fn inspect(&self, installed: Option<&[Pin]>) -> Vec<Signal> {
        let before = &self.base().found.scan;
        vec![
            lockfile_policy(&self.delta(), self.foreign().is_none().then(|| self.edits().moved()).as_ref()),
            vuln_removed(&before.absent_from(self.scan()), installed),
            cve_delta(&self.introduced(), &self.accepted()),
        ]
    }
}

/// It covers the base commit, so that the same fix on a later commit gets a branch of its own.
pub(crate) fn digest(base: &CommitId, files: &Files) -> Digest {
    let base = base.to_string();
    Digest::of([base.as_str()].into_iter().chain(files.iter().flat_map(|(path, contents)| [path.as_str(), contents])))
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transform").field(&self.changes()).finish()
    }
}
