//! Builds a committed bundle anew, if the unchanged project shows that the jail builds what its authors do.

use std::collections::BTreeSet;
use std::path::PathBuf;

use cap_std::fs::Dir;
use codegenie_ports::{Install, InstallMode, PackageManager, Renewal, Session, Task};
use codegenie_support::jails::files_below;
use codegenie_types::{Contents, Files, RepoPath, Result, StaleCopy};

use crate::stale::build_line;

/// For one file, and for all bundles together.
const MAX_BYTES: u64 = 100 << 20;

pub(crate) async fn renew(
    manager: &dyn PackageManager,
    session: &Session,
    changes: &Files,
    stale: &[StaleCopy],
) -> Result<Vec<Renewal>> {
    let checkout = &*session.checkout;
    let Some(line) = stale.iter().find_map(build_line) else { return Ok(Vec::new()) };
    let bundles = stale.iter().filter(|it| build_line(it).is_some());
    let bundles: Vec<_> = bundles.filter_map(|it| RepoPath::default().join(&it.path)).collect();
    // Such a script often bundles what the project's build has compiled.
    let compile = session.plan.build_command.as_deref().filter(|it| *it != line);
    let line = compile.map_or_else(|| line.to_owned(), |compile| format!("(\n{compile}\n); {line}"));
    let build = async |changes: &Files| -> Result<Option<Files>> {
        let Install::Installed(installed) = manager.install(changes, InstallMode::Clean).await? else {
            return Ok(None);
        };
        let tree = installed.files()?;
        // Otherwise a script that does nothing would seem to reproduce them.
        for bundle in &bundles {
            _ = tree.remove_file(bundle);
        }
        let run = installed.run(Task::Build, &line, &[], session.limits.tests).await?;
        Ok(run.finished.run.succeeded().then(|| products(&tree, &bundles)).flatten())
    };

    let Some(before) = build(&Files::new()).await? else { return Ok(Vec::new()) };
    let committed = |path: &RepoPath| checkout.read(path).ok().flatten().map(Contents::from);
    let differs = |(path, built): (&RepoPath, &Contents)| committed(path).is_some_and(|it| it != *built);
    if bundles.iter().any(|it| !before.contains_key(it)) || before.iter().any(differs) {
        return Ok(Vec::new());
    }
    let Some(after) = build(changes).await? else { return Ok(Vec::new()) };

    // What the unchanged project builds and does not commit is not for a commit.
    let is_wanted =
        |path: &RepoPath| checkout.contains(path) || !(before.contains_key(path) || checkout.is_ignored(path));
    let mut written = after.clone();
    written.retain(|path, built| is_wanted(path) && committed(path).as_ref() != Some(built));
    let removed = before.into_keys().filter(|path| checkout.contains(path) && !after.contains_key(path)).collect();
    let folders: BTreeSet<_> = written.keys().filter_map(RepoPath::parent).filter(|it| !it.is_root()).collect();
    let is_whole = bundles.iter().all(|it| after.contains_key(it)) && folders.iter().all(|it| checkout.contains(it));
    let paths = bundles.iter().map(ToString::to_string).collect();
    Ok(Vec::from_iter(is_whole.then_some(Renewal { paths, written, removed })))
}

/// `None` if they are too large.
fn products(tree: &Dir, bundles: &[RepoPath]) -> Option<Files> {
    let paths = bundles.iter().flat_map(|bundle| parts(tree, bundle));
    let paths: BTreeSet<_> = paths.filter_map(|path| RepoPath::default().join(path.to_str()?)).collect();
    let sizes = paths.iter().filter_map(|path| Some(tree.symlink_metadata(path).ok()?.len()));
    let fit = sizes.fold(0, u64::saturating_add) <= MAX_BYTES;
    fit.then(|| paths.iter().filter_map(|path| Some((path.clone(), read(tree, path)?))).collect())
}

/// A bundle, with its chunks, maps and licences: all of a `dist`, `build` or `bundle` folder that holds it.
fn parts(tree: &Dir, bundle: &RepoPath) -> Vec<PathBuf> {
    let mut above = std::iter::successors(bundle.parent(), RepoPath::parent);
    match above.find(|folder| matches!(folder.name(), "dist" | "build" | "bundle")) {
        Some(folder) => files_below(tree, folder.as_str(), |name| name != "node_modules", |_| true),
        None => vec![bundle.as_str().into(), format!("{bundle}.map").into()],
    }
}

/// Only a regular file.
pub(crate) fn read(tree: &Dir, path: &RepoPath) -> Option<Contents> {
    tree.symlink_metadata(path).ok().filter(|file| file.is_file() && file.len() <= MAX_BYTES)?;
    tree.read(path).ok().map(Contents::from)
}
