//! What each manifest and record asks for, and what it gets.

use std::collections::BTreeMap;

use codegenie_plan::{EdgeKind, Origin};
use codegenie_ports::Published;
use codegenie_types::NotAssessed;

use super::kind;
use super::table::{Record, Role};
use super::{Kind, Yarn, resolutions};
use crate::project::without_credentials;
use crate::store::{Ask, Asker, Contents, Entry, Need, provide_peers};
use crate::{manifest, spec};

const BUNDLED: &str = "yarn.lock does not list the copies that a package bundles, so only an install can show those";

/// A dependency that is not a peer.
pub(super) struct Request {
    pub name: String,
    pub kind: EdgeKind,
    pub ask: Ask,
    /// Of the descriptor that is in force.
    pub key: String,
    /// Under a resolution, Yarn 1 also lists the descriptor that was asked for.
    pub also: Option<String>,
}

impl Yarn {
    pub(super) fn read_contents(&self, published: &Published) -> Contents {
        let need = |request: Request| {
            let workspace = || self.sources.workspace(&request.name, &request.ask.spec);
            let target = self.record(&request).map(Record::key).or_else(workspace).map(str::to_owned);
            Need { name: request.name, kind: request.kind, ask: request.ask, target }
        };
        let project =
            |location: &String| Entry::project(location, &self.sources, self.directs(location).map(need).collect());
        let mut entries: Vec<_> = self.sources.manifests.keys().map(project).collect();
        let mut not_assessed = Vec::new();
        for record in &self.table.records {
            let Role::Package(origin) = &record.role else { continue };
            let recorded = record.needs.iter().filter(|(.., kind)| kind.is_peer()).cloned();
            let release = record.pin().and_then(|pin| published.get(pin)).filter(|_| self.table.kind == Kind::Classic);
            let unrecorded = release
                .into_iter()
                .flat_map(codegenie_plan::Release::known_dependencies)
                .filter(|it| it.kind.is_peer());
            let unrecorded =
                unrecorded.filter_map(|it| Some((it.name.clone(), it.wanted.as_ref()?.1.to_string(), it.kind)));
            let peers = recorded.chain(unrecorded).map(|(name, spec, kind)| Need {
                ask: Ask::plain(&name, &spec, Vec::new()),
                name,
                kind,
                target: None,
            });
            let mut needs: Vec<_> = self.requests(record).map(need).chain(peers).collect();
            // Yarn 1 names what a package bundles among its dependencies, and may lock no entry for it.
            let is_bundled = |need: &mut Need| {
                self.table.kind == Kind::Classic && need.kind == EdgeKind::Regular && need.target.is_none()
            };
            not_assessed.extend(needs.extract_if(.., is_bundled).map(|Need { name, ask, .. }| {
                let why = format!(
                    "{} requires {name} {}, which is not locked: it ships its own copy, or the lockfile is out of step",
                    record.key(),
                    ask.spec
                );
                NotAssessed::new(name, without_credentials(&why))
            }));
            entries.push(Entry { key: record.key().to_owned(), origin: origin.clone(), needs });
        }
        provide_peers(&mut entries, |_| true);
        let notes = vec![BUNDLED.to_owned()];
        Contents {
            entries,
            not_assessed,
            notes,
            needs_node_10: self.table.kind != Kind::Classic,
            ..Contents::default()
        }
    }

    pub(super) fn directs(&self, location: &str) -> impl Iterator<Item = Request> {
        // Of a name that is in two sections, Yarn 1 goes by `dependencies`, and Berry by `devDependencies`.
        let manifest = &self.sources.manifests[location].value;
        let sections = [true, self.table.kind != Kind::Classic]
            .into_iter()
            .flat_map(|with_dev| manifest::dependencies(manifest, with_dev));
        let declared: BTreeMap<_, _> = sections.filter(|it| !it.kind.is_peer()).map(|it| (it.name, it)).collect();
        declared.into_values().map(move |it| self.request(&self.sources.asker(location), it.name, it.spec, it.kind))
    }

    pub(super) fn requests<'a>(&'a self, record: &'a Record) -> impl Iterator<Item = Request> {
        let needs = record.needs.iter().filter(|(.., kind)| !kind.is_peer() && matches!(record.role, Role::Package(_)));
        needs.map(move |(name, spec, kind)| self.request(&asker(record), name, spec, *kind))
    }

    fn request(&self, asker: &Asker, name: &str, declared: &str, kind: EdgeKind) -> Request {
        let table = &self.table;
        let rules = &self.sources.rules;
        let location = asker.location.unwrap_or_default();
        let is_classic = table.kind == Kind::Classic;
        let own = table.kind.key(location, name, declared);
        let applies = |rule: usize| {
            let is_elsewhere = || {
                let records = table.get(&own).zip(table.get(&table.kind.key("", name, &rules.all[rule].spec)));
                resolutions::depends_on_path(&rules.all[rule]) && records.is_some_and(|(a, b)| a.key() != b.key())
            };
            !is_classic || (asker.location != Some("") && !is_elsewhere())
        };
        let sites = asker.location.map(|location| self.sources.sites(location, name, declared)).unwrap_or_default();
        let mut ask = rules.ask(asker, (name, declared), sites, applies);
        let key = table.kind.key(if ask.overruled.is_some() { "" } else { location }, name, &ask.spec);
        ask.wanted = table.kind.wanted(&kind::layers(&key).last().unwrap_or_else(|| key.clone()));
        let also = (is_classic && own != key).then_some(own);
        Request { name: name.to_owned(), kind, ask, key, also }
    }

    /// What a request gets now.
    pub(super) fn record(&self, Request { name, ask, key, also, .. }: &Request) -> Option<&Record> {
        // Yarn respells a resolution's path or patch.
        let respelled = || {
            let is_foreign = |it: &&Record| {
                it.descriptors
                    .iter()
                    .map(|it| spec::split_name(it))
                    .any(|it| it.0 == name && spec::wanted(name, it.1).is_none())
            };
            self.table.records.iter().find(is_foreign)
        };
        let is_respelled = ask.overruled.is_some() && spec::wanted(name, &ask.spec).is_none();
        let in_force = self.table.get(key).or_else(|| is_respelled.then(respelled)?)?;
        Some(also.as_ref().and_then(|key| self.table.get(key)).unwrap_or(in_force))
    }
}

pub(super) fn asker(record: &Record) -> Asker<'_> {
    match &record.role {
        Role::Package(Origin::Registry(locked)) => Asker::from(&locked.pin),
        _ => Asker { name: spec::split_name(&record.descriptors[0]).0, ..Asker::default() },
    }
}
