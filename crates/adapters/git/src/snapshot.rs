//! The working tree as a commit that exists only in memory, and what to compare that with.

use std::collections::BTreeSet;
use std::io::ErrorKind;
use std::os::unix::ffi::OsStrExt;

use cap_std::fs::{Dir, Metadata, PermissionsExt};
use codegenie_ports::STATE_DIR;
use codegenie_types::{Error, RepoPath, Result};
use git2::build::TreeUpdateBuilder;
use git2::{Commit, FileMode, ObjectType, Oid, Repository, Signature, Time, Tree, TreeWalkMode, TreeWalkResult};

use crate::{check_size, content, failed, root};

/// In the order in which they are tried.
const DEFAULT_BRANCHES: [&str; 5] = ["origin/HEAD", "origin/main", "origin/master", "main", "master"];

pub(crate) fn default_branch(repository: &Repository) -> Option<&'static str> {
    DEFAULT_BRANCHES.into_iter().find(|name| repository.revparse_single(name).is_ok())
}

/// The commit at which HEAD left `reference`.
pub(crate) fn fork_point(repository: &Repository, reference: &str) -> Result<Oid> {
    let commit = |name| repository.revparse_single(name).and_then(|it| it.peel_to_commit()).map(|it| it.id());
    let other = commit(reference)
        .map_err(|error| Error::new("git.unknown_revision", format!("{reference}: {}", error.message())))?;
    // A shallow clone may not reach back that far.
    Ok(commit("HEAD").and_then(|head| repository.merge_base(head, other)).unwrap_or(other))
}

/// `head` itself if nothing on disk differs from it. Whatever this `repository` writes from now on stays in memory.
pub(crate) fn take(repository: &Repository, root: &Dir, head: &Commit) -> Result<Oid> {
    repository.odb().and_then(|odb| odb.add_new_mempack_backend(1000).map(drop)).map_err(failed)?;
    let tree = head.tree().map_err(failed)?;
    let disk = Disk { repository, root, tree: &tree };
    // A file may give way to a folder of its name, so the removals come first.
    let (mut removals, mut writes) = (TreeUpdateBuilder::new(), TreeUpdateBuilder::new());
    for path in disk.paths()? {
        match disk.difference(&path)? {
            Some(Difference::Gone) => _ = removals.remove(path.as_str()),
            Some(Difference::Written(blob, mode)) => _ = writes.upsert(path.as_str(), blob, mode),
            None => {}
        }
    }
    let mut commit = || {
        let lighter = repository.find_tree(removals.create_updated(repository, &tree)?)?;
        let now = repository.find_tree(writes.create_updated(repository, &lighter)?)?;
        if now.id() == tree.id() {
            return Ok(head.id());
        }
        let who = Signature::new("codegenie", "codegenie@localhost", &Time::new(0, 0))?;
        repository.commit(None, &who, &who, "The working tree", &now, &[head])
    };
    commit().map_err(failed)
}

/// The files that differ between two commits.
pub(crate) fn changed(repository: &Repository, before: Oid, after: Oid) -> Result<Vec<RepoPath>> {
    let tree = |commit| repository.find_commit(commit).and_then(|it| it.tree()).map_err(failed);
    let diff = repository.diff_tree_to_tree(Some(&tree(before)?), Some(&tree(after)?), None).map_err(failed)?;
    let paths = diff.deltas().filter_map(|delta| RepoPath::default().join(delta.new_file().path()?.to_str()?));
    Ok(Vec::from_iter(paths.collect::<BTreeSet<_>>()))
}

enum Difference {
    Gone,
    Written(Oid, FileMode),
}

struct Disk<'a> {
    repository: &'a Repository,
    root: &'a Dir,
    tree: &'a Tree<'a>,
}

