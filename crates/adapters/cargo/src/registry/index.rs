//! A crate's file in a registry's index: one line of JSON for each release.

use codegenie_plan::{Dependency, EdgeKind, Pin, Release};
use codegenie_types::{PackageName, Range, Version};
use serde::Deserialize;

use crate::project::{YANKED, rust_version};
use crate::settings::is_public;

/// The newest form of a line that is known here.
const SCHEMA: u32 = 2;

pub(crate) struct Line {
    pub release: Release,
    /// As the registry spells it, which an address needs.
    pub version: String,
    pub checksum: String,
    pub json: Box<str>,
    /// The dependencies that name a registry of their own, by its index.
    pub elsewhere: Vec<(PackageName, String)>,
}

#[derive(Deserialize)]
struct Fields {
    name: PackageName,
    vers: String,
    deps: Vec<Need>,
    cksum: String,
    yanked: Option<bool>,
    rust_version: Option<String>,
    pubtime: Option<String>,
    v: Option<u32>,
}

#[derive(Deserialize)]
struct Need {
    name: String,
    req: String,
    #[serde(default)]
    optional: bool,
    kind: Option<String>,
    package: Option<String>,
    registry: Option<String>,
}

/// Lowest first. Like Cargo, it passes over a line that it cannot read.
pub(crate) fn parse(text: &str) -> Vec<Line> {
    let mut lines: Vec<_> = text.lines().filter_map(Line::parse).collect();
    lines.sort_by(|a, b| a.release.pin.version.cmp(&b.release.pin.version));
    lines
}

impl Line {
    fn parse(json: &str) -> Option<Self> {
        let fields: Fields = serde_json::from_str(json).ok().filter(|it: &Fields| it.v <= Some(SCHEMA))?;
        let (mut dependencies, mut elsewhere) = (Vec::<Dependency>::new(), Vec::new());
        for need in fields.deps.into_iter().filter(|need| need.kind.as_deref() != Some("dev")) {
            let package: PackageName = need.package.as_ref().unwrap_or(&need.name).parse().ok()?;
            elsewhere.extend(need.registry.map(|index| (package.clone(), index)));
            let kind = if need.optional { EdgeKind::Feature } else { EdgeKind::Regular };
            let wanted = Some((package, Range::cargo(&need.req)));
            // The same may be listed for several platforms, and for the build too.
            match dependencies.iter_mut().find(|it| it.name == need.name && it.wanted == wanted) {
                Some(known) if kind == EdgeKind::Regular => known.kind = kind,
                Some(_) => {}
                None => dependencies.push(Dependency { name: need.name, kind, wanted, is_bundled: false }),
            }
        }
        let release = Release {
            pin: Pin { name: fields.name, version: fields.vers.parse().ok()? },
            published: fields.pubtime.and_then(|it| it.parse().ok()),
            deprecated: fields.yanked.filter(|is_yanked| *is_yanked).map(|_| YANKED.to_owned()),
            min_runtime: fields.rust_version.as_deref().and_then(rust_version),
            has_install_script: false,
            dependencies: Some(dependencies.into()),
        };
        Some(Self { release, version: fields.vers, checksum: fields.cksum, json: json.into(), elsewhere })
    }

    pub(crate) fn is_yanked(&self) -> bool {
        self.release.deprecated.is_some()
    }

    /// The dependencies that are not the public registry's, if it is a private one's. Each comes with the index that it
    /// names, unless that is its own.
    pub(crate) fn private_dependencies(&self) -> impl Iterator<Item = (&PackageName, Option<&str>)> {
        let packages =
            self.release.known_dependencies().iter().filter_map(|it| it.wanted.as_ref()).map(|(package, _)| package);
        let index = |package| self.elsewhere.iter().find(|(name, _)| name == package).map(|(_, index)| index.as_str());
        packages.map(move |package| (package, index(package))).filter(|(_, index)| !index.is_some_and(is_public))
    }
}

pub(crate) fn find<'a>(lines: &'a [Line], version: &Version) -> Option<&'a Line> {
    lines.iter().find(|line| line.release.pin.version == *version)
}

/// The folder of a crate's file. A name is ASCII.
pub(crate) fn prefix(name: &str) -> String {
    match name.len() {
        length @ ..3 => length.to_string(),
        3 => format!("3/{}", &name[..1]),
        _ => format!("{}/{}", &name[..2], &name[2..4]),
    }
}
