//! The indexes of one project, and which package is whose.
//!
//! Each package has one index. pip itself would ask them all for every name, and take the highest version from any.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};

use codegenie_plan::Pin;
use codegenie_ports::{RegistryStatus, Session};
use codegenie_support::answer::authority;
use codegenie_types::{Error, PackageName, Result, Version};
use futures::future::join_all;
use percent_encoding::percent_decode_str;
use url::Url;

use super::page::File;
use super::upstream::{Page, Upstream};
use super::{Address, Metadata, Upload};
use crate::project::{Entry, Format, Rank, Sources};
use crate::settings::{Settings, index_url};
use crate::sha256::sha256;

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

    pub(super) async fn require(&self, name: &PackageName) -> Result<Home<'_>> {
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

    pub(super) async fn metadata_text(&self, home: &Home<'_>, wheel: &File) -> Result<String> {
        let text = home.upstream.metadata(wheel).await?;
        if home.upstream.address.rank == Rank::Explicit {
            let metadata = Metadata::parse(&text).unwrap_or_default();
            locked(&self.needed).extend(metadata.requirements().map(|it| (home.place, it.name)));
        }
        Ok(text)
    }

    /// Whether the lockfile has this release.
    pub(super) fn locks(&self, pin: &Pin) -> bool {
        self.locked.get(&pin.name).is_some_and(|locked| locked.versions.contains(&pin.version))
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
    pub(super) fn upload(&self, pin: &Pin) -> Result<&Upload> {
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
pub(super) fn or_fault<T>(result: Result<T>) -> Result<Result<T>> {
    let about_one = ["registry.not_found", "registry.malformed", "registry.forbidden", "registry.corrupt"];
    match result {
        Err(error) if !about_one.contains(&error.id()) => Err(error),
        other => Ok(other),
    }
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
