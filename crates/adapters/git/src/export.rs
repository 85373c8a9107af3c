//! Writes a commit's files into a jail's volume, with a `.git` of their own.
//!
//! The objects are written by hand: libgit2 wants a real path, and a volume has only a descriptor.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use codegenie_types::{Contents, Error, Files, RepoPath, Result, text};
use flate2::Compression;
use flate2::write::ZlibEncoder;
use git2::{Commit, ObjectType, OdbLookupFlags, Oid, Reference, Repository, Tree, TreeEntry};

use crate::content::{in_submodule, large_file};
use crate::{index, line_ends};

const MAX_DEPTH: usize = 256;
const FOLDER: u32 = 0o040_000;
const FILE: u32 = 0o100_644;
const LINK: u32 = 0o120_000;

pub(crate) fn export(repository: &Repository, head: &Commit, changes: &Files, into: &Dir) -> Result<Vec<String>> {
    let run = || {
        let mut export = Export {
            into,
            changes: changes.clone(),
            index: index::Entries::new(),
            notes: Vec::new(),
            pointers: Vec::new(),
            absent: Vec::new(),
            has_attributes: false,
        };
        into.create_dir_all(".git/refs/heads")?;

        let tree = export.folder(repository, &head.tree()?, Path::new(""), Path::new(""))?;
        if let Some(path) = export.changes.keys().next() {
            return Err(io::Error::other(format!("the commit has no folder for {path}")).into());
        }
        let who = "codegenie <codegenie@localhost> 1700000000 +0000";
        let commit = format!("tree {tree}\nauthor {who}\ncommitter {who}\n\nThe tree under test\n");
        let commit = export.object(ObjectType::Commit, commit.as_bytes())?;
        into.write(".git/index", index::encode(&export.index))?;
        into.write(".git/refs/heads/main", format!("{commit}\n"))?;
        if let Some(name) = nearest_tag(repository, head.id()) {
            let tag = format!("object {commit}\ntype commit\ntag {name}\ntagger {who}\n\n{name}\n");
            let tag = export.object(ObjectType::Tag, tag.as_bytes())?;
            into.write(".git/packed-refs", format!("{tag} refs/tags/{name}\n"))?;
        }
        into.write(".git/HEAD", "ref: refs/heads/main\n")?;
        into.write(".git/config", "[user]\n\tname = codegenie\n\temail = codegenie@localhost\n")?;
        into.create_dir(".git/hooks")?;
        if !export.pointers.is_empty() {
            let files = text::some_of(&export.pointers.iter().map(String::as_str).collect::<Vec<_>>());
            export.notes.push(format!("the jail had only LFS pointers for what `git lfs pull` would get: {files}"));
        }
        if !export.absent.is_empty() {
            let files = text::some_of(&export.absent.iter().map(String::as_str).collect::<Vec<_>>());
            export.notes.push(format!("the jail lacked what this partial clone has not fetched: {files}"));
        }
        Ok(export.notes)
    };
    run().map_err(|failure| match failure {
        Failure::Git(error) => crate::failed(error),
        Failure::Io(error) if error.kind() == io::ErrorKind::StorageFull => {
            Error::lasting("jail.disk_too_small", "the repository does not fit in the jail's disk")
                .with_hint("raise --disk-limit")
        }
        Failure::Io(error) => Error::caused("git.export_failed", "could not copy the repository into the jail", &error),
    })
}

