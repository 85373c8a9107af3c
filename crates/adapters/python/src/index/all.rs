//! The indexes of one project, and which package is whose.
//!
//! Each package has one index. pip itself would ask them all for every name, and take the highest version from any.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use codegenie_plan::{Pin, Release};
use codegenie_ports::{Listed, RegistryStatus, Session};
use codegenie_support::answer::authority;
use codegenie_types::{Error, PackageName, Result, Version};
use futures::future::{join_all, try_join_all};
use jiff::Timestamp;
use percent_encoding::percent_decode_str;
use url::Url;

use super::metadata::Audience;
use super::page::File;
use super::upstream::{Page, Upstream};
use super::{Address, Metadata, Upload, sha256};
use crate::interpreter::Python;
use crate::project::{Entry, Format, Rank, Sources};
use crate::settings::{Settings, index_url};
use crate::syntax::Requirement;

pub(crate) struct Indexes {
    /// In the order in which they are asked. There is at least one.
    pub upstreams: Vec<Upstream>,
    /// Where a package manager looks unless it is told otherwise.
    pub public: Url,
    locked: HashMap<PackageName, Locked>,
    /// What the packages of each index need, with that index's place.
    needed: Mutex<HashSet<(usize, PackageName)>>,
    /// The package of each file that the lockfile or a served page has named, by [`place`].
    files: Mutex<HashMap<String, PackageName>>,
}

#[derive(Default)]
struct Locked {
    versions: Vec<Version>,
    /// Of its index, if the lockfile says.
    place: Option<usize>,
}

/// A package's page, and the index that it is from.
pub(crate) struct Home<'a> {
    pub upstream: &'a Upstream,
    place: usize,
    pub page: Page,
}

impl Indexes {
    pub(crate) fn new(
        addresses: Vec<Address>,
        public: Url,
        settings: &Settings,
        session: &Session,
        cache: &Path,
    ) -> Self {
        let upstream = |address| Upstream::new(address, settings, session, cache.to_owned());
        let upstreams = addresses.into_iter().map(upstream).collect();
        Self { upstreams, public, locked: HashMap::new(), needed: Mutex::default(), files: Mutex::default() }
    }

    /// Holds each locked package to the index that it comes from.
    pub(crate) fn with_lockfile(mut self, sources: &Sources) -> Self {
        for (entry, pin) in sources.entries.iter().filter_map(|entry| Some((entry, entry.pin()?))) {
            let named = entry
                .address()
                .and_then(index_url)
                .and_then(|url| self.upstreams.iter().position(|it| it.address.url == url));
            let place = named.or_else(|| (sources.format != Format::Pip).then(|| self.default_place()));
            let locked = self.locked.entry(pin.name).or_default();
            locked.versions.push(pin.version);
            locked.place = locked.place.into_iter().chain(place).min();
        }
        self.admit(&sources.entries);
        self
    }

    /// Lets the gateway serve the files that these entries name.
    pub(crate) fn admit(&self, entries: &[Entry]) {
        let files = entries.iter().flat_map(|entry| entry.urls.iter().map(|url| (place(url), entry.name.clone())));
        locked(&self.files).extend(files);
    }

    pub(super) fn admit_file(&self, package: &PackageName, file: &Url) {
        locked(&self.files).insert(place(file), package.clone());
    }

    pub(super) fn owner_of(&self, file: &Url) -> Option<PackageName> {
        locked(&self.files).get(&place(file)).cloned()
    }

    /// Whether the gateway answers for anything on this `host` or `host:port`.
    pub(crate) fn serves(&self, host: &str) -> bool {
        let mut indexes = self.upstreams.iter().map(|it| &it.address.url).chain([&self.public]);
        indexes.any(|url| authority(url) == host)
            || locked(&self.files).keys().any(|file| file.split('/').next() == Some(host))
    }

    pub(super) fn default_place(&self) -> usize {
        self.upstreams.iter().position(|it| it.address.rank == Rank::Default).unwrap_or_default()
    }

