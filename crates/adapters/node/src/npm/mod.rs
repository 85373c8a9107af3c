//! The npm plugin.

mod arrivals;
mod commits;
mod draft;
mod entry;
mod fetch;
mod graph;
mod handover;
mod head_start;
mod install;
mod installer;
mod layout;
mod lockfile;
mod manager;
mod merge;
mod overrides;
mod relock;
mod reuse;
mod scripts;
mod sources;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Pin, Scan};
use codegenie_ports::{
    CiJob, Claim, CommitStep, Conventions, PackageManager, Plugin, Project, Provenance, Published, RegistryStatus,
    Session, SourceTree, SubprocessJail, Twin,
};
use codegenie_support::Host;
use codegenie_support::answer::authority;
use codegenie_types::{Ecosystem, Files, NotAssessed, PackageName, Result, StaleCopy};

use self::head_start::HeadStart;
use self::installer::Installer;
use self::manager::Manager;
use self::sources::{LOCKFILES, Sources};
use crate::jailed::Runner;
use crate::project::{self, ALL_LOCKFILES, MANIFEST, Overlay};
use crate::registry::Registries;
use crate::settings::{self, BareLogin, base_url};
use crate::toolchain::NodeInstall;
use crate::{Settings, checks, script_pins, stale};

pub struct Npm(Host);

impl Npm {
    pub fn new(host: Host) -> Self {
        Self(host)
    }

    /// Runs Node in the jail, and says which Node, npm and registry a run would use.
    pub async fn describe(&self, jail: &dyn SubprocessJail) -> Result<String> {
        let node = NodeInstall::find(&self.0)?;
        let (runtime, registry) = node.probe(jail, Settings::load(&self.0).get("registry")).await?;
        let npm = &node.npm_version;
        let registry = base_url("registry", &registry)?;
        Ok(format!("Node {runtime}, npm {npm}, the registry at {}", authority(&registry)))
    }

    async fn connect(&self, session: Session, sources: &Sources) -> Result<(Runner, Registries)> {
        let tree = &*session.checkout;
        let choices = sources::choices(&Overlay { tree, changes: &settings::on_disk(tree) })?;
        let runner = Runner::start(&self.0, self.name(), session, Vec::new(), BareLogin::Nowhere).await?;
        let registries = runner.projects_registries(&choices, &graph::build(sources, &sources.lock.value)).await?;
        Ok((runner, registries))
    }

    /// Whether `node-gyp` can build without downloading Node's headers.
    pub fn has_headers(&self) -> bool {
        NodeInstall::find(&self.0).is_ok_and(|node| node.headers().is_some())
    }
}

#[async_trait]
impl Plugin for Npm {
    fn name(&self) -> &'static str {
        "npm"
    }

    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Npm
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        let has = |name: &&'static str| tree.contains(&tree.project().child(name));
        let has_manifest = has(&MANIFEST) || tree.location().join(MANIFEST).exists();
        Claim {
            is_default: has_manifest && !ALL_LOCKFILES.iter().any(has),
            ..project::claim(tree, self.name(), &LOCKFILES)
        }
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files, _: &Published) -> Result<Project> {
        let sources = Sources::read(tree, changes)?;
        let (graph, needless_overrides) = graph::build_with_notes(&sources, &sources.lock.value);
        let twin = sources.twin(tree)?;
        let documents = sources.manifests.values().chain([&sources.lock]).chain(&twin);
        let mut not_assessed = graph::not_assessed(&graph, &sources.lock.value);
        let twin = twin.as_ref().map(|lock| {
            let graph = graph::build(&sources, &lock.value);
            not_assessed.extend(graph::check_in_step(&sources, lock, &graph).err().map(|error| {
                let mut unread = NotAssessed::new(lock.path.to_string(), error.to_string());
                unread.is_lockfile = true;
                unread
            }));
            let mut others = graph::not_assessed(&graph, &lock.value);
            others.retain(|it| !not_assessed.contains(it));
            not_assessed.extend(others);
            Twin { lockfile: lock.path.clone(), graph }
        });
        let surplus = Vec::from_iter(graph::surplus(&sources));
        Ok(Project {
            elsewhere: [].into(),
            twin,
            out_of_step: graph::check_in_step(&sources, &sources.lock, &graph).err(),
            not_assessed,
            graph: Arc::new(graph),
            lacks: BTreeSet::new(),
            ignores: Vec::new(),
            sources: documents.map(|document| document.path.clone()).collect(),
            lockfile: sources.lock.path,
            release_age: sources.release_age,
            notes: [sources.notes, needless_overrides, surplus].concat(),
        })
    }

    fn conventions(&self, tree: &dyn SourceTree, graph: &Graph, jobs: &[CiJob]) -> Result<Conventions> {
        Ok(checks::conventions(tree, &scripts::of(&Sources::read(tree, &Files::new())?), graph, jobs))
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        lockfile::lines(&String::from_utf8_lossy(lockfile))
    }

    fn commits(
        &self,
        tree: &dyn SourceTree,
        changes: &Files,
        families: &[Vec<PackageName>],
    ) -> Result<Vec<CommitStep>> {
        commits::split(tree, changes, families)
    }

    fn stale_copies(&self, tree: &dyn SourceTree, graph: &Graph, gone: &Scan) -> Result<Vec<StaleCopy>> {
        stale::find(tree, self.name(), graph, gone)
    }

    fn pinned_scripts(&self, tree: &dyn SourceTree, changes: &Files) -> Result<BTreeSet<Pin>> {
        script_pins::allowed(&Overlay { tree, changes })
    }

    fn provenance(&self, tree: &dyn SourceTree, locked: &Locked) -> Option<Provenance> {
        sources::choices(&Overlay { tree, changes: &Files::new() }).ok()?.provenance(&Settings::load(&self.0), locked)
    }

    async fn registries(&self, session: Session) -> Result<Vec<RegistryStatus>> {
        let sources = Sources::read(&*session.checkout, &Files::new())?;
        Ok(self.connect(session, &sources).await?.1.status().await)
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        let sources = Sources::read(&*session.checkout, &Files::new())?;
        let (runner, registries) = self.connect(session, &sources).await?;
        let head_start = HeadStart::new(&runner, &sources);
        let installer = Installer::start(runner, registries.without_keeping_tarballs(), &sources).await?;
        Ok(Arc::new(Manager::new(installer, head_start)))
    }
}
