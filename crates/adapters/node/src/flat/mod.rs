//! What pnpm and Yarn have in common. Their lockfiles list each package by what it is and not by where it goes, and
//! they can fill a store in one jail and install from it in another.

mod choice;
mod config;
mod contents;
mod install;
mod jails;
mod manager;
mod peers;
mod program;
mod rules;
mod sources;
mod stages;

use std::collections::{HashMap, HashSet};
use std::marker::PhantomData;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Override, Pin, Scan, Site};
use codegenie_ports::{Claim, PackageManager, Plugin, Project, Published, Session, SourceTree, Stage};
use codegenie_types::{Files, PackageName, Result, StaleCopy, Version};

pub(crate) use self::choice::Choice;
pub(crate) use self::config::{Config, YamlFile};
pub(crate) use self::contents::{Contents, Entry, Need, origin};
pub(crate) use self::jails::{Commands, Jails, NO_CHILDREN, Place};
pub(crate) use self::manager::{Job, Relocked};
pub(crate) use self::peers::provide_peers;
pub(crate) use self::program::Requirement;
pub(crate) use self::rules::{Ask, Asker, Only, Parents, Rule, Rules};
pub(crate) use self::sources::{Lockfile, Sources};

use crate::project::{self, Overlay};
use crate::{Host, stale};

/// A project as one manager has it.
#[async_trait]
pub(crate) trait Format: Sized + Send + Sync + 'static {
    /// Also its command.
    const NAME: &'static str;
    const LOCKFILE: &'static str;
    /// What brings the lockfile up to date.
    const LOCK_COMMAND: &'static str;

    fn parse(files: &Overlay, lockfile: Lockfile) -> Result<Self>;

    fn sources(&self) -> &Sources;

    fn contents(&self, published: &Published) -> Contents;

    /// The line of each release, by `name@version`.
    fn lines(lockfile: &Lockfile) -> HashMap<String, usize>;

    /// Which releases of the manager can serve it. An error if none could without running the repository's code beside
    /// the registry.
    fn requirement(&self) -> Result<Requirement>;

    /// The user's own settings for this manager, in npm's terms. `built_in` is npm's registry, unless the user set one.
    fn user_settings(&self, host: &Host, built_in: Option<&str>) -> Result<Vec<(String, String)>>;

    fn commands(&self, version: &Version) -> Commands;

    fn env(&self, place: &Place) -> Vec<(String, String)>;

    /// The lockfile, with each release that has an `address` taken from there.
    fn redirected(&self, address: &dyn Fn(&Locked) -> Option<String>) -> String;

    /// Where to write an override of what `parent` imports as `name`, or why there is no such place.
    fn override_site(
        &self,
        version: &Version,
        graph: &Graph,
        edge: &(Pin, String),
        edit: &Override,
    ) -> Result<Site, String>;

    /// The lockfile for a project whose ranges and overrides have been edited already.
    async fn relock(&self, job: &Job<'_, Self>) -> Result<Relocked>;

    /// A lockfile between `old` and `new` in which the `taken` packages have moved, for a project with only their edits.
    fn mix(&self, old: &Self, new: &Self, taken: &HashSet<String>) -> Option<String>;

    fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let files = Overlay { tree, changes };
        files.root()?;
        Self::parse(&files, Lockfile::read(&files, Self::LOCKFILE, Self::LOCK_COMMAND)?)
    }

    /// As far as the lockfile alone tells.
    fn graph(&self) -> Graph {
        let none = Published::new();
        self.contents(&none).graph(self.sources(), &none)
    }

    fn project(&self, published: &Published) -> Project {
        self.contents(published).into_project(self.sources(), published, Self::LOCK_COMMAND)
    }
}

pub(crate) struct Flat<F>(Host, PhantomData<F>);

impl<F> Flat<F> {
    pub(crate) fn new(host: Host) -> Self {
        Self(host, PhantomData)
    }
}

#[async_trait]
impl<F: Format> Plugin for Flat<F> {
    fn name(&self) -> &'static str {
        F::NAME
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        project::claim(tree, F::NAME, &[F::LOCKFILE])
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files, published: &Published) -> Result<Project> {
        Ok(F::read(tree, changes)?.project(published))
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        F::lines(&Lockfile::of(codegenie_types::RepoPath::default(), lockfile.to_vec().into()))
    }

    fn stages(&self, tree: &dyn SourceTree, changes: &Files, families: &[Vec<PackageName>]) -> Result<Vec<Stage>> {
        stages::split::<F>(tree, changes, families)
    }

    fn stale_copies(&self, tree: &dyn SourceTree, graph: &Graph, gone: &Scan) -> Result<Vec<StaleCopy>> {
        stale::find(tree, F::NAME, graph, gone)
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        Ok(Arc::new(manager::Manager::<F>::start(&self.0, session).await?))
    }
}
