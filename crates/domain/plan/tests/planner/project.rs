//! A project, a registry and advisories, from a few words each.
//!
//! A release is `name@version`, then its dependencies as `name@range`, `dev:name@range` or `peer:name@range`, and any of
//! `fresh`, `undated`, `deprecated`, `bundled` and `node=VERSION`. Commas part the releases.

use std::sync::Arc;
use std::time::Duration;

use codegenie_advisory::{Advisory, Affected, Interval, UpperBound};
use codegenie_plan::{
    Accepted, Candidate, Catalog, Dependency, Edge, EdgeKind, Graph, Listing, Locked, Majors, Need, Needs, Node,
    NodeId, Origin, Pin, Planner, Policy, Release, ReleaseAge, Scan, Settled, Site, Tried,
};
use codegenie_types::{Digest, Ecosystem, PackageName, Range, RepoPath, Severity};
use jiff::Timestamp;

const DAY: Duration = Duration::from_hours(24);

pub(crate) struct Project {
    graph: Graph,
    releases: Vec<Release>,
    advisories: Vec<Arc<Advisory>>,
    pub policy: Policy,
    pub tried: Tried,
}

impl Project {
    /// Each of the `locked` releases is one copy. An advisory is `name introduced..fixed`, and may lack the fix.
    pub(crate) fn new(manifest: &str, locked: &str, published: &str, advisories: &str) -> Self {
        let list = |text: &'_ str| text.split(", ").filter(|it| !it.is_empty()).map(str::to_owned).collect::<Vec<_>>();
        let mut releases: Vec<_> = list(locked).iter().chain(&list(published)).map(|it| release(it)).collect();
        releases.sort_by(|a, b| a.pin.cmp(&b.pin));
        Self {
            graph: graph(&[vec![format!("app@1.0.0 {manifest}")], list(locked)].concat()),
            releases,
            advisories: (1..).zip(list(advisories)).map(|(number, text)| advisory(number, &text)).collect(),
            policy: Policy {
                accepted: Accepted::default(),
                now: now(),
                release_ages: vec![ReleaseAge { age: 3 * DAY, setting: "age".into(), exempt: Vec::new() }],
                runtime: "22.0.0".parse().unwrap(),
                allow_major: false,
                probe_bundles: false,
            },
            tried: Tried::new(3),
        }
    }

    /// The best candidate for the first vulnerable copy, or what stands in its way.
    pub(crate) fn candidate(&self, majors: Majors) -> Result<Candidate, String> {
        let plan = self.ask(|planner| planner.plan(&planner.known.goals()[0], majors, &self.tried));
        plan.map_err(|obstacle| format!("{}: {obstacle}", obstacle.reason()))
    }

    pub(crate) fn plan(&self, majors: Majors) -> String {
        self.candidate(majors).map_or_else(|obstacle| obstacle, |candidate| in_short(&candidate))
    }

    /// Tells the planner of each package only when it asks, as a run does.
    pub(crate) fn ask<T>(&self, question: impl Fn(&Planner) -> Result<T, Needs>) -> T {
        let known = Scan::of(&self.graph, |name| Ok::<_, ()>(self.listing(name).advisories)).unwrap();
        let (mut catalog, settled) = (Catalog::new(), Settled::default());
        loop {
            let (graph, policy) = (&self.graph, &self.policy);
            match question(&Planner { graph, known: &known, catalog: &catalog, policy, settled: &settled }) {
                Ok(answer) => return answer,
                Err(needs) => {
                    for need in needs {
                        let Need::Listing(name) = need else { panic!("it asked for what is listed: {need:?}") };
                        assert!(
                            catalog.insert(name.clone(), Arc::new(self.listing(&name))).is_none(),
                            "it asked twice"
                        );
                    }
                }
            }
        }
    }

    fn listing(&self, name: &PackageName) -> Listing {
        let releases = self.releases.iter().filter(|it| it.pin.name == *name);
        Listing {
            undated: releases.clone().filter(|it| it.published.is_none()).map(|it| it.pin.version.clone()).collect(),
            releases: releases.cloned().collect(),
            advisories: self.advisories.iter().filter(|it| it.affected[0].package == *name).cloned().collect(),
            ..Listing::default()
        }
    }
}

