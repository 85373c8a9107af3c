//! The shell lines for a project's install scripts and its tests.

use std::collections::BTreeSet;

use cap_std::fs::Dir;
use codegenie_ports::TestCommand;

use super::lockfile;
use super::sources::Sources;
use crate::jailed::installed::{self, Installed};
use crate::jailed::quoted;
use crate::manifest::{self, has_tests};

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
    let is_off = sources.npmrc.as_ref().is_some_and(|npmrc| npmrc.is_on("ignore-scripts"));
    !is_off && manifest::script(&sources.root().value, script).is_some()
}

/// `npm run` runs a script's pre and post hooks with it, but not without it.
fn with_hooks(sources: &Sources, script: &str, default: Option<String>) -> Vec<String> {
    let run = |name: &str| runs(sources, name).then(|| format!("npm run {name}"));
    match run(script) {
        Some(step) => vec![step],
        None => [run(&format!("pre{script}")), default, run(&format!("post{script}"))].into_iter().flatten().collect(),
    }
}

pub(super) fn test_command(sources: &Sources) -> Option<TestCommand> {
    let tested = sources.workspaces().filter(|(_, _, manifest)| has_tests(manifest));
    let flags: String = tested.flat_map(|(location, ..)| [" --workspace=".to_owned(), quoted(location)]).collect();
    if has_tests(&sources.root().value) {
        Some(TestCommand(tests_without_ci(sources).unwrap_or_else(|| "npm test".to_owned())))
    } else {
        (!flags.is_empty()).then(|| TestCommand(format!("npm test{flags}")))
    }
}

/// What `npm test` would run, if that begins with `npm ci`, and without it. `npm ci` deletes the install that the jail
/// has just made, and has no registry for another.
fn tests_without_ci(sources: &Sources) -> Option<String> {
    let names = ["pretest", "test", "posttest"].into_iter().filter(|name| *name == "test" || runs(sources, name));
    let mut scripts = names.filter_map(|name| manifest::script(&sources.root().value, name));
    let first = after_ci(scripts.next()?)?;
    let steps = [first].into_iter().chain(scripts).filter(|script| !script.is_empty());
    let line = steps.map(|script| format!("npm exec -c {}", quoted(script))).collect::<Vec<_>>().join(" && ");
    (!line.is_empty()).then_some(line)
}

/// The rest of a script that begins with an `npm ci` of the whole project.
fn after_ci(script: &str) -> Option<&str> {
    const SAME_TREE: [&str; 5] = ["--no-audit", "--no-fund", "--prefer-offline", "--quiet", "--silent"];
    let (first, rest) = script.split_once("&&").unwrap_or((script, ""));
    first.split_whitespace().filter(|word| !SAME_TREE.contains(word)).eq(["npm", "ci"]).then_some(rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_projects_own_clean_install_is_left_out() {
        assert_eq!(after_ci("npm ci"), Some(""));
        assert_eq!(after_ci("npm ci --no-audit && tsc && jest"), Some("tsc && jest"));
        for other in ["cd web && npm ci", "npm ci --prefix=web", "npm install", "npm ci; jest"] {
            assert_eq!(after_ci(other), None, "{other}");
        }
    }
}
