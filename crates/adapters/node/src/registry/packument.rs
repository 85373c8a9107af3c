//! A package's registry metadata, cut down to what planning and locking read, and cleaned of the odd shapes that old
//! packages were published with.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use codegenie_plan::{Dependency, Pin, Release};
use codegenie_types::{PackageName, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};
use url::Url;

use super::Integrity;
use crate::json::{Object, strings};
use crate::{manifest, spec};

/// What npm copies from a manifest into a lock entry.
pub(crate) const LOCKED_FIELDS: [&str; 15] = [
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
];

/// The form that the cache keeps.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Trimmed {
    pub etag: Option<String>,
    tags: BTreeMap<String, Version>,
    /// Lowest first.
    versions: Vec<(Version, Option<Timestamp>, Box<RawValue>)>,
    /// The versions that the registry still has a date for, and no longer lists.
    #[serde(default)]
    removed: Vec<Version>,
}

impl Trimmed {
    pub(super) fn is_empty(&self) -> bool {
        self.versions.is_empty()
    }

    pub(super) fn has_had(&self, version: &Version) -> bool {
        self.versions.binary_search_by(|it| it.0.cmp(version)).is_ok() || self.removed.contains(version)
    }
    pub(super) fn from_registry(body: &[u8], etag: Option<String>) -> serde_json::Result<Self> {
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
            let published = full.time[number].as_str().and_then(|time| time.parse().ok());
            Some((
                number.parse().ok()?,
                published,
                to_raw_value(&trim(serde_json::from_str(manifest.get()).ok()?)).ok()?,
            ))
        };
        let mut versions: Vec<(Version, _, _)> = full.versions.iter().filter_map(version).collect();
        versions.sort_by(|a, b| a.0.cmp(&b.0));
        let tags = strings(&full.tags).filter_map(|(tag, version)| Some((tag.to_owned(), version.parse().ok()?)));
        let unlisted = strings(&full.time).filter(|(number, _)| !full.versions.contains_key(*number));
        let removed = unlisted.filter_map(|(number, _)| number.parse().ok()).collect();
        Ok(Self { etag, tags: tags.collect(), versions, removed })
    }
}

fn trim(full: Object) -> Object {
    let mut full = Value::from(full);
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
    let fields =
        LOCKED_FIELDS.into_iter().chain(["_hasShrinkwrap", "dist", "scripts", "directories", "dependenciesMeta"]);
    fields.map(|field| (field.to_owned(), full[field].take())).filter(|(_, value)| !is_blank(value)).collect()
}

fn sha1_integrity(hex: &str) -> Option<String> {
    let byte = |at| u8::from_str_radix(hex.get(at..at + 2)?, 16).ok();
    Some(format!("sha1-{}", BASE64_STANDARD.encode((0..40).step_by(2).map(byte).collect::<Option<Vec<_>>>()?)))
}

pub(crate) struct Packument {
    /// Lowest first.
    pub releases: Arc<[Release]>,
    pub(super) tags: BTreeMap<String, Version>,
    manifests: HashMap<Version, Box<RawValue>>,
    removed: Vec<Version>,
}

impl Packument {
    pub(super) fn new(name: &PackageName, trimmed: Trimmed) -> Self {
        let release = |(version, published, manifest): &(Version, Option<Timestamp>, Box<RawValue>)| {
            let manifest: Value = serde_json::from_str(manifest.get()).unwrap_or_default();
            let dependencies = manifest::dependencies(&manifest, false).map(|it| Dependency {
                name: it.name.to_owned(),
                kind: it.kind,
                wanted: spec::wanted(it.name, it.spec),
            });
            Release {
                pin: Pin { name: name.clone(), version: version.clone() },
                published: *published,
                deprecated: manifest.get("deprecated").map(|why| why.as_str().unwrap_or("no reason given").to_owned()),
                min_runtime: manifest::min_runtime(&manifest),
                has_install_script: manifest["hasInstallScript"] == true,
                dependencies: Some(dependencies.collect()),
            }
        };
        let releases = trimmed.versions.iter().map(release).collect();
        let manifests = trimmed.versions.into_iter().map(|(version, _, manifest)| (version, manifest)).collect();
        Self { releases, tags: trimmed.tags, manifests, removed: trimmed.removed }
    }

    pub(super) fn has_had(&self, version: &Version) -> bool {
        self.manifests.contains_key(version) || self.removed.contains(version)
    }

    /// One version's [`LOCKED_FIELDS`], its `dist`, and the little else that a resolver reads.
    pub(crate) fn manifest(&self, version: &Version) -> Option<Value> {
        serde_json::from_str(self.manifests.get(version)?.get()).ok()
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
        let trimmed = Trimmed::from_registry(body.to_string().as_bytes(), None).unwrap();
        let packument = Packument::new(&"a".parse().unwrap(), trimmed);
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
