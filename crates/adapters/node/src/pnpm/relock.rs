//! Has pnpm lock a plan. It runs twice: with an override that pins each edge to move, and then without those.
//!
//! `pnpm update` would move every copy, and from 12 on pnpm believes whatever entry is written into its lockfile.

use std::collections::{BTreeMap, HashSet};

use codegenie_plan::{Graph, Pin};
use codegenie_support::jails::{FETCH, TREE, refusal};
use codegenie_types::{RepoPath, Result};
use serde_json::{Value, json};

use super::git::{self, Dependent, Hold};
use super::stays::Stays;
use super::{Pnpm, merge, overrides, unlisted};
use crate::registry::Offer;
use crate::store::{Asker, Format, Jails, Job, Relocked};
use crate::{json, spec, yaml};

const LOCK: &str =
    "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts --config.strict-peer-dependencies=false";

pub(super) async fn relock(project: &Pnpm, job: &Job<'_, Pnpm>) -> Result<Relocked> {
    let pins = job.choice.graph.pins().map(|(_, pin)| pin).chain(&job.choice.edits.vetted);
    let unlisted = unlisted::manifests(job.choice.graph, job.published);
    let offer = Offer { unlisted, ..Offer::of(pins, job.published_before) };
    let jails = job.jails(project, offer).await?;
    let draft = jails.draft();
    let holds = git::holds(project);
    let graph = project.contents(job.published).graph(&project.sources, job.published);
    let stays = Stays::new(project, &graph, &job.choice);
    let mut real = holding(project, job, &holds, documents(project)?);
    for (key, spec) in stays.overrides() {
        set_override(project, job, &mut real, key, spec);
    }
    jails.prepare_to_fetch(&draft).await?;

    // A hook has to see every manifest, so it runs where there is no network, on metadata that was fetched before.
    let has_hook = project.has_hook;
    if has_hook {
        put(&jails, FETCH, &asking_for_all(project, job, real.clone()))?;
        // pnpm 11 loses the metadata that it fetches twice at once, to check the lockfile and to resolve.
        let line = format!("{LOCK} --ignore-pnpmfile --config.trust-lockfile=true");
        if let Some(why) = refusal("pnpm", &jails.fetch(&line).await?)? {
            return Ok(Err(why));
        }
        jails.prepare_to_run(&draft).await?;
    }
    let root = if has_hook { TREE } else { FETCH };
    for documents in [pinned(project, job, &graph, real.clone()), real] {
        put(&jails, root, &documents)?;
        let line = format!("{LOCK} {}", if has_hook { "--offline" } else { "--ignore-pnpmfile" });
        let run = if has_hook { jails.run(&line, &BTreeMap::new()).await? } else { jails.fetch(&line).await? };
        if has_hook && jails.lacked_registry(&run).await? {
            return Ok(Err("pnpm could not lock it: no registry is within reach while the project's hook runs".into()));
        }
        if let Some(why) = refusal("pnpm", &run)? {
            return Ok(Err(why));
        }
    }
    let listed = job.registries().listed(&job.choice.edits.vetted).await?;
    merge::merge(project, &jails.lockfile(root)?, listed, &holds, &stays)
}

/// The manifests and the harmless settings, by path.
type Documents = BTreeMap<RepoPath, Value>;

fn documents(Pnpm { sources, .. }: &Pnpm) -> Result<Documents> {
    let path = &sources.rules.settings.path;
    let settings = sources.config.harmless.get(path).map(|text| yaml::settings(path, text)).transpose()?;
    let manifests = sources.manifests.values().map(|it| (it.path.clone(), it.value.clone()));
    Ok(manifests.chain([(path.clone(), settings.unwrap_or_default())]).collect())
}

/// A document that is null is not there.
fn put(jails: &Jails<Pnpm>, root: &str, documents: &Documents) -> Result<()> {
    documents.iter().try_for_each(|(path, value)| match value {
        Value::Null => jails.remove(root, path),
        _ => jails.write(root, path, format!("{value:#}\n")),
    })
}

/// With every package that the lockfile could come to hold as a dependency of the root.
fn asking_for_all(project: &Pnpm, job: &Job<Pnpm>, mut documents: Documents) -> Documents {
    let root = documents.entry(project.sources.root().path.clone()).or_default();
    for (number, pin) in job.published.keys().enumerate() {
        *json::slot(root, &["dependencies", &format!("codegenie-{number}")]) = format!("npm:{pin}").into();
    }
    documents
}

