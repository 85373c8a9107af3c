//! Downloads what a lockfile names, and lays the project out for the jail that compiles.
//!
//! The crates are unpacked into one folder, which any release of Cargo can build from. That jail can only read it.

use std::fs::FileTimes;
use std::path::Path;
use std::sync::{Arc, PoisonError};

use cap_std::fs::Dir;
use codegenie_ports::{Finished, Install};
use codegenie_support::jails::{self, FETCH, TREE, files_below, quoted, scratch, volume_error};
use codegenie_types::{Error, Files, Result};
use serde_json::json;

use super::fetch::{Fetch, toml};
use super::log;
use super::runner::Runner;
use super::tree::InstalledTree;
use crate::project::{Id, Lockfile, MEND_LOCKFILE, Sources, Workspace};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub(super) async fn install(runner: &Arc<Runner>, changes: &Files) -> Result<Install> {
    let Runner { session, settings, registries, .. } = &**runner;
    let Sources { workspace, file, lock } = Sources::read(&*session.checkout, changes)?;
    refuse_twins(&lock)?;
    let volume = runner.volume().await?;
    let tree = volume.dir().open_dir(TREE).map_err(volume_error)?;
    let export = jails::export(session, changes.clone(), &tree)?;

    let crates = runner.cache.join("crates");
    let fetch = Fetch::prepare(runner, &*volume, changes.clone()).await?;
    let flags = "--locked --respect-source-config --versioned-dirs --no-delete";
    let (folder, printed) = (quoted(&crates.display().to_string()), fetch.word_for(&scratch("sources.toml")));
    let run = fetch.cargo(&format!("vendor {flags} {folder} >{printed}"), None).await?;
    let notes = export.await?;
    if !run.succeeded() {
        let remedy = run.output.contains("--locked was passed").then(|| MEND_LOCKFILE.to_owned());
        return Ok(Install::Failed(Finished { cause: log::cause(&run.output), remedy, run }));
    }

    let sources = jails::read_up_to(&fetch.dir, &scratch("sources.toml"), MAX_CONFIG_BYTES).unwrap_or_default();
    let config = toml(&json!({"registries": settings.registry_names(&registries.private_sources)}))? + &sources;
    jails::write(&tree, &scratch("home").child("config.toml"), config)?;
    volume.dir().remove_dir_all(FETCH).map_err(volume_error)?;
    // Its own sources would count for more than that folder.
    for (path, rest) in
        settings.repository_with(|table| table != "source").filter(|_| settings.repository_has("source"))
    {
        jails::write(&tree, path, toml(&rest)?)?;
    }
    jails::copy_in(session, &tree)?;
    backdate(runner, &workspace, changes, &tree);
    // Tests may look for the project's programs in the usual place.
    _ = tree.symlink_contents(runner.target().await?.path(), session.checkout.project().child("target"));

    let on_disk = lock.packages.keys().filter(|id| crates.join(format!("{}-{}", id.name, id.version)).is_dir());
    let packages = on_disk.filter_map(Id::pin).collect();
    Ok(Install::Installed(Box::new(InstalledTree {
        runner: runner.clone(),
        volume,
        crates,
        lockfile: file.path,
        lock,
        packages,
        notes,
    })))
}

fn refuse_twins(lock: &Lockfile) -> Result<()> {
    let fetched: Vec<_> = lock.packages.keys().filter(|id| id.source.is_some()).collect();
    let twins = fetched.windows(2).find(|pair| (&pair[0].name, &pair[0].version) == (&pair[1].name, &pair[1].version));
    let Some([Id { name, version, .. }, _]) = twins else { return Ok(()) };
    let message =
        format!("{name} {version} is locked from two places, and `cargo vendor` cannot lay that out for the jail");
    Err(Error::lasting("lockfile.unsupported", message).with_hint("have both users take one of them, with `[patch]`"))
}

/// Gives the project's files the same time for each candidate, so that Cargo compiles again only what a change reaches. A
/// build script stays new, and so runs again: it may write among those files. So does source that this or an earlier
/// candidate has edited, since Cargo goes by the time alone.
fn backdate(runner: &Runner, workspace: &Workspace, changes: &Files, tree: &Dir) {
    let mut edited = runner.edited.lock().unwrap_or_else(PoisonError::into_inner);
    edited.extend(changes.keys().filter(|path| !matches!(path.name(), "Cargo.toml" | "Cargo.lock")).cloned());
    let is_edited = |path: &Path| edited.iter().any(|it| Path::new(".").join(it) == path);
    let times = FileTimes::new().set_modified(runner.started);
    let named = workspace.manifests.values().filter_map(|it| it.string(&["package", "build"])?.rsplit('/').next());
    let scripts: Vec<_> = named.chain(["build.rs"]).collect();
    let files = files_below(tree, ".", |name| name != ".git", |name| !scripts.contains(&name));
    for path in files.into_iter().filter(|path| !is_edited(path)) {
        _ = tree.open(path).and_then(|file| file.into_std().set_times(times));
    }
}
