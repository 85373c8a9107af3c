use std::fmt;
use std::sync::Arc;

use codegenie_plan::{Candidate, Delta, Edits, Exposure, Graph, Pin, Scan};
use codegenie_ports::VulnIndex;
use codegenie_trust::{cve_delta, lockfile_policy, vuln_removed};
use codegenie_types::{Change, Digest, Files, Fixed, Recipe, Result, Signal};

use crate::bundle::{self, Bundle};

/// A candidate fix, as the new contents of manifests and a lockfile on top of one commit.
#[derive(Clone)]
pub struct Transform(Arc<Inner>);

struct Inner {
    bundle: Arc<Bundle>,
    candidates: Vec<Candidate>,
    files: Files,
    /// Read back from `files`, and so what was observed and not what was planned.
    graph: Graph,
    scan: Scan,
}

impl Transform {
    /// The path from the repository's root, and the new contents, of each file that changes.
    pub fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.files.iter().map(|(path, contents)| (path.as_str(), &**contents))
    }

    /// What it does to each vulnerable copy.
    pub fn changes(&self) -> Vec<Change> {
        changes(&self.0.candidates)
    }

    pub(crate) fn observe(
        bundle: Arc<Bundle>,
        candidates: Vec<Candidate>,
        files: Files,
        index: &dyn VulnIndex,
    ) -> Result<Self> {
        let graph = bundle.plugin.read(&*bundle.checkout, &files)?.graph;
        let scan = bundle::scan(&graph, index)?;
        Ok(Self(Arc::new(Inner { bundle, candidates, files, graph, scan })))
    }

    pub(crate) fn bundle(&self) -> &Bundle {
        &self.0.bundle
    }

    pub(crate) fn contents(&self) -> &Files {
        &self.0.files
    }

    /// It covers the base commit, so that the same fix on a later commit gets a branch of its own.
    pub(crate) fn digest(&self) -> Digest {
        let base = self.bundle().checkout.commit().to_string();
        Digest::of([base.as_str()].into_iter().chain(self.files().flat_map(<[_; 2]>::from)))
    }

    pub(crate) fn crosses_major(&self) -> bool {
        self.0.candidates.iter().any(|candidate| candidate.recipe == Recipe::Major)
    }

    pub(crate) fn delta(&self) -> Delta<'_> {
        Delta::between(&self.bundle().project.graph, &self.0.graph)
    }

    /// The three signals that need no command. `vuln_removed` cannot pass without the `installed` packages.
    pub(crate) fn inspect(&self, installed: Option<&[Pin]>) -> Vec<Signal> {
        let Inner { bundle, candidates, scan, .. } = &*self.0;
        let edits: Edits = candidates.iter().map(|candidate| &candidate.edits).collect();
        vec![
            lockfile_policy(&self.delta(), &edits.moved()),
            vuln_removed(&bundle.targets, scan, installed),
            cve_delta(&bundle.scan, scan),
        ]
    }

    /// The findings that are gone: those that were asked for, and the others.
    pub(crate) fn fixed(&self) -> (Vec<Fixed>, Vec<Fixed>) {
        let Inner { bundle, scan, .. } = &*self.0;
        let gone = bundle.scan.absent_from(scan);
        let others = gone.absent_from(&bundle.targets);
        let list = |scan: &Scan| scan.by_finding().map(|copies| self.describe(&copies)).collect();
        (list(&gone.absent_from(&others)), list(&others))
    }

    fn describe(&self, copies: &[&Exposure]) -> Fixed {
        let own = self.0.candidates.iter().filter(|it| copies.iter().any(|copy| copy.pin == it.goal.pin));
        let recipe = own.map(|candidate| candidate.recipe).max().unwrap_or(Recipe::Ancestor);
        let before = &self.bundle().project.graph;
        let to = copies
            .iter()
            .find_map(|copy| before.successor(copy.node, &self.0.graph))
            .map(|pin| pin.version.to_string());
        let finding = copies[0].finding(copies, before);
        let mut fixed = Fixed::new(finding.id, finding.package, finding.version, to, recipe, finding.severity);
        (fixed.aliases, fixed.summary, fixed.paths) = (finding.aliases, finding.summary, finding.paths);
        fixed
    }
}

/// One change for each candidate, without repeats: copies of one version often share their edits.
pub(crate) fn changes(candidates: &[Candidate]) -> Vec<Change> {
    let mut changes: Vec<_> = candidates.iter().map(Candidate::change).collect();
    changes.sort_by(|a, b| (&a.package, &a.version, &a.edits).cmp(&(&b.package, &b.version, &b.edits)));
    changes.dedup();
    changes
}

impl fmt::Debug for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Transform").field(&self.changes()).finish()
    }
}
