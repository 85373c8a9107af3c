//! Lockfiles that list each package once, by what it is and not by where it goes: pnpm's and Yarn's.

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_plan::{Edge, EdgeKind, Graph, Locked, Node, NodeId, Origin, Pin};
use codegenie_ports::Project;
use codegenie_types::{Digest, Error, NotAssessed, RepoPath, Result};
use serde::de::DeserializeOwned;

use crate::project::{self, MAX_ENTRIES, Manifests, Overlay, without_credentials};
use crate::registry::tarball_path;
use crate::spec;

pub(crate) struct Lockfile {
    pub path: RepoPath,
    /// Without a byte order mark.
    pub text: String,
    /// What brings it up to date.
    command: &'static str,
}

/// A package, or one of the project's own folders.
pub(crate) struct Entry {
    pub key: String,
    pub origin: Origin,
    pub needs: Vec<Need>,
}

pub(crate) struct Need {
    pub name: String,
    pub spec: String,
    pub kind: EdgeKind,
    /// The key of the entry that it gets, if the lockfile has one.
    pub target: Option<String>,
}

/// What a lockfile says, in a form that is the same for every format.
#[derive(Default)]
pub(crate) struct Contents {
    /// The project's folders, the root first.
    pub projects: Vec<Entry>,
    pub packages: Vec<Entry>,
    /// The first thing that a manifest asks for and the lockfile does not give.
    pub out_of_step: Option<String>,
    pub not_assessed: Vec<NotAssessed>,
}

impl Lockfile {
    pub(crate) fn read(files: &Overlay, name: &'static str, command: &'static str) -> Result<Self> {
        let path = files.tree.project().child(name);
        let bytes = files.read(&path)?.ok_or_else(|| project::no_lockfile(files.tree, &[name], command))?;
        let text = String::from_utf8(bytes)
            .map_err(|_| Error::new("lockfile.malformed", format!("{path} is not UTF-8 text")))?;
        project::conflict_markers("lockfile", &path, &text).map_or(Ok(()), Err)?;
        Ok(Self { path, text: text.trim_start_matches('\u{feff}').to_owned(), command })
    }

    pub(crate) fn malformed(&self, why: impl std::fmt::Display) -> Error {
        Error::new("lockfile.malformed", without_credentials(&format!("{}: {why}", self.path)))
    }

    pub(crate) fn project(self, manifests: &Manifests, contents: Contents) -> Result<Project> {
        let Contents { mut projects, mut packages, out_of_step, mut not_assessed } = contents;
        project::check_entries(&self.path, packages.len())?;
        not_assessed.extend(packages.iter().filter_map(|entry| match &entry.origin {
            Origin::Elsewhere { name, source } => {
                Some(NotAssessed::new(name.clone(), format!("it comes from {source}, not from the registry")))
            }
            _ => None,
        }));
        let unmet = complete(&mut projects, &mut packages, manifests);
        let out_of_step = out_of_step.or(unmet).map(|how| {
            Error::new("lockfile.out_of_step", without_credentials(&format!("{} is out of step: {how}", self.path)))
                .with_hint(format!("run `{}`, and commit the lockfile", self.command))
        });
        Ok(Project {
            graph: Arc::new(graph(projects.into_iter().chain(packages).collect())),
            out_of_step,
            sources: manifests.values().map(|manifest| manifest.path.clone()).chain([self.path.clone()]).collect(),
            lockfile: self.path,
            not_assessed,
            notes: Vec::new(),
        })
    }
}

/// Meets the needs that the lockfile leaves to the project: with a workspace or, for a peer, with a direct dependency.
/// Returns the first that must be met and is not.
fn complete(projects: &mut [Entry], packages: &mut [Entry], manifests: &Manifests) -> Option<String> {
    let workspaces: HashMap<_, _> = manifests
        .iter()
        .filter_map(|(key, it)| Some((it.value["name"].as_str()?, (key, &it.value["version"]))))
        .collect();
    let workspace = |need: &Need| {
        let (key, version) = workspaces.get(&*need.name)?;
        let version = version.as_str().and_then(|version| version.parse().ok());
        let fits = spec::wanted(&need.name, &need.spec)
            .is_none_or(|(_, range)| !key.is_empty() && version.is_none_or(|it| range.admits(&it)));
        fits.then(|| (*key).clone())
    };
    let direct: HashMap<_, _> =
        projects.iter().flat_map(|it| &it.needs).filter_map(|it| Some((it.name.clone(), it.target.clone()?))).collect();
    let mut unmet = None;
    for Entry { key, needs, .. } in projects.iter_mut().chain(packages) {
        for need in needs.iter_mut().filter(|need| need.target.is_none()) {
            need.target = workspace(need).or_else(|| direct.get(&need.name).filter(|_| need.kind.is_peer()).cloned());
            if need.target.is_none() && matches!(need.kind, EdgeKind::Regular | EdgeKind::Dev) {
                let who = manifests.get(key).map_or(key.as_str(), |manifest| manifest.path.as_str());
                unmet.get_or_insert_with(|| format!("{who} requires {} {}, which is not locked", need.name, need.spec));
            }
        }
    }
    unmet
}