/// With an override for each of the `holds`.
fn holding(project: &Pnpm, job: &Job<Pnpm>, holds: &[Hold], mut documents: Documents) -> Documents {
    for Hold { dependent, name, spec } in holds {
        let parent = match dependent {
            Dependent::Package(parent) => parent.clone(),
            Dependent::Workspace(location) => match selector(project, location, &mut documents) {
                Some(parent) => parent,
                None => continue,
            },
        };
        set_override(project, job, &mut documents, &format!("{parent}>{name}"), spec);
    }
    documents
}

fn set_override(Pnpm { sources, .. }: &Pnpm, job: &Job<Pnpm>, documents: &mut Documents, key: &str, spec: &str) {
    let site = overrides::home(sources.root(), &sources.rules.settings, job.version(), key);
    *json::slot(documents.entry(site.file).or_default(), &site.field) = spec.into();
}

fn pinned(project: &Pnpm, job: &Job<Pnpm>, graph: &Graph, mut documents: Documents) -> Documents {
    let (sources, choice) = (&project.sources, &job.choice);
    let mut pins = Vec::<(String, &str, Pin)>::new();

    for (id, _) in graph.nodes() {
        for (name, pin) in moves_below(project, job, graph, id) {
            let parent = selector(project, &graph[id].key, &mut documents).unwrap_or_else(|| graph[id].to_string());
            pins.push((parent, name, pin));
        }
    }
    // Left to itself, pnpm would give a new release whichever version is locked already.
    for release in choice.edits.vetted.iter().filter(|pin| !graph.has(pin)).filter_map(|pin| job.published.get(pin)) {
        let asker = Asker::from(&release.pin);
        pins.extend(release.known_dependencies().iter().filter(|it| !it.kind.is_peer()).filter_map(|it| {
            let (package, range) = it.wanted.as_ref()?;
            let ask =
                sources.rules.ask(&asker, (&it.name, &spec::asking(&it.name, package, range)), Vec::new(), |_| true);
            Some((release.pin.to_string(), it.name.as_str(), choice.pin(&asker, &it.name, &ask.wanted?, None)?))
        }));
    }

    for (parent, name, pin) in pins {
        let spec = spec::asking(name, &pin.name, &pin.version);
        set_override(project, job, &mut documents, &format!("{parent}>{name}"), &spec);
    }
    documents
}

/// The dependencies of one node that are to get another version.
fn moves_below<'a>(
    project: &Pnpm,
    job: &Job<Pnpm>,
    graph: &'a Graph,
    id: codegenie_plan::NodeId,
) -> Vec<(&'a str, Pin)> {
    let asker = graph[id].pin().map_or_else(|| project.sources.asker(&graph[id].key), Asker::from);
    let mut seen = HashSet::new();
    let moves = graph.dependencies(id).filter_map(|edge| {
        let to = edge.to?;
        let range = edge.range.clone()?;
        let current = graph[to].pin().filter(|pin| job.choice.moved(pin).is_some())?;
        // A peer follows whatever provides it, unless pnpm installed it for want of that.
        if edge.kind.is_peer() && graph.dependents(to).any(|other| !other.kind.is_peer()) {
            return None;
        }
        let pin = job.choice.pin(&asker, &edge.name, &(current.name.clone(), range), Some(current))?;
        (pin != *current && seen.insert(&edge.name)).then_some((edge.name.as_str(), pin))
    });
    moves.collect()
}

/// How an override names the project's own manifest at `location`, if there is one. It gets a name if it has none.
fn selector(Pnpm { sources, .. }: &Pnpm, location: &str, documents: &mut Documents) -> Option<String> {
    let number = sources.manifests.keys().position(|it| it == location)?;
    let manifest = documents.get_mut(&sources.manifests[location].path)?;
    let name = manifest["name"].as_str().map_or_else(|| format!("codegenie-{number}"), str::to_owned);
    manifest["name"] = json!(name);
    Some(manifest["version"].as_str().map_or_else(|| name.clone(), |version| format!("{name}@{version}")))
}
