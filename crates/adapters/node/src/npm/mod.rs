//! The npm plugin.

mod draft;
mod fetch;
mod graph;
mod install;
mod lockfile;
mod merge;
mod overrides;
mod relock;
mod reuse;
mod scripts;
mod sources;
mod stages;

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Edits, Release};
use codegenie_ports::{
    Claim, Freshness, Install, PackageManager, Plugin, Project, Published, ReleaseFilter, Relock, Session, SourceTree,
    Stage, SubprocessJail,
};
use codegenie_types::{Files, PackageName, Result, Version};

use tokio::sync::Mutex;

use self::reuse::Store;
use self::sources::{LOCKFILES, Sources};
use crate::jailed::Runner;
use crate::npmrc::ProjectNpmrc;
use crate::project::{self, ALL_LOCKFILES, MANIFEST};
use crate::registry::{Cache, Registries, base_url};
use crate::settings::authority;
use crate::toolchain::NodeInstall;
use crate::{Host, Settings};

pub struct Npm(Host);

impl Npm {
    pub fn new(host: Host) -> Self {
        Self(host)
    }

    /// Runs Node in the jail, and says which Node, npm and registry a run would use.
    pub async fn describe(&self, jail: &dyn SubprocessJail) -> Result<String> {
        let node = NodeInstall::find(&self.0)?;
        let (runtime, registry) = node.probe(jail, &Settings::load(&self.0)).await?;
        let (npm, registry) = (&node.npm_version, base_url("registry", &registry)?);
        Ok(format!("Node {runtime}, npm {npm}, the registry at {}", authority(&registry)))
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
        let documents = sources.manifests.values().chain([&sources.lock]);
        Ok(Project {
            out_of_step: graph::check_in_step(&sources, &graph).err(),
            not_assessed: graph::not_assessed(&graph, &sources.lock.value),
            graph: Arc::new(graph),
            lacks: BTreeSet::new(),
            sources: documents.map(|document| document.path.clone()).collect(),
            lockfile: sources.lock.path,
            notes: [sources.notes, needless_overrides].concat(),
        })
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        lockfile::lines(&String::from_utf8_lossy(lockfile))
    }

    fn stages(&self, tree: &dyn SourceTree, changes: &Files, packages: &[PackageName]) -> Result<Vec<Stage>> {
        stages::split(tree, changes, packages)
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        let npmrc = session.checkout.read(&session.checkout.project().child(".npmrc"))?.unwrap_or_default();
        let scopes = ProjectNpmrc::parse(&String::from_utf8_lossy(&npmrc)).scopes;
        let runner = Runner::new(&self.0, self.name(), session)?;
        let (runtime, registry) = runner.node.probe(&*runner.session.jail, &runner.settings).await?;
        let registries =
            runner.registries(&registry, &scopes, Cache::at(&self.0.cache, runner.session.min_release_age))?;
        Ok(Arc::new(Manager { runner: Arc::new(runner), registries, runtime, store: Mutex::default() }))
    }
}

struct Manager {
    runner: Arc<Runner>,
    registries: Arc<Registries>,
    runtime: Version,
    store: Mutex<Option<Store>>,
}

#[async_trait]
impl PackageManager for Manager {
    fn runtime(&self) -> &Version {
        &self.runtime
    }

    async fn releases(&self, package: &PackageName) -> Result<Arc<[Release]>> {
        Ok(self.registries.packument(package).await?.releases.clone())
    }

    async fn relock(&self, base: &Files, edits: &Edits, filter: ReleaseFilter) -> Result<Relock> {
        relock::relock(self, base, edits, filter).await
    }

    async fn install(&self, changes: &Files, freshness: Freshness) -> Result<Install> {
        install::install(self, changes, freshness).await
    }
}
