//! The registries of one project, and which crate is whose.

use std::collections::{BTreeSet, HashMap};

use codegenie_plan::Pin;
use codegenie_ports::{Listed, RegistryStatus};
use codegenie_support::answer::authority;
use codegenie_types::{Error, PackageName, Result, Version};
use futures::future::join_all;
use jiff::Timestamp;
use tokio::sync::OnceCell;

use super::index;
use super::upstream::{Lines, Upstream};
use crate::project::Lockfile;
use crate::settings::is_public;

/// An end to a private registry that invents crates for ever.
const MAX_PRIVATE_CRATES: usize = 5000;

pub(crate) struct Registries {
    /// The public one, and then each of `private_sources`.
    pub upstreams: Vec<Upstream>,
    /// As the lockfile names them.
    pub private_sources: Vec<String>,
    /// Each locked crate's registry, and its versions.
    locked: HashMap<PackageName, (usize, Vec<Version>)>,
    /// The registry of each crate that a private one leads to.
    private: OnceCell<HashMap<PackageName, usize>>,
}

impl Registries {
    /// The registries in a lockfile, without the public one.
    pub(crate) fn private_sources(lock: &Lockfile) -> Vec<String> {
        let sources = lock.packages.keys().filter(|id| id.pin().is_some()).filter_map(|id| id.source.clone());
        sources.filter(|source| !is_public(source)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn new(upstreams: Vec<Upstream>, lock: &Lockfile) -> Self {
        let private_sources = Self::private_sources(lock);
        let mut locked = HashMap::<_, (usize, Vec<_>)>::new();
        for (id, Pin { name, version }) in lock.packages.keys().filter_map(|id| Some((id, id.pin()?))) {
            let place = private_sources.iter().position(|source| Some(source) == id.source.as_ref());
            let (registry, versions) = locked.entry(name).or_default();
            *registry = place.map_or(*registry, |place| place + 1);
            versions.push(version);
        }
        Self { upstreams, private_sources, locked, private: OnceCell::new() }
    }

    pub(crate) async fn lines_in(&self, registry: usize, name: &PackageName) -> Result<Lines> {
        self.upstreams[registry].lines(name, self.locked.get(name).map_or(&[], |(_, versions)| versions)).await
    }

    /// A private crate's name never goes to the public registry, even before it is locked.
    async fn registry_of(&self, name: &PackageName) -> Result<usize> {
        match self.locked.get(name) {
            Some((registry, _)) => Ok(*registry),
            None => Ok(self.private.get_or_try_init(|| self.private_crates()).await?.get(name).copied().unwrap_or(0)),
        }
    }

    async fn private_crates(&self) -> Result<HashMap<PackageName, usize>> {
        let locked = self.locked.iter().filter(|(_, (registry, _))| *registry > 0);
        let mut pending: Vec<_> = locked.map(|(name, (registry, _))| (name.clone(), *registry)).collect();
        let mut found: HashMap<_, _> = pending.iter().cloned().collect();
        while let Some((name, registry)) = pending.pop().filter(|_| found.len() < MAX_PRIVATE_CRATES) {
            let lines = match self.lines_in(registry, &name).await {
                Err(error) if is_about_one_crate(&error) => continue,
                lines => lines?,
            };
            for (dependency, index) in lines.iter().flat_map(index::Line::private_dependencies) {
                let named = self.private_sources.iter().position(|source| index.is_some_and(|it| source.ends_with(it)));
                let home = named.map_or(registry, |place| place + 1);
                if !found.contains_key(dependency) {
                    found.insert(dependency.clone(), home);
                    pending.push((dependency.clone(), home));
                }
            }
        }
        Ok(found)
    }

    /// Without those that are yanked, unless they are locked.
    pub(crate) async fn releases(&self, name: &PackageName) -> Result<Listed> {
        let is_locked = |version| self.locked.get(name).is_some_and(|(_, versions)| versions.contains(version));
        match self.lines_in(self.registry_of(name).await?, name).await {
            Ok(lines) => {
                let usable = lines.iter().filter(|line| !line.is_yanked() || is_locked(&line.release.pin.version));
                Ok(Listed { releases: usable.map(|line| line.release.clone()).collect(), fault: None })
            }
            // Another version of its dependent may do without it.
            Err(error) if is_about_one_crate(&error) => Ok(Listed { releases: [].into(), fault: Some(error) }),
            Err(error) => Err(error),
        }
    }

    pub(crate) async fn archive_in(&self, registry: usize, pin: &Pin) -> Result<Vec<u8>> {
        let lines = self.lines_in(registry, &pin.name).await?;
        self.upstreams[registry].archive(self.line(registry, &lines, pin)?).await
    }

    /// Downloads into the cache, and returns what the registry did not deliver.
    pub(crate) async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        let fetch = async |pin: &Pin| match self.archive_in(self.registry_of(&pin.name).await?, pin).await {
            Err(error) if error.id() == "registry.unauthorized" || !error.id().starts_with("registry.") => Err(error),
            downloaded => Ok(downloaded.err().map(|error| (pin.clone(), error))),
        };
        join_all(pins.iter().map(fetch)).await.into_iter().filter_map(Result::transpose).collect()
    }

    /// By the index or else by the archive's `Last-Modified`, which is never earlier than the release.
    pub(crate) async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        let registry = self.registry_of(&pin.name).await?;
        let lines = self.lines_in(registry, &pin.name).await?;
        let line = self.line(registry, &lines, pin)?;
        match line.release.published {
            Some(published) => Ok(Some(published)),
            None => Ok(self.upstreams[registry].download(line).await?.modified),
        }
    }

    fn line<'a>(&self, registry: usize, lines: &'a Lines, pin: &Pin) -> Result<&'a index::Line> {
        let absent = || self.upstreams[registry].fault("registry.not_found", format!("does not list {pin}"));
        index::find(lines, &pin.version).ok_or_else(absent)
    }

    /// What a registry is being waited for about, if one is.
    pub(crate) fn trouble(&self) -> Option<Error> {
        self.upstreams.iter().find_map(|upstream| upstream.patience.trouble())
    }

    pub(crate) async fn status(&self) -> Vec<RegistryStatus> {
        let status = async |upstream: &Upstream| {
            let Upstream { base, address, .. } = upstream;
            let login =
                address.token.as_ref().map_or("no token".to_owned(), |(_, source)| format!("a token from {source}"));
            let description =
                format!("crates from {}{}, set by {}, with {login}", authority(base), base.path(), address.source);
            RegistryStatus { description, fault: upstream.answers().await.err() }
        };
        join_all(self.upstreams.iter().map(status)).await
    }
}

fn is_about_one_crate(error: &Error) -> bool {
    matches!(error.id(), "registry.not_found" | "registry.malformed" | "registry.forbidden")
}
