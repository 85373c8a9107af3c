//! Which files are reviewed, and why.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use codegenie_oracle::ir::{Import, Module};
use codegenie_oracle::{Target, origin};
use codegenie_ports::{SourceTree, Sources, is_source};
use codegenie_types::{RepoPath, Scoped, Unresolved};

use crate::vocabulary::Vocabulary;

pub(crate) struct Scope<'a> {
    sources: &'a dyn Sources,
    vocabulary: Vocabulary,
    max_depth: usize,
    pub files: Vec<File>,
    places: HashMap<RepoPath, usize>,
    pub unresolved: Vec<Unresolved>,
}

#[derive(Clone)]
pub(crate) struct File {
    pub path: RepoPath,
    reason: String,
    /// `None` if it does not parse.
    pub module: Option<Arc<Module>>,
    /// The files behind its critical imports.
    pub critical: Vec<RepoPath>,
    /// How many of a model's requests led to it.
    depth: usize,
}

impl<'a> Scope<'a> {
    pub(crate) fn new(
        sources: &'a dyn Sources,
        vocabulary: Vocabulary,
        given: &[RepoPath],
        is_change: bool,
        max_depth: usize,
    ) -> Self {
        let mut scope =
            Self { sources, vocabulary, max_depth, files: Vec::new(), places: HashMap::new(), unresolved: Vec::new() };
        for path in given {
            scope.add(path, if is_change { "it changed" } else { "it was asked for" }.to_owned(), 0);
        }
        scope.follow_imports(0);
        scope
    }

    pub(crate) fn entries(&self) -> Vec<Scoped> {
        self.files.iter().map(|file| Scoped::new(file.path.to_string(), file.reason.clone())).collect()
    }

    pub(crate) fn modules(&self) -> Vec<Arc<Module>> {
        self.files.iter().filter_map(|file| file.module.clone()).collect()
    }

    /// The files beside those in scope. Next.js keeps each route in a folder of its own, so for those it looks wider.
    pub(crate) fn neighbours(&self, tree: &dyn SourceTree) -> Vec<Arc<Module>> {
        let is_route =
            |path: &RepoPath| path.as_str().rsplit('/').next().is_some_and(|name| name.starts_with("route."));
        let folders: HashSet<_> = self.files.iter().filter_map(|file| file.path.parent()).collect();
        let has_route = self.files.iter().any(|file| is_route(&file.path));
        let is_near =
            |path: &RepoPath| (has_route && is_route(path)) || path.parent().is_some_and(|it| folders.contains(&it));
        let paths =
            self.sources.paths().into_iter().filter(|it| is_source(it) && is_near(it) && !self.places.contains_key(it));
        paths.filter(|path| !tree.is_ignored(path)).filter_map(|path| self.sources.module(path).ok()).collect()
    }

    /// Pulls in the file behind a symbol that a model could not verify in the file at `from`.
    pub(crate) fn request(&mut self, from: &RepoPath, symbol: &str) {
        let Some(File { module: Some(module), depth, .. }) = self.places.get(from).map(|at| self.files[*at].clone())
        else {
            return;
        };
        let names: Vec<_> = symbol.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).collect();
        let named = |name: &&str| module.imports.iter().find(|it| *it.local == **name || *it.exported == **name);
        let Some(import) = names.iter().rev().find_map(named) else { return };
        let (path, name) = match origin(self.sources, from, &import.specifier, &import.exported).0 {
            Target::Module(module) => (module.path.clone(), &import.local),
            Target::Broken(path) => (path, &import.local),
            Target::Missing => return self.leave(from, import, "could not be resolved"),
            Target::Builtin | Target::Package => return,
        };
        if self.places.contains_key(&path) {
            return;
        }
        if depth < self.max_depth {
            let start = self.files.len();
            self.add(&path, format!("a model could not verify `{name}`, which {from} imports"), depth + 1);
            self.follow_imports(start);
        } else {
            self.leave(from, import, &format!("is left unverified at the depth limit of {}", self.max_depth));
        }
    }

    /// Pulls in the critical imports of the files from `start` on, and theirs. The first step is taken even at depth 0.
    fn follow_imports(&mut self, mut start: usize) {
        for _ in 0..self.max_depth.max(1) {
            for at in std::mem::replace(&mut start, self.files.len())..start {
                let File { path: from, module, depth, .. } = self.files[at].clone();
                let mut seen = HashSet::new();
                for import in
                    module.iter().flat_map(|it| &it.imports).filter(|it| seen.insert((&it.specifier, &it.exported)))
                {
                    let (target, mut names) = origin(self.sources, &from, &import.specifier, &import.exported);
                    // A default export may have no name of its own.
                    names.retain(|name| &**name != "default");
                    names.extend(names.is_empty().then(|| import.local.clone()));
                    let Some(name) = names.iter().find(|name| self.vocabulary.matches(name)) else { continue };
                    let path = match target {
                        Target::Module(module) => module.path.clone(),
                        Target::Broken(path) => path,
                        Target::Missing => {
                            self.leave(&from, import, "is critical, and could not be resolved");
                            continue;
                        }
                        Target::Builtin | Target::Package => continue,
                    };
                    self.add(&path, format!("{from} imports `{name}` from it"), depth);
                    if path != from && !self.files[at].critical.contains(&path) {
                        self.files[at].critical.push(path);
                    }
                }
            }
        }
    }

    fn add(&mut self, path: &RepoPath, reason: String, depth: usize) {
        if !self.places.contains_key(path) {
            let module = self
                .sources
                .module(path)
                .map_err(|why| self.unresolved.push(Unresolved::new(path.to_string(), None, None, why)));
            self.places.insert(path.clone(), self.files.len());
            self.files.push(File { path: path.clone(), reason, module: module.ok(), critical: Vec::new(), depth });
        }
    }

    fn leave(&mut self, from: &RepoPath, Import { line, specifier, local, .. }: &Import, why: &str) {
        let reason = format!("`{local}` from `{specifier}` {why}");
        self.unresolved.push(Unresolved::new(from.to_string(), Some(*line), Some(local.to_string()), reason));
    }
}
