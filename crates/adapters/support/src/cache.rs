//! The user may delete the cache at any time. A command that fails for that is nobody else's fault.

use std::path::{Path, PathBuf};

use codegenie_types::Error;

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
