//! A repository's TOML file, and edits that leave every other byte of it alone.

use std::fmt::Display;

use codegenie_ports::SourceTree;
use codegenie_types::{Contents, Error, Files, RepoPath, Result};
use toml_edit::{Document, Item};

use crate::conflict_markers;

pub struct TomlFile {
    /// What the ids of its errors begin with.
    kind: &'static str,
    pub path: RepoPath,
    pub text: Contents,
    pub document: Document<String>,
}

impl TomlFile {
    /// As `changes` leave it. `None` if there is no such file.
    pub fn read(kind: &'static str, tree: &dyn SourceTree, changes: &Files, path: RepoPath) -> Result<Option<Self>> {
        let text = changes.get(&path).cloned().map_or_else(|| Ok(tree.read(&path)?.map(Into::into)), |it| Ok(Some(it)));
        text.and_then(|text| text.map(|text| Self::parse(kind, path, text)).transpose())
    }

    pub fn parse(kind: &'static str, path: RepoPath, text: Contents) -> Result<Self> {
        match Document::parse(text.to_string()) {
            Ok(document) => Ok(Self { kind, path, text, document }),
            Err(error) => Err(conflict_markers(kind, &path, &text).unwrap_or_else(|| {
                let line =
                    text[..error.span().map_or(0, |it| text.floor_char_boundary(it.start))].matches('\n').count();
                let encoding = if text.is_utf8() && !text.contains('\0') { "" } else { " (it is not UTF-8 text)" };
                let message = format!("{path} is not valid TOML at line {}: {}{encoding}", line + 1, error.message());
                Error::lasting(&format!("{kind}.malformed"), message)
            })),
        }
    }

    pub fn malformed(&self, why: impl Display) -> Error {
        Error::lasting(&format!("{}.malformed", self.kind), format!("{}: {why}", self.path))
    }

    pub fn get(&self, field: &[impl AsRef<str>]) -> Option<&Item> {
        field.iter().try_fold(self.document.as_item(), |item, key| item.get(key.as_ref()))
    }

    pub fn string(&self, field: &[impl AsRef<str>]) -> Option<&str> {
        self.get(field)?.as_str()
    }

    pub fn strings(&self, field: &[&str]) -> impl Iterator<Item = &str> + use<'_> {
        self.get(field).and_then(Item::as_array).into_iter().flatten().filter_map(|it| it.as_str())
    }

    /// The keys and values of a table, however it is written.
    pub fn entries(&self, field: &[&str]) -> impl Iterator<Item = (&str, &Item)> + use<'_> {
        self.get(field).and_then(Item::as_table_like).into_iter().flat_map(toml_edit::TableLike::iter)
    }

    /// The file with a version requirement in place of the string at `field`, between the same quotes.
    pub fn with_requirement(&self, field: &[String], requirement: &str) -> Result<Contents> {
        let span = self.get(field).filter(|it| it.is_str()).and_then(Item::span);
        let span = span.ok_or_else(|| self.malformed(format!("{} is no version requirement", field.join("."))))?;
        let (quote, mut text) = (&self.text[span.start..=span.start], self.text.to_string());
        text.replace_range(span, &format!("{quote}{requirement}{quote}"));
        Ok(self.text.edited(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_every_other_byte() {
        let text = "\u{feff}[dependencies]\r\n# why\r\n\ta = { version = '1' , features = [] } # note\r\nb.version = \"2\"\r\n";
        let file = TomlFile::parse("manifest", RepoPath::default(), text.into()).unwrap();
        let edited = |name: &str| {
            file.with_requirement(&["dependencies", name, "version"].map(str::to_owned), "3.0.1").unwrap().to_string()
        };
        assert_eq!([edited("a"), edited("b")], [text.replace("'1'", "'3.0.1'"), text.replace("\"2\"", "\"3.0.1\"")]);
    }
}
