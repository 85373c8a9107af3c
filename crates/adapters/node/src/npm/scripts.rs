//! The shell lines for a project's install scripts and its tests.

use std::collections::BTreeSet;

use cap_std::fs::Dir;
use codegenie_ports::TestCommand;

use super::installed::{self, Installed};
use super::lockfile;
use super::runner::quoted;
use super::sources::Sources;
use crate::manifest::{self, has_tests};

/// The shell line that runs what `npm ci` would have. A bare `npm rebuild` gets the order wrong and skips `prepare`.
pub(super) fn install_line(sources: &Sources, on_disk: &[Installed], tree: &Dir) -> Option<String> {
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

pub(super) fn test_command(sources: &Sources) -> Option<TestCommand> {
    let tested = sources.workspaces().filter(|(_, _, manifest)| has_tests(manifest));
    let flags: String = tested.flat_map(|(location, ..)| [" --workspace=".to_owned(), quoted(location)]).collect();
    if has_tests(&sources.root().value) {
        Some(TestCommand("npm test".to_owned()))
    } else {
        (!flags.is_empty()).then(|| TestCommand(format!("npm test{flags}")))
    }
}
