//! Downloads what a lockfile names, and lays the project out for the jail that compiles.
//!
//! The crates are unpacked into one folder, which any release of Cargo can build from. That jail can only read it.

use std::fs::FileTimes;
use std::sync::Arc;

use cap_std::fs::Dir;
use codegenie_ports::{Finished, Install};
use codegenie_support::jails::{self, FETCH, TREE, files_below, quoted, volume_error};
use codegenie_types::{Files, Result};
use serde_json::json;

use super::fetch::{Fetch, scratch, toml};
use super::log;
use super::runner::Runner;
use super::tree::InstalledTree;
use crate::project::{MEND_LOCKFILE, Sources};

const MAX_CONFIG_BYTES: u64 = 1 << 20;

pub(super) async fn install(runner: &Arc<Runner>, changes: &Files) -> Result<Install> {
    let Runner { session, settings, .. } = &**runner;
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
    let config = toml(&json!({"registries": settings.registry_names()}))? + &sources;
    jails::write(&tree, &scratch("home").child("config.toml"), config)?;
    volume.dir().remove_dir_all(FETCH).map_err(volume_error)?;
    // Its own sources would count for more than that folder.
    for (path, rest) in
        settings.repository_with(|table| table != "source").filter(|_| settings.repository_has("source"))
    {
        jails::write(&tree, path, toml(&rest)?)?;
    }
    jails::copy_in(session, &tree)?;
    backdate(runner, &tree);
    // Tests may look for the project's programs in the usual place.
    _ = tree.symlink_contents(runner.target().await?.path(), session.checkout.project().child("target"));

    let Sources { file, lock, .. } = Sources::read(&*session.checkout, changes)?;
    let on_disk = lock.packages.keys().filter(|id| crates.join(format!("{}-{}", id.name, id.version)).is_dir());
    let packages = on_disk.filter_map(crate::project::Id::pin).collect();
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

/// Gives the project's files the same time for each candidate, so that Cargo compiles again only what a change reaches. A
/// build script stays new, and so runs again: it may write among those files.
fn backdate(runner: &Runner, tree: &Dir) {
    let times = FileTimes::new().set_modified(runner.started);
    for path in files_below(tree, ".", |name| name != ".git", |name| name != "build.rs") {
        _ = tree.open(path).and_then(|file| file.into_std().set_times(times));
    }
}
