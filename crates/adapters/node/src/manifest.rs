//! Reads the fields that `package.json`, a registry's version and a lock entry have in common.

use std::collections::BTreeMap;

use codegenie_plan::EdgeKind;
use codegenie_types::{Range, Version};
use serde_json::Value;

use crate::json::strings;

pub(crate) const INSTALL_SCRIPTS: [&str; 3] = ["preinstall", "install", "postinstall"];

/// One dependency, as the section that wins has it.
pub(crate) struct Declared<'a> {
    pub name: &'a str,
    pub spec: &'a str,
    pub kind: EdgeKind,
    /// Every section that has this same specifier.
    pub sections: Vec<&'static str>,
}

/// The dependencies, by name. Where a name is in several sections, the later one wins, as in npm.
pub(crate) fn dependencies(manifest: &Value, with_dev: bool) -> impl Iterator<Item = Declared<'_>> {
    let sections = [
        ("peerDependencies", EdgeKind::Peer),
        ("dependencies", EdgeKind::Regular),
        ("optionalDependencies", EdgeKind::Optional),
        ("devDependencies", EdgeKind::Dev),
    ];
    let mut declared = BTreeMap::<&str, Declared>::new();
    for (section, kind) in sections.into_iter().filter(|(_, kind)| with_dev || *kind != EdgeKind::Dev) {
        for (name, spec) in strings(&manifest[section]) {
            let earlier = declared.remove(name).filter(|earlier| !earlier.kind.is_peer());
            let kind = match (kind, &earlier) {
                (EdgeKind::Peer, _) if manifest["peerDependenciesMeta"][name]["optional"] == true => {
                    EdgeKind::OptionalPeer
                }
                // The project's users get it too.
                (EdgeKind::Dev, Some(earlier)) => earlier.kind,
                _ => kind,
            };
            let mut sections = earlier.filter(|earlier| earlier.spec == spec).map_or_else(Vec::new, |it| it.sections);
            sections.push(section);
            declared.insert(name, Declared { name, spec, kind, sections });
        }
    }
    declared.into_values()
}

pub(crate) fn bundles(manifest: &Value, name: &str) -> bool {
    manifest["bundleDependencies"].as_array().is_some_and(|names| names.iter().any(|it| it == name))
}

pub(crate) fn min_runtime(manifest: &Value) -> Option<Version> {
    Range::npm(manifest["engines"]["node"].as_str()?).lowest()
}

/// The same for a project whose lockfile may need a manager that does not run on Node before 10, whatever it says.
pub(crate) fn own_min_runtime(manifest: &Value, needs_node_10: bool) -> Option<Version> {
    let floor = Range::npm(">=10").lowest().filter(|_| needs_node_10);
    min_runtime(manifest).map(|own| floor.into_iter().fold(own, Ord::max))
}

pub(crate) fn script<'a>(manifest: &'a Value, name: &str) -> Option<&'a str> {
    manifest["scripts"][name].as_str().filter(|script| !script.trim().is_empty())
}

pub(crate) fn has_install_script(manifest: &Value) -> bool {
    INSTALL_SCRIPTS.iter().any(|name| script(manifest, name).is_some())
}

/// Whether there is a test script other than the placeholder from `npm init`.
pub(crate) fn has_tests(manifest: &Value) -> bool {
    script(manifest, "test").is_some_and(|script| {
        let is_noise = |command: &str| command.trim().starts_with("exit ") || command.contains("no test specified");
        !(script.contains("no test specified")
            && script.split(['&', ';']).filter(|it| !it.trim().is_empty()).all(is_noise))
    })
}
