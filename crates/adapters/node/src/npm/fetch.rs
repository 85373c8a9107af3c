//! Runs npm on a project's manifests and lockfile, with the gateway as its registry.

use cap_std::fs::Dir;
use codegenie_plan::Graph;
use codegenie_ports::{JailRun, SourceTree, Volume};
use codegenie_support::jails::{FETCH, volume_error, write};
use codegenie_types::Result;

use super::draft::Draft;
use super::lockfile;
use super::sources::{PeerMode, Sources};
use crate::jailed::Runner;
use crate::json::strings;
use crate::project::MANIFEST;
use crate::registry::Gateway;
use crate::toolchain::NodeInstall;

/// npm 10 ran a `file:` dependency's `prepare` despite --ignore-scripts. A shell that does nothing stops that.
pub(super) const FLAGS: &str = "--ignore-scripts --script-shell=/usr/bin/true --loglevel=error";

/// The project's Node and its npm, unless that npm is too old to be trusted with a lockfile.
pub(super) fn usual(runner: &Runner) -> &NodeInstall {
    if runner.node.has_old_npm() { &runner.usual_node } else { &runner.node }
}

pub(super) struct Fetch<'a> {
    pub runner: &'a Runner,
    pub node: &'a NodeInstall,
    pub sources: &'a Sources,
    pub graph: &'a Graph,
    pub gateway: &'a Gateway,
}

impl Fetch<'_> {
    pub(super) fn draft(&self) -> Draft<'_> {
        Draft::new(&self.sources.lock.value, self.graph, self.gateway, &self.runner.session.openings.hosts)
    }

    /// Runs `npm <arguments>` in the volume's fetch folder. A failure that the registry caused is an error.
    pub(super) async fn npm(&self, volume: &dyn Volume, draft: Draft<'_>, arguments: &str) -> Result<JailRun> {
        let Self { runner, sources, gateway, .. } = self;
        let folder = volume.dir().open_dir(FETCH).map_err(volume_error)?;
        self.copy_local_files(&*runner.session.checkout, &folder)?;
        for manifest in sources.manifests.values() {
            write(&folder, &manifest.path, manifest.value.to_string())?;
        }
        write(&folder, &sources.lock.path, draft.into_json())?;
        write(&folder, &sources.folder.child(".npmrc"), sources.harmless_npmrc(&runner.settings) + &gateway.npmrc())?;

        let peers = match sources.peer_mode(self.graph) {
            PeerMode::Usual => "",
            PeerMode::Forced => "--force",
            PeerMode::Legacy => "--legacy-peer-deps",
        };
        let mut spec = runner.fetching(self.node, &format!("exec npm {arguments} {peers} {FLAGS}"), gateway);
        spec.env.insert("npm_config_cache".into(), runner.cache.display().to_string());
        gateway.account_for(runner.run(volume, spec).await?)
    }

    /// The patches, the extension, and what npm reads of `file:` dependencies: a linked folder's manifest, a tarball,
    /// or a folder that it packs.
    fn copy_local_files(&self, tree: &dyn SourceTree, into: &Dir) -> Result<()> {
        let patches = strings(&self.sources.root().value["patchedDependencies"]);
        let mut files: Vec<_> = patches.filter_map(|(_, file)| self.sources.folder.join(file)).collect();
        files.extend(self.sources.extension_files());
        for (key, entry) in lockfile::entries(&self.sources.lock.value).iter() {
            if let Some(path) =
                entry["resolved"].as_str().and_then(|it| self.sources.folder.join(it.strip_prefix("file:")?))
            {
                files.extend(tree.paths()?.into_iter().filter(|file| *file == path || file.below(&path).is_some()));
            } else if lockfile::split(key).is_none() && !self.sources.manifests.contains_key(key) {
                files.extend(self.sources.folder.join(key).map(|folder| folder.child(MANIFEST)));
            }
        }
        for path in &files {
            tree.read(path)?.map(|bytes| write(into, path, bytes)).transpose()?;
        }
        Ok(())
    }
}
