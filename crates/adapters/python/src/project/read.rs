//! Which lockfile a project has, and which reader gets it.

use std::collections::HashMap;

use codegenie_plan::Pin;
use codegenie_ports::{Claim, SourceTree, locked_project};
use codegenie_support::TomlFile;
use codegenie_types::{Error, Files, RepoPath, Result, Version};

use super::{Format, MANIFEST, Manifest, Sources, poetry, requirements, scanned, uv};
use crate::syntax::{Blocks, RequirementsFile, Text};

const MAX_ENTRIES: usize = 20_000;

impl Format {
    /// Requirements files and a `pylock.toml` are often exported from another lockfile, which then beats them. Of those two,
    /// the one that can be fixed wins.
    pub(crate) fn claim(self, tree: &dyn SourceTree) -> Claim {
        let mut lockfile = self.lockfile(tree);
        if self == Self::Pylock && Self::Pip.lockfile(tree).is_some() {
            lockfile = None;
        }
        let manifest = Manifest::read(tree, &Files::new(), tree.project()).ok().flatten();
        let has_table = manifest.as_ref().is_some_and(|it| it.toml.get(&["tool", self.name()]).is_some());
        let is_a_managers = lockfile.is_some() && !matches!(self, Self::Pip | Self::Pylock);
        let asks = |it: &Manifest| it.declarations(Self::Poetry).is_ok_and(|all| !all.is_empty());
        let manifest = manifest.filter(asks).map(|it| it.toml.path);
        let is_unlocked = self == Self::Pip && lockfile.is_none() && manifest.is_some();
        Claim { is_declared: is_a_managers && has_table, is_default: is_a_managers || is_unlocked, lockfile, manifest }
    }

    fn lockfile(self, tree: &dyn SourceTree) -> Option<RepoPath> {
        let usual = Some(tree.project().child(self.usual_lockfile())).filter(|path| tree.contains(path));
        let is_own = |path: &RepoPath| locked_project(path).is_some_and(|(folder, _)| folder == *tree.project());
        usual.or_else(|| match self {
            Self::Pip => requirements::find(tree).into_iter().next(),
            Self::Pylock => tree.tracked().ok()?.into_iter().find(|it| it.name().starts_with("pylock.") && is_own(it)),
            _ => None,
        })
    }

    /// As `changes` leave the project.
    pub(crate) fn read(self, tree: &dyn SourceTree, changes: &Files) -> Result<Sources> {
        let path = self.lockfile(tree).unwrap_or_else(|| tree.project().child(self.usual_lockfile()));
        let text = Text::read(tree, changes, &path)?.ok_or_else(|| {
            Error::lasting("lockfile.missing", format!("there is no {path} or other lockfile, so no version is locked"))
                .with_hint(format!(
                    "in a workspace, name its root; else lock {MANIFEST} with `uv lock`, `poetry lock` or `pip-compile`, \
                     and commit the result"
                ))
        })?;
        let mut sources = Sources::new(self, path.clone());
        sources.files.insert(path.clone(), text.clone());
        let toml = || TomlFile::parse("lockfile", path.clone(), (*text).into());
        match self {
            Self::Uv => uv::read(tree, changes, &toml()?, &mut sources),
            Self::Poetry => poetry::read(tree, changes, &toml()?, &mut sources),
            Self::Pip => requirements::read(tree, changes, &mut sources),
            Self::Pipenv => scanned::pipenv(&text, &mut sources),
            Self::Pdm => scanned::pdm(&toml()?, &mut sources),
            Self::Pylock => scanned::pylock(&toml()?, &mut sources),
        }?;
        if sources.entries.len() > MAX_ENTRIES {
            let message = format!("{path} has more than the limit of {MAX_ENTRIES} entries");
            return Err(Error::lasting("input.too_large", message));
        }
        Ok(sources)
    }

    /// The line of each entry in one file, by its node's key.
    pub(crate) fn lines(self, bytes: &[u8]) -> HashMap<String, usize> {
        let text = Text::new(bytes.to_vec().into());
        let lines: Vec<(Pin, usize)> = match self {
            Self::Pipenv => scanned::pipenv_lines(&text),
            Self::Pip => {
                let file = RequirementsFile::parse(RepoPath::default(), text);
                file.iter().flat_map(RequirementsFile::pins).map(|(pin, line)| (pin, line.number)).collect()
            }
            _ => {
                let (blocks, mut lines, mut start) = (Blocks::of_toml(&text), Vec::new(), 1);
                for block in blocks.iter() {
                    let version = block.value("version").and_then(|it| Version::python(it).ok());
                    let own = start + block.text.lines().position(|line| line.starts_with("name")).unwrap_or(0);
                    lines
                        .extend(block.package.clone().zip(version).map(|(name, version)| (Pin { name, version }, own)));
                    start += block.text.matches('\n').count();
                }
                lines
            }
        };
        lines.into_iter().rev().map(|(pin, line)| (pin.to_string(), line)).collect()
    }
}