/// Builds ask `git describe` for their version, and fail if there is no tag.
fn nearest_tag(repository: &Repository, head: Oid) -> Option<String> {
    let name_by_commit = |tag: Reference| {
        let name = str::from_utf8(tag.name_bytes()).ok()?.strip_prefix("refs/tags/")?.to_owned();
        Some((tag.peel_to_commit().ok()?.id(), name))
    };
    let mut tags: HashMap<_, _> =
        repository.references_glob("refs/tags/*").ok()?.flatten().filter_map(name_by_commit).collect();
    if tags.is_empty() {
        return None;
    }
    let mut history = repository.revwalk().ok()?;
    history.push(head).ok()?;
    history.map_while(Result::ok).find_map(|commit| tags.remove(&commit))
}

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
enum Failure {
    Git(#[from] git2::Error),
    Io(#[from] io::Error),
}

struct Export<'a> {
    into: &'a Dir,
    /// Those that are yet to be written.
    changes: Files,
    index: index::Entries,
    notes: Vec<String>,
    /// The files that a partial clone lacks.
    absent: Vec<String>,
    /// The files whose content is not in the local LFS store.
    pointers: Vec<String>,
    /// Whether a `.gitattributes` has been met. Until then no file's need be looked up.
    has_attributes: bool,
}

impl Export<'_> {
    /// Writes `tree` at `path`, and returns its id in the new repository. `root` is where `repository` begins.
    fn folder(&mut self, repository: &Repository, tree: &Tree, root: &Path, path: &Path) -> Result<Oid, Failure> {
        let mut entries = Vec::new();
        self.has_attributes |= tree.get_name(".gitattributes").is_some();
        for entry in tree {
            let name = entry.name_bytes();
            let path = path.join(OsStr::from_bytes(name));
            let forbidden = matches!(name, b"." | b"..") || name.contains(&b'/') || name.eq_ignore_ascii_case(b".git");
            if forbidden || path.components().count() > MAX_DEPTH {
                return Err(io::Error::other(format!("git would not check out {}", path.display())).into());
            }
            let (mode, id) = match entry.kind() {
                Some(ObjectType::Tree) => {
                    self.into.create_dir(&path)?;
                    (FOLDER, self.folder(repository, &repository.find_tree(entry.id())?, root, &path)?)
                }
                Some(ObjectType::Commit) => {
                    self.into.create_dir(&path)?;
                    let Some(id) = self.submodule(repository, entry.id(), root, &path)? else { continue };
                    (FOLDER, id)
                }
                _ if !repository.odb()?.exists_ext(entry.id(), OdbLookupFlags::NO_REFRESH) => {
                    self.absent.push(path.display().to_string());
                    continue;
                }
                _ => self.committed_file(repository, &entry, root, &path)?,
            };
            entries.push(tree_entry(name, mode, id));
        }
        let new: Vec<_> =
            self.changes.extract_if(.., |file, _| Path::new(file.as_str()).parent() == Some(path)).collect();
        for (file, contents) in new {
            entries.push(tree_entry(
                file.name().as_bytes(),
                FILE,
                self.file(file.as_ref(), FILE, contents.as_bytes(), contents.as_bytes())?,
            ));
        }
        entries.sort();
        self.object(ObjectType::Tree, &entries.into_iter().flat_map(|(_, entry)| entry).collect::<Vec<_>>())
    }

    /// A submodule becomes a plain folder, at the commit that its parent records.
    fn submodule(
        &mut self,
        parent: &Repository,
        commit: Oid,
        root: &Path,
        path: &Path,
    ) -> Result<Option<Oid>, Failure> {
        let within = path.strip_prefix(root).unwrap_or(path);
        let id = in_submodule(parent, within, commit, |repository, tree| self.folder(repository, tree, path, path));
        if id.is_none() {
            let path = path.display();
            self.notes
                .push(format!("the submodule {path} was empty in the jail; `git submodule update --init` fills it"));
        }
        id.transpose()
    }

    /// Writes the file, or the change that takes its place, and returns its mode and id.
    fn committed_file(
        &mut self,
        repository: &Repository,
        entry: &TreeEntry,
        root: &Path,
        path: &Path,
    ) -> Result<(u32, Oid), Failure> {
        let mode = entry.filemode().unsigned_abs();
        let changed = path.to_str().and_then(|path| self.changes.remove(&RepoPath::default().join(path)?));
        let mode = if mode == LINK && changed.is_some() { FILE } else { mode };
        let blob = repository.find_blob(entry.id())?;
        let large = changed.is_none().then(|| self.lfs_content(repository, blob.content(), path)).flatten();
        let stored = changed.as_ref().map(Contents::as_bytes).or(large.as_deref()).unwrap_or(blob.content());
        let contents = if self.has_attributes && mode != LINK && large.is_none() {
            line_ends::checked_out(repository, path.strip_prefix(root).unwrap_or(path), stored)
        } else {
            stored.into()
        };
        Ok((mode, self.file(path, mode, stored, &contents)?))
    }

