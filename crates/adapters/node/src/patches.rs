//! Packages that the project patches. A patch is written for one version, so those are never moved.

use codegenie_plan::{Edits, Graph, Pin};
use codegenie_ports::SourceTree;
use codegenie_types::{Range, Result};

use crate::json::strings;
use crate::project::Manifests;

#[derive(Default)]
pub(crate) struct Patches(pub Vec<Patch>);

#[derive(Clone)]
pub(crate) struct Patch {
    pub name: String,
    pub versions: Range,
    /// The file or the setting.
    pub source: String,
}

impl Patches {
    /// The files in `patches/`, or in the folder that a script gives to patch-package.
    pub(crate) fn of_patch_package(tree: &dyn SourceTree, manifests: &Manifests, graph: &Graph) -> Result<Self> {
        let folders = manifests.values().filter_map(|manifest| {
            let named = strings(&manifest.value["scripts"]).find_map(|(_, line)| {
                line.split_once("--patch-dir")?.1.split([' ', '=', '"', '\'']).find(|word| !word.is_empty())
            });
            manifest.path.parent()?.join(named.unwrap_or("patches")).filter(|folder| tree.contains(folder))
        });
        let folders: Vec<_> = folders.collect();
        let paths = if folders.is_empty() { Vec::new() } else { tree.paths()? };
        let patches = paths.iter().filter_map(|path| {
            let file = folders.iter().find_map(|folder| path.below(folder))?.rsplit('/').next()?;
            let (name, version) = subject(file)?;
            // patch-package lays one for a version that has gone over whichever is there.
            let is_locked = graph.has(&Pin { name: name.parse().ok()?, version: version.parse().ok()? });
            Some(Patch { name, versions: Range::npm(if is_locked { version } else { "*" }), source: path.to_string() })
        });
        Ok(Self(patches.collect()))
    }

    pub(crate) fn in_the_way_of(&self, edits: &Edits) -> Option<String> {
        edits.moves.values().find_map(|edit| self.hold(&edit.from))
    }

    /// The same for one that an ancestor's upgrade took along.
    pub(crate) fn lost(&self, before: &Graph, after: &Graph) -> Option<String> {
        before.pins().filter(|(_, pin)| !after.has(pin)).find_map(|(_, pin)| self.hold(pin))
    }

    fn hold(&self, pin: &Pin) -> Option<String> {
        let patch = self.0.iter().find(|it| it.name == pin.name.as_str() && it.versions.admits(&pin.version))?;
        Some(format!("{pin} is patched by {}; upgrade it by hand, and port or drop the patch", patch.source))
    }
}

/// The package and version in `parent++@scope+name+1.0.0+001+why.dev.patch`.
fn subject(file: &str) -> Option<(String, &str)> {
    let stem = file.strip_suffix(".patch")?.trim_end_matches(".dev");
    let mut parts = stem.rsplit("++").next()?.split('+');
    let first = parts.next()?;
    let name = if first.starts_with('@') { format!("{first}/{}", parts.next()?) } else { first.to_owned() };
    Some((name, parts.next()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_names_that_patch_package_gives() {
        let read = |file| subject(file).map(|(name, version)| format!("{name} {version}"));
        assert_eq!(read("a+1.0.0.patch").unwrap(), "a 1.0.0");
        assert_eq!(read("@p+q++@s+a+1.0.0-rc.1+001+why.dev.patch").unwrap(), "@s/a 1.0.0-rc.1");
        assert_eq!((read("a@1.0.0.patch"), read("a+1.0.0.md")), (None, None));
    }
}
