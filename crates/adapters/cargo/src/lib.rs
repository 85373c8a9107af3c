//! Rust projects.
//!
//! | Module | Job |
//! |---|---|
//! | `project` | The manifests, the lockfile, and the graph that they make |
//! | `settings` | Cargo's configuration: the user's, and what is safe of the repository's |
//! | `registry` | Sparse registries, and the gateway to them |
//! | `toolchain` | Which Rust runs |
//! | `jailed` | Cargo at work in the jails |
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod jailed;
mod project;
mod registry;
mod settings;
mod toolchain;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked};
use codegenie_ports::{
    CiJob, Claim, CommitStep, Conventions, PackageManager, Plugin, Project, Provenance, Published, RegistryStatus,
    Session, SourceTree, SubprocessJail,
};
use codegenie_support::Host;
use codegenie_types::{Ecosystem, Files, PackageName, RepoPath, Result};

use crate::jailed::Manager;
use crate::project::{LOCKFILE, Lockfile, MANIFEST, Sources, commits, conventions};
use crate::toolchain::Rust;
use codegenie_support::TomlFile;

pub struct Cargo {
    host: Host,
}

impl Cargo {
    pub fn new(host: Host) -> Self {
        Self { host }
    }

    /// The machine's Rust, in words, if it runs in the jail.
    pub async fn describe(&self, jail: &dyn SubprocessJail) -> Result<String> {
        Ok(format!("Rust {} runs in the jail", Rust::usual(&self.host, jail).await?.version))
    }
}

#[async_trait]
impl Plugin for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Cargo
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        let [lockfile, manifest] =
            [LOCKFILE, MANIFEST].map(|name| Some(tree.project().child(name)).filter(|path| tree.contains(path)));
        Claim { is_declared: manifest.is_some(), is_default: false, lockfile, manifest }
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files, published: &Published) -> Result<Project> {
        Sources::read(tree, changes)?.project(tree, published)
    }

    fn conventions(&self, tree: &dyn SourceTree, graph: &Graph, jobs: &[CiJob]) -> Result<Conventions> {
        Ok(conventions::detect(tree.project(), graph, jobs))
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        let file = TomlFile::parse("lockfile", RepoPath::default(), lockfile.to_vec().into());
        file.and_then(|file| Lockfile::parse(&file)).map(|lock| lock.lines()).unwrap_or_default()
    }

    fn commits(
        &self,
        tree: &dyn SourceTree,
        changes: &Files,
        families: &[Vec<PackageName>],
    ) -> Result<Vec<CommitStep>> {
        commits::split(tree, changes, families)
    }

    /// The lockfile names the registry itself, and never a mirror that stands in for it.
    fn provenance(&self, _: &dyn SourceTree, locked: &Locked) -> Option<Provenance> {
        let is_private = locked.address.as_deref().is_some_and(|source| !settings::is_public(source));
        Some(Provenance { host: locked.host().filter(|_| is_private)?.to_owned(), is_the_users: false })
    }

    async fn registries(&self, session: Session) -> Result<Vec<RegistryStatus>> {
        Ok(Manager::start(&self.host, session).await?.registries().status().await)
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        Ok(Arc::new(Manager::start(&self.host, session).await?))
    }
}
