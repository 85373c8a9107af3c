//! Applies a plan's edits to the manifests and the lockfile.

use std::cell::LazyCell;
use std::sync::Arc;

use codegenie_plan::{Edits, Graph};
use codegenie_ports::{ReleaseFilter, Relock};
use codegenie_types::{Files, Result};
use serde_json::Value;

use super::handover::Handover;
use super::layout::{Layout, Unmodelled};
use super::sources::Sources;
use super::{arrivals, fetch, graph, lockfile, merge, overrides};
use crate::addresses::Addresses;
use crate::jailed::Runner;
use crate::patches::Patches;
use crate::project::Overlay;
use crate::registry::Registries;
use crate::{script_pins, spec};

pub(super) async fn relock(
    runner: &Runner,
    registries: &Arc<Registries>,
    base: &Files,
    edits: &Edits,
    filter: ReleaseFilter,
) -> Result<Relock> {
    let mut sources = Sources::read(&*runner.session.checkout, base)?;
    let graph = graph::build(&sources, &sources.lock.value);
    let mut patches = Patches::of_patch_package(&*runner.session.checkout, &sources.manifests, &graph)?;
    patches.0.extend(lockfile::patches(&sources.lock.value));
    if let Some(why) = patches.in_the_way_of(edits) {
        return Ok(Relock::Refused(why));
    }
    let old_manifests = sources.manifests.iter().map(|(key, it)| (key.clone(), it.value.clone())).collect();
    let mut files = base.clone();
    edit_manifests(&mut sources, &graph, edits, &mut files);

    let addresses = addresses(&sources, registries, edits).await?;
    let arrivals = match arrivals::of(registries, &graph, edits, &fetch::usual(runner).npm_version).await {
        // A bundle that the registry withholds is that release's fault, and not the run's.
        Err(error) if matches!(error.id(), "registry.not_found" | "registry.forbidden") => {
            return Ok(Relock::Refused(error.to_string()));
        }
        arrivals => arrivals?,
    };
    let (sources, graph) = (&sources, &graph);
    let layout =
        Layout { sources, old_manifests: &old_manifests, graph, edits, arrivals: &arrivals, addresses: &addresses };
    let lock = match layout.lock() {
        Ok(lock) => lock,
        Err(Unmodelled(why)) => {
            (runner.session.progress)(&format!("Leaving the lockfile to npm, since {why}"));
            match (Handover { runner, registries, sources, graph }).lock(edits, filter).await? {
                Ok(output) => merge::merge(sources, graph, &output, edits, &addresses),
                Err(refusal) => return Ok(Relock::Refused(refusal)),
            }
        }
    };

    let after = LazyCell::new(|| graph::build(sources, &lock));
    if !patches.0.is_empty()
        && let Some(why) = patches.lost(graph, &after)
    {
        return Ok(Relock::Refused(why));
    }
    files.insert(sources.lock.path.clone(), sources.lock.rewritten(&lock));
    if script_pins::exist(&Overlay { tree: &*runner.session.checkout, changes: &files })? {
        script_pins::follow(&*runner.session.checkout, &mut files, graph, &after)?;
    }
    Ok(Relock::Locked(files))
}

async fn addresses(sources: &Sources, registries: &Registries, edits: &Edits) -> Result<Addresses> {
    let listed = registries.listed(&edits.vetted).await?;
    let entries = lockfile::entries(&sources.lock.value);
    let examples = entries.iter().filter(|(_, entry)| !lockfile::is_bundled(entry));
    let examples = examples.filter_map(|(key, entry)| Some((lockfile::pin(key, entry)?, entry["resolved"].as_str())));
    Ok(Addresses::new(examples, listed))
}

/// Edits the manifests in `sources`, and puts the text of those that changed into `files`.
fn edit_manifests(sources: &mut Sources, graph: &Graph, edits: &Edits, files: &mut Files) {
    for (location, manifest) in &mut sources.manifests {
        let mut value = manifest.value.clone();
        for (site, raise) in edits.raises.iter().filter(|(site, _)| site.file == manifest.path) {
            if let Some(Value::String(spec)) = site.field.iter().try_fold(&mut value, |value, key| value.get_mut(key)) {
                *spec = spec::with_range(spec, &raise.range());
            }
        }
        for ((parent, name), edit) in edits.overrides.iter().filter(|_| location.is_empty()) {
            overrides::add(&mut value, graph, parent, name, edit);
        }
        if value != manifest.value {
            (manifest.text, manifest.value) = (manifest.rewritten(&value), value);
            files.insert(manifest.path.clone(), manifest.text.clone());
        }
    }
}
