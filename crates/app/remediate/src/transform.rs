use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_plan::{Delta, Edits, Exposure, Goal, Graph, Pin, Scan, Upgrade};
use codegenie_ports::{Freshness, Mending, VulnIndex};
use codegenie_trust::{cve_delta, lockfile_policy, vuln_removed};
use codegenie_types::{Change, ChangedPackage, Digest, Files, Fixed, PackageName, Recipe, Result, Signal};

use crate::bundle::{self, Bundle};

/// A candidate fix, as the new contents of manifests, a lockfile and any repaired source on top of one commit.
#[derive(Clone)]
pub struct Transform {
    inner: Arc<Inner>,
    /// How a validator should install it.
    pub(crate) freshness: Freshness,
}

struct Inner {
    bundle: Arc<Bundle>,
    upgrades: Vec<Upgrade>,
    /// What the package manager wrote.
    locked: Files,
    /// Each is laid over those before it.
    mendings: Vec<(PackageName, Mending)>,
    /// Both together.
    files: Files,
    /// Read back from `locked`, and so what was observed and not what was planned.
    graph: Arc<Graph>,
    scan: Scan,
    /// From its latest test run.
    loaded: Mutex<Vec<ChangedPackage>>,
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
    pub(crate) fn unchanged(bundle: Arc<Bundle>) -> Self {
        let (graph, scan) = (bundle.project.graph.clone(), bundle.scan.clone());
        Self::of(bundle, Vec::new(), Files::new(), Vec::new(), graph, scan)
    }

    /// What the package manager made of this and some more upgrades.
    pub(crate) fn then(
        &self,
        upgrades: Vec<Upgrade>,
        files: Files,
        graph: Arc<Graph>,
        index: &dyn VulnIndex,
    ) -> Result<Self> {
        let bundle = self.inner.bundle.clone();
        let (scan, upgrades) = (bundle::scan(&graph, index)?, [self.inner.upgrades.clone(), upgrades].concat());
        Ok(Self::of(bundle, upgrades, files, self.inner.mendings.clone(), graph, scan))
    }

    /// This, with the source adapted to a package.
    pub(crate) fn mended(&self, package: &PackageName, mending: Mending) -> Self {
        let Inner { bundle, upgrades, locked, mendings, graph, scan, .. } = &*self.inner;
        let mendings = mendings.iter().cloned().chain([(package.clone(), mending)]).collect();
        Self::of(bundle.clone(), upgrades.clone(), locked.clone(), mendings, graph.clone(), scan.clone())
    }

    fn of(
        bundle: Arc<Bundle>,
        upgrades: Vec<Upgrade>,
        locked: Files,
        mendings: Vec<(PackageName, Mending)>,
        graph: Arc<Graph>,
        scan: Scan,
    ) -> Self {
        let files = locked.clone().into_iter().chain(mendings.iter().flat_map(|(_, it)| it.files.clone())).collect();
        let inner = Inner { bundle, upgrades, locked, mendings, files, graph, scan, loaded: Mutex::default() };
        Self { inner: Arc::new(inner), freshness: Freshness::Clean }
    }

    pub(crate) fn installed(&self, freshness: Freshness) -> Self {
        Self { inner: self.inner.clone(), freshness }
    }

    pub(crate) fn bundle(&self) -> &Bundle {
        &self.inner.bundle
    }

    pub(crate) fn contents(&self) -> &Files {
        &self.inner.files
    }

    pub(crate) fn locked(&self) -> &Files {
        &self.inner.locked
    }

    pub(crate) fn mendings(&self) -> &[(PackageName, Mending)] {
        &self.inner.mendings
    }

    pub(crate) fn edits_to_source(&self) -> Files {
        self.inner.mendings.iter().flat_map(|(_, mending)| mending.files.clone()).collect()
    }

    pub(crate) fn graph(&self) -> &Graph {
        &self.inner.graph
    }

    pub(crate) fn scan(&self) -> &Scan {
        &self.inner.scan
    }

