//! What a manager's own module supplies.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use codegenie_plan::{Graph, Locked, Override, Pin, Site};
use codegenie_ports::{Project, Published, SourceTree};
use codegenie_support::Host;
use codegenie_types::{Files, Result, Version};

use super::contents::Contents;
use super::program::Requirement;
use super::sources::{Lockfile, Sources};
use crate::checks::Scripts;
use crate::project::Overlay;
use crate::registry::Gateway;
use crate::settings::{BareLogin, Choices, Layer};

/// A project as one manager has it.
pub(crate) trait Format: Sized + Send + Sync + 'static {
    /// Also its command.
    const NAME: &'static str;
    const LOCKFILE: &'static str;
    /// What brings the lockfile up to date.
    const LOCK_COMMAND: &'static str;
    const BARE_LOGIN: BareLogin;

    fn parse(files: &Overlay, lockfile: Lockfile) -> Result<Self>;

    fn sources(&self) -> &Sources;

    fn contents(&self, published: &Published) -> Contents;

    /// The line of each release, by `name@version`.
    fn lines(lockfile: &Lockfile) -> HashMap<String, usize>;

    /// Which releases of the manager can serve it. An error if none could without running the repository's code beside
    /// the registry.
    fn requirement(&self) -> Result<Requirement>;

    /// The user's own settings for this manager, in npm's terms.
    fn user_settings(&self, host: &Host) -> Result<Vec<Layer>>;

    /// What the repository's settings in `files` say of registries.
    fn choices(&self, files: &Overlay) -> Result<Choices>;

    fn commands(&self, version: &Version) -> Commands;

    /// Whether it runs `pretest` and `posttest` with `test`.
    fn runs_hooks(&self) -> bool {
        true
    }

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

    /// A lockfile between `old` and `new` in which the `taken` packages have moved, for a project with only their edits.
    fn between(&self, old: &Self, new: &Self, taken: &HashSet<String>) -> Option<String>;

    fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let files = Overlay { tree, changes };
        files.root()?;
        Self::parse(&files, Lockfile::read(&files, Self::LOCKFILE, Self::LOCK_COMMAND)?)
    }

    fn scripts(&self) -> Scripts {
        Scripts::new(Self::NAME, &self.sources().manifests, self.runs_hooks())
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

/// Lines for `sh`.
pub(crate) struct Commands {
    /// Fills the store, and runs nothing.
    pub fetch: &'static str,
    /// Installs exactly the lockfile from the store, with scripts.
    pub install: &'static str,
    /// What a user's own test command must run under in order to see the packages.
    pub launcher: Option<&'static str>,
}

/// One of the jails, as a manager has to be told about it.
pub(crate) struct Place<'a> {
    pub version: &'a Version,
    pub gateway: &'a Gateway,
    pub store: &'a str,
    /// A folder that outlives the run. Only the jail that fetches has one, or reaches the gateway.
    pub cache: Option<&'a Path>,
}