    /// Writes a file with these `contents`, which git has as `stored`.
    fn file(&mut self, path: &Path, mode: u32, stored: &[u8], contents: &[u8]) -> Result<Oid, Failure> {
        if mode == LINK {
            self.into.symlink_contents(OsStr::from_bytes(contents), path)?;
        } else {
            let mut options = OpenOptions::new();
            self.into.open_with(path, options.write(true).create_new(true).mode(mode & 0o777))?.write_all(contents)?;
        }
        let id = self.object(ObjectType::Blob, stored)?;
        self.index.insert(path.as_os_str().as_bytes().to_vec(), (mode, id));
        Ok(id)
    }

    fn lfs_content(&mut self, repository: &Repository, blob: &[u8], path: &Path) -> Option<Vec<u8>> {
        let content = large_file(repository, blob)?;
        if content.is_err() {
            self.pointers.push(path.display().to_string());
        }
        content.ok()
    }

    fn object(&self, kind: ObjectType, contents: &[u8]) -> Result<Oid, Failure> {
        let id = Oid::hash_object(kind, contents)?;
        let hex = id.to_string();
        let folder = format!(".git/objects/{}", &hex[..2]);
        self.into.create_dir_all(&folder)?;
        let mut object = ZlibEncoder::new(self.into.create(format!("{folder}/{}", &hex[2..]))?, Compression::fast());
        object.write_all(format!("{} {}\0", kind.str(), contents.len()).as_bytes())?;
        object.write_all(contents)?;
        object.finish()?;
        Ok(id)
    }
}

/// What git sorts the entry by, and its bytes in a tree.
fn tree_entry(name: &[u8], mode: u32, id: Oid) -> (Vec<u8>, Vec<u8>) {
    let sort_key = [name, if mode == FOLDER { b"/" } else { b"" }].concat();
    (sort_key, [format!("{mode:o} ").as_bytes(), name, &[0], id.as_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use codegenie_ports::{Commit, GitOps};
    use codegenie_testkit::Repo;
    use codegenie_types::Capabilities;

    use super::*;

    #[test]
    fn the_tree_under_test_is_the_tree_on_the_branch() {
        let folder = tempfile::tempdir().unwrap();
        let (repo, copy) = (Repo::init(folder.path().join("repo")), Repo::at(folder.path().join("copy")));
        repo.write("web/old", "1");
        std::os::unix::fs::symlink("old", repo.path().join("web/link")).unwrap();
        repo.commit();
        let changes: Files = ["new", "web/new", "web/old", "web/link"]
            .map(|path| (RepoPath::default().join(path).unwrap(), "2".into()))
            .into();

        let head = crate::Libgit2::default().open(repo.path()).unwrap();
        std::fs::create_dir(copy.path()).unwrap();
        head.export(&changes, &Dir::open_ambient_dir(copy.path(), cap_std::ambient_authority()).unwrap()).unwrap();
        let commit = Commit { message: "Change".into(), changes, removed: Vec::new() };
        head.write_branch(&Capabilities::default(), &"fix".parse().unwrap(), &[commit], jiff::Timestamp::UNIX_EPOCH)
            .unwrap();
        assert_eq!(copy.git(&["ls-tree", "-r", "HEAD"]), repo.git(&["ls-tree", "-r", "fix"]));
        assert_eq!(copy.git(&["status", "--porcelain"]), "");
    }

    #[test]
    fn the_copy_is_described_by_the_nearest_tag() {
        let folder = tempfile::tempdir().unwrap();
        let repo = Repo::init(folder.path().join("repo"));
        for tag in ["v1.0.0", "web/v1.1.0"] {
            repo.write("version", tag);
            repo.commit();
            repo.git(&["tag", tag]);
        }
        repo.write("version", "next");
        repo.commit();
        let not_text = repo.path().join(OsStr::from_bytes(b".git/refs/tags/caf\xe9"));
        std::fs::write(not_text, repo.git(&["rev-parse", "HEAD"])).unwrap();

        let copy = Repo::at(folder.path().join("copy"));
        std::fs::create_dir(copy.path()).unwrap();
        let into = Dir::open_ambient_dir(copy.path(), cap_std::ambient_authority()).unwrap();
        crate::Libgit2::default().open(repo.path()).unwrap().export(&Files::new(), &into).unwrap();
        assert_eq!(copy.git(&["describe", "--tags"]), "web/v1.1.0\n");
        assert_eq!(copy.git(&["describe", "--dirty"]), "web/v1.1.0\n");
        copy.git(&["fsck", "--strict"]);
    }
}
