//! Which files are reviewed, and why.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use codegenie_authz::ir::{Import, Module};
use codegenie_authz::{Target, origin};
use codegenie_ports::{SourceTree, Sources, is_written};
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
    /// What a model is shown with it: the file that it was asked for from, and those behind its critical imports.
    pub beside: Vec<RepoPath>,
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

    /// The rest of the project. A change may be to a guard, a middleware or a sibling of a handler anywhere in it.
    pub(crate) fn neighbours(&self, tree: &dyn SourceTree) -> Vec<Arc<Module>> {
        let paths = self.sources.paths().into_iter().filter(|it| is_written(tree, it) && !self.places.contains_key(it));
        paths.filter_map(|path| self.sources.module(path).ok()).collect()
    }

    /// Pulls in the files that still import one which is gone.
    pub(crate) fn add_orphans(&mut self, tree: &dyn SourceTree, removed: &[RepoPath]) {
        let stem = |path: &'_ str| {
            let mut stems = path.rsplit('/').map(|name| name.split('.').next().unwrap_or_default());
            stems.find(|stem| *stem != "index").map(str::to_owned)
        };
        for module in if removed.is_empty() { Vec::new() } else { self.neighbours(tree) } {
            for specifier in module.imports.iter().map(|it| &it.specifier).chain(&module.stars) {
                if let Some(gone) = removed.iter().find(|it| stem(it.as_str()) == stem(specifier))
                    && matches!(self.sources.resolve(&module.path, specifier), Target::Missing)
                {
                    self.add(&module.path, format!("`{specifier}` led to {gone}, which was removed"), 0);
                }
            }
        }
    }

    /// Pulls in the file behind a symbol that a model could not verify in the file at `from`.
    pub(crate) fn request(&mut self, from: &RepoPath, symbol: &str) {
        let Some(File { module: Some(module), depth, .. }) = self.places.get(from).map(|at| self.files[*at].clone())
        else {
            return;
        };
        let names: Vec<_> = symbol.split(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).collect();
        let named = |name: &&str| module.imports.iter().find(|it| *it.local == **name || *it.exported == **name);
        let text = self.sources.text(from).unwrap_or_default();
        let is_behind = |it: &&Import| *it.specifier == *symbol || text.contains(&format!("{}.{}", it.local, names[0]));
        let Some(import) = names.iter().rev().find_map(named).or(module.imports.iter().find(is_behind)) else { return };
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
            self.files[start].beside.push(from.clone());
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
                    if path != from && !self.files[at].beside.contains(&path) {
                        self.files[at].beside.push(path);
                    }
                }
            }
        }
    }

    pub(crate) fn add(&mut self, path: &RepoPath, reason: String, depth: usize) {
        if !self.places.contains_key(path) {
            let module = self
                .sources
                .module(path)
                .map_err(|why| self.unresolved.push(Unresolved::new(path.to_string(), None, None, why)));
            self.places.insert(path.clone(), self.files.len());
            self.files.push(File { path: path.clone(), reason, module: module.ok(), beside: Vec::new(), depth });
        }
    }

    fn leave(&mut self, from: &RepoPath, Import { line, specifier, local, .. }: &Import, why: &str) {
        let reason = format!("`{local}` from `{specifier}` {why}");
        self.unresolved.push(Unresolved::new(from.to_string(), Some(*line), Some(local.to_string()), reason));
    }
}
