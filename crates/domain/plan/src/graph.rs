use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt;
use std::ops::Index;

use codegenie_types::{Digest, Ecosystem, PackageName, Range, RepoPath, Version};
use serde::{Deserialize, Serialize};

use crate::{Copies, Rules};

/// A published version of a package.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Pin {
    pub name: PackageName,
    pub version: Version,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.name, self.version)
    }
}

/// A node's position in [`Graph::new`]'s list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(pub usize);

/// A manifest of the project's own, or one copy of a dependency.
#[derive(Debug, Clone)]
pub struct Node {
    /// What the lockfile calls this entry. Equal keys in two graphs are the same place.
    pub key: String,
    pub origin: Origin,
    /// The oldest runtime or compiler that it supports, if it says.
    pub min_runtime: Option<Version>,
    /// Changes when the entry does, except for flags that only follow from its place in the graph.
    pub fingerprint: Digest,
}

#[derive(Debug, Clone)]
pub enum Origin {
    /// The root or a workspace.
    Project {
        name: String,
    },
    Registry(Locked),
    /// git, a URL, a folder or a local tarball: never assessed and never touched.
    Elsewhere {
        name: String,
        source: String,
    },
}

#[derive(Debug, Clone)]
pub struct Locked {
    pub pin: Pin,
    /// The hash that the lockfile gives, in its own notation.
    pub integrity: Option<String>,
    /// False too where the lockfile does not say.
    pub has_install_script: bool,
    /// The URL that the lockfile says it comes from, without credentials.
    pub address: Option<String>,
    /// Shipped inside another package, or pinned by that package's own lockfile, so it moves only with its owner.
    pub sealed: bool,
}

impl Locked {
    pub fn host(&self) -> Option<&str> {
        self.address.as_deref()?.split_once("://")?.1.split('/').next()
    }
}

impl Node {
    pub fn locked(&self) -> Option<&Locked> {
        match &self.origin {
            Origin::Registry(locked) => Some(locked),
            _ => None,
        }
    }

    pub fn pin(&self) -> Option<&Pin> {
        self.locked().map(|locked| &locked.pin)
    }

    pub fn is_project(&self) -> bool {
        matches!(self.origin, Origin::Project { .. })
    }

    pub fn is_sealed(&self) -> bool {
        self.locked().is_some_and(|locked| locked.sealed)
    }

    pub fn name(&self) -> &str {
        match &self.origin {
            Origin::Project { name } | Origin::Elsewhere { name, .. } => name,
            Origin::Registry(locked) => locked.pin.name.as_str(),
        }
    }
}

impl fmt::Display for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.pin() {
            Some(pin) => pin.fmt(f),
            None => f.write_str(self.name()),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum EdgeKind {
    Regular,
    Dev,
    Optional,
    Peer,
    OptionalPeer,
    /// Of a release alone: it counts only where a feature turns it on, and is then a regular edge.
    Feature,
}

impl EdgeKind {
    pub fn is_peer(self) -> bool {
        matches!(self, Self::Peer | Self::OptionalPeer)
    }

    pub fn is_optional(self) -> bool {
        matches!(self, Self::Optional | Self::OptionalPeer)
    }
}

/// A range that the project wrote down, and so can raise.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Site {
    pub file: RepoPath,
    /// The keys that lead to it.
    pub field: Vec<String>,
}

#[derive(Debug, Clone)]
pub struct Edge {
    pub from: NodeId,
    pub to: Option<NodeId>,
    /// The name that `from` imports it by, which for an alias is not the package's.
    pub name: String,
    pub kind: EdgeKind,
    /// The range in force, after overrides. `None` when it does not ask the registry.
    pub range: Option<Range>,
    /// Where the project sets that range. Empty when a dependency does.
    pub sites: Vec<Site>,
}

impl Edge {
    pub fn admits(&self, version: &Version) -> bool {
        self.range.as_ref().is_some_and(|range| range.admits(version))
    }
}

