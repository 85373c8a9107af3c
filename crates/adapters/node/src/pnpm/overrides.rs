//! pnpm's overrides, which live in `pnpm-workspace.yaml` or in the root's manifest.

use std::collections::BTreeMap;

use codegenie_plan::Site;
use codegenie_types::{Range, RepoPath, Version};
use serde_json::Value;

use super::lockfile::Document as Lock;
use crate::json::Document;
use crate::store::{Only, Parents, Rule, YamlFile};
use crate::{manifest, spec, yaml};

/// The most specific first.
pub(super) fn rules(root: &Document, settings: &YamlFile, lock: &Lock) -> Vec<Rule> {
    let mut written: BTreeMap<_, _> = lock.overrides.iter().map(|(key, spec)| (key, (None, spec.clone()))).collect();
    let homes: [(_, _, &[&str]); 3] = [
        (&root.path, &root.value, &["resolutions"]),
        (&root.path, &root.value, &["pnpm", "overrides"]),
        (&settings.path, &settings.value, &["overrides"]),
    ];
    for (file, value, field) in homes {
        for (key, spec) in field.iter().fold(value, |value, key| &value[key]).as_object().into_iter().flatten() {
            written.extend(yaml::text(spec).map(|spec| (key, (Some(site(file, field, key)), spec))));
        }
    }
    let rule = |(key, (home, spec)): (&String, (Option<Site>, String))| {
        let (parent, name, only) = split(key);
        let (parent, versions) = spec::split_name(parent);
        let parents =
            if parent.is_empty() { Parents::Any } else { Parents::One(parent.to_owned(), Range::npm(versions)) };
        let direct = spec
            .strip_prefix('$')
            .and_then(|name| manifest::dependencies(&root.value, true).find(|it| it.name == name));
        let (spec, sites) = match direct {
            Some(it) => {
                (it.spec.to_owned(), it.sections.iter().map(|section| site(&root.path, &[section], it.name)).collect())
            }
            None => (spec, Vec::from_iter(home.clone())),
        };
        let rank = (parent.is_empty(), only.is_empty());
        (rank, Rule { home, parents, name: name.to_owned(), only: Only::Overlapping(Range::npm(only)), spec, sites })
    };
    let mut ranked: Vec<_> = written.into_iter().map(rule).collect();
    ranked.sort_by_key(|(rank, _)| *rank);
    ranked.into_iter().map(|(_, rule)| rule).collect()
}

/// Where this release of pnpm reads the override `key` from, beside those that there are.
pub(super) fn home(root: &Document, settings: &YamlFile, version: &Version, key: &str) -> Site {
    if version.major() >= 11 || settings.value["overrides"] != Value::Null {
        site(&settings.path, &["overrides"], key)
    } else {
        site(&root.path, &["pnpm", "overrides"], key)
    }
}

fn site(file: &RepoPath, field: &[&str], key: &str) -> Site {
    Site { file: file.clone(), field: field.iter().chain([&key]).map(|it| (*it).to_owned()).collect() }
}

/// `parent@>1>name@>=2` as `parent@>1`, `name` and `>=2`. A part that is not given is empty.
pub(super) fn split(key: &str) -> (&str, &str, &str) {
    let step = key.match_indices('>').map(|(at, _)| at).rfind(|at| !key[..*at].ends_with(['@', ' ', '|']));
    let (name, only) = spec::split_name(&key[step.map_or(0, |at| at + 1)..]);
    (&key[..step.unwrap_or(0)], name, only)
}
