//! A frozen install from nothing, and what it left on disk.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use cap_std::fs::Dir;
use codegenie_plan::{Edge, Graph, Origin, Pin};
use codegenie_ports::{Finished, Install, JailOutcome, JailRun};
use codegenie_support::jails::{TREE, copy_in};
use codegenie_types::{Files, RepoPath, Result, text};
use serde_json::Value;

use super::jails::{STORE, Started};
use super::{Format, Jails};
use crate::jailed::installed::{self, Installed};
use crate::jailed::own_scripts::{self, PREPARATIONS};
use crate::jailed::{InstalledTree, SkippedDownloads, diagnosis};
use crate::json::Document;
use crate::manifest;
use crate::registry::Offer;

pub(super) async fn install<F: Format>(manager: &Started, changes: &Files) -> Result<Install> {
    let checkout = &manager.runner.session.checkout;
    let project = F::read(&**checkout, changes)?;
    let sources = project.sources();
    let commands = project.commands(&manager.version);
    let graph = project.graph();
    let mut jails = Jails::open(manager, &project, changes, Offer::of(graph.pins().map(|(_, pin)| pin), None)).await?;

    let draft = jails.draft();
    jails.prepare_to_fetch(&draft).await?;
    let mut notes = Vec::new();
    let mut run = jails.fetch(commands.fetch).await?;
    if let Some(package) = diagnosis::refusing_node(&run) {
        let locks_it = |graph: &Graph| graph.pins().any(|(_, pin)| pin.to_string() == package);
        let came_with_the_change = locks_it(&graph) && !locks_it(&F::read(&**checkout, &Files::new())?.graph());
        if !came_with_the_change {
            let runtime = &manager.runner.runtime;
            notes.push(format!("Yarn ignored `engines`: before any change, {package} refuses Node {runtime}"));
            jails.ignores_engines = true;
            run = jails.fetch(commands.fetch).await?;
        }
    }
    if !run.succeeded() {
        return Ok(Install::Failed(diagnosis::of_fetch(run, F::LOCK_COMMAND)));
    }
    notes.extend(jails.prepare_to_run(&draft).await?);
    let tree = jails.dir(TREE)?;
    copy_in(&manager.runner.session, &tree)?;

    let root = sources.root();
    let mut stand_in = own_scripts::for_install(root, &project.scripts(), &graph, &mut notes);
    let mut env = BTreeMap::new();
    let mut run = install_with(&jails, root, &stand_in, commands.install, &env).await?;
    if let Some(skipped) = SkippedDownloads::after(&run, &graph) {
        env = skipped.env;
        notes.push(skipped.note);
        run = install_with(&jails, root, &stand_in, commands.install, &env).await?;
    }
    if let JailOutcome::NetworkDenied(hosts) = &run.outcome
        && PREPARATIONS.iter().any(|name| manifest::script(&root.value, name).is_some())
        && let Some(scripts) = stand_in["scripts"].as_object_mut()
    {
        notes.push(manager.runner.left_unchecked("`prepare` or `prepublish`", &run, hosts).await?);
        scripts.retain(|name, _| !PREPARATIONS.contains(&name.as_str()));
        run = install_with(&jails, root, &stand_in, commands.install, &env).await?;
    }
    if !run.succeeded() {
        return diagnosis::of_scripts(&manager.runner, run, F::LOCK_COMMAND).await.map(Install::Failed);
    }

    let mut packages = Vec::new();
    let mut places = HashMap::<_, Vec<_>>::new();
    for (pin, place) in from_registry(on_disk(&tree, &sources.folders()), &graph) {
        places.entry(pin.to_string()).or_default().push(place);
        packages.push(pin);
    }
    let unlisted: BTreeSet<_> = packages.iter().filter(|pin| !graph.has(pin)).map(Pin::to_string).collect();
    if !unlisted.is_empty() {
        let names = text::some_of(&unlisted.iter().map(String::as_str).collect::<Vec<_>>());
        notes.push(format!(
            "the lockfile does not list these copies inside other packages, so no scan sees them: {names}"
        ));
    }
    // Otherwise nothing vulnerable would be found, for want of anything.
    let is_due = |edge: &Edge| {
        graph[edge.from].is_project() && !edge.kind.is_optional() && edge.to.is_some_and(|to| graph[to].pin().is_some())
    };
    if packages.is_empty() && graph.edges().iter().any(is_due) {
        let cause = "it left none of the locked packages where codegenie can find them".to_owned();
        let run = JailRun { outcome: JailOutcome::Completed(1), ..run };
        return Ok(Install::Failed(Finished { run, cause: Some(cause), remedy: None }));
    }
    Ok(Install::Installed(Box::new(InstalledTree {
        runner: manager.runner.clone(),
        env: jails.env(TREE),
        volume: jails.volume,
        packages,
        places,
        notes,
        peer_conflict: None,
        scripts: project.scripts(),
        launcher: commands.launcher,
    })))
}

