//! Which npm installs a project. Its releases disagree about what a lockfile must hold, so where the usual one rejects
//! the unchanged lockfile, one that the project may have been locked with takes over.

use std::sync::Arc;

use codegenie_types::{Error, Files, Range, Result};
use serde_json::Value;
use tokio::sync::OnceCell;

use super::fetch::{self, Fetch};
use super::graph;
use super::sources::Sources;
use crate::jailed::{Runner, diagnosis};
use crate::registry::{Gateway, Offer, Registries};
use crate::spec;
use crate::toolchain::{NodeInstall, unpack};

/// The first that installs from every version of the lockfile.
const OLDEST: u64 = 7;

pub(super) struct Installer {
    pub runner: Arc<Runner>,
    pub registries: Arc<Registries>,
    other: OnceCell<Option<NodeInstall>>,
}

impl Installer {
    pub(super) async fn start(mut runner: Runner, registries: Registries, sources: &Sources) -> Result<Self> {
        if sources.lock_version >= 4 {
            use_npm_12(&mut runner, sources).await?;
        }
        Ok(Self { runner: Arc::new(runner), registries: Arc::new(registries), other: OnceCell::new() })
    }

    pub(super) fn node(&self) -> &NodeInstall {
        self.other.get().and_then(Option::as_ref).unwrap_or(fetch::usual(&self.runner))
    }

    pub(super) fn note(&self) -> Option<String> {
        let (own, usual) = (&self.other.get()?.as_ref()?.npm_version, &fetch::usual(&self.runner).npm_version);
        Some(format!("npm {own} installed the project, since npm {usual} rejects its unchanged lockfile"))
    }

    /// Looks for another npm, once. Whether it has just found one.
    pub(super) async fn replace(&self) -> Result<bool> {
        let find = || other(&self.runner, &self.registries);
        Ok(!self.other.initialized() && self.other.get_or_try_init(find).await?.is_some())
    }
}

/// An older npm would read a lockfile of version 4, and leave its patches and extensions out without failing.
async fn use_npm_12(runner: &mut Runner, sources: &Sources) -> Result<()> {
    let reads_it = |node: &NodeInstall| node.npm_version.major() >= 12;
    if !reads_it(&runner.node) {
        let declared = named(&sources.root().value)
            .into_iter()
            .map(Range::npm)
            .find(|it| it.lowest().is_some_and(|it| it.major() >= 12));
        let usual = runner
            .node
            .with_npm(runner.usual_node.npm.clone())
            .filter(|it| reads_it(it) && it.npm_admits(&runner.runtime));
        let node = match usual {
            Some(node) => Some(node),
            None => download(runner, &declared.unwrap_or(Range::npm("12"))).await?,
        };
        runner.node = node.ok_or_else(|| {
            let message =
                format!("{} needs npm 12, and there is none that runs on Node {}", sources.lock.path, runner.runtime);
            Error::new("manager.unavailable", message).with_hint("put a newer Node with npm 12 first on PATH")
        })?;
    }
    if !reads_it(&runner.usual_node) {
        runner.usual_node = runner.node.clone();
    }
    Ok(())
}

/// The first npm that takes the unchanged lockfile. `None` if the usual one does, or none.
async fn other(runner: &Runner, registries: &Arc<Registries>) -> Result<Option<NodeInstall>> {
    let sources = Sources::read(&*runner.session.checkout, &Files::new())?;
    let graph = graph::build(&sources, &sources.lock.value);
    let gateway = Gateway::start(registries.clone(), Offer::of(graph.pins().map(|(_, pin)| pin), None)).await?;
    let rejects = async |node: &NodeInstall| -> Result<bool> {
        let fetch = Fetch { runner, node, sources: &sources, graph: &graph, gateway: &gateway };
        Ok(diagnosis::is_stale(&fetch.npm(&*runner.volume().await?, fetch.draft(), "ci --dry-run").await?))
    };
    let usual = fetch::usual(runner);
    if sources.lock_version >= 4 || !rejects(usual).await? {
        return Ok(None);
    }

    if runner.usual_node.npm_version != usual.npm_version && !rejects(&runner.usual_node).await? {
        return Ok(Some(runner.usual_node.clone()));
    }
    let bundled = runner.node.with_bundled_npm();
    let with_node = if runner.runtime.major() <= 16 { "8" } else { "10" };
    let bundled_release = bundled.as_ref().map(|it| it.npm_version.to_string());
    for range in named(&sources.root().value).into_iter().chain(bundled_release.as_deref()).chain([with_node]) {
        let range = Range::npm(range);
        let node = match &bundled {
            _ if range.admits(&usual.npm_version) => None,
            Some(bundled) if range.admits(&bundled.npm_version) => Some(bundled.clone()),
            _ => download(runner, &range).await?,
        };
        if let Some(node) = node.filter(|it| it.npm_version.major() >= OLDEST)
            && !rejects(&node).await?
        {
            return Ok(Some(node));
        }
    }
    Ok(None)
}

/// The releases of npm that the manifest names.
fn named(manifest: &Value) -> Vec<&str> {
    let declared = manifest["packageManager"].as_str().map(spec::split_name).filter(|(name, _)| *name == "npm");
    let engine = Some(&manifest["devEngines"]["packageManager"]).filter(|it| it["name"] == "npm");
    let fields = [Some(&manifest["volta"]["npm"]), engine.map(|it| &it["version"]), Some(&manifest["engines"]["npm"])];
    let declared = declared.and_then(|(_, release)| release.split('+').next());
    declared.into_iter().chain(fields.into_iter().flatten().filter_map(Value::as_str)).collect()
}

/// The latest in `range` that runs on the project's Node, if the user's registry has one.
async fn download(runner: &Runner, range: &Range) -> Result<Option<NodeInstall>> {
    let registries = runner.users_registries()?;
    let packument = match registries.packument(&"npm".parse()?).await {
        Err(error) if error.id() == "registry.not_found" => return Ok(None),
        packument => packument?,
    };
    let cutoff = jiff::Timestamp::now().checked_sub(runner.session.min_release_age).ok();
    let settled = packument.releases.iter().filter(|it| cutoff.is_none_or(|cutoff| it.published <= Some(cutoff)));
    let mut fitting = settled.filter(|it| it.min_runtime.as_ref().is_none_or(|needs| *needs <= runner.runtime));
    let Some(release) = fitting.rfind(|it| range.admits(&it.pin.version)) else { return Ok(None) };
    let package = unpack::Package { pin: &release.pin, native: None, program: "bin/npm-cli.js" };
    Ok(runner.node.with_npm(package.install(&registries, &runner.shared_cache).await?.0))
}
