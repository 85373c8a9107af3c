//! What registries have sent, on disk, shared by all repositories. Any file here can be deleted at any time.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_types::{Digest, Error, PackageName, Result};
use reqwest::StatusCode;
use reqwest::header::ETAG;
use url::Url;

use super::packument::{Packument, Trimmed};
use super::upstream::Upstream;
use crate::settings::is_loopback;

pub(crate) struct Cache {
    folder: PathBuf,
    fresh_for: Duration,
    /// Set for a package manager that keeps none from one install to the next.
    tarballs: Option<PathBuf>,
}

impl Cache {
    pub(crate) fn at(root: &Path, min_release_age: Duration) -> Self {
        // Metadata that is younger than the release age lacks no version that could be taken.
        Self {
            folder: root.join("metadata-v2"),
            fresh_for: min_release_age.min(Duration::from_hours(1)),
            tarballs: None,
        }
    }

    pub(crate) fn with_tarballs(self) -> Self {
        Self { tarballs: Some(self.folder.with_file_name("tarballs")), ..self }
    }

    /// Where the tarball from `url` is kept, if tarballs are.
    pub(super) fn tarball(&self, url: &Url) -> Option<PathBuf> {
        Some(self.tarballs.as_ref()?.join(Digest::of([url.as_str()]).to_string()))
    }

    pub(super) async fn packument(&self, upstream: &Upstream, package: &PackageName) -> Result<Packument> {
        let url = upstream.url(&package.as_str().replace('/', "%2f"))?;
        let file = self.folder.join(Digest::of([url.as_str()]).to_string());
        let age = file.metadata().and_then(|file| file.modified()).ok().and_then(|written| written.elapsed().ok());
        let cached: Option<Trimmed> = std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
        let name = package.clone();

        // Asking a registry on this machine is cheap, and somebody may just have published to it.
        let is_fresh = age.is_some_and(|age| age < self.fresh_for) && !is_loopback(&url);
        let cached = match cached {
            Some(cached) if is_fresh => return off_thread(move || Ok(Packument::new(&name, cached))).await,
            stale => stale,
        };
        let response = upstream.get(url, cached.as_ref().and_then(|cached| cached.etag.as_deref())).await?;
        let status = response.status();
        let etag = response.headers().get(ETAG).and_then(|etag| Some(etag.to_str().ok()?.to_owned()));
        let body = upstream.body(response).await?;
        off_thread(move || {
            let trimmed = match (status, cached) {
                (StatusCode::NOT_MODIFIED, Some(cached)) => cached,
                (StatusCode::NOT_FOUND, _) => Trimmed::default(),
                _ => Trimmed::from_registry(&body, etag).map_err(|error| malformed(&name, error))?,
            };
            // A cache that cannot be written only makes the next run slower.
            _ = serde_json::to_vec(&trimmed).map(|json| store(&file, &json));
            Ok(Packument::new(&name, trimmed))
        })
        .await
    }
}

async fn off_thread(parse: impl FnOnce() -> Result<Packument> + Send + 'static) -> Result<Packument> {
    tokio::task::spawn_blocking(parse).await.map_err(|error| Error::new("registry.malformed", error))?
}

fn malformed(package: &PackageName, why: impl std::fmt::Display) -> Error {
    Error::new("registry.malformed", format!("the registry's metadata for {package} cannot be read: {why}"))
}

/// In place, so that a kill leaves no temporary file. A reader that finds half of it can tell, and fetches.
pub(super) fn store(file: &Path, contents: &[u8]) -> std::io::Result<()> {
    std::fs::create_dir_all(file.parent().unwrap_or(file))?;
    let mut file = File::options().write(true).create(true).truncate(false).open(file)?;
    file.try_lock()?;
    file.set_len(0)?;
    file.write_all(contents)
}
