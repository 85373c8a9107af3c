//! The two jails, set up for pnpm or Yarn.
//!
//! The one that fetches has the manifests, the lockfile and the harmless settings, and leaves a store. The store then
//! moves to the one that runs, where hooks, plugins and scripts have no registry to reach.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use cap_std::fs::Dir;
use codegenie_plan::{Locked, Origin};
use codegenie_ports::{JailRun, Published, Volume};
use codegenie_support::jails::{FETCH, TREE, export, remove, volume_error, write};
use codegenie_types::{Files, RepoPath, Result, Version};

use super::format::Place;
use super::{Format, Lockfile};
use crate::jailed::Runner;
use crate::registry::{Gateway, Offer, Registries};

/// Where no linter, test runner or `git status` looks.
pub(super) const STORE: &str = ".git/codegenie";

/// A script in the store for `node --require`, after which Node can start no other process.
pub(crate) const NO_CHILDREN: &str = "no-children.cjs";

/// What a manager reads from the folder that it runs in, or from one above it.
const SETTINGS: [&str; 4] = [".npmrc", ".yarnrc", ".yarnrc.yml", "pnpm-workspace.yaml"];

/// What it may run from there.
const CODE: [&str; 7] =
    [".env.yarn", ".pnp.cjs", ".pnp.js", ".pnpmfile.cjs", ".pnpmfile.mjs", "yarn.config.cjs", "node_modules"];

/// A manager that is ready to run.
pub(super) struct Started {
    pub runner: Arc<Runner>,
    pub registries: Arc<Registries>,
    /// The manager's own.
    pub version: Version,
}

pub(crate) struct Jails<'a, F> {
    manager: &'a Started,
    project: &'a F,
    changes: &'a Files,
    pub(super) volume: Box<dyn Volume>,
    pub gateway: Gateway,
    /// Whether Yarn 1 is to install a package whatever Node it asks for.
    pub(super) ignores_engines: bool,
}

impl<'a, F: Format> Jails<'a, F> {
    pub(super) async fn open(manager: &'a Started, project: &'a F, changes: &'a Files, offer: Offer) -> Result<Self> {
        let volume = manager.runner.volume().await?;
        let gateway = Gateway::start(manager.registries.clone(), offer).await?;
        Ok(Self { manager, project, changes, volume, gateway, ignores_engines: false })
    }

    /// Where a release comes from in the jail: the gateway, unless the user has allowed its own host.
    pub(crate) fn address(&self, locked: &Locked) -> Option<String> {
        let is_allowed = self.manager.runner.session.openings.hosts.iter().any(|it| locked.host() == Some(it.name()));
        (!is_allowed).then(|| self.gateway.tarball_url(&locked.pin))
    }

    pub(crate) fn draft(&self) -> String {
        self.project.redirected(&|locked| self.address(locked))
    }

    pub(crate) fn write(&self, root: &str, path: &RepoPath, contents: impl AsRef<[u8]>) -> Result<()> {
        write(&self.dir(root)?, path, contents)
    }

    pub(crate) fn remove(&self, root: &str, path: &RepoPath) -> Result<()> {
        self.dir(root).map(|dir| remove(&dir, path))
    }

    pub(crate) fn lockfile(&self, root: &str) -> Result<Lockfile> {
        let path = &self.project.sources().lockfile.path;
        Ok(Lockfile::of(path.clone(), self.dir(root)?.read(path).map_err(volume_error)?.into()))
    }

    pub(super) fn dir(&self, root: &str) -> Result<Dir> {
        self.volume.dir().open_dir(root).map_err(volume_error)
    }