/// Its recipe, every release that it lets in, and the ranges that it writes.
pub(crate) fn in_short(Candidate { recipe, edits, .. }: &Candidate) -> String {
    let raises = edits.raises.values().map(|it| format!("raise={}", it.range()));
    let overrides = edits.overrides.iter().map(|((parent, _), it)| format!("{}>{}", parent.name, it.range()));
    let words: Vec<_> = edits.vetted.iter().map(Pin::to_string).chain(raises).chain(overrides).collect();
    format!("{recipe} {}", words.join(" "))
}

fn now() -> Timestamp {
    "2030-01-10T00:00:00Z".parse().unwrap()
}

fn release(text: &str) -> Release {
    let words: Vec<_> = text.split_whitespace().collect();
    let (name, version) = words[0].split_once('@').unwrap();
    let age = if words.contains(&"fresh") { DAY } else { 100 * DAY };
    Release {
        pin: Pin { name: name.parse().unwrap(), version: version.parse().unwrap() },
        published: (!words.contains(&"undated")).then(|| now() - age),
        deprecated: words.contains(&"deprecated").then(String::new),
        min_runtime: words.iter().find_map(|word| word.strip_prefix("node=")).map(|it| it.parse().unwrap()),
        has_install_script: false,
        dependencies: Some(words[1..].iter().filter_map(|word| dependency(word)).collect()),
    }
}

fn dependency(word: &str) -> Option<Dependency> {
    let (kind, spec) = match word.split_once(':') {
        Some(("dev", spec)) => (EdgeKind::Dev, spec),
        Some(("peer", spec)) => (EdgeKind::Peer, spec),
        _ => (EdgeKind::Regular, word),
    };
    let (name, range) = spec.split_once('@')?;
    Some(Dependency {
        name: name.into(),
        kind,
        wanted: Some((name.parse().unwrap(), Range::npm(range))),
        is_bundled: false,
    })
}

/// The first is the project. Each dependency gets the first copy that its range admits.
fn graph(texts: &[String]) -> Graph {
    let releases: Vec<_> = texts.iter().map(|it| release(it)).collect();
    let (mut nodes, mut edges) = (Vec::new(), Vec::new());
    for (from, Release { pin, min_runtime, dependencies, .. }) in releases.iter().enumerate() {
        let sealed = texts[from].contains("bundled");
        let locked = Locked { pin: pin.clone(), integrity: None, has_install_script: false, address: None, sealed };
        let origin = if from == 0 { Origin::Project { name: "app".into() } } else { Origin::Registry(locked) };
        nodes.push(Node { key: pin.to_string(), origin, min_runtime: min_runtime.clone(), fingerprint: Digest::ZERO });
        for Dependency { name, kind, wanted, .. } in dependencies.as_deref().unwrap().iter().cloned() {
            let (package, range) = wanted.unwrap();
            let to = releases.iter().position(|it| it.pin.name == package && range.admits(&it.pin.version));
            let site = Site { file: RepoPath::default().child("package.json"), field: vec![name.clone()] };
            let sites = Vec::from_iter((from == 0).then_some(site));
            edges.push(Edge { from: NodeId(from), to: to.map(NodeId), name, kind, range: Some(range), sites });
        }
    }
    Graph::new(Ecosystem::Npm, nodes, edges)
}

fn advisory(number: u32, text: &str) -> Arc<Advisory> {
    let (package, range) = text.split_once(' ').unwrap();
    let (introduced, fixed) = range.split_once("..").unwrap();
    let interval = Interval { introduced: introduced.parse().ok(), end: fixed.parse().ok().map(UpperBound::Fixed) };
    Arc::new(Advisory {
        informational: None,
        id: format!("CVE-2099-{number:04}").parse().unwrap(),
        aliases: Vec::new(),
        summary: String::new(),
        severity: Severity::High,
        malware: false,
        modified: now(),
        withdrawn: false,
        affected: vec![Affected { package: package.parse().unwrap(), intervals: vec![interval], versions: Vec::new() }],
    })
}
