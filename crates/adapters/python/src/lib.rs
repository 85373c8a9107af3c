//! Python projects.
//!
//! | Module | Job |
//! |---|---|
//! | `syntax` | One requirement, a requirements file, and a lockfile's text as blocks |
//! | `project` | The manifests, the lockfile in each format, and the graph that they make |
//! | `conventions` | Which Python a project wants, and how it is installed and tested |
//! | `settings` | The user's indexes and logins |
//! | `index` | Package indexes, and the gateway to them |
//! | `interpreter` | Which Python runs |
//! | `jailed` | uv, Poetry and pip at work in the jails |
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod conventions;
mod index;
mod interpreter;
mod jailed;
mod project;
mod settings;
mod sha256;
mod syntax;

use std::collections::HashMap;
use std::sync::Arc;

use async_trait::async_trait;
use codegenie_plan::{Graph, Locked, Scan};
use codegenie_ports::{
    CiJob, Claim, CommitStep, Conventions, PackageManager, Plugin, Project, Provenance, Published, RegistryStatus,
    Session, SourceTree, SubprocessJail,
};
use codegenie_support::Host;
use codegenie_types::{Ecosystem, Files, PackageName, Result, StaleCopy};

use crate::interpreter::Installed;
use crate::jailed::Manager;
use crate::project::{Format, commits, exports};
use crate::settings::Settings;

/// One for each kind of lockfile.
pub fn plugins(host: &Host) -> Vec<Arc<dyn Plugin>> {
    Format::ALL.map(|format| Arc::new(Python { host: host.clone(), format }) as _).into()
}

/// The machine's Pythons, in words, if the newest runs in the jail.
pub async fn describe(host: &Host, jail: &dyn SubprocessJail) -> Result<String> {
    let installed = Installed::all(host)?;
    let newest = installed.newest().probe(host, jail).await?;
    Ok(format!("Python {} runs in the jail, of {installed}", newest.version))
}

/// Reads `bytes` with each parser that is this crate's own, and makes an edit of what it has read.
#[cfg(fuzzing)]
pub fn fuzz(bytes: &[u8]) {
    syntax::fuzz(bytes);
    index::fuzz(&String::from_utf8_lossy(bytes));
}

struct Python {
    host: Host,
    format: Format,
}

#[async_trait]
impl Plugin for Python {
    fn name(&self) -> &'static str {
        self.format.name()
    }

    fn ecosystem(&self) -> Ecosystem {
        Ecosystem::PyPi
    }

    fn claim(&self, tree: &dyn SourceTree) -> Claim {
        self.format.claim(tree)
    }

    fn read(&self, tree: &dyn SourceTree, changes: &Files, published: &Published) -> Result<Project> {
        Ok(self.format.read(tree, changes)?.project(published))
    }

    fn conventions(&self, tree: &dyn SourceTree, _: &Graph, jobs: &[CiJob]) -> Result<Conventions> {
        conventions::detect(tree, &self.format.read(tree, &Files::new())?, jobs)
    }

    fn lines(&self, lockfile: &[u8]) -> HashMap<String, usize> {
        self.format.lines(lockfile)
    }

    fn commits(
        &self,
        tree: &dyn SourceTree,
        changes: &Files,
        families: &[Vec<PackageName>],
    ) -> Result<Vec<CommitStep>> {
        commits::split(self.format, tree, changes, families)
    }

    fn stale_copies(&self, tree: &dyn SourceTree, _: &Graph, gone: &Scan) -> Result<Vec<StaleCopy>> {
        Ok(exports::stale(self.format, tree, gone))
    }

    /// A requirements file does not say which index a package comes from.
    fn provenance(&self, _: &dyn SourceTree, locked: &Locked) -> Option<Provenance> {
        let host = locked.host()?;
        let is_the_users = Settings::load(&self.host).is_ok_and(|settings| settings.knows(host));
        Some(Provenance { host: host.to_owned(), is_the_users })
    }

    async fn registries(&self, session: Session) -> Result<Vec<RegistryStatus>> {
        Manager::registries(&self.host, self.format, &session).await
    }

    async fn start(&self, session: Session) -> Result<Arc<dyn PackageManager>> {
        Ok(Arc::new(Manager::start(&self.host, self.format, session).await?))
    }
}
