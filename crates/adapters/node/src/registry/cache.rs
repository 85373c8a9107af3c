//! What registries have sent, on disk, shared by all repositories. Any file here can be deleted at any time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_plan::Locked;
use codegenie_support::answer::Answer;
use codegenie_support::cache::fresh_for;
use codegenie_support::{Setback, store};
use codegenie_types::{Digest, Error, PackageName, Result};
use reqwest::StatusCode;
use url::Url;

use super::packument::Packument;
use super::upstream::Upstream;

pub(crate) struct Cache {
    root: PathBuf,
    min_release_age: Duration,
}

impl Cache {
    pub(crate) fn at(root: &Path, min_release_age: Duration) -> Self {
        Self { root: root.to_owned(), min_release_age }
    }

    /// Where the tarball from `url` is kept.
    pub(super) fn tarball(&self, url: &Url) -> PathBuf {
        self.root.join("tarballs").join(Digest::of([url.as_str()]).to_string())
    }

    /// Where the list of what a release bundles is kept, by the address and the hashes in its `dist`.
    pub(super) fn bundle(&self, dist: &serde_json::Value) -> PathBuf {
        self.root.join("bundles").join(Digest::of([dist.to_string()]).to_string())
    }

    /// A copy that lacks one of the `locked` versions is out of date, however young it is.
    pub(super) async fn packument(
        &self,
        upstream: &Upstream,
        package: &PackageName,
        locked: &[Locked],
    ) -> Result<Packument> {
        let url = address(upstream, package)?;
        let file = self.root.join("metadata-v3").join(Digest::of([url.as_str()]).to_string());
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|written| written.elapsed().ok());
        let stored = file.clone();
        let cached = off_thread(move || std::fs::read_to_string(stored).ok().and_then(Packument::from_cache)).await?;
        let cached = cached.filter(|it| locked.iter().all(|locked| it.has_had(&locked.pin.version)));
        let is_fresh = !upstream.is_open() || age.is_some_and(|age| age < fresh_for(&url, self.min_release_age));
        let cached = match cached {
            Some(cached) if is_fresh => return Ok(cached),
            stale => stale,
        };
        let etag = cached.as_ref().and_then(|cached| cached.etag.as_deref());
        let newer = upstream.patience.retried(|| download(upstream, package, etag)).await?;
        let unasked = || upstream.fault("registry.malformed", format!("sent no metadata for {package}")).into_error();
        let packument = newer.or(cached).ok_or_else(unasked)?;
        // A cache that cannot be written only makes the next run slower.
        _ = store(&file, packument.text.as_bytes());
        Ok(packument)
    }
}

fn address(upstream: &Upstream, package: &PackageName) -> Result<Url> {
    upstream.url(&package.as_str().replace('/', "%2f"))
}

/// `None` if the copy with this `etag` is still good.
pub(super) async fn download(
    upstream: &Upstream,
    package: &PackageName,
    etag: Option<&str>,
) -> Result<Option<Packument>, Setback> {
    let name = package.clone();
    let Answer { status, etag, body, .. } = upstream.get(&address(upstream, package)?, package.scope(), etag).await?;
    match status {
        StatusCode::NOT_MODIFIED => Ok(None),
        StatusCode::NOT_FOUND => Err(upstream.fault("registry.not_found", format!("has no package {package}"))),
        _ if !status.is_success() => {
            Err(upstream.fault("registry.unavailable", format!("answered {status} for {package}")))
        }
        _ => match off_thread(move || Packument::from_registry(&name, &body, etag)).await? {
            Ok(packument) if !packument.releases.is_empty() => Ok(Some(packument)),
            Ok(_) => {
                Err(upstream.fault("registry.not_found", format!("sent metadata for {package} that lists no release")))
            }
            Err(why) => {
                Err(upstream
                    .fault("registry.malformed", format!("sent metadata for {package} that cannot be read: {why}")))
            }
        },
    }
}

pub(super) async fn off_thread<T: Send + 'static>(parse: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(parse).await.map_err(|error| Error::new("registry.malformed", error))
}
