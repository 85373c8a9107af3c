//! An install in two jails: npm with a registry and no scripts, then the scripts with no registry.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::{Graph, Pin};
use codegenie_ports::{Freshness, Install, Installation, JailOutcome, TestCommand, TestRun, Volume};
use codegenie_types::{Error, Files, RepoPath, Result};

use super::fetch::{Fetch, write};
use super::installed::{self, Installed};
use super::loaded::Watch;
use super::reuse::{self, Store};
use super::runner::{FETCH, Runner, TREE, volume_error};
use super::sources::Sources;
use super::{Manager, graph, lockfile, scripts};
use crate::registry::{Gateway, Offer};

pub(super) async fn install(manager: &Manager, changes: &Files, freshness: Freshness) -> Result<Install> {
    let runner = manager.runner.clone();
    let checkout = runner.session.checkout.clone();
    let sources = Sources::read(&*checkout, changes)?;
    let graph = graph::build(&sources, &sources.lock.value);
    let volume = runner.volume().await?;
    let tree = volume.dir().open_dir(TREE).map_err(volume_error)?;

    let mut overlay = changes.clone();
    overlay.insert(sources.folder.child(".npmrc"), sources.harmless_npmrc().into());
    let into = tree.try_clone().map_err(volume_error)?;
    let export = tokio::task::spawn_blocking(move || checkout.export(&overlay, &into));

    let mut store = manager.store.lock().await;
    let run = match freshness {
        Freshness::Clean => {
            let offer = Offer::of(graph.pins().map(|(_, pin)| pin), None);
            let gateway = Gateway::start(manager.registries.clone(), offer).await?;
            let fetch = Fetch { runner: &runner, sources: &sources, graph: &graph, gateway: &gateway };
            fetch.npm(&*volume, fetch.draft(), "ci").await?
        }
        Freshness::Reused => Store::update(&mut store, manager, &sources, &graph).await?,
    };
    if !run.succeeded() {
        return Ok(Install::Failed(run));
    }
    let mut notes = export.await.map_err(|error| Error::new("git.export_failed", error))??;

    let roots = module_roots(&sources);
    let store = store.as_ref().filter(|_| freshness == Freshness::Reused);
    let fetched = store.map_or(volume.dir(), Store::dir).open_dir(FETCH).map_err(volume_error)?;
    adopt_modules(&fetched, &tree, &roots, freshness).map_err(volume_error)?;
    copy_in(&runner, &tree)?;
    let walk = || {
        let open = |(key, path): &(String, RepoPath)| Some(installed::walk(tree.open_dir(path).ok()?, key));
        roots.iter().filter_map(open).flatten().collect::<Vec<_>>()
    };
    let mut on_disk = walk();
    let install = scripts::install_line(&sources, &on_disk, &tree).map(|line| (line, false));
    for (line, is_preparation) in
        install.into_iter().chain(scripts::prepare_lines(&sources).into_iter().map(|line| (line, true)))
    {
        let run = volume.run(runner.running(&line, runner.session.limits.install)).await?;
        match &run.outcome {
            JailOutcome::Completed(0) => {}
            // These often do chores for publishing, which the tests can do without. If they cannot, they will say.
            JailOutcome::NetworkDenied(host) if is_preparation => {
                notes.push(format!(
                    "`{line}` could not finish without {host}, so it was not checked; --allow-host {host} lets it"
                ));
            }
            _ => return Ok(Install::Failed(run)),
        }
        on_disk = walk();
    }
    let mut peer_conflict = None;
    if sources.lock_version == 1 {
        let before = Sources::read(&*runner.session.checkout, &Files::new())?;
        peer_conflict = installed::new_peer_conflict(&on_disk, &graph::build(&before, &before.lock.value), &graph);
    }
    let packages = from_registry(on_disk, &graph);
    Ok(Install::Installed(Box::new(Tree {
        runner,
        volume,
        packages,
        notes,
        peer_conflict,
        test_command: scripts::test_command(&sources),
    })))
}

