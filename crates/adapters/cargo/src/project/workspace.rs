//! The manifests of a workspace, and what they ask for.

use std::collections::BTreeMap;

use codegenie_plan::Site;
use codegenie_ports::SourceTree;
use codegenie_types::{Error, Files, Range, RepoPath, Result, Version};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};
use toml_edit::Item;

use super::lockfile::LOCKFILE;
use codegenie_support::TomlFile;

pub(crate) const MANIFEST: &str = "Cargo.toml";

/// Each with whether only tests and examples use it. Editions before 2024 take an underscore too.
const SECTIONS: [(&str, bool); 5] = [
    ("dependencies", false),
    ("build-dependencies", false),
    ("build_dependencies", false),
    ("dev-dependencies", true),
    ("dev_dependencies", true),
];

pub(crate) struct Workspace {
    root: RepoPath,
    pub manifests: BTreeMap<RepoPath, TomlFile>,
    pub members: Vec<Member>,
}

pub(crate) struct Member {
    pub name: String,
    pub is_root: bool,
    /// False for a crate in the project's folder that is only used by its path. Cargo locks no more of that than is used.
    pub is_in_workspace: bool,
    pub rust_version: Option<Version>,
    pub dependencies: Vec<Declaration>,
}

/// One dependency in one manifest.
pub(crate) struct Declaration {
    /// What the member calls it.
    pub alias: String,
    pub package: String,
    pub is_dev: bool,
    /// With where it is written, which may be the workspace's table. `None` unless it asks a registry.
    pub requirement: Option<(Range, Site)>,
    /// The manifest that `path` leads to.
    path: Option<RepoPath>,
}

impl Workspace {
    pub(crate) fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let root = manifest(tree, changes, tree.project().child(MANIFEST))?;
        let is_workspace = root.get(&["workspace"]).is_some();
        if !is_workspace {
            refuse_member(tree)?;
        }
        let mut pending = listed_members(tree, &root)?;
        let mut members = Vec::from_iter(Member::read(&root, &root)?);
        let mut manifests = BTreeMap::new();
        let mut followed = 0;
        // What a member has by its path is a member too, if it is within the workspace.
        loop {
            let paths = members[followed..].iter().flat_map(|it| &it.dependencies).filter_map(|it| it.path.clone());
            pending.extend(paths.filter(|path| path.below(tree.project()).is_some()));
            followed = members.len();
            let Some(path) = pending.pop() else { break };
            let is_known = path == root.path || manifests.contains_key(&path);
            let Some(file) = TomlFile::read("manifest", tree, changes, path.clone())?.filter(|_| !is_known) else {
                continue;
            };
            let member = if is_workspace && takes_in(&root, &path) {
                Member::read(&file, &root)?
            } else {
                Member::outside(tree, &file)
            };
            if let Some(member) = member {
                members.push(member);
                manifests.insert(path, file);
            }
        }
        let path = root.path.clone();
        manifests.insert(path.clone(), root);
        Ok(Self { root: path, manifests, members })
    }

    pub(crate) fn root(&self) -> &TomlFile {
        &self.manifests[&self.root]
    }

    /// The oldest Rust that any member promises to build with.
    pub(crate) fn rust_version(&self) -> Option<Version> {
        self.members.iter().filter_map(|member| member.rust_version.clone()).min()
    }

    /// Each version requirement, with its package.
    pub(crate) fn requirements(&self) -> BTreeMap<&Site, (&str, &Range)> {
        let all = self.members.iter().flat_map(|member| &member.dependencies);
        all.filter_map(|it| it.requirement.as_ref().map(|(range, site)| (site, (it.package.as_str(), range)))).collect()
    }
}

impl Member {
    /// `None` if it has a lockfile of its own, which an edit to its manifest would leave behind, or another workspace's settings.
    fn outside(tree: &dyn SourceTree, file: &TomlFile) -> Option<Self> {
        let is_locked = tree.contains(&file.path.parent()?.child(LOCKFILE));
        let mut member = Self::read(file, file).ok().flatten().filter(|_| !is_locked)?;
        member.dependencies.retain(|it| !it.is_dev);
        Some(Self { is_root: false, is_in_workspace: false, ..member })
    }

