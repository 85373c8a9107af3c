//! The cache ages, and the user may delete it at any time. A command that fails for that is nobody else's fault.

use std::path::{Path, PathBuf};
use std::time::Duration;

use codegenie_http::is_loopback;
use codegenie_types::Error;
use url::Url;

/// How long a stored list of releases serves. One that is younger than the release age lacks none that could be taken.
pub fn fresh_for(registry: &Url, min_release_age: Duration) -> Duration {
    // Asking a registry on this machine is cheap, and somebody may just have published to it.
    let is_near = registry.host_str().is_some_and(is_loopback);
    if is_near { Duration::ZERO } else { min_release_age.min(Duration::from_hours(1)) }
}

/// The file that goes missing if a jail's `folder` is deleted. It is beside that folder, where nothing in the jail can
/// make it again or put a link.
pub fn mark(folder: &Path) -> PathBuf {
    folder.with_extension("in-use")
}

pub fn deleted(folder: &Path) -> Error {
    let message = format!("the cache in {} was deleted while it was in use", folder.display());
    Error::new("cache.deleted", message).with_hint("try again, which fills it anew")
}

pub fn unwritable(folder: &Path, error: &std::io::Error) -> Error {
    Error::caused("cache.unwritable", format!("could not create {}", folder.display()), error)
}