/// The folders that have a `node_modules` of npm's making, by location and by path.
fn module_roots(sources: &Sources) -> Vec<(String, RepoPath)> {
    let outermost = |key: &String| {
        std::iter::successors(lockfile::split(key), |(it, _)| lockfile::split(it)).last().map(|(it, _)| it.to_owned())
    };
    let locations: BTreeSet<_> = lockfile::entries(&sources.lock.value).keys().filter_map(outermost).collect();
    locations
        .into_iter()
        .filter_map(|key| Some((sources.folder.join(&key)?, key)))
        .map(|(path, key)| (key, path))
        .collect()
}

fn adopt_modules(fetched: &Dir, tree: &Dir, roots: &[(String, RepoPath)], freshness: Freshness) -> std::io::Result<()> {
    for modules in roots.iter().map(|(_, root)| root.child("node_modules")).filter(|modules| fetched.is_dir(modules)) {
        // As `npm ci` would, whatever the repository has committed there.
        _ = tree.remove_file(&modules).or_else(|_| tree.remove_dir_all(&modules));
        tree.create_dir_all(&modules)?;
        match freshness {
            Freshness::Clean => fetched.rename(&modules, tree, &modules)?,
            Freshness::Reused => reuse::copy(&fetched.open_dir(&modules)?, &tree.open_dir(&modules)?)?,
        }
    }
    Ok(())
}

/// Copies the user's `--copy` files: one from the project to the same place, and any other to the project's top.
fn copy_in(runner: &Runner, tree: &Dir) -> Result<()> {
    let checkout = &runner.session.checkout;
    for file in &runner.session.openings.files {
        let source = checkout.location().join(file);
        let unreadable =
            |error| Error::caused("copy.unreadable", format!("could not read {}", source.display()), &error);
        let within = source.strip_prefix(checkout.location()).ok().and_then(Path::to_str);
        let beside = || checkout.project().join(source.file_name()?.to_str()?);
        let target = within.and_then(|it| checkout.project().join(it)).or_else(beside).unwrap_or_default();
        // Otherwise a repository could commit `.env` as a link to any file of the user's.
        if checkout.is_tracked(&target) && source.is_symlink() {
            return Err(unreadable(std::io::Error::other("it is a symbolic link that the repository supplies")));
        }
        let contents = std::fs::read(&source).map_err(unreadable)?;
        _ = tree.remove_file(&target);
        write(tree, &target, contents)?;
    }
    Ok(())
}

/// A fork from git may call itself by a vulnerable version's name. It is listed as not assessed instead.
fn from_registry(on_disk: Vec<Installed>, graph: &Graph) -> Vec<Pin> {
    on_disk
        .into_iter()
        .filter(|it| graph.find(&it.key).is_none_or(|id| graph[id].pin().is_some()))
        .filter_map(|it| it.pin)
        .collect()
}

struct Tree {
    runner: Arc<Runner>,
    volume: Box<dyn Volume>,
    packages: Vec<Pin>,
    notes: Vec<String>,
    peer_conflict: Option<String>,
    test_command: Option<TestCommand>,
}

#[async_trait]
impl Installation for Tree {
    fn packages(&self) -> &[Pin] {
        &self.packages
    }

    fn notes(&self) -> &[String] {
        &self.notes
    }

    fn new_peer_conflict(&self) -> Option<&str> {
        self.peer_conflict.as_deref()
    }

    fn test_command(&self) -> Option<TestCommand> {
        self.test_command.clone()
    }

    async fn test(&self, command: &TestCommand, watched: &[String]) -> Result<TestRun> {
        let mut spec = self.runner.running(&command.0, self.runner.session.limits.tests);
        // A user's own line can name the project's tools, as a script can.
        if Some(command) != self.test_command.as_ref() {
            let tools = self.volume.mount_point(TREE).join(&spec.cwd).join("node_modules/.bin");
            spec.env.insert("PATH".to_owned(), tools.display().to_string());
        }
        let project = self.volume.dir().open_dir(format!("{TREE}/{}", spec.cwd)).map_err(volume_error)?;
        let watch = Watch::begin(&project, watched);
        Ok(TestRun { run: self.volume.run(spec).await?, loaded: watch.loaded(&project) })
    }
}
