//! From an import to the file that defines it.

use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::ir::{Expr, Module, Name};

pub trait Modules: Sync {
    fn resolve(&self, from: &RepoPath, specifier: &str) -> Target;
}

#[derive(Debug, Clone)]
pub enum Target {
    Module(Arc<Module>),
    /// A file of the project's that does not parse.
    Broken(RepoPath),
    /// One of the runtime's, or data.
    Builtin,
    Package,
    /// It should be in the project, and is not.
    Missing,
}

/// Where an import is defined, through any re-exports, and every name that it is exported by on the way.
pub fn origin(modules: &dyn Modules, from: &RepoPath, specifier: &str, name: &Name) -> (Target, Vec<Name>) {
    let mut target = modules.resolve(from, specifier);
    let mut name = name.clone();
    let mut names = Vec::new();
    // Re-exports may form a circle.
    for _ in 0..32 {
        names.push(name.clone());
        let Target::Module(module) = &target else { break };
        let module = exporter(modules, module, &name).unwrap_or_else(|| module.clone());
        let value = module.export(&name).or_else(|| match followed(&module, module.export("default")?) {
            Expr::Object(entries) => entries.iter().find(|(key, _)| *key == name).map(|(_, value)| value),
            _ => None,
        });
        if &*name == "default" {
            let function = value
                .and_then(|it| if let Expr::Function(it) = followed(&module, it) { it.name.as_ref() } else { None });
            names.extend(value.and_then(Expr::name).into_iter().chain(function).cloned());
        }
        let whole = |expr| if let Expr::Import(specifier) = followed(&module, expr) { Some(specifier) } else { None };
        let onward = match value.map(|value| followed(&module, value)) {
            Some(Expr::Member(object, inner)) => whole(object).zip(Some(inner.clone())),
            Some(Expr::Import(specifier)) => Some((specifier, "default".into())),
            _ => module.export("default").and_then(whole).filter(|_| value.is_none()).zip(Some(name.clone())),
        };
        let Some((specifier, inner)) = onward else {
            let mut stars = module.stars.iter().map(|specifier| modules.resolve(&module.path, specifier));
            let unread = stars.find(|it| value.is_none() && matches!(it, Target::Missing | Target::Broken(_)));
            return (unread.unwrap_or(Target::Module(module.clone())), names);
        };
        (target, name) = (modules.resolve(&module.path, specifier), inner);
    }
    (target, names)
}

/// The module that has this export: `module` itself, or one whose exports it passes on.
pub(crate) fn exporter(modules: &dyn Modules, module: &Arc<Module>, name: &str) -> Option<Arc<Module>> {
    let mut found = vec![module.clone()];
    let mut next = 0;
    while let Some(module) = found.get(next).cloned() {
        if module.export(name).is_some() {
            return Some(module);
        }
        for specifier in &module.stars {
            if let Target::Module(inner) = modules.resolve(&module.path, specifier)
                && !found.iter().any(|known| Arc::ptr_eq(known, &inner))
            {
                found.push(inner);
            }
        }
        next += 1;
    }
    None
}

fn followed<'a>(module: &'a Module, expr: &'a Expr) -> &'a Expr {
    let definition = |expr: &&'a Expr| match expr {
        Expr::Var(symbol, _) => module.definitions.get(symbol).map(|it| &*it.value),
        _ => None,
    };
    std::iter::successors(Some(expr), definition).take(8).last().unwrap_or(expr)
}
