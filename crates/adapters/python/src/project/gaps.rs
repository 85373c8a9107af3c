//! What a project may install and no advisory can be matched to. None of it may pass for clean.

use std::collections::BTreeSet;

use codegenie_ports::SourceTree;
use codegenie_types::{NotAssessed, Range};

use super::{Declaration, Format, Purpose, Source, Sources};
use crate::syntax::{Directive, Text, from_python};

/// The entries that are from no index, and the requirements that have no entry.
pub(super) fn of_entries(sources: &Sources) -> Vec<NotAssessed> {
    let foreign = sources.entries.iter().filter_map(|entry| match &entry.source {
        Source::Elsewhere(place) => Some(elsewhere(entry.name.as_str(), place)),
        _ => None,
    });
    let supported = sources.python.as_ref().and_then(Range::lowest).map(|oldest| from_python(&oldest));
    let is_installed = |Declaration { requirement, site, purpose }: &&Declaration| match sources.format {
        _ if supported.as_ref().is_some_and(|it| it.is_disjoint(&requirement.marker)) => false,
        Format::Pip if sources.requirements.get(&site.file).is_some() => true,
        // A compiler leaves out what is for another platform, and the extras that it was not asked for.
        Format::Pip => {
            let is_extra = site.field.get(1).is_some_and(|it| it == "optional-dependencies");
            requirement.marker.is_true() && (site.field.len() == 1 || (*purpose == Purpose::Runtime && !is_extra))
        }
        _ => *purpose != Purpose::Constraint,
    };
    let own_name = sources.manifest.as_ref().and_then(|it| crate::syntax::name(it.name()?));
    let mut known: BTreeSet<_> = sources.entries.iter().map(|entry| &entry.name).chain(&own_name).collect();
    let unlocked = sources.declarations.iter().filter(is_installed).filter(|it| known.insert(&it.requirement.name));
    let unlocked = unlocked.map(|Declaration { requirement, site, .. }| match &requirement.range {
        Ok(_) => gap(&requirement.name, format!("{} asks for it, and nothing pins its version", site.file)),
        Err(place) => elsewhere(requirement.name.as_str(), place),
    });
    foreign.chain(unlocked).collect()
}

/// What requirements files leave open as a whole.
pub(super) fn of_requirements(tree: &dyn SourceTree, sources: &Sources) -> Vec<NotAssessed> {
    let mut gaps = Vec::new();
    for file in &sources.requirements.files {
        for directive in &file.directives {
            let Directive::Install(place) = directive else { continue };
            let folder = tree.project().join(place.trim_start_matches("file:").split('[').next().unwrap_or_default());
            if folder.as_ref() != Some(tree.project()) {
                gaps.push(elsewhere(place.split_once("#egg=").map_or(place, |(_, name)| name), place));
            }
        }
        if !file.lines.is_empty() && !file.is_compiled() {
            let reason =
                "it is not compiled, so it may leave out packages that its own need, and those are not assessed";
            gaps.push(gap(&file.path, reason.to_owned()));
        } else if file.path == sources.lockfile && file.lines.is_empty() && file.directives.is_empty() {
            // As an export that has failed leaves it.
            gaps.push(gap(&file.path, "it names no package".to_owned()));
        }
    }
    for path in ["setup.py", "setup.cfg"].map(|name| tree.project().child(name)) {
        let text = tree.read(&path).ok().flatten().map(|bytes| Text::new(bytes.into()));
        if text.is_some_and(|text| text.contains("install_requires")) {
            let reason = "its `install_requires` is not read: only what a requirements file pins is assessed, and no \
                          bound there is heeded or raised";
            gaps.push(gap(&path, reason.to_owned()));
        }
    }
    gaps
}

fn elsewhere(name: &str, place: &str) -> NotAssessed {
    gap(&name, format!("it comes from {place}, not from an index"))
}

fn gap(what: &impl ToString, reason: String) -> NotAssessed {
    NotAssessed::new(what.to_string(), reason)
}
