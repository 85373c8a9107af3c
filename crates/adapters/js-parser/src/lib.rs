//! Parses and resolves TypeScript and JavaScript with oxc, and lowers them for the oracle.
//!
//! Internal to codegenie. Depend on the `codegenie` crate instead.

mod lower;
mod parse;
mod resolve;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use codegenie_authz::ir::Module;
use codegenie_authz::{Modules, Target};
use codegenie_ports::{SourceReader, SourceTree, Sources, is_source};
use codegenie_types::{Files, RepoPath, Result};

use crate::resolve::{Disk, Resolver};

pub struct Oxc;

impl SourceReader for Oxc {
    fn open(&self, tree: Arc<dyn SourceTree>, changes: Files) -> Result<Arc<dyn Sources>> {
        let disk = Arc::new(Disk::new(tree, changes)?);
        Ok(Arc::new(Project {
            resolver: Resolver::new(&disk),
            disk,
            modules: Mutex::default(),
            targets: Mutex::default(),
        }))
    }
}

struct Project {
    disk: Arc<Disk>,
    resolver: Resolver,
    modules: Mutex<HashMap<RepoPath, Result<Arc<Module>, String>>>,
    targets: Mutex<HashMap<(RepoPath, String), Target>>,
}

impl Sources for Project {
    fn paths(&self) -> Vec<&RepoPath> {
        self.disk.files.iter().collect()
    }

    fn text(&self, path: &RepoPath) -> Result<String, String> {
        self.disk.text(path)
    }

    fn module(&self, path: &RepoPath) -> Result<Arc<Module>, String> {
        locked(&self.modules)
            .entry(path.clone())
            .or_insert_with(|| parse::parse(path, &self.text(path)?).map(Arc::new))
            .clone()
    }
}

impl Modules for Project {
    fn resolve(&self, from: &RepoPath, specifier: &str) -> Target {
        let find = || match self.resolver.resolve(from, specifier) {
            Ok(path) if is_source(&path) => self.module(&path).map_or(Target::Broken(path), Target::Module),
            Ok(_) => Target::Builtin,
            Err(target) => target,
        };
        locked(&self.targets).entry((from.clone(), specifier.to_owned())).or_insert_with(find).clone()
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
