//! Finds files that import each other, directly or by way of others.
//!
//! A file imports the one that defines a name which it uses. Declaring a module, or passing its names on with `pub use`,
//! is no import.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use syn::visit::Visit;
use syn::{Item, ItemUse, UseTree, Visibility};

/// The names along a path such as `crate::scan::Scope`.
type Segments = Vec<String>;

/// One crate's files, by their paths from its root module.
#[derive(Default)]
struct Crate(BTreeMap<Segments, Module>);

#[derive(Default)]
struct Module {
    file: PathBuf,
    /// What each name stands for that a `use` brings in.
    aliases: HashMap<String, Segments>,
    paths: Vec<Segments>,
}

/// A line for each circle in the crate that begins at `file`.
pub(super) fn check(workspace: &Path, file: &Path) -> Result<Vec<String>> {
    let mut modules = Crate::default();
    modules.read(Vec::new(), file, &file.with_file_name(""))?;
    let imports: BTreeMap<_, _> = modules.0.keys().map(|module| (module, modules.imports(module))).collect();
    let reachable = |from| {
        let mut seen = BTreeSet::new();
        let mut pending = Vec::from_iter(&imports[from]);
        while let Some(next) = pending.pop() {
            if seen.insert(next) {
                pending.extend(&imports[next]);
            }
        }
        (from, seen)
    };
    let reach: BTreeMap<_, _> = imports.keys().copied().map(reachable).collect();
    let describe = |(module, reached): (&&Segments, &BTreeSet<&Segments>)| {
        let circle = reached.iter().filter(|other| reach[*other].contains(module)).map(|it| &modules.0[*it].file);
        let files: Vec<_> = circle.map(|it| it.strip_prefix(workspace).unwrap_or(it).display().to_string()).collect();
        (!files.is_empty()).then(|| format!("these import each other: {}", files.join(", ")))
    };
    Ok(Vec::from_iter(reach.iter().filter_map(describe).collect::<BTreeSet<_>>()))
}

impl Crate {
    fn read(&mut self, name: Segments, file: &Path, folder: &Path) -> Result<()> {
        let syntax = syn::parse_file(&std::fs::read_to_string(file)?).with_context(|| file.display().to_string())?;
        let mut module = Module { file: file.to_owned(), ..Module::default() };
        for item in &syntax.items {
            match item {
                Item::Mod(child) if child.content.is_none() => {
                    let folder = folder.join(child.ident.to_string());
                    let file = if folder.join("mod.rs").exists() {
                        folder.join("mod.rs")
                    } else {
                        folder.with_extension("rs")
                    };
                    self.read([name.clone(), vec![child.ident.to_string()]].concat(), &file, &folder)?;
                }
                // The tests at the end of a file.
                Item::Mod(_) => {}
                item => module.visit_item(item),
            }
        }
        self.0.insert(name, module);
        Ok(())
    }

    fn imports(&self, module: &Segments) -> BTreeSet<Segments> {
        let homes = self.0[module].paths.iter().filter_map(|path| self.home(module, path, true));
        homes.filter(|home| home != module).collect()
    }

    /// The module that defines the item which `path` names in `module`. `None` for a module, or another crate's item.
    fn home(&self, module: &[String], path: &[String], is_first: bool) -> Option<Segments> {
        let (name, rest) = path.split_first()?;
        let child = [module, std::slice::from_ref(name)].concat();
        match (name.as_str(), self.0[module].aliases.get(name).filter(|target| target[0] != *name)) {
            ("crate", _) => self.home(&[], rest, false),
            ("self", _) => self.home(module, rest, false),
            ("super", _) => self.home(module.split_last()?.1, rest, false),
            _ if self.0.contains_key(&child) && !rest.is_empty() => self.home(&child, rest, false),
            (_, Some(target)) => self.home(module, &[target, rest].concat(), true),
            _ => (!is_first && !self.0.contains_key(&child)).then(|| module.to_vec()),
        }
    }
}

impl Module {
    fn add_use(&mut self, mut path: Segments, tree: &UseTree, is_import: bool) {
        let (name, alias) = match tree {
            UseTree::Path(next) => {
                path.push(next.ident.to_string());
                return self.add_use(path, &next.tree, is_import);
            }
            UseTree::Group(group) => {
                return group.items.iter().for_each(|it| self.add_use(path.clone(), it, is_import));
            }
            UseTree::Name(it) if it.ident == "self" => ("self".to_owned(), path.last().cloned().unwrap_or_default()),
            UseTree::Name(it) => (it.ident.to_string(), it.ident.to_string()),
            UseTree::Rename(it) => (it.ident.to_string(), it.rename.to_string()),
            UseTree::Glob(_) => ("*".to_owned(), "*".to_owned()),
        };
        path.push(name);
        self.paths.extend(is_import.then(|| path.clone()));
        self.aliases.insert(alias, path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &ItemUse) {
        self.add_use(Vec::new(), &item.tree, matches!(item.vis, Visibility::Inherited));
    }

    fn visit_path(&mut self, path: &syn::Path) {
        self.paths.push(path.segments.iter().map(|segment| segment.ident.to_string()).collect());
        syn::visit::visit_path(self, path);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn circles(b: &str) -> String {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("inner")).unwrap();
        for (file, code) in [
            ("lib.rs", "mod a; mod inner; pub use a::A; pub use inner::B; pub struct Shared;"),
            ("a.rs", "use crate::{B, Shared}; pub struct A(B, Shared); pub fn f() {}"),
            ("inner/mod.rs", "mod b; pub use self::b::B;"),
            ("inner/b.rs", b),
        ] {
            std::fs::write(root.path().join(file), code).unwrap();
        }
        check(root.path(), &root.path().join("lib.rs")).unwrap().concat()
    }

    #[test]
    fn a_circle_shows_however_its_names_are_spelled() {
        for code in ["use crate::A;", "use super::super::a::{self}; fn g() { a::f() }", "type T = Vec<crate::a::A>;"] {
            assert_eq!(circles(code), "these import each other: a.rs, inner/b.rs", "{code}");
        }
        assert_eq!(circles("use crate::Shared; use other::A; #[cfg(test)] mod tests { use crate::A; }"), "");
    }
}
