//! What a lockfile says, in a form that is the same for every format, and the graph that comes of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use codegenie_plan::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Pin};
use codegenie_ports::{Project, Published};
use codegenie_types::{Digest, Ecosystem, Error, NotAssessed};

use super::{Ask, Parents, Rule, Sources};
use crate::json::strings;
use crate::project::without_credentials;
use crate::registry::tarball_path;
use crate::{manifest, spec};

#[derive(Default)]
pub(crate) struct Contents {
    /// The project's folders, the root first, and then the packages.
    pub entries: Vec<Entry>,
    /// The first thing that a manifest asks for and the lockfile does not give.
    pub out_of_step: Option<String>,
    pub not_assessed: Vec<NotAssessed>,
    pub notes: Vec<String>,
    /// Set if the packages' needs hold the locked versions in place of ranges.
    pub lacks_ranges: bool,
    /// Unset only for Yarn 1.
    pub needs_node_10: bool,
}

/// A package, or one of the project's own folders.
pub(crate) struct Entry {
    pub key: String,
    pub origin: Origin,
    pub needs: Vec<Need>,
}

pub(crate) struct Need {
    pub name: String,
    pub kind: EdgeKind,
    pub ask: Ask,
    /// The key of the entry that it gets, if there is one.
    pub target: Option<String>,
}

impl Entry {
    /// Its peers are added to its `needs`. Their ranges are a promise to its users, and so have no sites.
    pub(crate) fn project(location: &str, sources: &Sources, mut needs: Vec<Need>) -> Self {
        let peers = sources.manifests.get(location).into_iter().flat_map(|it| strings(&it.value["peerDependencies"]));
        needs.extend(peers.map(|(name, spec)| {
            let ask = Ask { sites: Vec::new(), ..sources.rules.through_catalog(name, spec, Vec::new()) };
            Need { name: name.to_owned(), kind: EdgeKind::OptionalPeer, ask, target: None }
        }));
        let unnamed = if location.is_empty() { "the project" } else { location };
        let name = Some(sources.asker(location).name).filter(|name| !name.is_empty()).unwrap_or(unnamed).to_owned();
        Self { key: location.to_owned(), origin: Origin::Project { name }, needs }
    }

    pub(crate) fn pin(&self) -> Option<&Pin> {
        match &self.origin {
            Origin::Registry(locked) => Some(&locked.pin),
            _ => None,
        }
    }
}

/// A release from the registry, unless it has another `source`. A registry's own tarball is that release, however it
/// was asked for. `address` is where the lockfile says that it is.
pub(crate) fn origin(
    (name, version): (&str, &str),
    source: Option<&str>,
    address: Option<&str>,
    integrity: Option<&str>,
) -> Origin {
    let pin = name.parse().ok().zip(version.parse().ok()).map(|(name, version)| Pin { name, version });
    let is_release = |pin: &Pin| {
        source.is_none_or(|url| {
            url.starts_with("http") && url.split('#').next().is_some_and(|it| it.ends_with(&tarball_path(pin)))
        })
    };

    match pin.filter(is_release) {
        Some(pin) => Origin::Registry(Locked {
            pin,
            integrity: integrity.map(str::to_owned),
            has_install_script: false,
            address: address.filter(|url| url.contains("://")).map(without_credentials),
            sealed: false,
        }),
        None => Origin::Elsewhere { name: name.to_owned(), source: without_credentials(source.unwrap_or(version)) },
    }
}

impl Contents {
    pub(super) fn into_project(self, sources: &Sources, published: &Published, command: &str) -> Project {
        let Sources { lockfile, manifests, config, .. } = sources;
        let out_of_step = self.out_of_step.clone().or_else(|| self.unmet(sources)).map(|how| {
            Error::lasting(
                "lockfile.out_of_step",
                without_credentials(&format!("{} is out of step: {how}", lockfile.path)),
            )
            .with_hint(format!("run `{command}`, and commit the lockfile"))
        });
        let graph = self.graph(sources, published);
        let elsewhere = graph.nodes().filter_map(|(_, node)| match &node.origin {
            Origin::Elsewhere { name, source } => {
                Some(NotAssessed::new(name.clone(), format!("it comes from {source}, not from the registry")))
            }
            _ => None,
        });
        let documents = manifests.values().map(|manifest| &manifest.path).chain(config.harmless.keys());
        Project {
            out_of_step,
            notes: [config.notes.clone(), self.needless_rules(sources), self.notes].concat(),
            not_assessed: self.not_assessed.into_iter().chain(elsewhere).collect(),
            lacks: graph.pins().map(|(_, pin)| pin).filter(|pin| !published.contains_key(pin)).cloned().collect(),
            graph: Arc::new(graph),
            sources: documents.chain([&lockfile.path]).cloned().collect(),
            lockfile: lockfile.path.clone(),
            elsewhere: [].into(),
            twin: None,
            ignores: Vec::new(),
            release_age: config.release_age.clone(),
        }
    }

