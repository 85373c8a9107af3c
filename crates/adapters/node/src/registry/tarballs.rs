//! Downloads a release from where the lockfile or the registry says that it is.

use std::collections::BTreeSet;
use std::path::PathBuf;

use codegenie_plan::Pin;
use codegenie_support::answer::{Answer, authority};
use codegenie_support::{Setback, store};
use codegenie_types::{Error, Result};
use futures::future::join_all;
use futures::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use serde_json::Value;
use url::Url;

use super::{Integrity, Registries, tarball_path};
use crate::toolchain::platform;

/// They leave most of the line to the plan's own requests.
const DOWNLOADS_AHEAD: usize = 8;

const GZIP: &[u8] = &[0x1f, 0x8b];

impl Registries {
    /// Downloads into the cache, and returns what the registry did not deliver. It passes over a release that is for
    /// another platform.
    pub(crate) async fn fetch(&self, pins: &BTreeSet<Pin>) -> Result<Vec<(Pin, Error)>> {
        let fetch = async |pin: &Pin| {
            if !is_for_this_machine(&self.packument(&pin.name).await?.manifest(&pin.version).unwrap_or_default()) {
                return Ok(None);
            }
            let _permit = self.requests.acquire().await;
            match self.download(pin, true).await {
                Err(error) if error.id() == "registry.unauthorized" || !error.id().starts_with("registry.") => {
                    Err(error)
                }
                downloaded => Ok(downloaded.err().map(|error| (pin.clone(), error))),
            }
        };
        join_all(pins.iter().map(fetch)).await.into_iter().filter_map(Result::transpose).collect()
    }

    /// Downloads those that the project locks into the cache. It stops at the first fault, which an install will meet too.
    pub(crate) async fn fetch_ahead(&self, pins: Vec<Pin>) {
        let fetch = async |pin: Pin| {
            if let Some(url) = self.locked_address(&pin).await? {
                let file = self.cached_tarball(&pin)?;
                if !file.exists() {
                    _ = store(&file, &self.download_from(&pin, &url).await?.body);
                }
            }
            Ok::<_, Setback>(())
        };
        _ = stream::iter(pins).map(Ok).try_for_each_concurrent(DOWNLOADS_AHEAD, fetch).await;
    }

    fn cached_tarball(&self, pin: &Pin) -> Result<PathBuf> {
        Ok(self.cache.tarball(&self.upstream(&pin.name).url(&tarball_path(pin))?))
    }

    /// A version's tarball, which has the hash that the lockfile or the registry gives.
    pub(crate) async fn tarball(&self, pin: &Pin) -> Result<Vec<u8>> {
        self.download(pin, self.keeps_tarballs).await
    }

    /// The tarball that the registry lists, wherever the lockfile's is.
    pub(super) async fn listed_tarball(&self, pin: &Pin) -> Result<Answer> {
        self.packument(&pin.name).await?;
        let _permit = self.requests.acquire().await;
        self.upstream(&pin.name).patience.retried(|| self.download_listed(pin)).await
    }

    /// The tarball's `Last-Modified`. A proxy gives the time when it got the file, which is later than the release.
    pub(crate) async fn date(&self, pin: &Pin) -> Result<Option<Timestamp>> {
        Ok(self.listed_tarball(pin).await?.modified)
    }

    async fn download(&self, pin: &Pin, is_kept: bool) -> Result<Vec<u8>> {
        let upstream = self.upstream(&pin.name);
        let file = self.cached_tarball(pin)?;
        // A file that a kill cut short fails this check, and is fetched again.
        if let Ok(bytes) = std::fs::read(&file)
            && self.is_intact(pin, &bytes).await == Some(true)
        {
            return Ok(bytes);
        }
        let bytes = upstream.patience.retried(|| self.download_once(pin)).await?.body;
        if is_kept {
            _ = store(&file, &bytes);
        }
        Ok(bytes)
    }

