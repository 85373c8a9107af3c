//! What is looked up across all the files.

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_types::RepoPath;

use crate::Modules;
use crate::ir::{Class, Expr, Method, Module, Name, Symbol};
use crate::words::list;

type Defined<'a> = (&'a Arc<Module>, Symbol, &'a Arc<Class>);

pub(crate) struct Project<'a> {
    pub modules: &'a dyn Modules,
    /// By their names in lower case. `None` for a name that several have.
    classes: HashMap<String, Option<Defined<'a>>>,
    methods: HashMap<&'a str, Vec<(&'a Arc<Module>, &'a Method)>>,
    /// Those that the project sets itself, as a Next.js middleware does.
    headers: Vec<&'a Name>,
    /// The folders in which Next.js runs a `middleware.ts` before any route.
    behind_middleware: Vec<RepoPath>,
}

impl<'a> Project<'a> {
    pub(crate) fn new(files: &'a [Arc<Module>], modules: &'a dyn Modules) -> Self {
        let is_middleware =
            |it: &&Arc<Module>| ["middleware.ts", "middleware.js", "proxy.ts"].contains(&it.path.name());
        let has_routes = |folder: &RepoPath| {
            let mut below = files.iter().filter_map(|it| it.path.below(folder));
            below.any(|it| it.starts_with("app/") || it.starts_with("pages/"))
        };
        let folders = files.iter().filter(is_middleware).filter_map(|it| it.path.parent());
        let behind_middleware = folders.filter(has_routes).collect();
        let mut project =
            Self { modules, classes: HashMap::new(), methods: HashMap::new(), headers: Vec::new(), behind_middleware };
        for module in files {
            let mut definitions: Vec<_> = module.definitions.iter().collect();
            definitions.sort_by_key(|(symbol, _)| symbol.0);
            for (symbol, definition) in definitions {
                let Expr::Class(class) = &*definition.value else { continue };
                let known = project.classes.entry(class.name.to_lowercase()).or_insert(Some((module, *symbol, class)));
                *known = known.filter(|(.., first)| Arc::ptr_eq(first, class));
            }
            let is_a_double = list!("test spec mock fixture").touches(module.path.as_str());
            for method in module.methods.iter().filter(|_| !is_a_double) {
                project.methods.entry(&method.name).or_default().push((module, method));
            }
            let setters =
                module.registrations.iter().filter(|it| it.callee.name().is_some_and(|name| &**name == "set"));
            project.headers.extend(setters.filter_map(|it| it.arguments[0].text()).filter(|it| it.contains('-')));
        }
        project
    }

    /// The one class that `inviteService` or `_inviteService` would be an instance of.
    pub(crate) fn class(&self, name: &str) -> Option<(&'a Arc<Module>, Symbol)> {
        let known = self.classes.get(&name.trim_matches('_').to_lowercase()).filter(|_| !name.is_empty())?;
        known.map(|(module, symbol, _)| (module, symbol))
    }

    pub(crate) fn methods(&self, name: &str) -> &[(&'a Arc<Module>, &'a Method)] {
        self.methods.get(name).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn is_behind_middleware(&self, module: &Module) -> bool {
        self.behind_middleware.iter().any(|folder| module.path.below(folder).is_some())
    }

    pub(crate) fn sets_header(&self, name: &str) -> bool {
        self.headers.iter().any(|it| it.eq_ignore_ascii_case(name))
    }
}