    /// The first need that must be met and is not.
    fn unmet(&self, sources: &Sources) -> Option<String> {
        self.entries.iter().find_map(|Entry { key, needs, .. }| {
            let is_due =
                |kind: EdgeKind| !kind.is_peer() && (!kind.is_optional() || sources.manifests.contains_key(key));
            let need = needs.iter().find(|it| it.target.is_none() && is_due(it.kind))?;
            let who = sources.manifests.get(key).map_or(key.as_str(), |manifest| manifest.path.as_str());
            Some(format!("{who} requires {} {}, which is not locked", need.name, need.ask.spec))
        })
    }

    /// A release is one node, keyed `name@version`, however many entries its peers, aliases or patches give it. So a
    /// package does not count as changed when one of its peers does.
    pub(crate) fn graph(&self, sources: &Sources, published: &Published) -> Graph {
        let (mut nodes, mut by_node_key, mut ids) = (Vec::new(), HashMap::new(), HashMap::new());
        for entry in &self.entries {
            let key = entry.pin().map_or_else(|| entry.key.clone(), Pin::to_string);
            let id = *by_node_key.entry(key.clone()).or_insert_with(|| {
                let min_runtime = match entry.pin() {
                    Some(pin) => published.get(pin).and_then(|release| release.min_runtime.clone()),
                    None => sources
                        .manifests
                        .get(&key)
                        .and_then(|it| manifest::own_min_runtime(&it.value, self.needs_node_10)),
                };
                nodes.push(Node { fingerprint: Digest::of([&key]), key, origin: entry.origin.clone(), min_runtime });
                NodeId(nodes.len() - 1)
            });
            ids.insert(entry.key.as_str(), id);
        }
        let (mut edges, mut seen) = (Vec::new(), HashSet::new());
        for entry in &self.entries {
            for Need { name, kind, ask, target } in &entry.needs {
                let from = ids[entry.key.as_str()];
                let to = target.as_deref().and_then(|key| ids.get(key).copied());
                if seen.insert((from, to, name, kind)) {
                    let range = ask.wanted.as_ref().map(|(_, range)| range.clone());
                    edges.push(Edge { from, to, name: name.clone(), kind: *kind, range, sites: ask.sites.clone() });
                }
            }
        }
        Graph::new(Ecosystem::Npm, nodes, edges)
    }

    /// Whether a release of `package` is locked that nothing in the lockfile needs.
    fn has_stray(&self, package: &str) -> bool {
        let is_needed =
            |key: &String| self.entries.iter().flat_map(|it| &it.needs).any(|it| it.target.as_ref() == Some(key));
        self.entries.iter().any(|it| it.pin().is_some_and(|pin| pin.name.as_str() == package) && !is_needed(&it.key))
    }

    /// A note for each override that can go, because what is locked would do without it.
    fn needless_rules(&self, sources: &Sources) -> Vec<String> {
        let pins: HashMap<_, _> = self.entries.iter().filter_map(|it| Some((&it.key, it.pin()?))).collect();
        let mut is_needed = HashMap::<usize, bool>::new();
        for Need { name, ask, target, .. } in self.entries.iter().flat_map(|entry| &entry.needs) {
            if let Some((rule, declared)) = &ask.overruled {
                let got = target.as_ref().and_then(|key| pins.get(key)).zip(spec::wanted(name, declared));
                let would_do =
                    got.is_some_and(|(pin, (package, range))| pin.name == package && range.admits(&pin.version));
                *is_needed.entry(*rule).or_default() |= !would_do;
            }
        }
        // A hook, an extension or an alias can put a package under a rule in a way that the lockfile does not show.

        let needs = || self.entries.iter().flat_map(|entry| &entry.needs);
        let is_unexplained = |rule: &Rule| {
            let is_alias = |need: &Need| need.ask.wanted.as_ref().is_some_and(|(it, _)| it.as_str() != need.name);
            let is_below_alias = match &rule.parents {
                Parents::One(parent, _) => needs().any(|it| it.name == *parent && is_alias(it)),
                _ => false,
            };
            is_below_alias || self.has_stray(&rule.name)
        };
        let rules = sources.rules.all.iter().enumerate().filter(|(_, it)| spec::wanted(&it.name, &it.spec).is_some());
        let rules = rules.filter(|(_, rule)| !is_unexplained(rule));
        let notes = rules.filter(|_| !self.lacks_ranges).filter_map(|(index, rule)| {
            let why = match is_needed.get(&index) {
                None => "nothing needs the package there any more",
                Some(false) => "every dependent accepts the locked version",
                Some(true) => return None,
            };
            rule.home.as_ref().map(|home| format!("{} in {} can go: {why}", home.field.join("."), home.file))
        });
        notes.collect()
    }
}
