//! Permissions to run an install script that name a version, as in `"allowScripts": {"native@1.0.0": true}`.
//!
//! One that stayed behind when its package moved would turn the script off without a word.

use std::collections::BTreeSet;

use codegenie_plan::{Graph, Pin};
use codegenie_ports::SourceTree;
use codegenie_types::{Files, PackageName, Range, RepoPath, Result, Version};
use serde_json::Value;

use crate::project::{MANIFEST, Overlay};
use crate::{npmrc, spec, yaml};

struct ScriptPin {
    file: RepoPath,
    /// The setting that has it.
    setting: &'static str,
    /// `name@1.0.0` or `name@1.0.0 || 1.0.1`, as it is written.
    text: String,
    package: PackageName,
    versions: Vec<Version>,
    allows: bool,
}

pub(crate) fn exist(files: &Overlay) -> Result<bool> {
    Ok(!all(files)?.is_empty())
}

/// The releases whose script such a permission lets run.
pub(crate) fn allowed(files: &Overlay) -> Result<BTreeSet<Pin>> {
    let releases = |ScriptPin { package, versions, .. }| {
        versions.into_iter().map(move |version| Pin { name: package.clone(), version })
    };
    Ok(all(files)?.into_iter().filter(|pin| pin.allows).flat_map(releases).collect())
}

/// Makes each permission in the tree with `files` follow its package from the graph `before` to the one `after`.
pub(crate) fn follow(tree: &dyn SourceTree, files: &mut Files, before: &Graph, after: &Graph) -> Result<()> {
    let pins = all(&Overlay { tree, changes: files })?;
    // A version that a setting has a word on already keeps that word.
    let mut named: BTreeSet<_> =
        pins.iter().flat_map(|pin| pin.versions.iter().map(|it| (pin.setting, &pin.package, it.clone()))).collect();
    for pin in &pins {
        let is_free = |version: &Version| named.insert((pin.setting, &pin.package, version.clone()));
        let Some(moved) = pin.moved(before, after, is_free) else { continue };
        // Berry's lockfile repeats the manifest's.
        let repeat = (pin.setting == "dependenciesMeta").then(|| tree.project().child("yarn.lock"));
        for file in repeat.into_iter().chain([pin.file.clone()]) {
            let text = Overlay { tree, changes: files }.read(&file)?;
            files.extend(text.and_then(|text| Some((file, pin.replaced(text.as_bytes(), &moved)?.into()))));
        }
    }
    Ok(())
}

impl ScriptPin {
    /// Its new text, if a version that it names has a successor.
    fn moved(&self, before: &Graph, after: &Graph, mut is_free: impl FnMut(&Version) -> bool) -> Option<String> {
        let locked = |graph: &Graph| -> BTreeSet<Version> {
            graph.copies(&self.package).iter().filter_map(|id| Some(graph[*id].pin()?.version.clone())).collect()
        };
        let (old, new) = (locked(before), locked(after));
        // The next version up, if that is new, or if the copies of one that is gone could have moved onto it.
        let successor = |version: &Version| {
            let next = new.iter().find(|it| *it > version)?;
            let has_merged = !new.contains(version) && Range::npm(&format!("^{version}")).admits(next);
            (!old.contains(next) || has_merged).then_some(next)
        };
        let in_use = self.versions.iter().filter(|it| old.contains(it));
        let successors: Vec<_> = in_use.filter_map(successor).filter(|it| is_free(it)).collect();
        let kept = self.versions.iter().filter(|it| new.contains(it) || !old.contains(it));
        let versions: BTreeSet<_> = kept.chain(successors.iter().copied()).collect();
        let versions: Vec<_> = versions.iter().map(ToString::to_string).collect();
        (!successors.is_empty()).then(|| format!("{}@{}", self.package, versions.join(" || ")))
    }

    /// The `file` with `new` where this first stands in its setting.
    fn replaced(&self, file: &[u8], new: &str) -> Option<Vec<u8>> {
        let is_part = |byte: Option<&u8>| byte.is_some_and(|it| it.is_ascii_alphanumeric() || b"-./_".contains(it));
        let stands_at = |word: &str, at: usize| {
            file[at..].starts_with(word.as_bytes())
                && !is_part(file[..at].last())
                && !is_part(file.get(at + word.len()))
        };
        let start = (0..file.len()).find(|at| stands_at(self.setting, *at))?;
        let at = (start..file.len()).find(|at| stands_at(&self.text, *at))?;
        Some([&file[..at], new.as_bytes(), &file[at + self.text.len()..]].concat())
    }
}

fn all(files: &Overlay) -> Result<Vec<ScriptPin>> {
    let [manifest, workspace, npmrc] =
        [MANIFEST, "pnpm-workspace.yaml", ".npmrc"].map(|it| files.tree.project().child(it));
    let root = files.root()?.value;
    let settings = files.read(&workspace)?.and_then(|text| yaml::settings(&workspace, &text).ok()).unwrap_or_default();
    let mut listed = Value::Null;
    for (key, value) in files.read(&npmrc)?.iter().flat_map(|text| npmrc::parse(text)) {
        value.split(',').for_each(|entry| listed[key.trim_end_matches("[]")][entry.trim()] = true.into());
    }
    let places = [
        (&manifest, &root, "allowScripts"),
        (&manifest, &root, "dependenciesMeta"),
        (&manifest, &root["pnpm"], "allowBuilds"),
        (&manifest, &root["pnpm"], "onlyBuiltDependencies"),
        (&workspace, &settings, "allowBuilds"),
        (&workspace, &settings, "onlyBuiltDependencies"),
        (&npmrc, &listed, "allow-scripts"),
    ];
    let pins = places.into_iter().flat_map(|(file, holder, setting)| {
        let items = holder[setting].as_array().into_iter().flatten().filter_map(|it| Some((it.as_str()?, true)));
        let members = holder[setting].as_object().into_iter().flatten();
        items.chain(members.map(|(key, value)| (&**key, *value == true || value["built"] == true))).filter_map(
            move |(text, allows)| {
                let (name, versions) = spec::split_name(text);
                let versions = versions.split("||").map(|it| it.trim().parse().ok()).collect::<Option<_>>()?;
                Some(ScriptPin {
                    file: file.clone(),
                    setting,
                    text: text.to_owned(),
                    package: name.parse().ok()?,
                    versions,
                    allows,
                })
            },
        )
    });
    Ok(pins.collect())
}
