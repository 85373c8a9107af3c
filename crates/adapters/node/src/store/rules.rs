//! Overrides, resolutions and catalogs: which range is in force for a dependency, and where the project sets it.

use std::collections::{HashMap, HashSet};

use codegenie_plan::{Pin, Site};
use codegenie_types::{PackageName, Range, Version};

use super::YamlFile;
use crate::{spec, yaml};

pub(crate) struct Rules {
    /// The first that applies wins.
    pub all: Vec<Rule>,
    by_name: HashMap<String, Vec<usize>>,
    /// It holds the catalogs.
    pub settings: YamlFile,
}

pub(crate) struct Rule {
    /// Where it is written. `None` if only the lockfile has it.
    pub home: Option<Site>,
    pub parents: Parents,
    pub name: String,
    pub only: Only,
    pub spec: String,
    /// Where `spec` is written.
    pub sites: Vec<Site>,
}

pub(crate) enum Parents {
    Any,
    One(String, Range),
    Among(HashSet<String>),
}

/// Which of the ranges that ask for the package a rule replaces.
pub(crate) enum Only {
    Overlapping(Range),
    Spelled(String),
}

/// What has a dependency: a package, or the project's own folder at `location`.
#[derive(Default)]
pub(crate) struct Asker<'a> {
    pub name: &'a str,
    pub version: Option<Version>,
    pub location: Option<&'a str>,
}

/// What a dependency comes to.
pub(crate) struct Ask {
    pub spec: String,
    /// `None` if it is not asked of the registry.
    pub wanted: Option<(PackageName, Range)>,
    pub sites: Vec<Site>,
    /// The place of the rule that applies, and the specifier that it replaces.
    pub overruled: Option<(usize, String)>,
}

impl<'a> From<&'a Pin> for Asker<'a> {
    fn from(pin: &'a Pin) -> Self {
        Self { name: pin.name.as_str(), version: Some(pin.version.clone()), location: None }
    }
}

impl Ask {
    pub(crate) fn plain(name: &str, spec: &str, sites: Vec<Site>) -> Self {
        Self { spec: spec.to_owned(), wanted: spec::wanted(name, spec), sites, overruled: None }
    }
}

impl Rules {
    pub(crate) fn new(all: Vec<Rule>, settings: YamlFile) -> Self {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for (index, rule) in all.iter().enumerate() {
            by_name.entry(rule.name.clone()).or_default().push(index);
        }
        Self { all, by_name, settings }
    }

    /// `sites` are where the project wrote `spec`. A rule that matches must also be one that `applies`.
    pub(crate) fn ask(
        &self,
        asker: &Asker,
        (name, spec): (&str, &str),
        sites: Vec<Site>,
        applies: impl Fn(usize) -> bool,
    ) -> Ask {
        let own = self.through_catalog(name, spec, sites);
        let mut candidates = self.by_name.get(name).into_iter().flatten().copied();
        let Some(index) = candidates.find(|index| self.all[*index].matches(asker, &own) && applies(*index)) else {
            return own;
        };
        let mut ask = self.through_catalog(name, &self.all[index].spec, self.all[index].sites.clone());
        // A manifest that repeats its override goes on doing so.
        if ask.spec == own.spec && !ask.sites.is_empty() && ask.sites != own.sites {
            ask.sites.extend(own.sites);
        }
        Ask { overruled: Some((index, own.spec)), ..ask }
    }

    pub(crate) fn through_catalog(&self, name: &str, spec: &str, sites: Vec<Site>) -> Ask {
        let fields = match spec.strip_prefix("catalog:").map(str::trim) {
            None => vec![],
            Some("" | "default") => vec![vec!["catalog", name], vec!["catalogs", "default", name]],
            Some(catalog) => vec![vec!["catalogs", catalog, name]],
        };
        let listed = fields.into_iter().find_map(|field| {
            let spec = yaml::text(field.iter().fold(&self.settings.value, |value, key| &value[key]))?;
            let site = Site { file: self.settings.path.clone(), field: field.into_iter().map(Into::into).collect() };
            Some(Ask::plain(name, &spec, vec![site]))
        });
        listed.unwrap_or_else(|| Ask::plain(name, spec, sites))
    }
}

impl Rule {
    fn matches(&self, asker: &Asker, own: &Ask) -> bool {
        let is_under = match &self.parents {
            Parents::Any => true,
            Parents::One(name, range) => {
                name == asker.name && asker.version.as_ref().map_or(range.as_str().is_empty(), |it| range.admits(it))
            }
            Parents::Among(names) => names.contains(asker.name),
        };
        is_under
            && match &self.only {
                Only::Overlapping(only) => {
                    own.wanted.as_ref().map_or(only.as_str().is_empty(), |it| it.1.overlaps(only))
                }
                Only::Spelled(only) => own.spec.trim_start_matches("npm:") == only,
            }
    }
}
