//! The volume that a package manager's two jails share, and the files in it. Whatever a jail has left there is untrusted.

use std::io::Read;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;
use codegenie_ports::{Checkout, JailOutcome, JailRun, Session, Volume};
use codegenie_types::{Error, Files, RepoPath, Result, text};

/// The volume's folder for fetching: manifests and the lockfile, and then the packages.
pub const FETCH: &str = "fetch";
/// The volume's folder for running: the whole repository.
pub const TREE: &str = "tree";

/// A file or folder among the repository's, where no test and no `git status` looks.
pub fn scratch(name: &'static str) -> RepoPath {
    RepoPath::default().child(".git/codegenie").child(name)
}

/// One with both folders, that holds so many bytes.
pub async fn volume(session: &Session, quota: u64) -> Result<Box<dyn Volume>> {
    let volume = session.jail.volume(quota).await?;
    [FETCH, TREE].into_iter().try_for_each(|folder| volume.dir().create_dir(folder)).map_err(volume_error)?;
    Ok(volume)
}

/// Starts to write the repository, with `changes`, into one of the volume's folders.
pub fn export(
    session: &Session,
    changes: Files,
    into: &Dir,
) -> Result<impl Future<Output = Result<Vec<String>>> + use<>> {
    let checkout = session.checkout.clone();
    let into = into.try_clone().map_err(volume_error)?;
    let export = tokio::task::spawn_blocking(move || checkout.export(&changes, &into));
    Ok(async { export.await.map_err(|error| Error::new("git.export_failed", error))? })
}

/// Copies the plan's `.env`, and then the user's `--copy` files: one from the project to the same place, and any
/// other to the project's top.
pub fn copy_in(session: &Session, tree: &Dir) -> Result<()> {
    let checkout = &session.checkout;
    if let Some(example) = session.plan.env_file.as_ref().and_then(|it| checkout.project().join(it)) {
        let missing = || Error::lasting("config.malformed", format!("env_file: {example} is not committed"));
        write(tree, &checkout.project().child(".env"), checkout.read(&example)?.ok_or_else(missing)?)?;
    }
    for file in &session.openings.files {
        let source = checkout.location().join(file);
        let unreadable =
            |error| Error::caused("copy.unreadable", format!("could not read {}", source.display()), &error);
        let within = source.strip_prefix(checkout.location()).ok().and_then(Path::to_str);
        let beside = || checkout.project().join(source.file_name()?.to_str()?);
        let target = within.and_then(|it| checkout.project().join(it)).or_else(beside).unwrap_or_default();
        // Otherwise a repository could commit `.env` as a link to any file of the user's.
        if source.ancestors().any(|link| link.is_symlink() && is_tracked(&**checkout, link)) {
            return Err(unreadable(std::io::Error::other("it is a symbolic link that the repository supplies")));
        }
        let contents = std::fs::read(&source).map_err(unreadable)?;
        write(tree, &target, contents)?;
    }
    Ok(())
}

/// Whether this entry of a folder on the machine is one of the repository's.
fn is_tracked(checkout: &dyn Checkout, entry: &Path) -> bool {
    let depth = std::iter::successors(checkout.project().parent(), RepoPath::parent).count();
    let in_repository = || {
        let real = entry.parent()?.canonicalize().ok()?.join(entry.file_name()?);
        RepoPath::default().join(real.strip_prefix(checkout.location().ancestors().nth(depth)?).ok()?.to_str()?)
    };
    in_repository().is_some_and(|path| checkout.is_tracked(&path))
}

#[expect(clippy::needless_pass_by_value, reason = "it is passed to `map_err`")]
pub fn volume_error(error: std::io::Error) -> Error {
    let failure = Error::caused("jail.volume_failed", "could not prepare the jail's files", &error);
    if error.kind() == std::io::ErrorKind::StorageFull { failure.with_hint("raise --disk-limit") } else { failure }
}

/// A word for `sh`.
pub fn quoted(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

/// In place of whatever is there, and never through a link.
pub fn write(folder: &Dir, path: &RepoPath, contents: impl AsRef<[u8]>) -> Result<()> {
    _ = folder.remove_file(path);
    let parent = path.parent().unwrap_or_default();
    folder.create_dir_all(&parent).and_then(|()| folder.write(path, contents)).map_err(volume_error)
}

/// Why `manager` would not update a lockfile, if it would not. It is an error where the change is not at fault.
pub fn refusal(manager: &str, run: &JailRun) -> Result<Option<String>> {
    let limit = |what, flag| {
        Error::new("relock.limit_reached", format!("{manager} ran out of {what} while it updated the lockfile"))
            .with_hint(format!("start a new run with a higher {flag}"))
    };
    match &run.outcome {
        JailOutcome::Completed(0) => Ok(None),
        JailOutcome::Completed(_) => {
            let said: Vec<_> = run.output.lines().filter(|line| !line.contains("    at ")).collect();
            Ok(Some(format!("{manager} could not lock it: {}", text::last_lines(&said.join("\n"), 12))))
        }
        JailOutcome::NetworkDenied(hosts) => {
            let message = format!("{manager} needs {} in order to update the lockfile", hosts.join(", "));
            Err(Error::new("relock.network_denied", message)
                .with_hint(format!("start a new run with {}", run.allow_flags())))
        }
        JailOutcome::TimedOut => Err(limit("time", "--install-timeout")),
        JailOutcome::OomKilled => Err(limit("memory", "--memory-limit")),
        JailOutcome::DiskQuotaExceeded => Err(limit("disk space", "--disk-limit")),
    }
}

/// A file, a link or a whole folder.
pub fn remove(folder: &Dir, path: &RepoPath) {
    _ = folder.remove_file(path).or_else(|_| folder.remove_dir_all(path));
}

/// Only a regular file: opening a pipe that a test left there would wait for ever.
pub fn read_up_to(tree: &Dir, path: &RepoPath, limit: u64) -> Option<String> {
    let mut bytes = Vec::new();
    tree.is_file(path).then(|| tree.open(path))?.ok()?.take(limit).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The regular files below `top`, by the names of their folders and their own.
pub fn files_below(
    project: &Dir,
    top: &str,
    enters: impl Fn(&str) -> bool,
    takes: impl Fn(&str) -> bool,
) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut folders = vec![PathBuf::from(top)];
    while let Some(folder) = folders.pop() {
        for entry in project.read_dir(&folder).into_iter().flatten().flatten() {
            match (entry.file_name().to_str(), entry.file_type()) {
                (Some(name), Ok(kind)) if kind.is_dir() && enters(name) => folders.push(folder.join(name)),
                (Some(name), Ok(kind)) if kind.is_file() && takes(name) => files.push(folder.join(name)),
                _ => {}
            }
        }
    }
    files
}
