//! An install in two jails: npm with a registry and no scripts, then the scripts with no registry.

use std::collections::{BTreeMap, BTreeSet};

use cap_std::fs::Dir;
use codegenie_plan::{Graph, Pin};
use codegenie_ports::{Install, InstallMode, JailOutcome};
use codegenie_support::jails::{FETCH, TREE, copy_in, export, volume_error, write};
use codegenie_types::{Files, RepoPath, Result};
use tokio::sync::Mutex;

use super::fetch::Fetch;
use super::installer::Installer;
use super::reuse::{self, Store};
use super::sources::{LOCK_COMMAND, Sources};
use super::{graph, lockfile, scripts};
use crate::jailed::installed::{self, Installed};
use crate::jailed::{InstalledTree, SkippedDownloads, diagnosis, own_scripts};
use crate::registry::{Gateway, Offer};

pub(super) async fn install(
    installer: &Installer,
    store: &Mutex<Option<Store>>,
    changes: &Files,
    install_mode: InstallMode,
) -> Result<Install> {
    let Installer { runner, registries, .. } = installer;
    let sources = Sources::read(&*runner.session.checkout, changes)?;
    let graph = graph::build(&sources, &sources.lock.value);
    let volume = runner.volume().await?;
    let tree = volume.dir().open_dir(TREE).map_err(volume_error)?;

    let mut overlay = changes.clone();
    let npmrc = sources.harmless_npmrc(&runner.settings);
    if sources.npmrc.is_some() || !npmrc.is_empty() {
        overlay.insert(sources.folder.child(".npmrc"), npmrc.into());
    }
    let export = export(&runner.session, overlay, &tree)?;

    let mut store = store.lock().await;
    let run = loop {
        let run = match install_mode {
            InstallMode::Clean => {
                let offer = Offer::of(graph.pins().map(|(_, pin)| pin), None);
                let gateway = Gateway::start(registries.clone(), offer).await?;
                let node = installer.node();
                let fetch = Fetch { runner, node, sources: &sources, graph: &graph, gateway: &gateway };
                fetch.npm(&*volume, fetch.draft(), "ci").await?
            }
            InstallMode::Reused => Store::update(&mut store, installer, &sources, &graph).await?,
        };
        if !(diagnosis::is_stale(&run) && installer.replace().await?) {
            break run;
        }
    };
    if !run.succeeded() {
        return Ok(Install::Failed(diagnosis::of_fetch(run, LOCK_COMMAND)));
    }
    let mut notes = export.await?;

    let roots = module_roots(&sources);
    let store = store.as_ref().filter(|_| install_mode == InstallMode::Reused);
    let fetched = store.map_or(volume.dir(), Store::dir).open_dir(FETCH).map_err(volume_error)?;
    adopt_modules(&fetched, &tree, &roots, install_mode).map_err(volume_error)?;
    copy_in(&runner.session, &tree)?;
    let walk = || {
        let open = |(key, path): &(String, RepoPath)| Some(installed::walk(tree.open_dir(path).ok()?, key));
        roots.iter().filter_map(open).flatten().collect::<Vec<_>>()
    };
    let mut on_disk = walk();
    let root = sources.root();
    let stand_in = own_scripts::for_install(root, &scripts::of(&sources), &graph, &mut notes);
    if stand_in != root.value {
        write(&tree, &root.path, stand_in.to_string())?;
    }
    let install = scripts::install_line(&sources, &on_disk, &tree).map(|line| (line, false));
    for (line, is_preparation) in
        install.into_iter().chain(scripts::prepare_lines(&sources).into_iter().map(|line| (line, true)))
    {
        let mut spec = runner.running(&line, runner.session.limits.install);
        let mut run = runner.run_code(&*volume, spec.clone()).await?;
        if let Some(skipped) = SkippedDownloads::after(&run, &graph).filter(|_| !is_preparation) {
            spec.env.extend(skipped.env);
            notes.push(skipped.note);
            run = runner.run_code(&*volume, spec).await?;
        }
        match &run.outcome {
            JailOutcome::Completed(0) => {}
            // These often do chores for publishing, which the tests can do without. If they cannot, they will say.
            JailOutcome::NetworkDenied(hosts) if is_preparation => {
                notes.push(runner.left_unchecked(&format!("`{line}`"), &run, hosts).await?);
            }
            _ => return diagnosis::of_scripts(runner, run, LOCK_COMMAND).await.map(Install::Failed),
        }
        on_disk = walk();
    }
    if stand_in != root.value {
        write(&tree, &root.path, &*root.text)?;
    }
    let mut peer_conflict = None;
    if sources.lock_version == 1 {
        let before = Sources::read(&*runner.session.checkout, &Files::new())?;
        peer_conflict = new_peer_conflict(&on_disk, &graph::build(&before, &before.lock.value), &graph);
    }
    let places = on_disk.iter().map(|it| (it.key.clone(), vec![format!("{}/{}", sources.folder, it.key)])).collect();
    let packages = from_registry(on_disk, &graph);
    Ok(Install::Installed(Box::new(InstalledTree {
        runner: runner.clone(),
        volume,
        packages,
        places,
        notes,
        peer_conflict,
        scripts: scripts::of(&sources),
        env: BTreeMap::new(),
        launcher: None,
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

fn adopt_modules(
    fetched: &Dir,
    tree: &Dir,
    roots: &[(String, RepoPath)],
    install_mode: InstallMode,
) -> std::io::Result<()> {
    for modules in roots.iter().map(|(_, root)| root.child("node_modules")).filter(|modules| fetched.is_dir(modules)) {
        // As `npm ci` would, whatever the repository has committed there.
        _ = tree.remove_file(&modules).or_else(|_| tree.remove_dir_all(&modules));
        tree.create_dir_all(&modules)?;
        match install_mode {
            InstallMode::Clean => fetched.rename(&modules, tree, &modules)?,
            InstallMode::Reused => reuse::copy(&fetched.open_dir(&modules)?, &tree.open_dir(&modules)?)?,
        }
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

/// A peer range that the old lockfile met and the new one does not. Version 1 does not record peers.
fn new_peer_conflict(on_disk: &[Installed], before: &Graph, after: &Graph) -> Option<String> {
    let peers = on_disk.iter().flat_map(|package| package.peers.iter().map(move |peer| (package, peer)));
    peers.into_iter().find_map(|(package, (name, range))| {
        let provider = |graph: &Graph| {
            lockfile::lookups(&package.key, name).find_map(|key| graph[graph.find(&key)?].pin().cloned())
        };
        let (old, new) = (provider(before)?, provider(after)?);
        let message = format!("{} does not accept {new} as a peer", package.pin.as_ref()?);
        (range.admits(&old.version) && !range.admits(&new.version)).then_some(message)
    })
}
