//! Gives new lock entries the kind of `resolved` that the lockfile already has, whichever mirror this machine uses.

use std::collections::{BTreeMap, HashMap};

use codegenie_plan::Pin;
use serde_json::Value;
use url::Url;

use super::lockfile;
use crate::json::Object;
use crate::registry::tarball_path;

pub(super) struct Addresses {
    /// For each package, each scope and the unscoped packages: the address of an entry in the most common style.
    examples: HashMap<String, Option<Example>>,
    /// Where the registry itself says that the new versions are.
    listed: HashMap<Pin, Url>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Example {
    /// The registry's base address, or only its origin if the rest follows no known pattern.
    base: String,
    layout: Layout,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Layout {
    Usual,
    /// Artifactory and GitLab repeat the scope in the file name.
    ScopedFile,
    Other,
}

impl Addresses {
    pub(super) fn new(entries: &Object, listed: HashMap<Pin, Url>) -> Self {
        let mut votes = HashMap::<String, BTreeMap<Option<Example>, usize>>::new();
        for (key, entry) in entries.iter().filter(|(_, entry)| !lockfile::is_bundled(entry)) {
            let Some(pin) = lockfile::pin(key, entry) else { continue };
            let example = match entry["resolved"].as_str() {
                Some(address) if address.starts_with("http") => Example::of(&pin, address),
                Some(_) => continue,
                None => None,
            };
            for group in groups(&pin) {
                *votes.entry(group.to_owned()).or_default().entry(example.clone()).or_default() += 1;
            }
        }
        let winner = |votes: BTreeMap<_, _>| votes.into_iter().max_by_key(|(_, count)| *count).and_then(|(it, _)| it);
        Self { examples: votes.into_iter().map(|(group, votes)| (group, winner(votes))).collect(), listed }
    }

    /// `None` if entries like this one have no `resolved`.
    pub(super) fn of(&self, pin: &Pin, replaced: Option<&Value>) -> Option<String> {
        let predecessor = replaced.filter(|old| !lockfile::is_bundled(old)).and_then(|old| {
            let old_pin = Pin { name: pin.name.clone(), version: old["version"].as_str()?.parse().ok()? };
            Some(old["resolved"].as_str().and_then(|address| Example::of(&old_pin, address)))
        });
        let usual = || {
            [pin.name.as_str(), pin.name.scope().unwrap_or(UNSCOPED), UNSCOPED, ANY]
                .into_iter()
                .find_map(|it| self.examples.get(it))
        };
        let Example { base, layout } = predecessor.or_else(|| usual().cloned())??;
        match layout {
            Layout::Usual => Some(format!("{base}{}", tarball_path(pin))),
            Layout::ScopedFile => Some(format!("{base}{}", scoped_file(pin))),
            Layout::Other => self.listed.get(pin).map(Url::to_string).filter(|address| address.starts_with(&base)),
        }
    }
}

const UNSCOPED: &str = "(unscoped)/";
const ANY: &str = "(any)/";

fn groups(pin: &Pin) -> [&str; 3] {
    [pin.name.as_str(), pin.name.scope().unwrap_or(UNSCOPED), ANY]
}

fn scoped_file(Pin { name, version }: &Pin) -> String {
    format!("{name}/-/{name}-{version}.tgz")
}

impl Example {
    fn of(pin: &Pin, address: &str) -> Option<Self> {
        let path = address.split(['?', '#']).next()?.replace("%2f", "/").replace("%2F", "/");
        let known = [(Layout::Usual, tarball_path(pin)), (Layout::ScopedFile, scoped_file(pin))]
            .into_iter()
            .find_map(|(layout, ending)| Some(Self { base: path.strip_suffix(&ending)?.to_owned(), layout }));
        let origin = || Some(Url::parse(address).ok()?.origin().ascii_serialization());
        known.or_else(|| Some(Self { base: format!("{}/", origin()?), layout: Layout::Other }))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn follows_the_package_then_its_scope_then_the_rest() {
        let pin = |name: &str| Pin { name: name.parse().unwrap(), version: "2.0.0".parse().unwrap() };
        let entry = |address: &str| json!({"version": "1.0.0", "resolved": address});
        let entries = json!({
            "node_modules/a": entry("https://corp.example/npm/all/a/-/a-1.0.0.tgz"),
            "node_modules/@art/b": entry("https://art.example/@art/b/-/@art/b-1.0.0.tgz"),
            "node_modules/@hub/c": entry("https://hub.example/download/@hub/c/1.0.0/ab12"),
            "node_modules/@bare/d": {"version": "1.0.0"},
        });
        let listed = [
            (pin("@hub/c"), "https://hub.example/download/@hub/c/2.0.0/cd34".parse().unwrap()),
            (pin("@hub/e"), "https://mirror.example/@hub/e/-/e-2.0.0.tgz".parse().unwrap()),
        ];
        let addresses = Addresses::new(entries.as_object().unwrap(), listed.into());
        let address = |name| addresses.of(&pin(name), None);
        assert_eq!(address("new").unwrap(), "https://corp.example/npm/all/new/-/new-2.0.0.tgz");
        assert_eq!(address("@new/x").unwrap(), "https://corp.example/npm/all/@new/x/-/x-2.0.0.tgz");
        assert_eq!(address("@art/x").unwrap(), "https://art.example/@art/x/-/@art/x-2.0.0.tgz");
        assert_eq!(address("@hub/c").unwrap(), "https://hub.example/download/@hub/c/2.0.0/cd34");
        assert_eq!((address("@hub/e"), address("@bare/x")), (None, None));
    }
}