    /// `None` for a workspace's root that is no package.
    fn read(file: &TomlFile, root: &TomlFile) -> Result<Option<Self>> {
        let Some(name) = file.string(&["package", "name"]).or(file.string(&["project", "name"])) else {
            let is_virtual = file.get(&["workspace"]).is_some();
            return if is_virtual { Ok(None) } else { Err(file.malformed("it has neither a package nor a workspace")) };
        };
        let targets = file.entries(&["target"]).map(|(target, _)| vec!["target", target]);
        let mut dependencies = Vec::new();
        for place in [Vec::new()].into_iter().chain(targets) {
            for (section, is_dev) in SECTIONS {
                let table = [&place[..], &[section]].concat();
                for (alias, item) in file.entries(&table) {
                    let (file, table) = if is_inherited(item) {
                        (root, &["workspace", "dependencies"][..])
                    } else {
                        (file, &table[..])
                    };
                    dependencies.push(Declaration::read(file, table, alias, is_dev)?);
                }
            }
        }
        let own = file.get(&["package", "rust-version"]);
        let declared =
            if own.is_some_and(is_inherited) { root.get(&["workspace", "package", "rust-version"]) } else { own };
        let rust_version = declared.and_then(Item::as_str).and_then(rust_version);
        Ok(Some(Self {
            name: name.to_owned(),
            is_root: file.path == root.path,
            is_in_workspace: true,
            rust_version,
            dependencies,
        }))
    }
}

impl Declaration {
    fn read(file: &TomlFile, table: &[&str], alias: &str, is_dev: bool) -> Result<Self> {
        let mut field: Vec<_> = table.iter().copied().chain([alias]).map(str::to_owned).collect();
        let item = file.get(&field).ok_or_else(|| file.malformed(format!("it has no {}", field.join("."))))?;
        let key = |key| item.get(key).and_then(Item::as_str);
        field.extend((!item.is_str()).then(|| "version".to_owned()));
        let text = file.string(&field).filter(|_| key("path").or(key("git")).is_none());
        if let Some(Err(error)) = text.map(semver::VersionReq::parse) {
            return Err(file.malformed(format!("{} is no version requirement: {error}", field.join("."))));
        }
        Ok(Self {
            alias: alias.to_owned(),
            package: key("package").unwrap_or(alias).to_owned(),
            is_dev,
            path: key("path").and_then(|path| Some(file.path.parent()?.join(path)?.child(MANIFEST))),
            requirement: text.map(|text| (Range::cargo(text), Site { file: file.path.clone(), field })),
        })
    }
}

pub(super) fn manifest(tree: &dyn SourceTree, changes: &Files, path: RepoPath) -> Result<TomlFile> {
    let missing = Error::lasting("manifest.missing", format!("there is no {path}"));
    TomlFile::read("manifest", tree, changes, path)?.ok_or(missing)
}

/// From `1.70` or `1.70.1`.
pub(crate) fn rust_version(text: &str) -> Option<Version> {
    format!("{text}{}", ".0".repeat(2_usize.saturating_sub(text.matches('.').count()))).parse().ok()
}

fn is_inherited(item: &Item) -> bool {
    item.get("workspace").and_then(Item::as_bool) == Some(true)
}

/// Cargo would use the lockfile of the workspace, whatever is in the member's own folder.
fn refuse_member(tree: &dyn SourceTree) -> Result<()> {
    let own = tree.project().child(MANIFEST);
    for folder in std::iter::successors(tree.project().parent(), RepoPath::parent) {
        if let Some(above) = TomlFile::read("manifest", tree, &Files::new(), folder.child(MANIFEST))?
            && above.get(&["workspace"]).is_some()
            && takes_in(&above, &own)
        {
            let message = format!("{own} is part of a workspace, and has no lockfile of its own");
            let hint = format!("run codegenie where the workspace's is: `{folder}` in the repository");
            return Err(Error::lasting("lockfile.missing", message).with_hint(hint));
        }
    }
    Ok(())
}

/// Whether a manifest is below the workspace's `root`, and not excluded from it.
fn takes_in(root: &TomlFile, manifest: &RepoPath) -> bool {
    let folder = root.path.parent().unwrap_or_default();
    let is_under = |key| {
        root.strings(&["workspace", key])
            .filter_map(|it| folder.join(it))
            .any(|it| it != folder && manifest.below(&it).is_some())
    };
    manifest.below(&folder).is_some() && (is_under("members") || !is_under("exclude"))
}

fn listed_members(tree: &dyn SourceTree, root: &TomlFile) -> Result<Vec<RepoPath>> {
    let all = root.strings(&["workspace", "members"]).filter_map(|it| Some(tree.project().join(it)?.child(MANIFEST)));
    let (patterns, mut members): (Vec<_>, Vec<_>) = all.partition(|it| it.as_str().contains(['*', '?', '[']));
    if !patterns.is_empty() {
        let patterns = globs(&patterns).map_err(|error| root.malformed(error))?;
        members.extend(tree.tracked()?.into_iter().filter(|path| patterns.is_match(path) && takes_in(root, path)));
    }
    Ok(members)
}

fn globs(patterns: &[RepoPath]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSetBuilder::new();
    for pattern in patterns {
        set.add(GlobBuilder::new(pattern.as_str()).literal_separator(true).build()?);
    }
    set.build()
}