/// What a lockfile locks. Node 0 is the project's root.
#[derive(Debug)]
pub struct Graph {
    pub ecosystem: Ecosystem,
    nodes: Vec<Node>,
    edges: Vec<Edge>,
    /// By name.
    outgoing: Vec<Vec<usize>>,
    incoming: Vec<Vec<usize>>,
    by_key: HashMap<String, NodeId>,
    by_name: HashMap<PackageName, Vec<NodeId>>,
    /// The previous node on a shortest path from the project, which is a runtime path where there is one.
    via: Vec<Option<NodeId>>,
    dev: Vec<bool>,
    /// Without and with development dependencies.
    min_runtime: [Option<Version>; 2],
}

impl Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0]
    }
}

impl Graph {
    pub const ROOT: NodeId = NodeId(0);

    pub fn new(ecosystem: Ecosystem, nodes: Vec<Node>, edges: Vec<Edge>) -> Self {
        let count = nodes.len();
        let (mut outgoing, mut incoming) = (vec![Vec::new(); count], vec![Vec::new(); count]);
        for (index, edge) in edges.iter().enumerate() {
            outgoing[edge.from.0].push(index);
            if let Some(to) = edge.to {
                incoming[to.0].push(index);
            }
        }
        for own in &mut outgoing {
            own.sort_by_key(|index| &edges[*index].name);
        }
        let mut by_key = HashMap::with_capacity(count);
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, node) in nodes.iter().enumerate() {
            by_key.insert(node.key.clone(), NodeId(index));
            if let Some(pin) = node.pin() {
                by_name.entry(pin.name.clone()).or_default().push(NodeId(index));
            }
        }
        let (via, dev) = (vec![None; count], vec![false; count]);
        let mut graph =
            Self { ecosystem, nodes, edges, outgoing, incoming, by_key, by_name, via, dev, min_runtime: [None, None] };
        graph.trace_paths();
        graph.min_runtime = [false, true].map(|dev| {
            let is_required = |id| graph[id].is_project() || graph.dependents(id).any(|edge| !edge.kind.is_optional());
            let counted = graph.nodes().filter(|(id, _)| (dev || !graph.is_dev(*id)) && is_required(*id));
            counted.filter_map(|(_, node)| node.min_runtime.as_ref()).max().cloned()
        });
        graph
    }

    pub fn rules(&self) -> Rules {
        Rules::of(self.ecosystem)
    }

    /// Whether a project can lock only one of the two.
    pub fn are_rivals(&self, a: &Pin, b: &Pin) -> bool {
        a.name == b.name
            && match self.rules().copies {
                Copies::Any => false,
                Copies::OneOfEachMajor => self.ecosystem.is_compatible(&a.version, &b.version),
                Copies::One => true,
            }
    }

    fn trace_paths(&mut self) {
        let mut seen: Vec<_> = self.nodes.iter().map(Node::is_project).collect();
        for dev in [false, true] {
            let mut queue: VecDeque<_> = (0..seen.len()).filter(|&id| self.nodes[id].is_project()).collect();
            while let Some(from) = queue.pop_front() {
                for edge in self.outgoing[from].iter().map(|&index| &self.edges[index]) {
                    if let Some(NodeId(to)) = edge.to.filter(|to| !seen[to.0] && (dev || edge.kind != EdgeKind::Dev)) {
                        (seen[to], self.via[to], self.dev[to]) = (true, Some(NodeId(from)), dev);
                        queue.push_back(to);
                    }
                }
            }
        }
    }

    pub fn nodes(&self) -> impl Iterator<Item = (NodeId, &Node)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index), node))
    }

    pub fn pins(&self) -> impl Iterator<Item = (NodeId, &Pin)> {
        self.nodes().filter_map(|(id, node)| Some((id, node.pin()?)))
    }

    pub fn edges(&self) -> &[Edge] {
        &self.edges
    }

    pub fn find(&self, key: &str) -> Option<NodeId> {
        self.by_key.get(key).copied()
    }

    pub fn copies(&self, name: &PackageName) -> &[NodeId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, pin: &Pin) -> bool {
        self.copies(&pin.name).iter().any(|id| self[*id].pin() == Some(pin))
    }

    pub fn dependencies(&self, id: NodeId) -> impl Iterator<Item = &Edge> {
        self.outgoing[id.0].iter().map(|&index| &self.edges[index])
    }

    /// The first that `id` imports by this name.
    pub fn dependency(&self, id: NodeId, name: &str) -> Option<&Edge> {
        let own = &self.outgoing[id.0];
        let place = own.partition_point(|index| *self.edges[*index].name < *name);
        own.get(place).map(|index| &self.edges[*index]).filter(|edge| edge.name == name)
    }

    pub fn dependents(&self, id: NodeId) -> impl Iterator<Item = &Edge> {
        self.incoming[id.0].iter().map(|&index| &self.edges[index])
    }

    /// Whether the edge leads to something that it accepts, or may lead nowhere.
    pub fn is_met(&self, edge: &Edge) -> bool {
        let Some(to) = edge.to else { return edge.kind.is_optional() };
        edge.range.as_ref().zip(self[to].pin()).is_none_or(|(range, pin)| range.admits(&pin.version))
    }

    /// Whether the project itself asks for it.
    pub fn is_direct(&self, id: NodeId) -> bool {
        self.dependents(id).any(|edge| self[edge.from].is_project())
    }

    /// Whether only development dependencies lead to it.
    pub fn is_dev(&self, id: NodeId) -> bool {
        self.dev[id.0]
    }

    /// The oldest runtime that the project and all that it requires support, with or without `dev` dependencies.
    pub fn min_runtime(&self, dev: bool) -> Option<&Version> {
        self.min_runtime[usize::from(dev)].as_ref()
    }

    /// The shortest chain to the node, without the root. A workspace that begins it is named.
    pub fn path(&self, id: NodeId) -> Vec<NodeId> {
        let chain = std::iter::successors(Some(id), |id| self.via[id.0]);
        let mut path: Vec<_> = chain.filter(|id| *id != Self::ROOT).collect();
        path.reverse();
        path
    }

    /// The package that a sealed node moves with.
    pub fn owner(&self, id: NodeId) -> NodeId {
        self.path(id).into_iter().rfind(|id| !self[*id].is_sealed()).unwrap_or(Self::ROOT)
    }

    /// The version that stands in `after` where this copy stood: in its place, or for the packages that needed it.
    pub fn successor<'a>(&self, id: NodeId, after: &'a Self) -> Option<&'a Pin> {
        let old = self[id].pin()?;
        let needed_it = |edge: &Edge| self.dependents(id).any(|it| self[it.from].name() == after[edge.from].name());
        let is_known = |copy: NodeId| self.find(&after[copy].key).is_some_and(|it| self[it].pin() == after[copy].pin());
        let copies = after.copies(&old.name).iter().filter_map(|copy| Some((*copy, after[*copy].pin()?)));
        let later =
            copies.filter(|(copy, pin)| *pin > old && (!is_known(*copy) || after.dependents(*copy).any(needed_it)));
        later.min_by_key(|(copy, pin)| (!after.dependents(*copy).any(needed_it), *pin)).map(|(_, pin)| pin)
    }

    /// The nodes from which `id` can be reached, itself included.
    pub fn ancestors(&self, id: NodeId) -> HashSet<NodeId> {
        closure([id], |id| self.dependents(id).map(|edge| edge.from))
    }

    /// The nodes that can be reached from `roots`, themselves included.
    pub fn descendants(&self, roots: impl IntoIterator<Item = NodeId>) -> HashSet<NodeId> {
        closure(roots, |id| self.dependencies(id).filter_map(|edge| edge.to))
    }

    /// `express@4.17.1 requires qs 6.7.0`.
    pub fn describe(&self, edge: &Edge) -> String {
        let range = edge.range.as_ref().map_or("from outside the registry", Range::as_str);
        let role = if edge.kind.is_peer() { " as a peer" } else { "" };
        format!("{} requires {} {range}{role}", self[edge.from], edge.name)
    }
}

pub(crate) fn closure<T, Next>(roots: impl IntoIterator<Item = T>, next: impl Fn(T) -> Next) -> HashSet<T>
where
    T: Copy + Eq + std::hash::Hash,
    Next: IntoIterator<Item = T>,
{
    let mut seen = HashSet::new();
    let mut pending = Vec::from_iter(roots);
    while let Some(item) = pending.pop() {
        if seen.insert(item) {
            pending.extend(next(item));
        }
    }
    seen
}