    /// A name that a private index has goes to no other. The default one, and an open one such as for a library's
    /// special builds, are passed over if they lack the version that is pinned.
    pub(crate) async fn home(&self, name: &PackageName) -> Result<Option<Home<'_>>> {
        let (versions, own) = self.locked.get(name).map_or((&[][..], None), |it| (&it.versions, it.place));
        let mut first = None;
        for (place, upstream) in self.upstreams.iter().enumerate() {
            let is_asked = own.map_or_else(
                || upstream.address.rank != Rank::Explicit || locked(&self.needed).contains(&(place, name.clone())),
                |own| own == place,
            );
            if is_asked && let Some(page) = upstream.page(name, versions).await? {
                let lacks_pin = versions.iter().any(|version| find(&page, version).is_none());
                let is_private = upstream.address.login.is_some() && upstream.address.rank != Rank::Default;
                let home = Home { upstream, place, page };
                if !lacks_pin || is_private {
                    return Ok(Some(home));
                }
                first.get_or_insert(home);
            }
        }
        Ok(first)
    }

    async fn require(&self, name: &PackageName) -> Result<Home<'_>> {
        let own = self.locked.get(name).and_then(|it| it.place).unwrap_or(self.default_place());
        self.home(name)
            .await?
            .ok_or_else(|| self.upstreams[own].fault("registry.not_found", format!("has no package {name}")))
    }

    /// Each locked release that its index lists, as its page and its place there.
    pub(crate) async fn locked_uploads(&self) -> Result<Vec<(Page, usize)>> {
        let homes = join_all(self.locked.keys().map(|name| self.home(name))).await;
        let homes = homes.into_iter().map(or_fault).collect::<Result<Vec<_>>>()?;
        let pages = self.locked.values().zip(homes).filter_map(|(locked, home)| Some((locked, home.ok()??.page)));
        let uploads = pages.flat_map(|(locked, page): (_, Page)| {
            let place = move |own: &Version| Some((page.clone(), page.iter().position(|it| it.pin.version == *own)?));
            locked.versions.iter().filter_map(place)
        });
        Ok(uploads.collect())
    }

    /// Without those that are yanked, or only for older Pythons than the one that runs, unless they are locked.
    pub(crate) async fn releases(&self, name: &PackageName, python: &Python) -> Result<Listed> {
        let is_locked =
            |it: &Upload| self.locked.get(name).is_some_and(|locked| locked.versions.contains(&it.pin.version));
        let is_outgrown = |it: &Upload| {
            it.requires_python()
                .is_some_and(|it| !it.admits(&python.version) && it.lowest().as_ref() <= Some(&python.version))
        };
        let usable = |home: Home| {
            home.page
                .iter()
                .filter(|it| is_locked(it) || !(it.is_yanked() || is_outgrown(it)))
                .map(Upload::release)
                .collect()
        };
        listed(self.require(name).await.map(usable))
    }

    /// A source distribution's dependencies are unknown until it is built, so the package manager weighs those.
    pub(crate) async fn describe(&self, pin: &Pin, audience: &Audience<'_>) -> Result<Listed> {
        let described = async {
            let home = self.require(&pin.name).await?;
            let dependencies = self.metadata(pin).await?.unwrap_or_default().dependencies(audience);
            Ok(vec![Release { dependencies: Some(dependencies), ..home.upload(pin)?.release() }])
        };
        listed(described.await)
    }

    /// `None` if the index cannot tell.
    pub(crate) async fn requirements(&self, pin: &Pin) -> Result<Option<Vec<Requirement>>> {
        Ok(or_fault(self.metadata(pin).await)?.ok().flatten().map(|it| it.requirements().collect()))
    }

    /// `None` if the release has no wheel.
    pub(super) async fn metadata(&self, pin: &Pin) -> Result<Option<Metadata>> {
        let home = self.require(&pin.name).await?;
        let Some(wheel) = home.upload(pin)?.files.iter().find(|file| file.is_wheel()) else { return Ok(None) };
        Ok(Metadata::parse(&self.metadata_text(&home, wheel).await?))
    }

    pub(super) async fn metadata_text(&self, home: &Home<'_>, wheel: &File) -> Result<String> {
        let text = home.upstream.metadata(wheel).await?;
        if home.upstream.address.rank == Rank::Explicit {
            let metadata = Metadata::parse(&text).unwrap_or_default();
            locked(&self.needed).extend(metadata.requirements().map(|it| (home.place, it.name)));
        }
        Ok(text)
    }

    /// The SHA-256 of each of its files.
    pub(crate) async fn digests(&self, pin: &Pin) -> Result<Vec<String>> {
        let home = self.require(&pin.name).await?;
        try_join_all(home.upload(pin)?.files.iter().map(|file| home.digest(file))).await
    }

    /// Downloads into the cache, and returns what the index did not deliver.
    pub(crate) async fn fetch(&self, pins: &BTreeSet<Pin>, python: &Python) -> Result<Vec<(Pin, Error)>> {
        let download = async |pin: &Pin| {
            let home = self.require(&pin.name).await?;
            let Some(file) = home.upload(pin)?.file_for(python) else { return Ok(()) };
            home.upstream.file(file).await.map(drop)
        };
        let fetch = async |pin: &Pin| Ok(or_fault(download(pin).await)?.err().map(|fault| (pin.clone(), fault)));
        join_all(pins.iter().map(fetch)).await.into_iter().filter_map(Result::transpose).collect()
    }

    /// By the page or else by a file's `Last-Modified`, which is never earlier than the release.
    pub(crate) async fn date(&self, pin: &Pin, python: &Python) -> Result<Option<Timestamp>> {
        let home = self.require(&pin.name).await?;
        let upload = home.upload(pin)?;
        match (upload.published(), upload.file_for(python).or(upload.files.first())) {
            (None, Some(file)) => Ok(home.upstream.download(file).await?.modified),
            (published, _) => Ok(published),
        }
    }

    /// What an index is being waited for about, if one is.
    pub(super) fn trouble(&self) -> Option<Error> {
        self.upstreams.iter().find_map(|upstream| upstream.patience.trouble())
    }

    pub(crate) async fn status(&self) -> Vec<RegistryStatus> {
        let status = async |upstream: &Upstream| {
            let Address { url, login, source, .. } = &upstream.address;
            let login = login.as_ref().map_or("no login".to_owned(), |it| format!("a login from {}", it.source));
            let description =
                format!("Python packages from {}{}, set by {source}, with {login}", authority(url), url.path());
            RegistryStatus { description, fault: upstream.answers().await.err() }
        };
        join_all(self.upstreams.iter().map(status)).await
    }
}

