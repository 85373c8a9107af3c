//! Has npm lay out what codegenie cannot: codegenie writes the moved entries, and npm places the rest.

use std::collections::HashSet;
use std::sync::Arc;

use codegenie_plan::{Edits, Graph};
use codegenie_ports::ReleaseFilter;
use codegenie_support::jails::{FETCH, refusal, volume_error};
use codegenie_types::Result;
use serde_json::Value;

use super::draft;
use super::fetch::Fetch;
use super::sources::Sources;
use crate::jailed::Runner;
use crate::json::Document;
use crate::registry::{Gateway, Offer, Registries};
use crate::spec;

pub(super) struct Handover<'a> {
    pub runner: &'a Runner,
    pub registries: &'a Arc<Registries>,
    /// The edited manifests, and the lockfile from before.
    pub sources: &'a Sources,
    /// From before.
    pub graph: &'a Graph,
}

/// The lockfile as npm wrote it, or why npm refused.
type Answer = Result<Value, String>;

impl Handover<'_> {
    pub(super) async fn lock(&self, edits: &Edits, filter: ReleaseFilter) -> Result<Answer> {
        let Self { runner, registries, sources, graph } = *self;
        let mut offer = Offer::of(graph.pins().map(|(_, pin)| pin).chain(&edits.vetted), filter.published_before);
        offer.pins.insert(draft::ANCHOR.parse()?, HashSet::new());
        let gateway = Gateway::start(registries.clone(), offer).await?;
        let fetch = Fetch { runner, node: &runner.usual_node, sources, graph, gateway: &gateway };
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
            return Ok(Err(why));
        }
        let output = volume.dir().read(format!("{FETCH}/{}", sources.lock.path)).map_err(volume_error)?;
        let mut output = Document::parse("lockfile", sources.lock.path.clone(), output.into())?;
        draft::remove_anchor(&mut output.value);
        Ok(Ok(output.value))
    }
}
