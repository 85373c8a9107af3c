//! All that is read of a project, in one form for every format.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_plan::{Pin, Site};
use codegenie_types::{Files, NotAssessed, PackageName, Range, RepoPath, Result, Version};
use url::Url;

use super::{Declaration, Format, Manifest, Requirements};
use crate::syntax::Text;

pub(crate) struct Sources {
    pub format: Format,
    /// Of several requirements files, the main one.
    pub lockfile: RepoPath,
    /// Every file that was read.
    pub files: BTreeMap<RepoPath, Text>,
    pub entries: Vec<Entry>,
    /// What the lockfile says that the project itself needs.
    pub direct: Vec<Need>,
    pub declarations: Vec<Declaration>,
    /// The one in the project's folder.
    pub manifest: Option<Manifest>,
    /// Empty unless that is the format.
    pub requirements: Requirements,
    pub indexes: Vec<NamedIndex>,
    /// The releases of Python that it supports.
    pub python: Option<Range>,
    /// The releases of its package manager that write the lockfile as it is, as a requirement.
    pub manager: Option<String>,
    pub not_assessed: Vec<NotAssessed>,
}

pub(crate) struct Entry {
    pub name: PackageName,
    pub source: Source,
    pub file: RepoPath,
    /// One of its hashes.
    pub hash: Option<String>,
    pub needs: Vec<Need>,
    /// It counts only if nothing is known to need it.
    pub is_dev: bool,
    /// The oldest that it must run on, if it is locked only for some of the project's Pythons.
    pub oldest_python: Option<Version>,
    /// The addresses of its files, if the lockfile has them.
    pub urls: Vec<Url>,
}

pub(crate) enum Source {
    /// Without an address, the usual one.
    Index { version: Version, address: Option<String> },
    /// A member of the workspace, with its manifest.
    Member(RepoPath),
    /// In words.
    Elsewhere(String),
}

#[derive(Clone)]
pub(crate) struct Need {
    pub name: PackageName,
    /// Which of several copies it gets.
    pub version: Option<Version>,
    /// If the lockfile says.
    pub range: Option<Range>,
    pub is_dev: bool,
}

/// An index that the repository names.
pub(crate) struct NamedIndex {
    /// It may have a login, or variables.
    pub address: String,
    /// What the user's settings may know it by.
    pub name: Option<String>,
    pub rank: Rank,
    pub file: RepoPath,
}

/// When an index is asked for a package that is not locked.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    /// Only for what its own packages need.
    Explicit,
    Extra,
    /// When no other has it.
    Default,
}

impl Entry {
    pub(super) fn new(name: PackageName, source: Source, file: &RepoPath) -> Self {
        let file = file.clone();
        Self { name, source, file, hash: None, needs: Vec::new(), is_dev: false, oldest_python: None, urls: Vec::new() }
    }

    pub(crate) fn pin(&self) -> Option<Pin> {
        let Source::Index { version, .. } = &self.source else { return None };
        Some(Pin { name: self.name.clone(), version: version.clone() })
    }

    pub(crate) fn address(&self) -> Option<&str> {
        if let Source::Index { address, .. } = &self.source { address.as_deref() } else { None }
    }
}

impl Need {
    pub(super) fn any(name: PackageName, is_dev: bool) -> Self {
        Self { name, version: None, range: None, is_dev }
    }
}

impl Sources {
    pub(super) fn new(format: Format, lockfile: RepoPath) -> Self {
        Self {
            format,
            lockfile,
            files: BTreeMap::new(),
            entries: Vec::new(),
            direct: Vec::new(),
            declarations: Vec::new(),
            manifest: None,
            requirements: Requirements::default(),
            indexes: Vec::new(),
            python: None,
            manager: None,
            not_assessed: Vec::new(),
        }
    }

    /// Takes in what a manifest declares, and keeps it if it is the project's own.
    pub(super) fn adopt(&mut self, manifest: Manifest, is_root: bool) -> Result<()> {
        self.declarations.extend(manifest.declarations(self.format)?);
        self.files.insert(manifest.toml.path.clone(), manifest.text.clone());
        if is_root {
            self.python = manifest.python().or(self.python.take());
            self.manifest = Some(manifest);
        }
        Ok(())
    }

    pub(crate) fn pins(&self) -> BTreeSet<Pin> {
        self.entries.iter().filter_map(Entry::pin).collect()
    }

    /// Whether it locks the package, or asks for it without a pin.
    pub(crate) fn mentions(&self, package: &str) -> bool {
        let declared = self.declarations.iter().map(|it| &it.requirement.name);
        self.entries.iter().map(|entry| &entry.name).chain(declared).any(|name| name.as_str() == package)
    }

    /// Writes each of the `ranges` in the place of the one at its site, and puts the files that change among `files`.
    pub(crate) fn set_ranges(&self, ranges: &BTreeMap<&Site, Range>, files: &mut Files) {
        for (path, text) in &self.files {
            let own = self.declarations.iter().filter(|it| it.site.file == *path);
            let mut edits: Vec<_> = own.filter_map(|it| Some((&it.requirement.span, ranges.get(&it.site)?))).collect();
            edits.sort_by_key(|(span, _)| std::cmp::Reverse(span.start));
            let mut edited = text.to_string();
            for (span, range) in &edits {
                edited.replace_range((*span).clone(), range.as_str());
            }
            files.extend((!edits.is_empty()).then(|| (path.clone(), text.with(edited).contents())));
        }
    }
}
