//! Finds a repository by its `.git` entry, which no commit can hold. Git's own discovery would also take a committed
//! folder with `HEAD`, `objects` and `refs` for one, and obey its `config`.

use std::path::Path;

use git2::{Repository, RepositoryOpenFlags};

/// The root of the working tree that holds `path`, which must be canonical.
pub(crate) fn above(path: &Path) -> Option<&Path> {
    path.ancestors().find(|folder| folder.join(".git").exists())
}

/// The repository whose working tree begins at `root`.
pub(crate) fn open(root: &Path) -> Result<Repository, git2::Error> {
    let exactly = RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT;
    Repository::open_ext(root.join(".git"), exactly, None::<&Path>)
}

/// Whether `path` is a bare repository of the user's, and not files of that shape which a repository has committed.
pub fn is_bare_repository(path: &Path) -> bool {
    let head = path.join("HEAD");
    let is_committed = |root: &Path| {
        let tree = open(root)
            .and_then(|it| it.head()?.peel_to_tree()?.get_path(head.strip_prefix(root).unwrap_or(&head)).map(drop));
        !tree.is_err_and(|error| matches!(error.code(), git2::ErrorCode::NotFound | git2::ErrorCode::UnbornBranch))
    };
    head.is_file() && path.join("objects").is_dir() && !above(path).is_some_and(is_committed)
}
