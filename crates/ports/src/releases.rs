//! The stored form of a package's releases. Runs keep it as evidence, so it must stay readable.

use std::collections::HashMap;
use std::sync::Arc;

use codegenie_plan::{Dependency, EdgeKind, Pin, Release};
use codegenie_types::{Ecosystem, Error, PackageName, Range, Version};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Listed;

/// One package's releases.
#[derive(Clone, Serialize, Deserialize)]
#[serde(into = "Table", try_from = "Table")]
pub struct Releases(pub PackageName, pub Listed);

/// Most releases repeat most dependencies of the one before, so each is stored once.
#[derive(Serialize, Deserialize)]
struct Table {
    package: PackageName,
    dependencies: Vec<Need>,
    /// Of the ranges, if there are any.
    #[serde(default)]
    ecosystem: Ecosystem,
    releases: Vec<Row>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fault: Option<Error>,
}

/// The name that it is imported by, its kind, the package and range that it asks for, and whether it is bundled, which older
/// runs do not say.
#[derive(Serialize, Deserialize)]
struct Need(String, EdgeKind, Option<(PackageName, String)>, #[serde(default)] bool);

/// The version, when it was published, why it is deprecated, its oldest runtime, whether it has an install script, and
/// the places of its dependencies in the table.
#[derive(Serialize, Deserialize)]
struct Row(Version, Option<Timestamp>, Option<String>, Option<Version>, bool, Option<Vec<usize>>);

impl From<Releases> for Table {
    fn from(Releases(package, Listed { releases, fault }): Releases) -> Self {
        let (mut dependencies, mut places) = (Vec::new(), HashMap::new());
        let mut rows = Vec::<Row>::new();
        for (place, release) in releases.iter().enumerate() {
            let Release { pin, published, deprecated, min_runtime, has_install_script, .. } = release;
            let needs = release.known_dependencies().iter().map(|Dependency { name, kind, wanted, is_bundled }| {
                let wanted = wanted.as_ref().map(|(package, range)| (package, range.as_str()));
                *places.entry((name, kind, wanted, is_bundled)).or_insert_with(|| {
                    let wanted = wanted.map(|(package, range)| (package.clone(), range.into()));
                    dependencies.push(Need(name.clone(), *kind, wanted, *is_bundled));
                    dependencies.len() - 1
                })
            });
            let before = place.checked_sub(1).and_then(|place| releases[place].dependencies.as_ref());
            let needs = match (&release.dependencies, rows.last()) {
                (Some(own), Some(Row(.., places))) if before.is_some_and(|it| Arc::ptr_eq(it, own)) => places.clone(),
                (own, _) => own.is_some().then(|| needs.collect()),
            };
            rows.push(Row(
                pin.version.clone(),
                *published,
                deprecated.clone(),
                min_runtime.clone(),
                *has_install_script,
                needs,
            ));
        }
        let mut wanted = releases.iter().flat_map(Release::known_dependencies).filter_map(|it| it.wanted.as_ref());
        let ecosystem = wanted.next().map(|(_, range)| range.ecosystem()).unwrap_or_default();
        Self { package, dependencies, ecosystem, releases: rows, fault }
    }
}

impl TryFrom<Table> for Releases {
    type Error = &'static str;

    fn try_from(Table { package, dependencies, ecosystem, releases, fault }: Table) -> Result<Self, Self::Error> {
        let dependency = |Need(name, kind, wanted, is_bundled)| Dependency {
            is_bundled,
            name,
            kind,
            wanted: wanted.map(|(package, range)| (package, Range::of(ecosystem, &range))),
        };
        let table: Vec<_> = dependencies.into_iter().map(dependency).collect();
        let mut last: (Vec<usize>, Arc<[Dependency]>) = Default::default();
        let release = |Row(version, published, deprecated, min_runtime, has_install_script, places)| {
            let is_known = places.is_some();
            if let Some(places) = places.filter(|it| *it != last.0) {
                let dependencies = places.iter().map(|place| table.get(*place).cloned()).collect::<Option<_>>()?;
                last = (places, dependencies);
            }
            let dependencies = is_known.then(|| last.1.clone());
            let pin = Pin { name: package.clone(), version };
            Some(Release { pin, published, deprecated, min_runtime, has_install_script, dependencies })
        };
        let releases =
            releases.into_iter().map(release).collect::<Option<_>>().ok_or("a dependency is not in the table")?;
        Ok(Self(package, Listed { releases, fault }))
    }
}
