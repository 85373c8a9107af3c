//! What pnpm and Yarn have in common. Their lockfiles list each package by what it is and not by where it goes, and
//! they can fill a store in one jail and install from it in another.

mod archives;
mod choice;
mod commits;
mod config;
mod contents;
mod format;
mod install;
mod jails;
mod job;
mod manager;
mod peers;
mod program;
mod rules;
mod sources;

use std::collections::{BTreeSet, HashMap};
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Pin, Scan};
use codegenie_ports::{
    CiJob, Claim, CommitStep, Conventions, PackageManager, Plugin, Project, Provenance, Published, RegistryStatus,
    Session, SourceTree,
};
use codegenie_support::Host;
use codegenie_types::{Ecosystem, Files, PackageName, Result, StaleCopy};

pub(crate) use self::choice::Choice;
pub(crate) use self::config::{Config, YamlFile};
pub(crate) use self::contents::{Contents, Entry, Need, origin};
pub(crate) use self::format::{Commands, Format, Place};
pub(crate) use self::jails::{Jails, NO_CHILDREN};
pub(crate) use self::job::{Job, Relocked, Relocker};
pub(crate) use self::peers::provide_peers;
pub(crate) use self::program::Requirement;
pub(crate) use self::rules::{Ask, Asker, Only, Parents, Rule, Rules};
pub(crate) use self::sources::{Lockfile, Sources};

use crate::jailed::Runner;
use crate::project::Overlay;
use crate::{Settings, checks, project, script_pins, stale};

pub(crate) struct StorePlugin<F>(Host, PhantomData<F>);

impl<F> StorePlugin<F> {
    pub(crate) fn new(host: Host) -> Self {
        Self(host, PhantomData)
    }
}

#[async_trait]
impl<F: Relocker> Plugin for StorePlugin<F> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::Npm
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        project::claim(tree, F::NAME, &[F::LOCKFILE])
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files, published: &Published) -> Result<Project> {
        Ok(F::read(tree, changes)?.project(published))
    }

    fn pinned_scripts(&self, tree: &dyn SourceTree, changes: &Files) -> Result<BTreeSet<Pin>> {
        script_pins::allowed(&Overlay { tree, changes })
    }

    fn conventions(&self, tree: &dyn SourceTree, graph: &Graph, jobs: &[CiJob]) -> Result<Conventions> {
        Ok(checks::conventions(tree, &F::read(tree, &Files::new())?.scripts(), graph, jobs))
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        F::lines(&Lockfile::of(codegenie_types::RepoPath::default(), lockfile.to_vec().into()))
    }

    fn commits(
        &self,
        tree: &dyn SourceTree,
        changes: &Files,
        families: &[Vec<PackageName>],
    ) -> Result<Vec<CommitStep>> {
        commits::split::<F>(tree, changes, families)
    }

    fn stale_copies(&self, tree: &dyn SourceTree, graph: &Graph, gone: &Scan) -> Result<Vec<StaleCopy>> {
        stale::find(tree, F::NAME, graph, gone)
    }

    fn provenance(&self, tree: &dyn SourceTree, locked: &Locked) -> Option<Provenance> {
        let project = F::read(tree, &Files::new()).ok()?;
        let user = Settings::load(&self.0).with(project.user_settings(&self.0).ok()?);
        project.sources().config.registries.provenance(&user, locked)
    }

    async fn registries(&self, session: Session) -> Result<Vec<RegistryStatus>> {
        let project = F::read(&*session.checkout, &Files::new())?;
        let mut runner =
            Runner::start(&self.0, F::NAME, session, project.user_settings(&self.0)?, F::BARE_LOGIN).await?;
        // Yarn is asked which public registry it has built in.
        runner.node.manager = manager::program(&self.0, &project, &runner).await.ok().map(|(program, ..)| program);
        Ok(manager::registries(&runner, &project).await?.status().await)
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        Ok(Arc::new(manager::Manager::<F>::start(&self.0, session).await?))
    }
}
