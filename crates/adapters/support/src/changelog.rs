//! The files in which a package tells what has changed.

use cap_std::fs::Dir;
use codegenie_ports::Document;
use codegenie_types::RepoPath;

use crate::jails::read_up_to;

const STEMS: [&str; 7] = ["changelog", "changes", "history", "migrat", "upgrading", "releases", "news"];

/// Of a changelog or of a declaration of types. The newest entries come first.
pub const MAX_DOCUMENT_BYTES: u64 = 256 << 10;

/// By a file's name.
pub fn is_changelog(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    let (stem, extension) = name.split_once('.').unwrap_or((&name, "md"));
    STEMS.iter().any(|it| stem.starts_with(it)) && ["md", "markdown", "rst", "txt"].contains(&extension)
}

/// Those at the top of a `folder` in `tree`.
pub fn changelogs(tree: &Dir, folder: &RepoPath) -> Vec<Document> {
    let names =
        tree.read_dir(folder).into_iter().flatten().flatten().filter_map(|it| it.file_name().into_string().ok());
    let mut names: Vec<_> = names.filter(|name| is_changelog(name)).collect();
    names.sort();
    let read = |path: String| {
        let text = read_up_to(tree, &folder.join(&path)?, MAX_DOCUMENT_BYTES)?;
        Some(Document { path, text, is_changelog: true })
    };
    names.into_iter().filter_map(read).collect()
}
