//! Applies a plan's edits: codegenie writes the manifests and the moved entries, and npm lays out the rest.

use std::collections::HashSet;

use std::sync::Arc;

use codegenie_plan::{Edits, Graph};
use codegenie_ports::{ReleaseFilter, Relock};
use codegenie_support::jails::{FETCH, refusal, volume_error};
use codegenie_types::{Files, Result};
use serde_json::Value;

use super::fetch::Fetch;
use super::sources::Sources;
use super::{draft, graph, lockfile, merge, overrides};
use crate::addresses::Addresses;
use crate::jailed::Runner;
use crate::json::Document;
use crate::patches::Patches;
use crate::registry::{Gateway, Offer, Registries};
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
    let mut files = base.clone();
    edit_manifests(&mut sources, &graph, edits, &mut files);

    let mut offer = Offer::of(graph.pins().map(|(_, pin)| pin).chain(&edits.vetted), filter.published_before);
    offer.pins.insert(draft::ANCHOR.parse()?, HashSet::new());
    let gateway = Gateway::start(registries.clone(), offer).await?;
    let fetch = Fetch { runner, node: &runner.usual_node, sources: &sources, graph: &graph, gateway: &gateway };
    let mut draft = fetch.draft();
    let arriving = edits.vetted.iter().map(|pin| &pin.name).collect();
    draft.unbundle(&arriving);
    let extensions = sources.root().value["packageExtensions"].as_object().cloned().unwrap_or_default();
    for (key, edit) in &edits.moves {
        let release = registries.packument(&edit.from.name).await?.manifest(&edit.to);
        if let Some((node, release)) = graph.find(key).zip(release) {
            let is_extended =
                extensions.iter().any(|(selector, _)| spec::split_name(selector).0 == edit.from.name.as_str());
            draft.relock(node, edit, &release, is_extended);
        }
    }

    let volume = runner.volume().await?;
    // npm 12 opens a tarball that has a bundle as a remote one. The install holds the result to the project's own rule.
    let flags = format!("--package-lock-only --lockfile-version={} --allow-remote=all", sources.lock_version);
    let arguments = format!("{} {flags}", draft.anchor(&arriving));
    let run = fetch.npm(&*volume, draft, &arguments).await?;
    if let Some(why) = refusal("npm", &run)? {
        return Ok(Relock::Refused(why));
    }
    let output = volume.dir().read(format!("{FETCH}/{}", sources.lock.path)).map_err(volume_error)?;
    let mut output = Document::parse("lockfile", sources.lock.path.clone(), output.into())?;
    draft::remove_anchor(&mut output.value);

    let entries = lockfile::entries(&sources.lock.value);
    let examples = entries.iter().filter(|(_, entry)| !lockfile::is_bundled(entry));
    let examples = examples.filter_map(|(key, entry)| Some((lockfile::pin(key, entry)?, entry["resolved"].as_str())));
    let addresses = Addresses::new(examples, registries.listed(&edits.vetted).await?);
    let merged = merge::merge(&sources, &graph, &output.value, edits, &addresses);
    let after = graph::build(&sources, &merged);
    if let Some(why) = patches.lost(&graph, &after) {
        return Ok(Relock::Refused(why));
    }
    files.insert(sources.lock.path.clone(), sources.lock.rewritten(&merged));
    script_pins::follow(&*runner.session.checkout, &mut files, &graph, &after)?;
    Ok(Relock::Locked(files))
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
