//! Gets the Node that a project asks for: one that is installed, or else a download, or else the nearest.

use std::cmp::Reverse;
use std::path::PathBuf;

use codegenie_ports::Session;
use codegenie_support::Host;
use codegenie_types::{Range, Result, Version};

use super::mirror::Mirror;
use super::{NodeInstall, installed};

pub(crate) struct Chosen {
    pub node: NodeInstall,
    pub runtime: Version,
    /// What a user should know of the choice.
    pub note: Option<String>,
}

/// `usual` is the machine's own, which is of the version `runtime`.
pub(crate) async fn for_project(
    host: &Host,
    session: &Session,
    usual: &NodeInstall,
    runtime: Version,
) -> Result<Chosen> {
    let wanted = session.plan.node.as_deref().map(Range::npm).filter(|wanted| !wanted.admits(&runtime));
    let Some(wanted) = wanted else { return Ok(Chosen { node: usual.clone(), runtime, note: None }) };
    let asked = format!("{} asks for {wanted}", session.plan.sources.get("node").map_or("the project", |it| it));
    let working = async |file: PathBuf| {
        let node = usual.with_node(file);
        node.probe(&*session.jail, Some("")).await.ok().map(|(runtime, _)| (node, runtime))
    };
    let best_installed = async |range: &Range| {
        let mut fitting = installed::all(host);
        fitting.retain(|(version, _)| range.admits(version));
        working(fitting.into_iter().max_by_key(|(version, _)| preference(range, version))?.1).await
    };
    let chosen = |(node, runtime): (_, Version), why: &str| {
        Ok(Chosen { note: Some(format!("Node {runtime} ran: {asked}{why}")), node, runtime })
    };
    if let Some(found) = best_installed(&wanted).await {
        return chosen(found, "");
    }

    let mirror = Mirror::new(host, session)?;
    let releases = mirror.releases().await;
    let fitting = releases.iter().flatten().filter(|version| wanted.admits(version));
    if let Some(version) = fitting.max_by_key(|version| preference(&wanted, version))
        && let Some(file) = mirror.download(version).await?
        && let Some(found) = working(file).await
    {
        return chosen(found, "");
    }

    let lack = if releases.is_some() { "has no build of it that runs here" } else { "could not be reached" };
    let why = format!(", which is not installed, and the mirror at {} {lack}", mirror.host());
    let same_major = wanted.lowest().map(|it| Range::npm(&it.major().to_string())).filter(|it| !it.admits(&runtime));
    let nearest = match same_major {
        Some(range) => best_installed(&range).await,
        None => None,
    };
    chosen(nearest.unwrap_or((usual.clone(), runtime)), &why)
}

/// Even majors are the long-term ones. A range without an end was written for its start, and any other for its end.
fn preference(range: &Range, version: &Version) -> (bool, Reverse<u64>, Version) {
    let is_open = range.overlaps(&Range::npm(">=1000"));
    (version.major().is_multiple_of(2), Reverse(if is_open { version.major() } else { 0 }), version.clone())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_release_that_the_project_was_written_for_is_preferred() {
        let best = |range| {
            let (range, all) = (Range::npm(range), ["18.1.0", "18.2.0", "21.0.0", "22.3.0", "24.0.0"]);
            let fitting = all.into_iter().filter(|it| range.admits(&it.parse().unwrap()));
            fitting.max_by_key(|it| preference(&range, &it.parse().unwrap())).unwrap()
        };
        assert_eq!([best("18"), best(">=21"), best("18 || 22"), best("21")], ["18.2.0", "22.3.0", "22.3.0", "21.0.0"]);
    }
}
