use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use codegenie_advisory::Advisory;
use codegenie_types::{AdvisoryId, Finding, PackageName};

use crate::{Goal, Graph, NodeId, Pin};

/// One advisory on one copy.
#[derive(Debug, Clone)]
pub struct VulnerableCopy {
    pub node: NodeId,
    pub pin: Pin,
    pub advisory: Arc<Advisory>,
}

/// Every vulnerable copy in a graph.
#[derive(Debug, Clone, Default)]
pub struct Scan {
    copies: Vec<VulnerableCopy>,
    pairs: HashSet<(AdvisoryId, PackageName)>,
}

impl FromIterator<VulnerableCopy> for Scan {
    fn from_iter<I: IntoIterator<Item = VulnerableCopy>>(copies: I) -> Self {
        let copies: Vec<_> = copies.into_iter().collect();
        let pairs = copies.iter().map(|it| (it.advisory.id.clone(), it.pin.name.clone())).collect();
        Self { copies, pairs }
    }
}

impl Scan {
    /// Matches every locked version, asking `lookup` once for each package.
    pub fn of<E>(
        graph: &Graph,
        mut lookup: impl FnMut(&PackageName) -> Result<Vec<Arc<Advisory>>, E>,
    ) -> Result<Self, E> {
        let mut copies = Vec::new();
        for (_, Pin { name, .. }) in graph.pins().filter(|(id, pin)| graph.copies(&pin.name).first() == Some(id)) {
            for advisory in lookup(name)? {
                let locked = graph.copies(name).iter().filter_map(|&node| Some((node, graph[node].pin()?)));
                let affected = locked.filter(|(_, pin)| advisory.affects(name, &pin.version));
                copies.extend(affected.map(|(node, pin)| VulnerableCopy {
                    node,
                    pin: pin.clone(),
                    advisory: advisory.clone(),
                }));
            }
        }
        Ok(copies.into_iter().collect())
    }

    pub fn copies(&self) -> &[VulnerableCopy] {
        &self.copies
    }

    pub fn is_empty(&self) -> bool {
        self.copies.is_empty()
    }

    /// Whether the advisory affects any copy of the package.
    pub fn has(&self, id: &AdvisoryId, package: &PackageName) -> bool {
        self.pairs.contains(&(id.clone(), package.clone()))
    }

    #[must_use]
    pub fn filter(&self, keep: impl Fn(&VulnerableCopy) -> bool) -> Self {
        self.copies.iter().filter(|copy| keep(copy)).cloned().collect()
    }

    /// The copies whose advisory affects no copy of the same package in `other`.
    #[must_use]
    pub fn absent_from(&self, other: &Self) -> Self {
        self.filter(|copy| !other.has(&copy.advisory.id, &copy.pin.name))
    }

    /// A goal for each vulnerable copy: to clear it of all its advisories.
    pub fn goals(&self) -> Vec<Goal> {
        let mut goals = BTreeMap::new();
        for VulnerableCopy { node, pin, advisory } in &self.copies {
            let goal = || Goal { copy: *node, pin: pin.clone(), advisories: Vec::new() };
            goals.entry(*node).or_insert_with(goal).advisories.push(advisory.clone());
        }
        goals.into_values().collect()
    }

    /// The copies that share a version and an advisory, ordered by those.
    pub fn by_finding(&self) -> impl Iterator<Item = Vec<&VulnerableCopy>> {
        let mut groups = BTreeMap::<(&Pin, &AdvisoryId), Vec<_>>::new();
        for copy in &self.copies {
            groups.entry((&copy.pin, &copy.advisory.id)).or_default().push(copy);
        }
        groups.into_values()
    }

    pub fn findings(&self, graph: &Graph) -> Vec<Finding> {
        self.by_finding().map(|copies| copies[0].finding(&copies, graph)).collect()
    }
}

impl VulnerableCopy {
    /// This copy as a finding that covers all of `copies`.
    pub fn finding(&self, copies: &[&Self], graph: &Graph) -> Finding {
        let Self { pin, advisory, .. } = self;
        let mut finding =
            Finding::new(advisory.id.clone(), pin.name.to_string(), pin.version.to_string(), advisory.severity);
        finding.aliases.clone_from(&advisory.aliases);
        finding.summary.clone_from(&advisory.summary);
        finding.malware = advisory.malware;
        finding.first_fixed = advisory.first_fixed(&pin.name, &pin.version).map(ToString::to_string);
        finding.dev = copies.iter().all(|copy| graph.is_dev(copy.node));
        let path = |copy: &&Self| graph.path(copy.node).into_iter().map(|id| graph[id].to_string()).collect();
        finding.paths = copies.iter().map(path).collect();
        finding
    }
}
