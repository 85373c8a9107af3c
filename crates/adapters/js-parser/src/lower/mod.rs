//! From oxc's syntax tree to the oracle's. This file has what a module imports and exports.

mod calls;
mod classes;
mod expressions;
mod functions;
mod statements;

use std::sync::Arc;

use codegenie_authz::ir::{Constant, Definition, Expr, Import, Method, Module, Name, Stmt, Symbol};
use codegenie_types::RepoPath;
use oxc_ast::ast;
use oxc_semantic::Scoping;

/// What nests deeper is taken for an unknown value, which bounds every later recursion.
const MAX_DEPTH: usize = 200;

pub(crate) struct Lowering<'s> {
    scoping: &'s Scoping,
    line_starts: Vec<usize>,
    module: Module,
    symbols: usize,
    depth: usize,
    is_in_function: bool,
    class: Option<Enclosing>,
}

/// The class whose body is being lowered.
#[derive(Clone)]
struct Enclosing {
    symbol: Symbol,
    parent: Option<Expr>,
}

impl<'s> Lowering<'s> {
    pub(crate) fn program(path: &RepoPath, program: &ast::Program, scoping: &'s Scoping) -> Module {
        let text = program.source_text;
        let mut lowering = Self {
            scoping,
            line_starts: [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect(),
            module: Module { path: path.clone(), ..Module::default() },
            symbols: scoping.symbols_len(),
            depth: 0,
            is_in_function: false,
            class: None,
        };
        lowering.block(&program.body);
        let comment =
            |it: &oxc_ast::Comment| (lowering.line(it.span.end - 1), it.content_span().source_text(text).to_owned());
        let comments = program.comments.iter().map(comment).filter(|(_, text)| text.contains("codegenie")).collect();
        let is_server_actions = program.directives.iter().any(|it| it.directive == "use server");
        Module { comments, is_server_actions, ..lowering.module }
    }

    fn line(&self, offset: u32) -> u32 {
        self.line_starts.partition_point(|start| *start <= offset as usize).try_into().unwrap_or(u32::MAX)
    }

    fn temporary(&mut self) -> Symbol {
        self.symbols += 1;
        Symbol(self.symbols)
    }

    fn symbol(&mut self, binding: &ast::BindingIdentifier) -> Symbol {
        binding.symbol_id.get().map_or_else(|| self.temporary(), |id| Symbol(id.index()))
    }

    fn define(&mut self, symbol: Symbol, name: &str, value: Expr) -> Stmt {
        let value = Arc::new(value);
        let is_top_level = !self.is_in_function;
        if is_top_level {
            self.note_name(None, &name.into(), &value);
        }
        if !matches!(*value, Expr::Constant(Constant::Nothing)) {
            self.module.definitions.entry(symbol).or_insert(Definition {
                name: name.into(),
                value: value.clone(),
                is_top_level,
            });
        }
        Stmt::Let(symbol, value)
    }

    /// Notes what a function or a registration is called.
    fn note_name(&mut self, owner: Option<&Name>, name: &Name, value: &Expr) {
        match value {
            Expr::Function(function) => {
                let name = function.name.as_ref().filter(|_| &**name == "default").unwrap_or(name).clone();
                let owner = owner.cloned().unwrap_or_default();
                self.module.methods.push(Method { owner, name, function: function.clone() });
            }
            Expr::Call(call)
                if !name.is_empty() && self.module.registrations.iter().any(|it| Arc::ptr_eq(it, call)) =>
            {
                self.module.labels.insert(call.line, name.clone());
            }
            _ => {}
        }
    }

    /// A member of a whole module is an import too.
    fn member(&mut self, object: Expr, name: &str, offset: u32) -> Expr {
        let defined = if let Expr::Var(symbol, _) = &object { self.module.definitions.get(symbol) } else { None };
        let whole = match defined.map_or(&object, |it| &it.value) {
            Expr::Member(inner, name) if &**name == "default" => inner,
            other => other,
        };
        if let Expr::Import(specifier) = whole {
            self.note_import(specifier.clone(), name, name, offset);
        }
        match object {
            Expr::Global(global) if (&*global, name) == ("module", "exports") => Expr::Global(name.into()),
            object => object.member(name),
        }
    }

    fn note_import(&mut self, specifier: Name, exported: &str, local: &str, offset: u32) {
        self.module.imports.push(Import {
            line: self.line(offset),
            specifier,
            exported: exported.into(),
            local: local.into(),
        });
    }

    /// Through a variable, so that it is evaluated once.
    fn export(&mut self, name: &str, value: Expr) -> Expr {
        let variable = if matches!(value, Expr::Var(..) | Expr::Constant(_)) {
            value
        } else {
            let symbol = self.temporary();
            let outer = std::mem::take(&mut self.is_in_function);
            self.define(symbol, name, value);
            self.is_in_function = outer;
            Expr::Var(symbol, name.into())
        };
        // Compilers first set every export to `undefined`.
        if !matches!(variable, Expr::Constant(Constant::Nothing)) {
            self.module.exports.push((name.into(), variable.clone()));
        }
        variable
    }

    fn module_declaration(&mut self, declaration: &ast::ModuleDeclaration, out: &mut Vec<Stmt>) {
        use ast::ModuleDeclaration as M;
        match declaration {
            M::ImportDeclaration(import) => self.import(import),
            M::ExportAllDeclaration(all) => match &all.exported {
                Some(name) => _ = self.export(&name.name(), Expr::Import(all.source.value.as_str().into())),
                None => self.module.stars.push(all.source.value.as_str().into()),
            },
            M::ExportFromDeclaration(from) => {
                for specifier in &from.specifiers {
                    let value = Expr::Import(from.source.value.as_str().into()).member(&specifier.local.name());
                    self.export(&specifier.exported.name(), value);
                }
            }
            M::ExportNamedDeclaration(named) => {
                for specifier in &named.specifiers {
                    if let ast::ModuleExportName::IdentifierReference(local) = &specifier.local {
                        let value = self.reference(local);
                        self.export(&specifier.exported.name(), value);
                    }
                }
            }
            M::ExportDeclaration(export) => {
                self.declaration(&export.declaration, out);
                let ids = match &export.declaration {
                    ast::Declaration::VariableDeclaration(all) => {
                        all.declarations.iter().flat_map(|it| it.id.get_binding_identifiers()).collect()
                    }
                    other => Vec::from_iter(other.id()),
                };
                for id in ids {
                    let variable = Expr::Var(self.symbol(id), id.name.as_str().into());
                    self.export(&id.name, variable);
                }
            }
            M::ExportDefaultDeclaration(export) => {
                use ast::ExportDefaultDeclarationKind as D;
                let (id, value) = match &export.declaration {
                    D::FunctionDeclaration(function) => (function.id.as_ref(), self.function(function)),
                    D::ClassDeclaration(class) => (class.id.as_ref(), self.class(class)),
                    other => (None, other.as_expression().map_or(Expr::UNKNOWN, |it| self.expression(it))),
                };
                let value = self.export("default", value);
                out.extend(id.map(|id| self.bind_name(id, value)));
            }
            M::TSExportAssignment(assignment) => {
                let value = self.expression(&assignment.expression);
                self.export("default", value);
            }
            M::TSNamespaceExportDeclaration(_) => {}
        }
    }

    fn import(&mut self, import: &ast::ImportDeclaration) {
        use ast::ImportDeclarationSpecifier as S;
        let specifier = Name::from(import.source.value.as_str());
        for item in import.specifiers.iter().flatten() {
            // A type brings in no code, but it says what is injected.
            let is_type =
                import.import_kind.is_type() || matches!(item, S::ImportSpecifier(it) if it.import_kind.is_type());
            let exported = match item {
                S::ImportSpecifier(named) => Some(named.imported.name().to_string()),
                S::ImportDefaultSpecifier(_) => Some("default".to_owned()),
                S::ImportNamespaceSpecifier(_) => None,
            };
            let local = item.local();
            let mut value = Expr::Import(specifier.clone());
            if let Some(exported) = exported {
                if !is_type {
                    self.note_import(specifier.clone(), &exported, &local.name, local.span.start);
                }
                value = value.member(&exported);
            }
            let symbol = self.symbol(local);
            self.define(symbol, &local.name, value);
        }
    }
}