impl Entry {
    pub(crate) fn project(location: &str, manifests: &Manifests, needs: Vec<Need>) -> Self {
        let name = manifests.get(location).and_then(|manifest| manifest.value["name"].as_str());
        let name = name.unwrap_or(if location.is_empty() { "the project" } else { location }).to_owned();
        Self { key: location.to_owned(), origin: Origin::Project { name }, needs }
    }
}

/// A release from the registry, unless it has another `source`. A registry's own tarball is that release, however it
/// was asked for.
pub(crate) fn origin(name: &str, version: &str, source: Option<&str>, has_integrity: bool) -> Origin {
    let pin = name.parse().ok().zip(version.parse().ok()).map(|(name, version)| Pin { name, version });
    let is_release = |pin: &Pin| {
        source.is_none_or(|url| {
            url.starts_with("http") && url.split('#').next().is_some_and(|it| it.ends_with(&tarball_path(pin)))
        })
    };
    match pin.filter(is_release) {
        Some(pin) => {
            Origin::Registry(Locked { pin, has_integrity, has_install_script: false, host: None, sealed: false })
        }
        None => Origin::Elsewhere { name: name.to_owned(), source: without_credentials(source.unwrap_or(version)) },
    }
}

/// Its edges have no ranges, which only a fix would need.
fn graph(entries: Vec<Entry>) -> Graph {
    let ids: HashMap<_, _> =
        entries.iter().enumerate().map(|(index, entry)| (entry.key.clone(), NodeId(index))).collect();
    let (mut nodes, mut edges) = (Vec::new(), Vec::new());
    for Entry { key, origin, needs } in entries {
        let from = NodeId(nodes.len());
        edges.extend(needs.into_iter().map(|Need { name, kind, target, .. }| {
            let to = target.and_then(|key| ids.get(&key).copied());
            Edge { from, to, name, kind, range: None, sites: Vec::new() }
        }));
        nodes.push(Node { fingerprint: Digest::of([&key]), key, origin, min_runtime: None });
    }
    Graph::new(nodes, edges)
}

/// Each document in `text`, with room for as many entries as a lockfile may have.
pub(crate) fn yaml<T: DeserializeOwned>(text: &[u8]) -> Result<Vec<T>, serde_saphyr::Error> {
    let budget = serde_saphyr::budget! { max_nodes: 100 * MAX_ENTRIES, max_events: 200 * MAX_ENTRIES, simple_key_max_lookahead: 1 << 14 };
    serde_saphyr::from_bytes_multiple_with_options(text, serde_saphyr::options! { budget: budget, with_snippet: false })
}

/// A manager's own settings file, which need not exist.
pub(crate) fn settings<T: DeserializeOwned + Default>(files: &Overlay, path: &RepoPath) -> Result<T> {
    let documents = yaml(&files.read(path)?.unwrap_or_default());
    Ok(documents.map_err(|error| Error::caused("config.malformed", path, &error))?.pop().unwrap_or_default())
}

/// The first line of each key that stands alone on its line, `indent` spaces in.
pub(crate) fn key_lines(text: &str, indent: usize) -> HashMap<String, usize> {
    let mut lines = HashMap::new();
    for (number, line) in (1..).zip(text.lines()) {
        let rest = line.trim_start_matches(' ');
        let key = rest.strip_prefix("? ").or_else(|| rest.trim_end().trim_end_matches(" {}").strip_suffix(':'));
        if let Some(key) = key.filter(|_| line.len() - rest.len() == indent) {
            lines.entry(key.trim_matches(['"', '\'']).to_owned()).or_insert(number);
        }
    }
    lines
}