/// Runs `line` while `stand_in` has the place of the `root` manifest.
async fn install_with<F: Format>(
    jails: &Jails<'_, F>,
    root: &Document,
    stand_in: &Value,
    line: &str,
    env: &BTreeMap<String, String>,
) -> Result<JailRun> {
    if *stand_in == root.value {
        return jails.run(line, env).await;
    }
    jails.write(TREE, &root.path, stand_in.to_string())?;
    let run = jails.run(line, env).await?;
    jails.write(TREE, &root.path, root.text.as_bytes()).map(|()| run)
}

/// Every package, however the manager links them: hoisted, each in a folder of its own, or left in an archive.
fn on_disk(tree: &Dir, folders: &[RepoPath]) -> Vec<Installed> {
    let within = |folder: String| {
        let entries = tree.read_dir(&folder).into_iter().flatten().flatten();
        entries.filter_map(move |it| Some((format!("{folder}/{}", it.file_name().to_str()?), it.file_type().ok()?)))
    };
    let stores =
        ["node_modules/.pnpm", "node_modules/.store", ".yarn/unplugged"].map(|it| format!("{}/{it}", folders[0]));
    let slots = stores.into_iter().flat_map(within).filter(|(_, kind)| kind.is_dir()).map(|(path, _)| path);
    let mut found = Vec::new();
    for path in folders.iter().map(ToString::to_string).chain(slots) {
        let Ok(folder) = tree.open_dir(&path) else { continue };
        if let Some(package) =
            installed::subfolder(&folder, "package").filter(|_| path.contains("node_modules/.store/"))
        {
            let path = format!("{path}/package");
            found.extend(installed::read_manifest(&package).map(|it| Installed::of(path.clone(), "", &it)));
            found.extend(installed::walk(package, &path));
        }
        found.extend(installed::walk(folder, &path));
    }
    if tree.exists(folders[0].child(".pnp.cjs")) || tree.exists(folders[0].child(".pnp.js")) {
        let unpacked: HashSet<_> = found.iter().filter_map(|it| it.pin.clone()).collect();
        let archives = within(format!("{STORE}/cache")).filter(|(_, kind)| kind.is_file());
        let zipped = archives.flat_map(|(path, _)| installed::in_archive(tree, &path).unwrap_or_default());
        found.extend(zipped.filter(|it| it.pin.as_ref().is_some_and(|pin| !unpacked.contains(pin))));
    }
    found
}

/// A fork from git may call itself by a vulnerable version's name. It is listed as not assessed instead.
fn from_registry(on_disk: Vec<Installed>, graph: &Graph) -> impl Iterator<Item = (Pin, String)> {
    let others: HashSet<_> = graph
        .nodes()
        .filter(|(_, node)| !matches!(node.origin, Origin::Registry(_)))
        .map(|(_, node)| node.name())
        .collect();
    let packages = on_disk.into_iter().filter_map(|it| Some((it.pin?, it.key)));
    packages.filter(move |(pin, _)| graph.has(pin) || !others.contains(pin.name.as_str()))
}