    pub(crate) fn loaded(&self) -> MutexGuard<'_, Vec<ChangedPackage>> {
        self.inner.loaded.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// One for each package, without the moves that the result does not show: a later one may have dropped them.
    pub(crate) fn upgrades(&self) -> Vec<Upgrade> {
        let mut upgrades = Upgrade::by_package(self.inner.upgrades.iter().cloned());
        for upgrade in &mut upgrades {
            upgrade.edits.moves.retain(|_, edit| self.graph().has(&edit.pin()));
        }
        upgrades.retain(|upgrade| !upgrade.edits.describe().is_empty());
        upgrades
    }

    /// The findings that the run is to remove, and that are still there.
    pub(crate) fn left(&self) -> Scan {
        let Bundle { targets, set_aside, .. } = self.bundle();
        let is_set_aside = |it: &Exposure| {
            set_aside.exposures().iter().any(|other| other.pin == it.pin && other.advisory.id == it.advisory.id)
        };
        self.scan().filter(|exposure| targets.has(&exposure.advisory.id, &exposure.pin.name) && !is_set_aside(exposure))
    }

    /// Whether the goal's copy is gone from its place, or has none of the goal's advisories any more.
    pub(crate) fn reaches(&self, goal: &Goal, planned_on: &Self) -> bool {
        let now_there = self.graph().find(&planned_on.graph()[goal.copy].key).and_then(|id| self.graph()[id].pin());
        now_there.is_none_or(|pin| !goal.advisories.iter().any(|advisory| advisory.affects(&pin.name, &pin.version)))
    }

    /// It covers the base commit, so that the same fix on a later commit gets a branch of its own.
    pub(crate) fn digest(&self) -> Digest {
        let base = self.bundle().checkout.commit().to_string();
        Digest::of([base.as_str()].into_iter().chain(self.files().flat_map(<[_; 2]>::from)))
    }

    pub(crate) fn edits(&self) -> Edits {
        self.inner.upgrades.iter().map(|upgrade| &upgrade.edits).collect()
    }

    pub(crate) fn delta(&self) -> Delta<'_> {
        Delta::between(&self.bundle().project.graph, self.graph())
    }

    /// The three signals that need no command. `vuln_removed` cannot pass without the `installed` packages.
    pub(crate) fn inspect(&self, installed: Option<&[Pin]>) -> Vec<Signal> {
        let before = &self.bundle().scan;
        vec![
            lockfile_policy(&self.delta(), &self.edits().moved()),
            vuln_removed(&before.absent_from(self.scan()), installed),
            cve_delta(before, self.scan()),
        ]
    }

    /// The findings that are gone: those that were asked for, and the others.
    pub(crate) fn fixed(&self) -> (Vec<Fixed>, Vec<Fixed>) {
        let bundle = self.bundle();
        let others = bundle.scan.absent_from(self.scan()).absent_from(&bundle.targets);
        let list = |scan: &Scan| scan.by_finding().map(|copies| self.describe(&copies)).collect();
        (list(&bundle.targets.absent_from(&self.left())), list(&others))
    }

    fn describe(&self, copies: &[&Exposure]) -> Fixed {
        let goals = self.inner.upgrades.iter().flat_map(|upgrade| &upgrade.goals);
        let own = goals.filter(|(goal, _)| goal.pin == copies[0].pin).map(|(_, recipe)| *recipe);
        let before = &self.bundle().project.graph;
        let to =
            copies.iter().find_map(|copy| before.successor(copy.node, self.graph())).map(|pin| pin.version.to_string());
        let finding = copies[0].finding(copies, before);
        let recipe = own.max().unwrap_or(Recipe::Ancestor);
        let mut fixed = Fixed::new(finding.id, finding.package, finding.version, to, recipe, finding.severity);
        (fixed.aliases, fixed.summary, fixed.paths) = (finding.aliases, finding.summary, finding.paths);
        fixed
    }
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transform").field(&self.changes()).finish()
    }
}
