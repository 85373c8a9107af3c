//! Which plugin gets a project.

use std::cmp::Reverse;
use std::sync::Arc;

use codegenie_ports::{Claim, Plugin, Published, SourceTree};
use codegenie_types::{Ecosystem, Error, Files, NotAssessed, ProjectSummary, Result};

use super::lockfiles::ecosystems_in;

/// The one that the user `named`, or else the one with the best claim: a lockfile counts for more than a declaration.
/// Of several ecosystems the first counts. Of its lockfiles, those that the manifest has left behind are passed over.
pub(crate) fn choose<'a>(
    plugins: &'a [Arc<dyn Plugin>],
    tree: &dyn SourceTree,
    named: Option<&str>,
) -> Result<Option<&'a Arc<dyn Plugin>>> {
    if let Some(name) = named {
        let unknown = || Error::lasting("config.unknown_manager", format!("{name:?} is not one of {}", names(plugins)));
        return plugins.iter().find(|plugin| plugin.name().eq_ignore_ascii_case(name)).map(Some).ok_or_else(unknown);
    }
    let mut claims: Vec<_> = plugins.iter().map(|plugin| (plugin, plugin.claim(tree))).collect();
    claims.retain(|(_, claim)| claim.lockfile.is_some() || claim.is_declared || claim.is_default);
    let rank = |(plugin, claim): &(&Arc<dyn Plugin>, Claim)| {
        (claim.lockfile.is_some(), Reverse(plugin.ecosystem()), claim.is_declared, claim.is_default)
    };
    let best = claims.iter().map(rank).max();
    claims.retain(|it| Some(rank(it)) == best);
    if claims.len() < 2 {
        return Ok(claims.pop().map(|(plugin, _)| plugin));
    }
    let is_in_step = |(plugin, _): &&(&Arc<dyn Plugin>, Claim)| {
        !plugin.read(tree, &Files::new(), &Published::new()).is_ok_and(|it| it.out_of_step.is_some())
    };
    if let [(only, _)] = claims.iter().filter(is_in_step).collect::<Vec<_>>()[..] {
        return Ok(Some(only));
    }
    let lockfiles: Vec<_> = claims.iter().filter_map(|(_, claim)| Some(claim.lockfile.as_ref()?.as_str())).collect();
    let flags: Vec<_> = claims.iter().map(|(plugin, _)| format!("--manager {}", plugin.name())).collect();
    let is_node = claims.iter().all(|(plugin, _)| plugin.ecosystem() == Ecosystem::Npm);
    let for_good = if is_node { "set `packageManager` in package.json" } else { "remove the other lockfile" };
    Err(Error::lasting(
        "lockfile.ambiguous",
        format!("the project has {}, and does not say which it uses", lockfiles.join(" and ")),
    )
    .with_hint(format!("give {}, or {for_good}", flags.join(" or "))))
}

pub(crate) fn summary(plugin: &dyn Plugin, project: &dyn SourceTree) -> ProjectSummary {
    ProjectSummary::new(project.project().to_string(), plugin.ecosystem().to_string(), Some(plugin.name().to_owned()))
}

/// The manifests in the project's folder that ask for packages, and that have no lockfile of their ecosystem.
pub(crate) fn unlocked(plugins: &[Arc<dyn Plugin>], tree: &dyn SourceTree) -> Vec<NotAssessed> {
    let locked = ecosystems_in(tree);
    let others = plugins.iter().filter(|plugin| !locked.contains(&plugin.ecosystem()));
    let mut manifests: Vec<_> = others.filter_map(|plugin| plugin.claim(tree).manifest).collect();
    manifests.dedup();
    let reason = "it has no lockfile, so nothing says which versions it gets";
    manifests.iter().map(|manifest| NotAssessed::new(manifest.to_string(), reason.to_owned())).collect()
}

pub(crate) fn unserved(plugins: &[Arc<dyn Plugin>]) -> String {
    format!("no plugin serves this project, so nothing was checked (plugins: {})", names(plugins))
}

fn names(plugins: &[Arc<dyn Plugin>]) -> String {
    plugins.iter().map(|plugin| plugin.name()).collect::<Vec<_>>().join(", ")
}

/// [`choose`], where nobody can be asked what to do about a project that no plugin serves.
pub(crate) fn require<'a>(
    plugins: &'a [Arc<dyn Plugin>],
    tree: &dyn SourceTree,
    manager: Option<&str>,
) -> Result<&'a Arc<dyn Plugin>> {
    choose(plugins, tree, manager)?.ok_or_else(|| Error::new("plugin.no_concrete_match", unserved(plugins)))
}