    /// A locked release is looked for without its metadata first, as the managers do.
    async fn download_once(&self, pin: &Pin) -> Result<Answer, Setback> {
        let Some(locked) = self.locked_address(pin).await? else { return self.download_listed(pin).await };
        let setback = match self.download_from(pin, &locked).await {
            Err(setback @ (Setback::Odd(_) | Setback::Lasting(_))) => setback,
            answered_or_busy => return answered_or_busy,
        };
        match self.listed_address(pin).await {
            Ok(listed) if listed != locked => self.download_listed(pin).await,
            _ => Err(setback),
        }
    }

    /// A registry behind a proxy may list an address that works only on its own side, so it is asked itself next.
    async fn download_listed(&self, pin: &Pin) -> Result<Answer, Setback> {
        let (listed, usual) = (self.listed_address(pin).await?, self.upstream(&pin.name).url(&tarball_path(pin))?);
        match self.download_from(pin, &listed).await {
            Err(setback) if listed.origin() != usual.origin() => self.download_from(pin, &usual).await.or(Err(setback)),
            answered => answered,
        }
    }

    /// The lockfile's own, if that is on a host that the user knows. Otherwise their registry stands in as a mirror.
    pub(super) async fn locked_address(&self, pin: &Pin) -> Result<Option<Url>> {
        let Some(locked) = self.locked(&pin.name).iter().find(|it| it.pin == *pin) else { return Ok(None) };
        let written = locked.address.as_deref().and_then(|it| it.split('#').next()?.parse().ok());
        self.unless_public(pin, written.filter(|url| self.settings.knows(url, &self.openings))).await.map(Some)
    }

    async fn listed_address(&self, pin: &Pin) -> Result<Url> {
        self.unless_public(pin, self.packument(&pin.name).await?.tarball(&pin.version)).await
    }

    /// As in npm, an address in the public registry stands for the same file in the user's. So does none. One on the
    /// registry's own host is reached as the registry is, even if it says `http:`.
    async fn unless_public(&self, pin: &Pin, named: Option<Url>) -> Result<Url> {
        let usual = self.upstream(&pin.name).url(&tarball_path(pin))?;
        Ok(match named {
            Some(mut url) if authority(&url) == authority(&usual) => {
                _ = url.set_scheme(usual.scheme());
                url
            }
            Some(url) if !self.public.include(authority(&url)).await? => url,
            _ => usual,
        })
    }

    pub(super) async fn download_from(&self, pin: &Pin, url: &Url) -> Result<Answer, Setback> {
        let upstream = self.upstream(&pin.name);
        let answer = upstream.get(url, pin.name.scope(), None).await?;
        if !answer.status.is_success() {
            return Err(
                upstream.fault("registry.not_found", format!("answered {} for the tarball of {pin}", answer.status))
            );
        }
        let is_archive = answer.body.starts_with(GZIP);
        if self.is_intact(pin, &answer.body).await.unwrap_or(is_archive) {
            return Ok(answer);
        }
        let what = if is_archive { "a damaged archive" } else { "something that is no archive" };
        Err(upstream.fault("registry.corrupt", format!("sent {what} for the tarball of {pin}")))
    }

    /// `None` if there is no hash to judge by.
    async fn is_intact(&self, pin: &Pin, bytes: &[u8]) -> Option<bool> {
        let locked: Vec<_> = self.locked(&pin.name).iter().filter(|it| it.pin == *pin).collect();
        let hashes: Vec<_> =
            locked.iter().filter_map(|it| Integrity::from_lockfile(it.integrity.as_deref()?)).collect();
        if hashes.iter().any(|hash| hash.holds_for(bytes)) {
            return Some(true);
        }
        let is_as_listed = self.packument(&pin.name).await.ok()?.integrity(&pin.version)?.holds_for(bytes);
        // Berry locks a checksum of its own kind, and that has the last word.
        let manager_judges = hashes.is_empty() && !locked.is_empty();
        (is_as_listed || !manager_judges).then_some(is_as_listed)
    }
}

pub(crate) fn is_for_this_machine(manifest: &Value) -> bool {
    let (system, processor) = platform();
    let admits = |field: &str, own: &str| {
        let named = || manifest[field].as_array().into_iter().flatten().filter_map(Value::as_str);
        !named().any(|it| it.strip_prefix('!') == Some(own))
            && (named().any(|it| it == own) || named().all(|it| it.starts_with('!')))
    };
    admits("os", system) && admits("cpu", processor)
}
