//! What a release says of itself, in its wheel's `METADATA`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Cursor, Read};

use codegenie_plan::{Dependency, EdgeKind};
use codegenie_types::{PackageName, Range};
use pep508_rs::{ExtraName, MarkerTree};

use crate::interpreter::Python;
use crate::syntax::Requirement;

const MAX_BYTES: u64 = 16 << 20;

/// What the planner needs to know of a project, in order to weigh a dependency that has a marker.
pub(crate) struct Audience<'a> {
    pub python: &'a Python,
    /// The releases of Python that the lockfile is for. `None` if it is only for this machine's.
    pub all_pythons: Option<&'a MarkerTree>,
    /// Set if the project leaves the other packages to the installer.
    pub only: Option<&'a BTreeSet<PackageName>>,
}

#[derive(Default)]
pub(crate) struct Metadata {
    pub summary: String,
    pub requires_python: Option<String>,
    /// As they are written.
    pub requires_dist: Vec<String>,
}

impl Metadata {
    /// `None` if it is none.
    pub(super) fn parse(text: &str) -> Option<Self> {
        let headers = text.lines().take_while(|line| !line.is_empty()).filter(|line| !line.starts_with([' ', '\t']));
        let (mut metadata, mut is_metadata) = (Self::default(), false);
        for (name, value) in headers.filter_map(|line| line.split_once(':')) {
            let value = value.trim().to_owned();
            match &*name.to_ascii_lowercase() {
                "metadata-version" => is_metadata = true,
                "summary" => metadata.summary = value,
                "requires-python" => metadata.requires_python = Some(value),
                "requires-dist" => metadata.requires_dist.push(value),
                _ => {}
            }
        }
        is_metadata.then_some(metadata)
    }

    /// Its text, out of a wheel.
    pub(super) fn within(wheel: &[u8]) -> Option<String> {
        let mut archive = zip::ZipArchive::new(Cursor::new(wheel)).ok()?;
        let is_it = |name: &str| name.strip_suffix(".dist-info/METADATA").is_some_and(|folder| !folder.contains('/'));
        let at = (0..archive.len())
            .find(|at| archive.name_for_index(*at).is_some_and(|name| name.is_ok_and(|it| is_it(&it))))?;
        let mut bytes = Vec::new();
        archive.by_index(at).ok()?.take(MAX_BYTES).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }

    pub(crate) fn requirements(&self) -> impl Iterator<Item = Requirement> {
        self.requires_dist.iter().filter_map(|text| Requirement::parse(text))
    }

    /// One for each package. One that only an extra or another platform needs is a feature, which the package manager weighs.
    pub(super) fn dependencies(&self, audience: &Audience) -> Vec<Dependency> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for requirement in self.requirements() {
            by_name.entry(requirement.name.clone()).or_default().push(requirement);
        }
        let dependency = |(name, all): (PackageName, Vec<Requirement>)| {
            let here: Vec<_> = all.iter().filter(|it| audience.python.needs(it, &[])).collect();
            let range = if here.is_empty() {
                joined(&all.iter().collect::<Vec<_>>(), " || ")
            } else {
                audience.strictest(&all).or_else(|| joined(&here, ","))
            };
            let kind = match audience.only {
                _ if here.is_empty() => EdgeKind::Feature,
                // It has to fit only if the project comes to pin it.
                Some(only) if !only.contains(&name) => EdgeKind::OptionalPeer,
                _ => EdgeKind::Regular,
            };
            Dependency { name: name.to_string(), kind, wanted: range.map(|range| (name, range)), is_bundled: false }
        };
        by_name.into_iter().map(dependency).collect()
    }
}

impl Audience<'_> {
    /// What suits every Python that the lockfile is for, if one version can.
    fn strictest(&self, all: &[Requirement]) -> Option<Range> {
        let pythons = self.all_pythons?;
        let no_extra: &[ExtraName] = &[];
        let counts = |it: &&Requirement| it.marker.evaluate_extras(no_extra) && !it.marker.is_disjoint(pythons);
        joined(&all.iter().filter(counts).collect::<Vec<_>>(), ",").filter(|range| range.overlaps(range))
    }
}

/// `None` if one of them names an address.
fn joined(requirements: &[&Requirement], separator: &str) -> Option<Range> {
    let ranges = requirements.iter().map(|it| it.range.as_ref().ok().map(Range::as_str));
    Some(Range::python(&ranges.collect::<Option<Vec<_>>>()?.join(separator)))
}
