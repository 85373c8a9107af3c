//! Yarn 1. An entry is keyed by the first of the patterns in its header.

use std::collections::HashMap;

use codegenie_plan::EdgeKind;
use codegenie_types::Result;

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
    let keys: HashMap<_, _> =
        blocks.iter().flat_map(|block| block.patterns.iter().map(|it| (&**it, key(block)))).collect();
    let resolve = |name: &str, spec: &str| keys.get(&*format!("{name}@{spec}")).map(|key| (*key).to_owned());
    let entry = |block: &Block| {
        let needs = block.fields.iter().filter_map(|(section, name, spec)| {
            let kind = match section.as_deref()? {
                "dependencies" => EdgeKind::Regular,
                "optionalDependencies" => EdgeKind::Optional,
                _ => return None,
            };
            Some(Need { name: name.to_string(), kind, target: resolve(name, spec) })
        });
        // A resolution may have put a fork under patterns that name the registry.
        let asked = || block.patterns.iter().map(|pattern| spec::split_name(pattern));
        let foreign = asked().find(|(name, spec)| spec::wanted(name, spec).is_none());
        let source = foreign.map(|(_, spec)| block.field("resolved").unwrap_or(spec));
        let (name, spec) = spec::split_name(key(block));
        let name = spec.strip_prefix("npm:").map_or(name, |alias| spec::split_name(alias).0);
        let origin =
            flat::origin(name, block.field("version").unwrap_or_default(), source, block.field("integrity").is_some());
        Entry { key: key(block).to_owned(), origin, needs: needs.collect() }
    };
    let manifests = files.manifests(project::workspaces(files.tree, &root)?, root)?;
    let contents = Contents { packages: blocks.iter().map(entry).collect(), ..Contents::default() };
    let contents = super::with_projects(contents, &manifests, |_, name, spec| resolve(name, spec));
    Ok((manifests, contents))
}

pub(super) fn lines(text: &str) -> HashMap<String, usize> {
    syntax::parse(text).unwrap_or_default().iter().map(|block| (key(block).to_owned(), block.line)).collect()
}

fn key<'a>(block: &'a Block) -> &'a str {
    &block.patterns[0]
}
