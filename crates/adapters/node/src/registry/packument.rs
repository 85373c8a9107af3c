//! A package's registry metadata, cut down to what planning and locking read, and cleaned of the odd shapes that old
//! packages were published with.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use codegenie_plan::{Dependency, Pin, Release};
use codegenie_ports::{Listed, Releases};
use codegenie_types::{PackageName, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use url::Url;

use super::Integrity;
use crate::json::strings;
use crate::{manifest, spec};

/// What npm copies from a manifest into a lock entry.
pub(crate) const LOCKED_FIELDS: [&str; 16] = [
    "dependencies",
    "optionalDependencies",
    "peerDependencies",
    "peerDependenciesMeta",
    "bundleDependencies",
    "acceptDependencies",
    "bin",
    "engines",
    "os",
    "cpu",
    "libc",
    "hasInstallScript",
    "license",
    "funding",
    "deprecated",
    "workspaces",
];

/// What the other managers read of a manifest, besides those.
const OTHER_FIELDS: [&str; 5] = ["_hasShrinkwrap", "dist", "scripts", "directories", "dependenciesMeta"];

pub(crate) struct Packument {
    /// Lowest first.
    pub releases: Arc<[Release]>,
    pub(super) etag: Option<String>,
    pub(super) tags: BTreeMap<String, Version>,
    /// The versions that the registry still has a date for, and no longer lists.
    removed: Vec<Version>,
    /// As the cache keeps it: a [`Summary`] on one line, and then each release's manifest on its own. A plan reads all
    /// of the first, and few of the others.
    pub(super) text: String,
    /// Where each manifest begins in that, and where the last ends.
    starts: Vec<usize>,
}

#[derive(Serialize, Deserialize)]
struct Summary {
    etag: Option<String>,
    tags: BTreeMap<String, Version>,
    removed: Vec<Version>,
    releases: Releases,
}

impl Packument {
    pub(super) fn from_registry(name: &PackageName, body: &[u8], etag: Option<String>) -> serde_json::Result<Self> {
        #[derive(Deserialize)]
        struct Full<'a> {
            #[serde(default, borrow)]
            versions: HashMap<String, &'a RawValue>,
            #[serde(default)]
            time: Value,
            #[serde(default, rename = "dist-tags")]
            tags: Value,
        }
        let full: Full = serde_json::from_slice(body)?;
        let version = |(number, manifest): (&String, &&RawValue)| {
            let manifest = trim(manifest.get())?;
            let pin = Pin { name: name.clone(), version: number.parse().ok()? };
            let published = full.time[number].as_str().and_then(|time| time.parse().ok());
            Some((release(pin, published, &manifest), serde_json::to_string(&manifest).ok()?))
        };
        let mut versions: Vec<_> = full.versions.iter().filter_map(version).collect();
        versions.sort_by(|a, b| a.0.pin.cmp(&b.0.pin));
        let (releases, manifests): (Vec<_>, Vec<_>) = versions.into_iter().unzip();
        let tags = strings(&full.tags).filter_map(|(tag, version)| Some((tag.to_owned(), version.parse().ok()?)));
        let unlisted = strings(&full.time).filter(|(number, _)| !full.versions.contains_key(*number));
        let summary = Summary {
            etag,
            tags: tags.collect(),
            removed: unlisted.filter_map(|(number, _)| number.parse().ok()).collect(),
            releases: Releases(name.clone(), Listed { releases: releases.into(), fault: None }),
        };
        let lines = [serde_json::to_string(&summary)?].into_iter().chain(manifests);
        Ok(Self::new(summary, lines.map(|line| line + "\n").collect()))
    }

    /// `None` if it is damaged or cut short.
    pub(super) fn from_cache(text: String) -> Option<Self> {
        let packument = Self::new(serde_json::from_str(text.split_once('\n')?.0).ok()?, text);
        (packument.starts.len() == packument.releases.len() + 1).then_some(packument)
    }

    fn new(Summary { etag, tags, removed, releases: Releases(_, listed) }: Summary, text: String) -> Self {
        let starts = text.match_indices('\n').map(|(at, _)| at + 1).collect();
        Self { releases: listed.releases, etag, tags, removed, text, starts }
    }

    fn place(&self, version: &Version) -> Option<usize> {
        self.releases.binary_search_by(|release| release.pin.version.cmp(version)).ok()
    }

    pub(super) fn has_had(&self, version: &Version) -> bool {
        self.place(version).is_some() || self.removed.contains(version)
    }

    /// One version's [`LOCKED_FIELDS`], its `dist`, and the little else that a resolver reads.
    pub(crate) fn manifest(&self, version: &Version) -> Option<Value> {
        let place = self.place(version)?;
        serde_json::from_str(&self.text[self.starts[place]..self.starts[place + 1]]).ok()
    }

    pub(crate) fn integrity(&self, version: &Version) -> Option<Integrity> {
        Integrity::from_registry(self.manifest(version)?["dist"]["integrity"].as_str()?)
    }

    /// Each hash that the registry gives for a version. There is none if it does not list that.
    pub(super) fn hashes(&self, version: &Version) -> Vec<Integrity> {
        let dist = &self.manifest(version).unwrap_or_default()["dist"];
        ["integrity", "shasum"].iter().filter_map(|key| Integrity::from_lockfile(dist[key].as_str()?)).collect()
    }

    pub(crate) fn tarball(&self, version: &Version) -> Option<Url> {
        self.manifest(version)?["dist"]["tarball"].as_str()?.parse().ok()
    }
}

