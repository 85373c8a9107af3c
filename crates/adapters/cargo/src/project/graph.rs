//! The lockfile as a graph. It names each package's dependencies, and the manifests and the registry give their ranges.

use std::collections::{BTreeSet, HashMap};

use codegenie_plan::{Dependency, Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Release, Site};
use codegenie_ports::Published;
use codegenie_types::{Digest, Ecosystem, Range};
use url::Url;

use super::lockfile::{Entry, Id, Lockfile};
use super::workspace::{Member, Workspace};

/// Also the first way in which the lockfile fails the manifests, if it does.
pub(super) fn build(workspace: &Workspace, lock: &Lockfile, published: &Published) -> (Graph, Option<String>) {
    let locals: HashMap<_, _> =
        lock.packages.keys().filter(|id| id.source.is_none()).map(|id| (&id.name, id)).collect();
    let members: HashMap<_, _> = workspace.members.iter().filter_map(|it| Some((*locals.get(&it.name)?, it))).collect();
    let absent = workspace.members.iter().find(|member| member.is_in_workspace && !locals.contains_key(&member.name));
    let mut unmet = absent.map(|member| format!("it has no entry for {}", member.name));

    let root = workspace.members.iter().find(|member| member.is_root);
    let origin = Origin::Project { name: root.map_or("the workspace", |root| &root.name).to_owned() };
    let mut nodes =
        vec![Node { key: String::new(), origin, min_runtime: workspace.rust_version(), fingerprint: Digest::ZERO }];
    let (mut places, keys) = (HashMap::new(), lock.keys());
    for (id, entry) in &lock.packages {
        let member = members.get(id);
        if member.is_some_and(|member| member.is_root) {
            places.insert(id, Graph::ROOT);
        } else {
            places.insert(id, NodeId(nodes.len()));
            nodes.push(node(keys[id].clone(), id, entry, member.is_some()));
        }
    }

    let mut edges = Vec::new();
    for (id, entry) in &lock.packages {
        let needs = match members.get(id) {
            Some(member) if member.is_in_workspace => declared(member, entry, &mut unmet),
            Some(member) => declared(member, entry, &mut None),
            None => listed(id, entry, published),
        };
        let known: BTreeSet<_> = needs.iter().map(|need| need.to).collect();
        let others = entry.dependencies.iter().chain(&entry.replace).filter(|to| !known.contains(to)).map(Need::usual);
        edges.extend(needs.into_iter().chain(others).map(|Need { to, alias, kind, range, sites }| Edge {
            from: places[id],
            to: places.get(to).copied(),
            name: alias,
            kind,
            range,
            sites,
        }));
    }
    (Graph::new(Ecosystem::Cargo, nodes, edges), unmet)
}

struct Need<'a> {
    to: &'a Id,
    alias: String,
    kind: EdgeKind,
    range: Option<Range>,
    sites: Vec<Site>,
}

impl<'a> Need<'a> {
    /// Where nothing gives the range, it is taken to be the usual one. Cargo refuses a move that it does not allow.
    fn usual(to: &'a Id) -> Self {
        let range = to.pin().map(|pin| Range::cargo(&format!("^{}", pin.version.bare())));
        Self { to, alias: to.name.clone(), kind: EdgeKind::Regular, range, sites: Vec::new() }
    }
}

fn declared<'a>(member: &Member, entry: &'a Entry, unmet: &mut Option<String>) -> Vec<Need<'a>> {
    let mut needs = Vec::new();
    for it in &member.dependencies {
        let (range, site) = it.requirement.clone().unzip();
        let Some(to) = entry.target(&it.package, range.as_ref()) else {
            let wanted = range.map_or_else(|| it.package.clone(), |range| format!("{} {range}", it.package));
            unmet.get_or_insert(format!("{} requires {wanted}, and it locks no such package for that", member.name));
            continue;
        };
        let kind = if it.is_dev { EdgeKind::Dev } else { EdgeKind::Regular };
        needs.push(Need { to, alias: it.alias.clone(), kind, range, sites: site.into_iter().collect() });
    }
    needs
}

fn listed<'a>(id: &Id, entry: &'a Entry, published: &Published) -> Vec<Need<'a>> {
    let dependencies = id.pin().and_then(|pin| published.get(&pin)).into_iter().flat_map(Release::known_dependencies);
    let need = |dependency: &Dependency| {
        let (package, range) = dependency.wanted.as_ref()?;
        let to = entry.target(package.as_str(), Some(range))?;
        Some(Need { alias: dependency.name.clone(), range: Some(range.clone()), ..Need::usual(to) })
    };
    dependencies.filter_map(need).collect()
}

impl Entry {
    /// What it gets for a requirement. Without a `range` that is a folder or a git repository, if it has one.
    pub(crate) fn target(&self, package: &str, range: Option<&Range>) -> Option<&Id> {
        let fits = |id: &Id| range.is_none_or(|range| id.version.to_string().parse().is_ok_and(|it| range.admits(&it)));
        let fitting = self.dependencies.iter().filter(|id| id.name == package && fits(id));
        fitting.max_by_key(|id| id.pin().is_some() == range.is_some())
    }
}

fn node(key: String, id: &Id, entry: &Entry, is_member: bool) -> Node {
    let name = id.name.clone();
    let origin = match (id.pin().filter(|_| entry.replace.is_none()), &id.source) {
        _ if is_member => Origin::Project { name },
        (Some(pin), source) => Origin::Registry(Locked {
            pin,
            integrity: entry.checksum.clone(),
            has_install_script: false,
            address: source.as_deref().map(without_credentials),
            sealed: false,
        }),
        _ if entry.replace.is_some() => Origin::Elsewhere { name, source: "[replace]".to_owned() },
        (None, Some(source)) => Origin::Elsewhere { name, source: without_credentials(source) },
        (None, None) => Origin::Elsewhere { name, source: "a folder".to_owned() },
    };
    let parts = [Some(&key), id.source.as_ref(), entry.checksum.as_ref()];
    Node { fingerprint: Digest::of(parts.into_iter().flatten()), key, origin, min_runtime: None }
}

fn without_credentials(source: &str) -> String {
    let Ok(mut url) = Url::parse(source) else { return source.to_owned() };
    _ = (url.set_username(""), url.set_password(None));
    url.into()
}
