//! Yarn 1. An entry is keyed by the first of the patterns in its header.

use std::collections::HashMap;

use codegenie_plan::EdgeKind;
use codegenie_types::{RepoPath, Result};

use super::syntax::{self, Block};
use crate::flat::{self, Contents, Entry, Lockfile, Need};
use crate::json::Document;
use crate::project::{self, Manifests, Overlay};
use crate::spec;

pub(super) fn read(files: &Overlay, root: Document, lockfile: &Lockfile) -> Result<(Manifests, Contents)> {
    let blocks = syntax::parse(&lockfile.text)
        .map_err(|line| lockfile.malformed(format!("line {line} is not in Yarn's syntax")))?;
    if let Some(cut) = blocks.iter().find(|block| block.field("version").is_none()) {
        return Err(lockfile.malformed(format!("the entry at line {} has no version", cut.line)));
    }
    let patterns = blocks.iter().flat_map(|block| block.patterns.iter().map(|it| (spec::split_name(it), key(block))));
    let keys: HashMap<_, _> =
        patterns.map(|((name, spec), key)| ((name.to_owned(), from_root("", spec)), key)).collect();
    let resolve = |location: &str, name: &str, spec: &str| {
        keys.get(&(name.to_owned(), from_root(location, spec))).map(|key| (*key).to_owned())
    };
    let entry = |block: &Block| {
        let needs = block.fields.iter().filter_map(|(section, name, spec)| {
            let kind = match section.as_deref()? {
                "dependencies" => EdgeKind::Regular,
                "optionalDependencies" => EdgeKind::Optional,
                _ => return None,
            };
            Some(Need { name: name.to_string(), spec: spec.to_string(), kind, target: resolve("", name, spec) })
        });
        // A resolution may have put a fork or an alias under patterns that name the package itself.
        let asked = || block.patterns.iter().map(|pattern| spec::split_name(pattern));
        let foreign = asked().find(|(name, spec)| spec::wanted(name, spec).is_none());
        let source = foreign.map(|(_, spec)| block.field("resolved").unwrap_or(spec));
        let alias = asked().find_map(|(_, spec)| spec.strip_prefix("npm:"));
        let name = spec::split_name(alias.unwrap_or(key(block))).0;
        let origin =
            flat::origin(name, block.field("version").unwrap_or_default(), source, block.field("integrity").is_some());
        Entry { key: key(block).to_owned(), origin, needs: needs.collect() }
    };
    let manifests = files.manifests(project::workspaces(files.tree, &root)?, root)?;
    let (projects, packages) = (super::projects(&manifests, resolve), blocks.iter().map(entry).collect());
    let contents = Contents { projects, packages, ..Contents::default() };
    Ok((manifests, contents))
}

/// A specifier as the lockfile spells it, in which a path is from the root and not from the manifest's `location`.
fn from_root(location: &str, spec: &str) -> String {
    let local = spec.split_once(':').filter(|(protocol, _)| matches!(*protocol, "file" | "link"));
    let moved = local
        .and_then(|(protocol, path)| Some(format!("{protocol}:{}", RepoPath::default().join(location)?.join(path)?)));
    moved.unwrap_or_else(|| spec.to_owned())
}

pub(super) fn lines(text: &str) -> HashMap<String, usize> {
    syntax::parse(text).unwrap_or_default().iter().map(|block| (key(block).to_owned(), block.line)).collect()
}

fn key<'a>(block: &'a Block) -> &'a str {
    &block.patterns[0]
}
