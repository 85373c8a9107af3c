//! The entries as a graph. The lockfile says who needs whom, as far as it does, and the index gives the ranges.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use codegenie_plan::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin};
use codegenie_ports::Published;
use codegenie_types::{Digest, Ecosystem, PackageName, Range};

use super::{Declaration, Entry, Manifest, Need, Purpose, Source, Sources};

struct Builder<'a> {
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    by_name: HashMap<&'a PackageName, Vec<NodeId>>,
    linked: BTreeSet<(NodeId, NodeId, bool)>,
}

/// Also the first way in which the lockfile fails the manifests, if it does.
pub(super) fn build(sources: &Sources, published: &Published) -> (Graph, Option<String>) {
    let name = sources.manifest.as_ref().and_then(Manifest::name).unwrap_or("the project").to_owned();
    let min_runtime = sources.python.as_ref().and_then(Range::lowest);
    let root = Node { key: String::new(), origin: Origin::Project { name }, min_runtime, fingerprint: Digest::ZERO };
    let mut graph = Builder { nodes: vec![root], edges: Vec::new(), by_name: HashMap::new(), linked: BTreeSet::new() };
    let places: Vec<_> = sources.entries.iter().map(|entry| (graph.add(entry), entry)).collect();

    let members = places
        .iter()
        .filter_map(|(id, it)| if let Source::Member(file) = &it.source { Some((file, *id)) } else { None });
    let members: BTreeMap<_, _> = members.collect();
    let is_overridden =
        |name| sources.declarations.iter().any(|it| it.purpose == Purpose::Constraint && it.requirement.name == name);
    let own_name = crate::syntax::name(graph.nodes[0].name());
    let mut unmet = None;
    for declaration @ Declaration { requirement, site, .. } in &sources.declarations {
        let is_met = graph.declare(members.get(&site.file).copied().unwrap_or(Graph::ROOT), declaration);
        let may_be_absent = !requirement.marker.is_true() || Some(&requirement.name) == own_name.as_ref();
        if let Some(range) = requirement.range.as_ref().ok().filter(|_| !is_met && !may_be_absent)
            && !is_overridden(requirement.name.clone())
        {
            unmet.get_or_insert(format!(
                "{} requires {}{range}, and it locks no such package",
                site.file, requirement.name
            ));
        }
    }
    for need in &sources.direct {
        graph.link(Graph::ROOT, need, None);
    }

    for (id, entry) in &places {
        let release = entry.pin().and_then(|pin| published.get(&pin));
        let dependencies = release.iter().flat_map(|it| it.known_dependencies());
        let ranges: HashMap<_, _> = dependencies.clone().filter_map(|it| it.wanted.clone()).collect();
        for need in &entry.needs {
            graph.link(*id, need, ranges.get(&need.name));
        }
        // A file that was written by hand does not say who needs whom.
        let unlisted = dependencies.filter(|it| it.kind != EdgeKind::Feature).filter_map(|it| it.wanted.clone());
        for (name, range) in unlisted.filter(|(name, _)| entry.needs.iter().all(|need| need.name != *name)) {
            graph.link(*id, &Need { range: Some(range.clone()), ..Need::any(name, false) }, Some(&range));
        }
    }

    let reached: BTreeSet<_> = graph.edges.iter().filter_map(|edge| edge.to).collect();
    for (id, entry) in places.iter().filter(|(id, _)| !reached.contains(id)) {
        graph.join(Graph::ROOT, *id, entry.is_dev, None);
    }
    (Graph::new(Ecosystem::PyPi, graph.nodes, graph.edges), unmet)
}

impl<'a> Builder<'a> {
    /// Several files may pin the same release, which is one node.
    fn add(&mut self, entry: &'a Entry) -> NodeId {
        let (pin, copies) = (entry.pin(), self.by_name.entry(&entry.name).or_default());
        if let Some(same) = copies.iter().find(|id| pin.is_some() && self.nodes[id.0].pin() == pin.as_ref()) {
            let node = &mut self.nodes[same.0];
            node.min_runtime = node.min_runtime.take().min(entry.oldest_python.clone());
            return *same;
        }
        let name = entry.name.to_string();
        let (key, origin) = match (&entry.source, pin) {
            (_, Some(pin)) => {
                let (integrity, address) = (entry.hash.clone(), entry.address().map(str::to_owned));
                (
                    pin.to_string(),
                    Origin::Registry(Locked { pin, integrity, address, has_install_script: false, sealed: false }),
                )
            }
            (Source::Elsewhere(source), _) => {
                (format!("{name} {source}"), Origin::Elsewhere { name, source: source.clone() })
            }
            _ => (name.clone(), Origin::Project { name }),
        };
        let fingerprint = Digest::of([&*key, entry.address().unwrap_or_default()]);
        copies.push(NodeId(self.nodes.len()));
        self.nodes.push(Node { key, origin, min_runtime: entry.oldest_python.clone(), fingerprint });
        NodeId(self.nodes.len() - 1)
    }

    /// The copies that `range` admits. One that is from no index counts as admitted.
    fn copies(&self, name: &PackageName, range: Option<&Range>) -> Vec<NodeId> {
        let fits =
            |id: &NodeId| self.nodes[id.0].pin().zip(range).is_none_or(|(pin, range)| range.admits(&pin.version));
        self.by_name.get(name).into_iter().flatten().copied().filter(fits).collect()
    }

    /// Whether anything is locked for it.
    fn declare(&mut self, from: NodeId, Declaration { requirement, site, purpose }: &Declaration) -> bool {
        let copies = self.copies(&requirement.name, requirement.range.as_ref().ok());
        for to in &copies {
            let range = requirement.range.clone().ok().filter(|_| self.nodes[to.0].pin().is_some());
            let kind = if *purpose == Purpose::Runtime { EdgeKind::Regular } else { EdgeKind::Dev };
            self.linked.extend([(from, *to, false), (from, *to, true)]);
            let sites = Vec::from_iter(range.is_some().then(|| site.clone()));
            self.edges.push(Edge { from, to: Some(*to), name: requirement.name.to_string(), kind, range, sites });
        }
        !copies.is_empty()
    }

    fn link(&mut self, from: NodeId, need: &Need, range: Option<&Range>) {
        for to in self.copies(&need.name, need.range.as_ref()) {
            if self.nodes[to.0].pin().zip(need.version.as_ref()).is_none_or(|(pin, version)| pin.version == *version) {
                self.join(from, to, need.is_dev, range);
            }
        }
    }

    /// A range that does not admit the copy is for another platform, or has been overridden. Then the package manager judges.
    fn join(&mut self, from: NodeId, to: NodeId, is_dev: bool, range: Option<&Range>) {
        if from == to || !self.linked.insert((from, to, is_dev)) {
            return;
        }
        let node = &self.nodes[to.0];
        let range =
            node.pin().map(|pin| range.filter(|it| it.admits(&pin.version)).cloned().unwrap_or(Range::python("")));
        let kind = if is_dev { EdgeKind::Dev } else { EdgeKind::Regular };
        self.edges.push(Edge { from, to: Some(to), name: node.name().to_owned(), kind, range, sites: Vec::new() });
    }
}
