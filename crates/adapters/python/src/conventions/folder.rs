//! What the conventions are read from.

use codegenie_ports::SourceTree;

use crate::project::Sources;
use crate::syntax::Text;

/// The project's folder, with its files by their paths from there.
pub(super) struct Folder<'a> {
    pub tree: &'a dyn SourceTree,
    pub paths: Vec<String>,
    pub sources: &'a Sources,
}

impl Folder<'_> {
    pub(super) fn has(&self, path: &str) -> bool {
        self.paths.iter().any(|it| it == path)
    }

    /// Empty if there is no such file.
    pub(super) fn read(&self, path: &str) -> String {
        let bytes = self.tree.project().join(path).and_then(|path| self.tree.read(&path).ok()?);
        Text::new(bytes.unwrap_or_default().into()).to_string()
    }
}