impl Home<'_> {
    fn upload(&self, pin: &Pin) -> Result<&Upload> {
        find(&self.page, &pin.version)
            .ok_or_else(|| self.upstream.fault("registry.not_found", format!("does not list {pin}")))
    }

    pub(super) async fn digest(&self, file: &File) -> Result<String> {
        match &file.sha256 {
            Some(digest) => Ok(digest.clone()),
            None => Ok(sha256(&self.upstream.file(file).await?)),
        }
    }
}

pub(crate) fn find<'a>(page: &'a [Upload], version: &Version) -> Option<&'a Upload> {
    page.iter().find(|upload| upload.pin.version == *version)
}

/// A file's host and path, however they are escaped.
pub(super) fn place(url: &Url) -> String {
    format!("{}{}", authority(url), percent_decode_str(url.path()).decode_utf8_lossy())
}

/// A fault that is about one package or file comes back as a value: another version may do without it.
fn or_fault<T>(result: Result<T>) -> Result<Result<T>> {
    let about_one = ["registry.not_found", "registry.malformed", "registry.forbidden", "registry.corrupt"];
    match result {
        Err(error) if !about_one.contains(&error.id()) => Err(error),
        other => Ok(other),
    }
}

fn listed(releases: Result<Vec<Release>>) -> Result<Listed> {
    Ok(match or_fault(releases)? {
        Ok(releases) => Listed { releases: releases.into(), fault: None },
        Err(fault) => Listed { releases: [].into(), fault: Some(fault) },
    })
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
