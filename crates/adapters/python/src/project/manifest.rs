//! A `pyproject.toml`, and the requirements in its tables.

use std::collections::BTreeSet;

use codegenie_ports::SourceTree;
use codegenie_support::TomlFile;
use codegenie_types::{Files, Range, RepoPath, Result};
use pep508_rs::MarkerTree;
use toml_edit::{Item, TableLike, Value};

use super::{Declaration, Format, Purpose};
use crate::syntax::{self, Requirement, Text};

pub(crate) const MANIFEST: &str = "pyproject.toml";

/// An extra with such a name is not for the project's users.
const DEVELOPMENT: [&str; 8] = ["dev", "develop", "test", "tests", "testing", "lint", "doc", "docs"];

pub(crate) struct Manifest {
    pub toml: TomlFile,
    pub text: Text,
}

impl Manifest {
    /// As `changes` leave it. `None` if the folder has none.
    pub(crate) fn read(tree: &dyn SourceTree, changes: &Files, folder: &RepoPath) -> Result<Option<Self>> {
        let path = folder.child(MANIFEST);
        let Some(text) = Text::read(tree, changes, &path)? else { return Ok(None) };
        Ok(Some(Self { toml: TomlFile::parse("manifest", path, (*text).into())?, text }))
    }

    pub(crate) fn name(&self) -> Option<&str> {
        self.toml.string(&["project", "name"]).or(self.toml.string(&["tool", "poetry", "name"]))
    }

    pub(super) fn python(&self) -> Option<Range> {
        let text = self.toml.string(&["project", "requires-python"]);
        let text = text.or(self.toml.string(&["tool", "poetry", "dependencies", "python"]));
        text.map(Range::python).filter(|range| !range.is_tag())
    }

    /// The tables in an array of them, however that is written.
    pub(super) fn tables(&self, field: &[&str]) -> Vec<&dyn TableLike> {
        self.toml.get(field).map(tables).unwrap_or_default()
    }

    /// Those in the standard tables, and in the tables of the tool whose `format` it is.
    pub(super) fn declarations(&self, format: Format) -> Result<Vec<Declaration>> {
        let mut lists = vec![(vec!["project", "dependencies"], Purpose::Runtime)];
        for (extra, _) in self.toml.entries(&["project", "optional-dependencies"]) {
            let purpose = if DEVELOPMENT.contains(&extra) { Purpose::Development } else { Purpose::Runtime };
            lists.push((vec!["project", "optional-dependencies", extra], purpose));
        }
        let groups = self.toml.entries(&["dependency-groups"]);
        lists.extend(groups.map(|(group, _)| (vec!["dependency-groups", group], Purpose::Development)));
        if format == Format::Uv {
            lists.push((vec!["tool", "uv", "dev-dependencies"], Purpose::Development));
            lists.push((vec!["tool", "uv", "constraint-dependencies"], Purpose::Constraint));
            lists.push((vec!["tool", "uv", "override-dependencies"], Purpose::Constraint));
        }

        let mut declarations = Vec::new();
        for (field, purpose) in lists {
            for value in self.toml.get(&field).and_then(Item::as_array).into_iter().flatten().filter(|it| it.is_str()) {
                let requirement = value.as_str().and_then(Requirement::parse).and_then(|it| self.placed(it, value));
                let invalid = || self.toml.malformed(format!("{} has an invalid requirement", field.join(".")));
                declarations.push(Declaration::new(requirement.ok_or_else(invalid)?, &self.toml.path, &field, purpose));
            }
        }
        // Requirements files may have been exported from those.
        if format != Format::Uv {
            declarations.extend(self.poetrys());
        }
        Ok(declarations)
    }

    fn poetrys(&self) -> Vec<Declaration> {
        let mut fields = vec![
            (vec!["tool", "poetry", "dependencies"], Purpose::Runtime),
            (vec!["tool", "poetry", "dev-dependencies"], Purpose::Development),
        ];
        let groups = self.toml.entries(&["tool", "poetry", "group"]);
        fields
            .extend(groups.map(|(it, _)| (vec!["tool", "poetry", "group", it, "dependencies"], Purpose::Development)));

        let mut declarations = Vec::new();
        for (field, purpose) in fields {
            for (name, item) in self.toml.entries(&field).filter(|(name, _)| *name != "python") {
                for (requirement, place) in self.poetry_requirements(name, item).into_iter().zip(1..) {
                    let mut declaration = Declaration::new(requirement, &self.toml.path, &field, purpose);
                    declaration.site.field.extend((place > 1).then(|| place.to_string()));
                    declarations.push(declaration);
                }
            }
        }
        declarations
    }

    /// One for each version that it gives: as a string, in a table, or in each of several tables.
    fn poetry_requirements(&self, name: &str, item: &Item) -> Vec<Requirement> {
        let requirement = |version: &Item, table: Option<&dyn TableLike>| {
            let is_conditional =
                |table: &dyn TableLike| ["python", "markers", "platform"].iter().any(|it| table.contains_key(it));
            let marker =
                if table.is_some_and(is_conditional) { "'' != os_name".parse().ok()? } else { MarkerTree::TRUE };
            let range = Ok(Range::python(version.as_str()?));
            let whole = Requirement { name: syntax::name(name)?, extras: BTreeSet::new(), range, span: 0..0, marker };
            self.placed(whole, version.as_value()?)
        };
        let in_tables = tables(item).into_iter().filter_map(|it| requirement(it.get("version")?, Some(it)));
        requirement(item, None).into_iter().chain(in_tables).collect()
    }

    /// With the span that its range has in the file. A range has nothing that TOML would escape.
    fn placed(&self, requirement: Requirement, value: &Value) -> Option<Requirement> {
        let (string, range) = (value.span()?, requirement.range.as_ref().map_or("", Range::as_str));
        let start = string.start + self.text[string].find(range)?;
        Some(Requirement { span: start..start + range.len(), ..requirement })
    }
}

/// It, if it is a table, or those in it if it is an array.
pub(super) fn tables(item: &Item) -> Vec<&dyn TableLike> {
    let inline = item.as_array().into_iter().flatten().filter_map(Value::as_inline_table);
    let apart = item.as_array_of_tables().into_iter().flatten();
    let listed = inline.map(|it| it as &dyn TableLike).chain(apart.map(|it| it as &dyn TableLike));
    item.as_table_like().into_iter().chain(listed).collect()
}

pub(super) fn string<'a>(table: &'a dyn TableLike, key: &str) -> Option<&'a str> {
    table.get(key)?.as_str()
}