fn release(pin: Pin, published: Option<Timestamp>, manifest: &Value) -> Release {
    let dependencies = manifest::dependencies(manifest, false).map(|it| Dependency {
        name: it.name.to_owned(),
        kind: it.kind,
        wanted: spec::wanted(it.name, it.spec),
        is_bundled: manifest::bundles(manifest, it.name),
    });
    Release {
        pin,
        published,
        deprecated: manifest.get("deprecated").map(|why| why.as_str().unwrap_or("no reason given").to_owned()),
        min_runtime: manifest::min_runtime(manifest),
        has_install_script: manifest["hasInstallScript"] == true,
        dependencies: Some(dependencies.collect()),
    }
}

/// `None` if the `manifest` is no JSON object.
pub(super) fn trim(manifest: &str) -> Option<Value> {
    // Most of a manifest is of no use here, and is not worth parsing.
    let all: HashMap<Cow<str>, &RawValue> = serde_json::from_str(manifest).ok()?;
    let fields = || LOCKED_FIELDS.into_iter().chain(OTHER_FIELDS);
    let parsed = |field| Some((field, serde_json::from_str::<Value>(all.get(field)?.get()).ok()?));
    let mut full: Value = fields().chain(["name", "bundledDependencies"]).filter_map(parsed).collect();
    full["bundleDependencies"] = match [&full["bundleDependencies"], &full["bundledDependencies"]] {
        [Value::Bool(true), _] | [Value::Null, Value::Bool(true)] => {
            strings(&full["dependencies"]).map(|(name, _)| name).collect()
        }
        [names @ Value::Array(_), _] | [Value::Null, names @ Value::Array(_)] => names.clone(),
        _ => Value::Null,
    };
    if manifest::has_install_script(&full) {
        full["hasInstallScript"] = true.into();
    }
    if let Some(program) = full["bin"].as_str() {
        let name = full["name"].as_str().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
        full["bin"] = json!({name: program.trim_start_matches("./")});
    }
    let dist = &full["dist"];
    let integrity = dist["integrity"].as_str().map(str::to_owned).or_else(|| sha1_integrity(dist["shasum"].as_str()?));
    full["dist"] = json!({"integrity": integrity, "shasum": dist["shasum"], "tarball": dist["tarball"]});
    // pnpm reads whether there is a build from these, and Yarn whether it needs node-gyp.
    let builds = strings(&full["scripts"]).filter(|(name, line)| {
        manifest::INSTALL_SCRIPTS.contains(name) || line.contains("node-gyp") || line.contains("prebuild-install")
    });
    full["scripts"] = builds.collect();
    full["directories"] = strings(&full["directories"]).filter(|(name, _)| *name == "bin").collect();

    let is_blank = |value: &Value| match value {
        Value::Array(items) => items.is_empty(),
        Value::Object(members) => members.is_empty(),
        other => matches!(other, Value::Null | Value::Bool(false)) || other == "",
    };
    let kept = fields().filter_map(|field| Some((field, full.get_mut(field)?.take())));
    Some(kept.filter(|(_, value)| !is_blank(value)).collect())
}

fn sha1_integrity(hex: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    Some(format!("sha1-{}", BASE64_STANDARD.encode((0..40).step_by(2).map(byte).collect::<Option<Vec<_>>>()?)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn survives_the_shapes_of_old_packages() {
        let body = json!({"time": {"unpublished": {}}, "versions": {
            "1.0.0": {
                "dependencies": {"b": "1", "c": null}, "bundledDependencies": true, "engines": ["node >= 0.4"],
                "deprecated": false, "scripts": {"install": "make"}, "dist": {"shasum": "00".repeat(20)},
            },
            "0.9.0": {"dependencies": [], "bundleDependencies": false, "dist": 7},
            "0.8.0": "gone",
        }});
        let text = Packument::from_registry(&"a".parse().unwrap(), body.to_string().as_bytes(), None).unwrap().text;
        assert!((0..text.len()).all(|length| Packument::from_cache(text[..length].to_owned()).is_none()));
        let packument = Packument::from_cache(text).unwrap();
        let [older, newer] = &*packument.releases else { panic!("{:?}", packument.releases) };
        assert_eq!(
            (older.known_dependencies().len(), newer.known_dependencies().len(), &newer.deprecated),
            (0, 1, &None)
        );

        let manifest = packument.manifest(&newer.pin.version).unwrap();
        assert_eq!(manifest["bundleDependencies"], json!(["b"]));
        assert_eq!(manifest["hasInstallScript"], true);
        assert_eq!(manifest["dist"]["integrity"], "sha1-AAAAAAAAAAAAAAAAAAAAAAAAAAA=");
        assert_eq!(packument.manifest(&older.pin.version).unwrap().get("bundleDependencies"), None);
    }
}
