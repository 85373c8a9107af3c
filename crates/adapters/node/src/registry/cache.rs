//! What registries have sent, on disk, shared by all repositories. Any file here can be deleted at any time.

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_plan::Locked;
use codegenie_support::answer::Answer;
use codegenie_support::{Setback, store};
use codegenie_types::{Digest, Error, PackageName, Result};
use reqwest::StatusCode;

use url::Url;

use super::packument::{Packument, Trimmed};
use super::upstream::Upstream;
use crate::settings::is_loopback;

pub(crate) struct Cache {
    root: PathBuf,
    fresh_for: Duration,
}

impl Cache {
    pub(crate) fn at(root: &Path, min_release_age: Duration) -> Self {
        // Metadata that is younger than the release age lacks no version that could be taken.
        Self { root: root.to_owned(), fresh_for: min_release_age.min(Duration::from_hours(1)) }
    }

    /// Where the tarball from `url` is kept.
    pub(super) fn tarball(&self, url: &Url) -> PathBuf {
        self.root.join("tarballs").join(Digest::of([url.as_str()]).to_string())
    }

    /// A copy that lacks one of the `locked` versions is out of date, however young it is.
    pub(super) async fn packument(
        &self,
        upstream: &Upstream,
        package: &PackageName,
        locked: &[Locked],
    ) -> Result<Packument> {
        let url = address(upstream, package)?;
        let file = self.root.join("metadata-v2").join(Digest::of([url.as_str()]).to_string());
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|written| written.elapsed().ok());
        let cached: Option<Trimmed> = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let cached = cached.filter(|it| !it.is_empty() && locked.iter().all(|locked| it.has_had(&locked.pin.version)));
        // Asking a registry on this machine is cheap, and somebody may just have published to it.
        let is_fresh = !upstream.is_open() || age.is_some_and(|age| age < self.fresh_for) && !is_loopback(&url);
        let newer = if is_fresh && cached.is_some() {
            None
        } else {
            let etag = cached.as_ref().and_then(|cached| cached.etag.as_deref());
            upstream.patience.retried(|| download(upstream, package, etag)).await?
        };
        let name = package.clone();
        let was_asked = newer.is_some() || !is_fresh;
        off_thread(move || {
            let trimmed = newer.or(cached).unwrap_or_default();
            if was_asked {
                // A cache that cannot be written only makes the next run slower.
                _ = serde_json::to_vec(&trimmed).map(|json| store(&file, &json));
            }
            Packument::new(&name, trimmed)
        })
        .await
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
) -> Result<Option<Trimmed>, Setback> {
    let Answer { status, etag, body, .. } = upstream.get(&address(upstream, package)?, package.scope(), etag).await?;
    match status {
        StatusCode::NOT_MODIFIED => Ok(None),
        StatusCode::NOT_FOUND => Err(upstream.fault("registry.not_found", format!("has no package {package}"))),
        _ if !status.is_success() => {
            Err(upstream.fault("registry.unavailable", format!("answered {status} for {package}")))
        }
        _ => match off_thread(move || Trimmed::from_registry(&body, etag)).await? {
            Ok(trimmed) if !trimmed.is_empty() => Ok(Some(trimmed)),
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

async fn off_thread<T: Send + 'static>(parse: impl FnOnce() -> T + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(parse).await.map_err(|error| Error::new("registry.malformed", error))
}
