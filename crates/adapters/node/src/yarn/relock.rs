//! Locks a plan by binding descriptors to other records.
//!
//! Yarn 1 cannot lock without installing, so its new records are written here. Berry's need a checksum that only it can
//! work out, so it is left the descriptors of new releases, and a registry in which each has one answer.

use std::collections::{HashMap, HashSet};

use codegenie_plan::{Locked, Pin};
use codegenie_support::jails::{FETCH, refusal};
use codegenie_types::Result;

use super::contents::Request;
use super::kind;
use super::table::{Bindings, Record, Role, Table};
use super::{Kind, Yarn, berry, classic};
use crate::addresses::Addresses;
use crate::indented::Outline;
use crate::manifest;
use crate::registry::Offer;
use crate::store::{self, Asker, Job, Relocked};

const NODE_GYP: &str = "node-gyp@npm:latest";

pub(super) async fn relock(project: &Yarn, job: &Job<'_, Yarn>) -> Result<Relocked> {
    let (table, choice) = (&project.table, &job.choice);
    let examples = table.records.iter().filter_map(|it| Some((it.pin()?.clone(), it.address.as_deref())));
    let addresses = Addresses::new(examples, job.registries().listed(&choice.edits.vetted).await?);
    let mut fresh = Vec::new();
    for pin in choice.edits.vetted.iter().filter(|pin| !choice.graph.has(pin)) {
        let manifest = job.registries().packument(&pin.name).await?.manifest(&pin.version).unwrap_or_default();
        fresh.push(new_record(table.kind, pin, &manifest, addresses.of(pin)));
    }

    let mut by_pin = HashMap::<&Pin, Vec<&Record>>::new();
    for record in table.records.iter().filter(|it| kind::patched(it.key()).is_none()).chain(&fresh) {
        record.pin().into_iter().for_each(|pin| by_pin.entry(pin).or_default().push(record));
    }
    let choose = |asker: &Asker, request: &Request| {
        let current = table.get(&request.key);
        let stays = match current {
            Some(record) => record.pin().is_none_or(|pin| choice.moved(pin).is_none()),
            None => project.sources.workspace(&request.name, &request.ask.spec).is_some(),
        };
        let pin = choice.pin(
            asker,
            &request.name,
            request.ask.wanted.as_ref().filter(|_| !stays)?,
            current.and_then(Record::pin),
        )?;
        let records = by_pin.get(&pin).filter(|_| current.and_then(Record::pin) != Some(&pin))?;
        records.iter().copied().min_by_key(|it| !it.key().starts_with(&format!("{}@", request.name)))
    };
    // Berry makes a release with native code depend on this, and drops it again if none does.
    let builder = table.get(NODE_GYP).map(|_| NODE_GYP.to_owned());
    let bindings = project.walk(&[table], &job.before.strays().into_iter().chain(builder).collect(), choose);
    match table.kind {
        Kind::Classic => Ok(Ok(table.render(&bindings, |record| record.body.clone()))),
        Kind::Berry { .. } => complete(project, job, &bindings, &addresses).await,
    }
}

fn new_record(kind: Kind, pin: &Pin, manifest: &serde_json::Value, address: Option<String>) -> Record {
    let needs = manifest::dependencies(manifest, false).map(|it| (it.name.to_owned(), it.spec.to_owned(), it.kind));
    let origin = store::origin(
        (pin.name.as_str(), &pin.version.to_string()),
        None,
        address.as_deref(),
        manifest["dist"]["integrity"].as_str(),
    );
    let descriptors = vec![pin.to_string()];
    Record {
        head: kind.header(&[&descriptors[0]]),
        body: if kind == Kind::Classic { classic::body(pin, manifest, address.as_deref()) } else { String::new() },
        descriptors,
        role: Role::Package(origin),
        needs: needs.collect(),
        address,
        line: 0,
    }
}

/// Has Berry describe the new releases.
async fn complete(
    project: &Yarn,
    job: &Job<'_, Yarn>,
    bindings: &Bindings<'_>,
    addresses: &Addresses,
) -> Result<Relocked> {
    let table = &project.table;
    let jails = job.jails(project, offer(table.kind, job, bindings).await?).await?;
    jails
        .prepare_to_fetch(&table.render(bindings, |record| project.redirect(record, &|it: &Locked| jails.address(it))))
        .await?;
    let mode = if job.version().major() > 2 { "--mode=update-lockfile" } else { "--skip-builds" };
    // No store is wanted, and in this mode Berry loses track of a folder that it has packed for one.
    let install = format!("YARN_ENABLE_GLOBAL_CACHE=1 yarn install {mode}");
    // The metadata that it has kept names an earlier gateway's port.
    let run = jails.fetch(&format!("rm -rf \"$YARN_GLOBAL_FOLDER/metadata\" && {install}")).await?;
    if let Some(why) = refusal("yarn", &run)? {
        return Ok(Err(why));
    }
    let output = berry::read(&jails.lockfile(FETCH)?)?;
    let metadata =
        |it: &Table| Outline::parse(&it.preamble).lines().map(|it| it.line.trim().to_owned()).collect::<Vec<_>>();
    if metadata(&output) != metadata(table) {
        return Ok(Err(format!(
            "yarn {} would migrate the lockfile; set `packageManager` to the project's own",
            job.version()
        )));
    }
    let known: HashMap<_, _> = table.records.iter().filter_map(|it| Some((it.pin()?, &it.address))).collect();
    let at_home = |record: &Record| {
        let address = record.pin().and_then(|pin| known.get(pin).map_or_else(|| addresses.of(pin), |it| (*it).clone()));
        berry::located(record, address.as_deref())
    };
    let text = output.render(&output.bindings(), at_home);
    Ok(Ok(format!("{}{}", table.preamble, &text[output.preamble.len()..])))
}

/// Berry takes the highest version that fits, so it is offered no other that fits a descriptor which is left to it.
async fn offer(kind: Kind, job: &Job<'_, Yarn>, bindings: &Bindings<'_>) -> Result<Offer> {
    let (any, mut offer) = (Offer::of([], job.published_before), Offer::of([], job.published_before));
    let unwritten = bindings.iter().filter(|(_, record)| record.body.is_empty());
    let chosen: Vec<_> =
        unwritten.filter_map(|(descriptor, record)| Some((kind.wanted(descriptor)?.1, record.pin()?))).collect();
    for name in chosen.iter().map(|(_, pin)| &pin.name).collect::<HashSet<_>>() {
        let own = || chosen.iter().filter(|(_, pin)| pin.name == *name);
        let releases = job.registries().packument(name).await?.releases.clone();
        let harmless =
            releases.iter().filter(|it| any.includes(it) && !own().any(|(range, _)| range.admits(&it.pin.version)));
        offer.pins.insert(
            name.clone(),
            harmless.map(|it| &it.pin).chain(own().map(|(_, pin)| *pin)).map(|it| it.version.clone()).collect(),
        );
    }
    Ok(offer)
}