    pub(crate) async fn prepare_to_fetch(&self, lockfile: &str) -> Result<()> {
        let sources = self.project.sources();
        let dir = self.dir(FETCH)?;
        let folder = self.manager.runner.session.checkout.project();
        // Patches and local dependencies can be anywhere, and Berry hashes even their modes.
        let entries = self.project.contents(&Published::new()).entries;
        if !sources.patches.is_empty() || entries.iter().any(|it| matches!(it.origin, Origin::Elsewhere { .. })) {
            export(&self.manager.runner.session, Files::new(), &dir)?.await?;
            self.clear(&dir, &[&SETTINGS[..], &CODE].concat());
        }
        let manifests = sources.manifests.values().map(|it| (&it.path, &it.text));
        for (path, text) in manifests.chain(&sources.config.harmless) {
            write(&dir, path, text.as_bytes())?;
        }
        let npmrc = folder.child(".npmrc");
        write(
            &dir,
            &npmrc,
            sources.config.harmless.get(&npmrc).map_or("", |it| it).to_owned() + &self.gateway.npmrc(),
        )?;
        write(&dir, &sources.lockfile.path, lockfile)?;
        let guard = || dir.write(format!("{STORE}/{NO_CHILDREN}"), include_str!("no-children.cjs"));
        dir.create_dir_all(STORE).and_then(|()| guard()).map_err(volume_error)
    }

    /// Removes whatever has one of these `names` from the project's folders and from those above them.
    fn clear(&self, dir: &Dir, names: &[&'static str]) {
        let above = |folder| std::iter::successors(Some(folder), RepoPath::parent);
        for folder in self.project.sources().folders().into_iter().flat_map(above).collect::<HashSet<_>>() {
            for name in names {
                remove(dir, &folder.child(name));
            }
        }
    }

    pub(crate) async fn fetch(&self, line: &str) -> Result<JailRun> {
        let mut spec = self.manager.runner.fetching(&self.manager.runner.node, line, &self.gateway);
        spec.env.extend(self.env(FETCH));
        self.gateway.account_for(self.manager.runner.run(&*self.volume, spec).await?)
    }

    /// Writes the repository, and moves the store there. Returns a note for each thing that it had to leave out.
    pub(crate) async fn prepare_to_run(&self, lockfile: &str) -> Result<Vec<String>> {
        let sources = self.project.sources();
        let (fetched, tree) = (self.dir(FETCH)?, self.dir(TREE)?);
        // pnpm 10 would download its config dependencies again, whatever the store holds.
        let tools = sources.folders()[0].child("node_modules/.pnpm-config");
        if !fetched.is_dir(&tools) {
            self.clear(&fetched, &["node_modules"]);
        }

        let mut files = self.changes.clone();
        files.extend(sources.config.harmless.clone());
        files.extend(sources.config.offline.clone().map(|(path, text)| (path, text.into())));
        files.insert(sources.lockfile.path.clone(), lockfile.into());
        let notes = export(&self.manager.runner.session, files.clone(), &tree)?.await?;
        // The manager might take a committed `node_modules` for installed.
        self.clear(&tree, &[&SETTINGS[..], &["node_modules"]].concat());
        files.iter().try_for_each(|(path, text)| write(&tree, path, text.as_bytes()))?;

        for path in [STORE, tools.as_str()].into_iter().filter(|path| fetched.is_dir(path)) {
            tree.create_dir_all(path).and_then(|()| fetched.rename(path, &tree, path)).map_err(volume_error)?;
        }
        self.volume.dir().remove_dir_all(FETCH).map_err(volume_error)?;
        Ok(notes)
    }

    pub(crate) async fn run(&self, line: &str, env: &BTreeMap<String, String>) -> Result<JailRun> {
        let runner = &self.manager.runner;
        let mut spec = runner.running(line, runner.session.limits.install);
        spec.env.extend(self.env(TREE).into_iter().chain(env.clone()));
        runner.run_code(&*self.volume, spec).await
    }

    pub(crate) async fn lacked_registry(&self, run: &JailRun) -> Result<bool> {
        self.manager.runner.lacked_registry(run).await
    }

    pub(super) fn env(&self, root: &str) -> BTreeMap<String, String> {
        let (Started { runner, version, .. }, store) = (self.manager, self.volume.mount_point(root).join(STORE));
        let cache = (root == FETCH).then_some(&*runner.cache);
        let place = Place { version, gateway: &self.gateway, store: &store.display().to_string(), cache };
        let engines = self.ignores_engines.then(|| ("YARN_IGNORE_ENGINES".to_owned(), "true".to_owned()));
        self.project.env(&place).into_iter().chain(engines).collect()
    }
}
