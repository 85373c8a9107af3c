//! Yarn 2 and later. An entry is keyed by its header, which lists the descriptors that it satisfies.

use std::collections::{BTreeMap, HashMap};

use codegenie_plan::EdgeKind;
use codegenie_types::Result;
use percent_encoding::percent_decode_str;
use serde::Deserialize;

use crate::flat::{self, Contents, Entry, Lockfile, Need};
use crate::json::{Document, strings};
use crate::project::{self, Manifests, Overlay};
use crate::spec;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Package {
    version: String,
    /// `name@protocol:reference`, perhaps with `::parameters`.
    resolution: String,
    checksum: Option<String>,
    dependencies: BTreeMap<String, String>,
    peer_dependencies: BTreeMap<String, String>,
}

pub(super) fn read(files: &Overlay, root: Document, lockfile: &Lockfile) -> Result<(Manifests, Contents)> {
    let documents =
        flat::yaml::<BTreeMap<String, Package>>(lockfile.text.as_bytes()).map_err(|error| lockfile.malformed(error))?;
    let mut lock: BTreeMap<_, _> = documents.into_iter().flatten().collect();
    lock.remove("__metadata");
    if let Some((header, _)) = lock.iter().find(|(_, package)| package.resolution.is_empty()) {
        return Err(lockfile.malformed(format!("{header} has no resolution")));
    }
    let locked = lock.values().filter_map(Package::workspace).map(str::to_owned);
    let manifests = files.manifests(locked.chain(project::workspaces(files.tree, &root)?), root)?;

    // A patched package is listed twice: as it was published, and with the patch. Both lead to the first.
    let headers: HashMap<_, _> =
        lock.iter().map(|(header, it)| (without_parameters(&it.resolution), header.as_str())).collect();
    let original = |package: &Package| headers.get(&*package.unpatched()?).copied();
    let (mut keys, mut by_name) = (HashMap::new(), HashMap::new());
    for (header, package) in &lock {
        let key = package.workspace().or_else(|| original(package)).unwrap_or(header);
        for descriptor in header.split(", ").map(without_parameters) {
            keys.insert(descriptor, key);
            by_name.insert(spec::split_name(descriptor).0, key);
        }
    }
    let catalogs: Catalogs = flat::settings(files, &files.tree.project().child(".yarnrc.yml"))?;
    let mut resolutions = HashMap::<_, Vec<_>>::new();
    for (pattern, to) in strings(&manifests[""].value["resolutions"]) {
        let (parent, name, range) = split_pattern(pattern);
        resolutions.entry(name).or_default().push((parent, range, to));
    }
    // A resolution or a catalog puts its own descriptor in the lockfile, and not the one that was asked for.
    let resolve = |(parent, version): (&str, &str), name: &str, spec: &str| {
        let exactly = |spec: &str| {
            let spec = catalogs.range(name, spec).unwrap_or(spec);
            [format!("{name}@{spec}"), format!("{name}@npm:{spec}")].iter().find_map(|it| keys.get(&**it))
        };
        let rule = resolutions.get(name).into_iter().flatten().find(|(only_under, only_range, _)| {
            let (under, at) = spec::split_name(only_under);
            ["", "**", parent].contains(&under)
                && ["", version].contains(&at.trim_start_matches("npm:"))
                && ["", spec.trim_start_matches("npm:")].contains(only_range)
        });
        let key = match rule {
            // Yarn respells paths and patches.
            Some((.., to)) => exactly(to)
                .or_else(|| exactly(spec))
                .or_else(|| by_name.get(name).filter(|_| spec::wanted(name, to).is_none())),
            None => exactly(spec),
        };
        key.map(|key| (*key).to_owned())
    };

    let entry = |(header, package): (&String, &Package)| {
        let published = package.unpatched().unwrap_or_else(|| package.resolution.clone());
        let (own_name, reference) = spec::split_name(without_parameters(&published));
        let source = Some(reference).filter(|it| !it.starts_with("npm:"));
        let origin = flat::origin(own_name, &package.version, source, package.checksum.is_some());
        let need = |(name, spec): (&String, &String), kind: EdgeKind| {
            let target = resolve((own_name, &package.version), name, spec).filter(|_| !kind.is_peer());
            Need { name: name.clone(), spec: spec.clone(), kind, target }
        };
        let peers = package.peer_dependencies.iter().map(|it| need(it, EdgeKind::Peer));
        let needs = package.dependencies.iter().map(|it| need(it, EdgeKind::Regular)).chain(peers);
        Entry { key: header.clone(), origin, needs: needs.collect() }
    };
    let packages = lock.iter().filter(|(_, package)| package.workspace().is_none() && original(package).is_none());
    let projects = super::projects(&manifests, |location, name, spec| {
        resolve((manifests[location].value["name"].as_str().unwrap_or_default(), ""), name, spec)
    });
    let contents = Contents { projects, packages: packages.map(entry).collect(), ..Contents::default() };
    Ok((manifests, contents))
}

impl Package {
    fn workspace(&self) -> Option<&str> {
        spec::split_name(&self.resolution).1.strip_prefix("workspace:").map(|it| if it == "." { "" } else { it })
    }

    /// For a patched package, the resolution of what was patched. Yarn's own patches go on top of the project's.
    fn unpatched(&self) -> Option<String> {
        let peel = |resolution: &String| {
            let inner = spec::split_name(resolution).1.strip_prefix("patch:")?.split('#').next()?;
            Some(without_parameters(&percent_decode_str(inner).decode_utf8_lossy()).to_owned())
        };
        std::iter::successors(peel(&self.resolution), peel).take(4).last()
    }
}

fn without_parameters(locator: &str) -> &str {
    locator.split_once("::").map_or(locator, |(bare, _)| bare)
}

/// A resolution's pattern, `parent@1/@scope/name@npm:^2`, as `parent@1`, `@scope/name` and `^2`. A part that is not
/// given is empty.
fn split_pattern(pattern: &str) -> (&str, &str, &str) {
    let slash = pattern.match_indices('/').nth(usize::from(pattern.starts_with('@'))).map(|(at, _)| at);
    let (parent, subject) = slash.map_or(("", pattern), |at| (&pattern[..at], &pattern[at + 1..]));
    let (name, range) = spec::split_name(subject);
    (parent, name, range.trim_start_matches("npm:"))
}

type Catalog = HashMap<String, String>;

/// All that is read of `.yarnrc.yml`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Catalogs {
    catalog: Option<Catalog>,
    catalogs: Option<HashMap<String, Option<Catalog>>>,
}

impl Catalogs {
    fn range(&self, name: &str, spec: &str) -> Option<&str> {
        let catalog = match spec.strip_prefix("catalog:")? {
            "" => &self.catalog,
            named => self.catalogs.as_ref()?.get(named)?,
        };
        catalog.as_ref()?.get(name).map(String::as_str)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn splits_the_pattern_of_a_resolution() {
        for (pattern, parts) in [
            ("a", ("", "a", "")),
            ("@s/a", ("", "@s/a", "")),
            ("**/a", ("**", "a", "")),
            ("p/a@^1", ("p", "a", "^1")),
            ("@s/p@npm:1.0.0/@s/a@npm:^2", ("@s/p@npm:1.0.0", "@s/a", "^2")),
        ] {
            assert_eq!(split_pattern(pattern), parts);
        }
    }
}
