//! What a Rust project's own files say. Nothing here runs a program.

pub(crate) mod commits;
pub(crate) mod conventions;
mod graph;
mod ignores;
mod lockfile;
mod workspace;

use std::sync::Arc;

use codegenie_plan::{Origin, Site};
use codegenie_ports::{Project, Published, SourceTree};
use codegenie_types::{Error, Files, NotAssessed, Result};

pub(crate) use self::lockfile::{Entry, Id, LOCKFILE, Lockfile};
pub(crate) use self::workspace::{MANIFEST, Workspace, rust_version};
use codegenie_support::TomlFile;

/// What [`Release::deprecated`](codegenie_plan::Release::deprecated) says of a release that is yanked.
pub(crate) const YANKED: &str = "it is yanked";
pub(crate) const MEND_LOCKFILE: &str = "run `cargo update --workspace`, and commit Cargo.lock";

pub(crate) struct Sources {
    pub workspace: Workspace,
    pub file: TomlFile,
    pub lock: Lockfile,
}

impl Sources {
    pub(crate) fn read(tree: &dyn SourceTree, changes: &Files) -> Result<Self> {
        let workspace = Workspace::read(tree, changes)?;
        let file = TomlFile::read("lockfile", tree, changes, tree.project().child(LOCKFILE))?.ok_or_else(|| {
            let message = format!("there is no {LOCKFILE} beside {}, so no version is locked", workspace.root().path);
            Error::lasting("lockfile.missing", message).with_hint(
                "a library's users choose its dependencies' versions themselves; to check the ones that you build with, \
                 run `cargo generate-lockfile`, and commit Cargo.lock",
            )
        })?;
        Ok(Self { workspace, lock: Lockfile::parse(&file)?, file })
    }

    pub(crate) fn project(self, tree: &dyn SourceTree, published: &Published) -> Result<Project> {
        let (graph, unmet) = graph::build(&self.workspace, &self.lock, published);
        let out_of_step = unmet.map(|how| {
            Error::lasting("lockfile.out_of_step", format!("{} is out of step: {how}", self.file.path))
                .with_hint(MEND_LOCKFILE)
        });
        let not_assessed = graph.nodes().filter_map(|(_, node)| match &node.origin {
            Origin::Elsewhere { name, source } => {
                Some(NotAssessed::new(name.clone(), format!("it comes from {source}, not from a registry")))
            }
            _ => None,
        });
        let pins = || graph.pins().map(|(_, pin)| pin);
        let yanked = pins().filter(|pin| published.get(pin).is_some_and(|it| it.deprecated.is_some()));
        Ok(Project {
            lacks: pins().filter(|pin| !published.contains_key(pin)).cloned().collect(),
            notes: yanked.map(|pin| format!("{pin} is yanked")).collect(),
            not_assessed: not_assessed.collect(),
            ignores: ignores::read(tree)?,
            sources: self.workspace.manifests.keys().chain([&self.file.path]).cloned().collect(),
            lockfile: self.file.path,
            elsewhere: [].into(),
            twin: None,
            release_age: None,
            out_of_step,
            graph: Arc::new(graph),
        })
    }

    /// Puts `lock` among the `files`, if it is not the one that they lead to already.
    pub(crate) fn write_lock(&self, lock: &Lockfile, files: &mut Files) {
        if lock.packages != self.lock.packages {
            files.insert(self.file.path.clone(), lock.render().into());
        }
    }
}

/// Changes a version requirement in the manifests, as `files` leave them.
pub(crate) fn set_requirement(tree: &dyn SourceTree, files: &mut Files, site: &Site, requirement: &str) -> Result<()> {
    let manifest = workspace::manifest(tree, files, site.file.clone())?;
    files.insert(site.file.clone(), manifest.with_requirement(&site.field, requirement)?);
    Ok(())
}
