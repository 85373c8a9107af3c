//! Splits a finished change into commits, each with a lockfile that the package manager accepts, without running it.
//!
//! Two upgrades get commits of their own only if no changed entry is below both. If the stages do not add up to the
//! change, byte for byte, it is one commit.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_plan::Graph;
use codegenie_ports::{CommitStep, Published, SourceTree};
use codegenie_support::commit_groups;
use codegenie_types::{Files, PackageName, RepoPath, Result};

use super::{Format, Manifest, Source, Sources, graph, poetry};
use crate::syntax::Blocks;

type Names = BTreeSet<PackageName>;

pub(crate) fn split(
    format: Format,
    tree: &dyn SourceTree,
    changes: &Files,
    families: &[Vec<PackageName>],
) -> Result<Vec<CommitStep>> {
    let (old, new) = (format.read(tree, &Files::new())?, format.read(tree, changes)?);
    let change = Change { tree, old, new, paths: changes.keys().collect() };
    let step = |packages: Vec<PackageName>, files: Files| {
        let (graph, _) = graph::build(&format.read(tree, &files)?, &Published::new());
        Ok(CommitStep { packages, files, graph })
    };

    let changed = change.packages();
    let graphs = [&change.old, &change.new].map(|sources| graph::build(sources, &Published::new()).0);
    let groups = commit_groups(families, &changed, |family| {
        graphs.iter().flat_map(|graph| below(graph, family)).filter(|name| changed.contains(name)).collect()
    });
    let mut taken = Names::new();
    let stages = groups.into_iter().map(|(packages, names)| {
        taken.extend(names);
        step(packages, change.up_to(&taken)?)
    });
    let stages = stages.collect::<Result<Vec<_>>>().ok().filter(|_| change.knows_who_needs_whom());
    match stages.filter(|stages| stages.last().is_some_and(|last| last.files == *changes)) {
        Some(stages) => Ok(stages),
        None => Ok(vec![step(families.concat(), changes.clone())?]),
    }
}

/// The family's packages, and all that they lead to.
fn below(graph: &Graph, family: &[PackageName]) -> Names {
    let nodes = graph.descendants(family.iter().flat_map(|name| graph.copies(name)).copied());
    nodes.into_iter().filter_map(|id| Some(graph[id].pin()?.name.clone())).collect()
}

struct Change<'a> {
    tree: &'a dyn SourceTree,
    old: Sources,
    new: Sources,
    paths: Vec<&'a RepoPath>,
}

impl Change<'_> {
    /// Whether it has only ranges.
    fn is_manifest(&self, path: &RepoPath) -> bool {
        *path != self.old.lockfile && self.old.requirements.get(path).is_none()
    }

    /// Before and after, for each changed file that is no manifest.
    fn lockfiles(&self) -> impl Iterator<Item = (&RepoPath, [Blocks<'_>; 2])> {
        self.paths.iter().filter(|path| !self.is_manifest(path)).filter_map(|path| {
            let [old, new] = [&self.old, &self.new].map(|sources| match sources.requirements.get(path) {
                Some(file) => Some(file.blocks()),
                None => sources.files.get(*path).map(|text| Blocks::of_toml(text)),
            });
            Some((*path, [old?, new?]))
        })
    }

    /// Those from an index whose entries change.
    fn packages(&self) -> Names {
        let locked: Names = self.old.pins().union(&self.new.pins()).map(|pin| pin.name.clone()).collect();
        let differing = self.lockfiles().flat_map(|(_, [old, new])| &old.differing(&new) | &new.differing(&old));
        differing.filter(|name| locked.contains(name)).collect()
    }

    fn knows_who_needs_whom(&self) -> bool {
        let mut pinning = self.old.requirements.files.iter().filter(|file| file.pins().next().is_some());
        pinning.all(|file| file.lines.iter().any(|it| it.via_span.is_some()))
    }

    /// The files that differ from the commit, once the `taken` packages have moved.
    fn up_to(&self, taken: &Names) -> Result<Files> {
        let raised = self.new.declarations.iter().filter(|it| self.is_manifest(&it.site.file));
        let raised = raised.filter(|it| taken.contains(&it.requirement.name));
        let ranges: BTreeMap<_, _> =
            raised.filter_map(|it| Some((&it.site, it.requirement.range.clone().ok()?))).collect();
        let mut files = Files::new();
        self.old.set_ranges(&ranges, &mut files);
        for (path, [old, new]) in self.lockfiles() {
            let text = self.with_own_ranges(old.towards(&new, taken).to_string(), [&old, &new], taken, &files)?;
            files.insert(path.clone(), self.old.files[path].with(text).contents());
        }
        files.retain(|path, contents| self.old.files[path].contents() != *contents);
        Ok(files)
    }

    /// A lockfile remembers the manifests that it was made for: Poetry's by a hash, and uv's by a line for each requirement.
    fn with_own_ranges(
        &self,
        mut lock: String,
        [old, new]: [&Blocks; 2],
        taken: &Names,
        files: &Files,
    ) -> Result<String> {
        if self.old.format == Format::Poetry {
            let now = Manifest::read(self.tree, files, self.tree.project())?;
            let hashes = [self.old.manifest.as_ref(), now.as_ref()].map(|it| poetry::content_hash(it?));
            return Ok(if let [Some(old), Some(now)] = hashes { lock.replace(&old, &now) } else { lock });
        }
        let is_packaged = |name: &PackageName| {
            self.old.entries.iter().any(|it| it.name == *name && !matches!(it.source, Source::Member(_)))
        };
        let own = old
            .iter()
            .filter(|block| self.old.format == Format::Uv && !block.package.as_ref().is_some_and(is_packaged));
        for (block, later) in own.filter_map(|block| Some((block, new.same_as(block)?))) {
            let is_taken = |line: &str| {
                line.split("name = \"")
                    .skip(1)
                    .all(|rest| taken.iter().any(|name| rest.starts_with(&format!("{name}\""))))
            };
            let lines = block.text.split_inclusive('\n').zip(later.text.split_inclusive('\n'));
            lock = lock.replace(
                block.text,
                &lines.map(|(old, new)| if is_taken(new) { new } else { old }).collect::<String>(),
            );
        }
        Ok(lock)
    }
}