impl Disk<'_> {
    /// What is committed, what is staged, and what is new and not ignored.
    fn paths(&self) -> Result<BTreeSet<RepoPath>> {
        let mut paths = BTreeSet::new();
        let visit = |folder: &str, entry: &git2::TreeEntry| {
            let name = entry.name().ok().filter(|_| entry.kind() != Some(ObjectType::Tree));
            paths.extend(name.and_then(|name| RepoPath::default().join(&format!("{folder}{name}"))));
            TreeWalkResult::Ok
        };
        self.tree.walk(TreeWalkMode::PreOrder, visit).map_err(failed)?;
        for entry in self.repository.index().iter().flat_map(git2::Index::iter) {
            paths.extend(str::from_utf8(&entry.path).ok().and_then(|path| RepoPath::default().join(path)));
        }
        let mut folders = vec![RepoPath::default()];
        while let Some(folder) = folders.pop() {
            for entry in self.root.read_dir(&folder).into_iter().flatten().flatten() {
                let name = entry
                    .file_name()
                    .into_string()
                    .ok()
                    .filter(|it| ![".git", "node_modules", STATE_DIR].contains(&&**it));
                let path = name.and_then(|name| folder.join(&name));
                match path.filter(|path| self.repository.is_path_ignored(path) == Ok(false)) {
                    Some(path) if !entry.file_type().is_ok_and(|kind| kind.is_dir()) => _ = paths.insert(path),
                    Some(path) if !self.root.exists(path.child(".git")) => folders.push(path),
                    _ => {}
                }
            }
        }
        Ok(paths)
    }

    fn difference(&self, path: &RepoPath) -> Result<Option<Difference>> {
        if let Some(commit) = self.submodule(path) {
            let is_same = self.tree.get_path(path.as_ref()).is_ok_and(|entry| entry.id() == commit);
            return Ok((!is_same).then_some(Difference::Written(commit, FileMode::Commit)));
        }
        let unreadable = |error| Error::caused("input.unreadable", path, &error);
        let committed = self.tree.get_path(path.as_ref()).ok().filter(|entry| entry.kind() == Some(ObjectType::Blob));
        let file = match self.root.symlink_metadata(path) {
            Ok(file) if file.is_file() || file.is_symlink() => file,
            Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
                return Err(unreadable(error));
            }
            _ => return Ok(committed.filter(|_| !self.is_left_out(path)).map(|_| Difference::Gone)),
        };
        let mode = self.mode(&file, committed.as_ref().map(git2::TreeEntry::filemode));
        let contents = if file.is_symlink() {
            self.root.read_link_contents(path).map_err(unreadable)?.as_os_str().as_bytes().to_vec()
        } else {
            committed.is_none().then(|| check_size(path, file.len())).transpose()?;
            self.root.read(path).map_err(unreadable)?
        };
        let blob = match &committed {
            Some(entry) if self.holds(entry.id(), &contents) => entry.id(),
            _ => self.repository.blob(&contents).map_err(failed)?,
        };
        let is_same = committed.is_some_and(|entry| (entry.id(), entry.filemode()) == (blob, mode.into()));
        Ok((!is_same).then_some(Difference::Written(blob, mode)))
    }

    /// The commit that is checked out there, if it is a repository of its own.
    fn submodule(&self, path: &RepoPath) -> Option<Oid> {
        let is_one = self.root.symlink_metadata(path).ok()?.is_dir() && self.root.exists(path.child(".git"));
        let folder = self.repository.workdir().filter(|_| is_one)?.join(path);
        root::open_for(&folder, &folder).ok()?.head().ok()?.target()
    }

    /// Whether a checkout of the blob could give these `contents`: with other line ends, or from LFS.
    fn holds(&self, blob: Oid, contents: &[u8]) -> bool {
        let without_cr = |bytes: &[u8]| bytes.iter().copied().filter(|byte| *byte != b'\r').collect::<Vec<_>>();
        Oid::hash_object(ObjectType::Blob, contents) == Ok(blob)
            || self.repository.find_blob(blob).is_ok_and(|blob| {
                match content::large_file(self.repository, blob.content()) {
                    Some(large) => large.is_ok_and(|large| large == contents),
                    None => !blob.is_binary() && without_cr(blob.content()) == without_cr(contents),
                }
            })
    }

    fn mode(&self, file: &Metadata, committed: Option<i32>) -> FileMode {
        let is_executable = match committed {
            Some(mode) if self.setting("core.fileMode") == Some(false) => mode == i32::from(FileMode::BlobExecutable),
            _ => file.permissions().mode() & 0o100 != 0,
        };
        match (file.is_symlink(), is_executable) {
            (true, _) => FileMode::Link,
            (false, true) => FileMode::BlobExecutable,
            (false, false) => FileMode::Blob,
        }
    }

    /// Whether a file is absent only because a sparse checkout lacks its folder.
    fn is_left_out(&self, path: &RepoPath) -> bool {
        self.setting("core.sparseCheckout") == Some(true)
            && path.parent().is_some_and(|folder| !self.root.is_dir(folder))
    }

    fn setting(&self, name: &str) -> Option<bool> {
        self.repository.config().ok()?.get_bool(name).ok()
    }
}
