//! The shell lines for a project's install scripts.

use std::collections::BTreeSet;

use cap_std::fs::Dir;

use codegenie_support::jails::quoted;

use super::lockfile;
use super::sources::Sources;
use crate::checks::Scripts;
use crate::jailed::installed::{self, Installed};
use crate::manifest;

/// The shell line for the install scripts that `npm ci` would have run. A bare `npm rebuild` gets the order wrong.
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
    let is_addon = !runs(sources, "preinstall") && tree.exists(sources.folder.child("binding.gyp"));
    steps.extend(with_hooks(sources, "install", is_addon.then(|| "npm exec -c 'node-gyp rebuild'".to_owned())));
    (!steps.is_empty()).then(|| steps.join(" && "))
}

/// The shell lines for the project's `prepublish` and `prepare`, which `npm ci` runs last.
pub(super) fn prepare_lines(sources: &Sources) -> Vec<String> {
    runs(sources, "prepublish")
        .then(|| "npm run prepublish".to_owned())
        .into_iter()
        .chain(with_hooks(sources, "prepare", None))
        .collect()
}

fn runs(sources: &Sources, script: &str) -> bool {
    !ignores_scripts(sources) && manifest::script(&sources.root().value, script).is_some()
}

fn ignores_scripts(sources: &Sources) -> bool {
    sources.npmrc.as_ref().is_some_and(|npmrc| npmrc.get("ignore-scripts") == Some("true"))
}

/// `npm run` runs a script's pre and post hooks with it, but not without it.
fn with_hooks(sources: &Sources, script: &str, default: Option<String>) -> Vec<String> {
    let run = |name: &str| runs(sources, name).then(|| format!("npm run {name}"));
    match run(script) {
        Some(step) => vec![step],
        None => [run(&format!("pre{script}")), default, run(&format!("post{script}"))].into_iter().flatten().collect(),
    }
}

pub(super) fn of(sources: &Sources) -> Scripts {
    Scripts::new("npm", &sources.manifests, !ignores_scripts(sources))
}
