//! Leaves a verdict for a person. Nothing reads one back.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use codegenie::Error;
use jiff::{SignedDuration, Timestamp};
use tempfile::NamedTempFile;

use crate::Result;

/// If that second has one already, it takes the name of the next that has none.
pub(crate) fn write(eval: &Path, mut at: Timestamp, verdict: &str) -> Result<PathBuf> {
    let folder = eval.join("recommendations");
    let mut write = || {
        if eval.is_symlink() || folder.is_symlink() {
            return Err(io::Error::other("it is behind a symbolic link"));
        }
        std::fs::create_dir_all(&folder)?;
        // It is created with mode 0600, and goes when it is dropped.
        let mut file = NamedTempFile::new_in(&folder)?;
        file.write_all(verdict.as_bytes())?;
        file.as_file().sync_data()?;
        loop {
            let path = folder.join(at.strftime("%FT%H-%M-%SZ.json").to_string());
            match file.persist_noclobber(&path) {
                Err(taken) if taken.error.kind() == io::ErrorKind::AlreadyExists => file = taken.file,
                other => return io::Result::Ok(other.map(|_| path)?),
            }
            at += SignedDuration::from_secs(1);
        }
    };
    write().map_err(|error| Error::caused("state.unwritable", folder.display(), &error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn two_in_one_second_are_both_kept() {
        let (eval, at) = (tempfile::tempdir().unwrap(), "2026-03-04T05:06:59.9Z".parse().unwrap());
        let paths = ["a", "bb"].map(|verdict| write(eval.path(), at, verdict).unwrap());
        assert_eq!(paths.each_ref().map(|it| it.metadata().unwrap().len()), [1, 2]);
        assert!(paths[0].ends_with("2026-03-04T05-06-59Z.json") && paths[1].ends_with("2026-03-04T05-07-00Z.json"));
    }
}
