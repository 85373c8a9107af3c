//! Brings the package archives that a Yarn project commits up to date: Yarn 1's offline mirror, and Berry's cache with
//! its `.pnp.cjs`.

use std::collections::{BTreeMap, BTreeSet};

use codegenie_plan::{Graph, Pin};
use codegenie_ports::Renewal;
use codegenie_support::jails::{TREE, files_below, volume_error};
use codegenie_types::{Contents, Files, RepoPath, Result, StaleCopy};

use super::jails::{STORE, Started};
use super::{Format, Jails};
use crate::bundles::read;
use crate::registry::Offer;

const PNP_FILES: [&str; 4] = [".pnp.cjs", ".pnp.js", ".pnp.loader.mjs", ".pnp.data.json"];

pub(super) async fn renew<F: Format>(
    manager: &Started,
    changes: &Files,
    stale: &[StaleCopy],
) -> Result<Option<Renewal>> {
    let checkout = &*manager.runner.session.checkout;
    let (before, project) = (F::read(checkout, &Files::new())?.graph(), F::read(checkout, changes)?);
    let after = project.graph();
    let is_berry = project.commands(&manager.version).launcher.is_some();
    let is_archive_of = |file: &RepoPath, pin: &Pin| {
        if is_berry { file.name().starts_with(&zip_prefix(pin)) } else { file.name() == tarball_name(pin) }
    };
    let (gone, new) = (only_in(&before, &after), only_in(&after, &before));
    let mut removed = checkout.tracked()?;
    removed.retain(|file| gone.iter().any(|pin| is_archive_of(file, pin)));
    let is_stale = |path: &RepoPath| stale.iter().any(|it| it.path == path.as_str());
    let Some(folder) = removed.iter().filter_map(RepoPath::parent).find(is_stale) else { return Ok(None) };
    removed.retain(|file| file.parent().as_ref() == Some(&folder));
    let mut renewal = Renewal { paths: vec![folder.to_string()], written: Files::new(), removed };

    if !is_berry {
        let settings = checkout.read(&checkout.project().child(".yarnrc"))?.unwrap_or_default();
        if !String::from_utf8_lossy(&settings).contains("yarn-offline-mirror") {
            return Ok(None);
        }
        for pin in new {
            let tarball = manager.registries.tarball(pin).await?;
            renewal.written.extend(folder.join(&tarball_name(pin)).map(|path| (path, tarball.into())));
        }
        return Ok(Some(renewal));
    }

    let jails = Jails::open(manager, &project, changes, Offer::of(after.pins().map(|(_, pin)| pin), None)).await?;
    let (draft, fetch) = (jails.draft(), project.commands(&manager.version).fetch);
    jails.prepare_to_fetch(&draft).await?;
    if !jails.fetch(fetch).await?.succeeded() {
        return Ok(None);
    }
    jails.prepare_to_run(&project.sources().lockfile.text).await?;
    let tree = jails.dir(TREE)?;
    // They are read before the project's plugins get to run.
    let fetched = files_below(&tree, &format!("{STORE}/cache"), |_| false, |_| true);
    for file in fetched.iter().filter_map(|file| RepoPath::default().join(file.to_str()?)) {
        let Some(target) = folder.join(file.name()).filter(|it| !checkout.contains(it)) else { continue };
        tree.copy(&file, &tree, &target).map_err(volume_error)?;
        if new.iter().any(|pin| is_archive_of(&file, pin) || file.name().starts_with(&patch_prefix(pin))) {
            renewal.written.extend(read(&tree, &file).map(|contents| (target, contents)));
        }
    }
    let cache = jails.volume.mount_point(TREE).join(&folder).display().to_string();
    if !jails.run(fetch, &BTreeMap::from([("YARN_CACHE_FOLDER".to_owned(), cache)])).await?.succeeded() {
        return Ok(None);
    }
    for path in PNP_FILES.map(|name| checkout.project().child(name)) {
        let Some(committed) = checkout.read(&path)?.map(Contents::from) else { continue };
        let Some(contents) = read(&tree, &path) else { return Ok(None) };
        renewal.paths.extend(is_stale(&path).then(|| path.to_string()));
        renewal.written.extend((contents != committed).then_some((path, contents)));
    }
    Ok(Some(renewal))
}

fn only_in<'a>(graph: &'a Graph, other: &Graph) -> BTreeSet<&'a Pin> {
    graph.pins().map(|(_, pin)| pin).filter(|pin| !other.has(pin)).collect()
}

fn tarball_name(pin: &Pin) -> String {
    format!("{}-{}.tgz", flat_name(pin), pin.version)
}

fn zip_prefix(pin: &Pin) -> String {
    format!("{}-npm-{}-", flat_name(pin), pin.version)
}

/// Of the copy that Yarn makes of a package when it patches it.
fn patch_prefix(pin: &Pin) -> String {
    format!("{}-patch-", flat_name(pin))
}

fn flat_name(pin: &Pin) -> String {
    pin.name.as_str().replace('/', "-")
}
