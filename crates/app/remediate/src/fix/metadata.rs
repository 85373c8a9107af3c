//! Feeds the pure planner the registry metadata that it asks for.

use std::collections::BTreeSet;
use std::sync::Arc;

use codegenie_plan::{Accepted, Candidate, Catalog, Listing, Need, Needs, Pin, Planner, Policy, ReleaseAge, Settled};
use codegenie_ports::{Listed, Releases, VulnIndex};
use codegenie_types::{Error, Result};

use super::context::Context;
use super::{dates, unserved};
use crate::candidate::transform::Transform;

/// Far more than a real closure, and an end to a registry that invents packages for ever.
const MAX_PACKAGES: usize = 20_000;

/// How many of a package's releases are asked about at once, at most.
const MAX_DESCRIBED: usize = 128;

/// Candidates whose new releases have dates and are delivered. Where one is not, the planner is told, and asked again.
pub(super) async fn deliverable(
    run: &Context<'_>,
    tree: &Transform,
    catalog: &mut Catalog,
    question: impl Fn(&Planner) -> Result<Vec<Candidate>, Needs>,
) -> Result<Vec<Candidate>> {
    loop {
        let wave = answer(run, tree, catalog, tree.base().found.scope.accepted.clone(), &question).await?;
        let vetted = wave.iter().flat_map(|candidate| &candidate.edits.vetted);
        let new: BTreeSet<_> = vetted.filter(|pin| !tree.graph().has(pin)).cloned().collect();
        if dates::fill_in(run, tree.base(), catalog, &new).await? {
            continue;
        }
        if new.is_empty() || run.options().dry_run {
            return Ok(wave);
        }
        let unserved = run.manager.fetch(tree.base(), &new).await?;
        if unserved.is_empty() {
            return Ok(wave);
        }
        for (pin, fault) in unserved {
            unserved::pass_over(run, catalog, pin, fault);
        }
    }
}

/// Asks a planner for `tree` the question, again and again, until the catalog has all that the answer rests on.
pub(super) async fn answer<T>(
    run: &Context<'_>,
    tree: &Transform,
    catalog: &mut Catalog,
    accepted: Accepted,
    question: impl Fn(&Planner) -> Result<T, Needs>,
) -> Result<T> {
    let options = run.options();
    let found = &tree.base().found;
    let users_age =
        ReleaseAge { age: options.min_release_age, setting: "--min-release-age".into(), exempt: Vec::new() };
    let policy = Policy {
        now: run.request.now,
        release_ages: [users_age].into_iter().chain(found.project.release_age.clone()).collect(),
        runtime: run.manager.runtime(tree.base()).await?.clone(),
        allow_major: options.takes_majors(),
        accepted,
        probe_bundles: tree.base().only().is_some(),
    };
    let (graph, known, settled) = (tree.graph(), tree.scan(), &Settled::default());
    while catalog.len() < MAX_PACKAGES {
        let needs = match question(&Planner { graph, known, catalog, policy: &policy, settled }) {
            Ok(answer) => return Ok(answer),
            Err(needs) => needs,
        };
        let (mut names, mut pins) = (BTreeSet::new(), BTreeSet::new());
        for need in needs {
            match need {
                Need::Listing(name) => _ = names.insert(name),
                Need::Dependencies(pin) => pins.extend(with_neighbours(catalog, &pin)),
            }
        }
        if !pins.is_empty() {
            describe(run, tree, catalog, pins).await?;
        }
        if names.is_empty() {
            continue;
        }
        run.index.load(tree.graph().ecosystem, &Vec::from_iter(&names))?;
        for Releases(name, Listed { releases, fault }) in run.manager.releases(tree.base(), &names).await? {
            let advisories = run.index.by_package(tree.graph().ecosystem, &name)?;
            catalog.insert(name, Arc::new(Listing { releases, fault, advisories, ..Listing::default() }));
        }
    }
    Err(Error::lasting("input.too_large", format!("the plan involves more than the limit of {MAX_PACKAGES} packages")))
}

/// The planner passes over releases one by one, so the more of a package's it has asked about, the more it gets.
fn with_neighbours(catalog: &Catalog, pin: &Pin) -> Vec<Pin> {
    let releases = catalog.get(&pin.name).map_or(&[][..], |listing| &listing.releases);
    let place = releases.partition_point(|it| it.pin < *pin);
    let mut unknown: Vec<_> = releases.iter().enumerate().filter(|(_, it)| it.dependencies.is_none()).collect();
    let count = (2 * (releases.len() - unknown.len())).clamp(1, MAX_DESCRIBED);
    unknown.sort_by_key(|(at, _)| at.abs_diff(place));
    unknown.into_iter().take(count).map(|(_, it)| it.pin.clone()).collect()
}

/// Adds their dependencies to the catalog. One that the registry cannot describe is not to be taken.
async fn describe(run: &Context<'_>, tree: &Transform, catalog: &mut Catalog, pins: BTreeSet<Pin>) -> Result<()> {
    let answers = run.manager.describe(tree.base(), &pins).await?;
    for (pin, Releases(name, Listed { releases, fault })) in pins.into_iter().zip(answers) {
        let listing = Arc::make_mut(catalog.entry(name).or_default());
        for release in Arc::make_mut(&mut listing.releases).iter_mut().filter(|it| it.pin == pin) {
            release.dependencies = Some(releases.first().and_then(|it| it.dependencies.clone()).unwrap_or_default());
        }
        listing.unserved.extend(fault.map(|fault| (pin.version, fault)));
    }
    Ok(())
}
