//! A clean install in two jails: `npm ci` with a registry and no scripts, then the scripts with no registry.

use std::collections::BTreeSet;
use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use cap_std::fs::Dir;
use codegenie_plan::{Graph, Pin};
use codegenie_ports::{Install, Installation, JailRun, TestCommand, Volume};
use codegenie_types::{Error, Files, RepoPath, Result};

use super::fetch::{Fetch, write};
use super::installed::{self, Installed};
use super::runner::{FETCH, Runner, TREE, quoted, volume_error};
use super::sources::Sources;
use super::{Manager, graph, lockfile};
use crate::manifest::{self, has_tests};
use crate::registry::{Gateway, Offer};

pub(super) async fn install(manager: &Manager, changes: &Files) -> Result<Install> {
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

    let gateway = Gateway::start(manager.registries.clone(), Offer::of(graph.pins().map(|(_, pin)| pin), None)).await?;
    let fetch = Fetch { runner: &runner, sources: &sources, graph: &graph, gateway: &gateway };
    let run = fetch.npm(&*volume, fetch.draft(), "ci").await?;
    drop(gateway);
    if !run.succeeded() {
        return Ok(Install::Failed(run));
    }
    let notes = export.await.map_err(|error| Error::new("git.export_failed", error))??;

    let roots = module_roots(&sources);
    adopt_modules(volume.dir(), &tree, &roots)?;
    copy_in(&runner, &tree)?;
    let walk = || {
        let open = |(key, path): &(String, RepoPath)| Some(installed::walk(tree.open_dir(path).ok()?, key));
        roots.iter().filter_map(open).flatten().collect::<Vec<_>>()
    };
    let mut on_disk = walk();
    if let Some(line) = scripts(&sources, &on_disk, &tree) {
        let run = volume.run(runner.running(&line, runner.session.limits.install)).await?;
        if !run.succeeded() {
            return Ok(Install::Failed(run));
        }
        on_disk = walk();
    }
    let packages = from_registry(on_disk, &graph);
    Ok(Install::Installed(Box::new(Tree { runner, volume, packages, notes, test_command: test_command(&sources) })))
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

fn adopt_modules(volume: &Dir, tree: &Dir, roots: &[(String, RepoPath)]) -> Result<()> {
    let fetched = volume.open_dir(FETCH).map_err(volume_error)?;
    for modules in roots.iter().map(|(_, root)| root.child("node_modules")).filter(|modules| fetched.is_dir(modules)) {
        // As `npm ci` would, whatever the repository has committed there.
        _ = tree.remove_file(&modules).or_else(|_| tree.remove_dir_all(&modules));
        let parent = modules.parent().unwrap_or_default();
        tree.create_dir_all(parent).and_then(|()| fetched.rename(&modules, tree, &modules)).map_err(volume_error)?;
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

/// The shell line that runs what `npm ci` would have. A bare `npm rebuild` gets the order wrong and skips `prepare`.
fn scripts(sources: &Sources, on_disk: &[Installed], tree: &Dir) -> Option<String> {
    let entries = lockfile::entries(&sources.lock.value);
    let name = |key: &str| lockfile::split(key).map(|(_, name)| quoted(name));
    let is_optional = |key: &str| entries.get(key).is_some_and(|entry| entry["optional"] == true);
    let built = |optional| {
        on_disk
            .iter()
            .filter(move |it| it.needs_build && is_optional(&it.key) == optional)
            .filter_map(|it| name(&it.key))
    };
    let rebuild =
        |names: BTreeSet<_>| (!names.is_empty()).then(|| format!("npm rebuild -- {}", Vec::from_iter(names).join(" ")));

    // A link's programs did not exist while its folder held only a manifest, so they are linked now.
    let has_work = |entry: &serde_json::Value| {
        let folder = tree.open_dir(sources.folder.join(entry["resolved"].as_str()?)?).ok()?;
        let manifest = installed::read_manifest(&folder)?;
        let has_scripts = manifest::has_install_script(&manifest) || manifest::script(&manifest, "prepare").is_some();
        Some(has_scripts || manifest.get("bin").is_some() || folder.exists("binding.gyp"))
    };
    let links = entries
        .iter()
        .filter(|(_, it)| it["link"] == true && has_work(it) == Some(true))
        .filter_map(|(key, _)| name(key));

    let mut steps = Vec::from_iter(rebuild(built(true).collect()).map(|optional| format!("{{ {optional} || true; }}")));
    steps.extend(rebuild(built(false).chain(links).collect()));
    if !sources.npmrc.as_ref().is_some_and(|npmrc| npmrc.is_on("ignore-scripts")) {
        steps.extend(own_scripts(sources, tree));
    }
    (!steps.is_empty()).then(|| steps.join(" && "))
}

fn own_scripts(sources: &Sources, tree: &Dir) -> Vec<String> {
    let has = |name: &str| manifest::script(&sources.root().value, name).is_some();
    let run = |name: &str| has(name).then(|| format!("npm run {name}"));
    let is_addon = !has("preinstall") && tree.exists(sources.folder.child("binding.gyp"));
    // `npm run` runs a script's pre and post hooks with it, but not without it.
    let with_hooks = |name: &str, default: Option<String>| match run(name) {
        Some(step) => vec![Some(step)],
        None => vec![run(&format!("pre{name}")), default, run(&format!("post{name}"))],
    };
    let install = with_hooks("install", is_addon.then(|| "npm exec -c 'node-gyp rebuild'".to_owned()));
    [install, vec![run("prepublish")], with_hooks("prepare", None)].into_iter().flatten().flatten().collect()
}

/// A fork from git may call itself by a vulnerable version's name. It is listed as not assessed instead.
fn from_registry(on_disk: Vec<Installed>, graph: &Graph) -> Vec<Pin> {
    on_disk
        .into_iter()
        .filter(|it| graph.find(&it.key).is_none_or(|id| graph[id].pin().is_some()))
        .filter_map(|it| it.pin)
        .collect()
}

fn test_command(sources: &Sources) -> Option<TestCommand> {
    let tested = sources.workspaces().filter(|(_, _, manifest)| has_tests(manifest));
    let flags: String = tested.flat_map(|(location, ..)| [" --workspace=".to_owned(), quoted(location)]).collect();
    if has_tests(&sources.root().value) {
        Some(TestCommand("npm test".to_owned()))
    } else {
        (!flags.is_empty()).then(|| TestCommand(format!("npm test{flags}")))
    }
}

struct Tree {
    runner: Arc<Runner>,
    volume: Box<dyn Volume>,
    packages: Vec<Pin>,
    notes: Vec<String>,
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

    fn test_command(&self) -> Option<TestCommand> {
        self.test_command.clone()
    }

    async fn test(&self, command: &TestCommand) -> Result<JailRun> {
        let mut spec = self.runner.running(&command.0, self.runner.session.limits.tests);
        // A user's own line can name the project's tools, as a script can.
        if Some(command) != self.test_command.as_ref() {
            let tools = self.volume.mount_point(TREE).join(&spec.cwd).join("node_modules/.bin");
            spec.env.insert("PATH".to_owned(), tools.display().to_string());
        }
        self.volume.run(spec).await
    }
}
