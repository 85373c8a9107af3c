//! The copies of Node that are on this machine.

use std::path::{Path, PathBuf};

use codegenie_support::Host;
use codegenie_types::Version;

/// For each version manager: the variable that moves its folder, where that is by default, and where its copies are.
const MANAGERS: [(&str, &str, &str); 7] = [
    ("NVM_DIR", ".nvm", "versions/node"),
    ("FNM_DIR", ".local/share/fnm", "node-versions"),
    ("FNM_DIR", ".fnm", "node-versions"),
    ("FNM_DIR", "Library/Application Support/fnm", "node-versions"),
    ("ASDF_DATA_DIR", ".asdf", "installs/nodejs"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs/node"),
    ("VOLTA_HOME", ".volta", "tools/image/node"),
];

/// The one that `node` means. A version manager's shim does not run in a jail, so its newest copy stands for it.
pub(super) fn usual(host: &Host) -> Option<PathBuf> {
    let first = on_path(host).next()?;
    if !is_shim(&first) {
        return Some(first);
    }
    let newest = managed(host).filter_map(|node| Some((version(&node)?, node))).max();
    newest.map(|(_, node)| node).or_else(|| on_path(host).find(|node| !is_shim(node)))
}

/// Each whose version can be told without running it, with those that were downloaded.
pub(super) fn all(host: &Host) -> Vec<(Version, PathBuf)> {
    let nodes = on_path(host).filter(|node| !is_shim(node)).chain(managed(host)).chain(below(&downloads(host)));
    nodes.filter_map(|node| Some((version(&node)?, node))).collect()
}

pub(super) fn downloads(host: &Host) -> PathBuf {
    host.cache.join("node")
}

fn on_path(host: &Host) -> impl Iterator<Item = PathBuf> {
    let found = which::which_in_global("node", host.env.get("PATH")).into_iter().flatten();
    found.filter_map(|node| node.canonicalize().ok())
}

fn is_shim(node: &Path) -> bool {
    node.ends_with("shims/node") || ["volta-shim", "mise", "asdf"].iter().any(|name| node.ends_with(name))
}

fn managed(host: &Host) -> impl Iterator<Item = PathBuf> {
    let folder = |(variable, usual, copies): (_, _, _)| {
        let usual = || Some(Path::new(host.env.get("HOME")?).join(usual));
        Some(host.env.get(variable).map(PathBuf::from).or_else(usual)?.join(copies))
    };
    MANAGERS.into_iter().filter_map(folder).flat_map(|folder| below(&folder))
}

fn below(folder: &Path) -> Vec<PathBuf> {
    let copies = std::fs::read_dir(folder).into_iter().flatten().flatten();
    let nodes = copies.flat_map(|copy| ["bin/node", "installation/bin/node"].map(|node| copy.path().join(node)));
    nodes.filter_map(|node| node.canonicalize().ok()).collect()
}

/// From its headers, or else from the name of its folder.
fn version(node: &Path) -> Option<Version> {
    let prefix = node.ancestors().nth(2)?;
    let header = std::fs::read_to_string(prefix.join("include/node/node_version.h")).unwrap_or_default();
    let part = |name| header.split_once(&format!("#define NODE_{name}_VERSION "))?.1.split_whitespace().next();
    let from_header = || format!("{}.{}.{}", part("MAJOR")?, part("MINOR")?, part("PATCH")?).parse().ok();
    from_header().or_else(|| prefix.ancestors().take(2).find_map(|it| it.file_name()?.to_str()?.parse().ok()))
}
