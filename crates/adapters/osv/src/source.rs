//! Where records come from, and reading them out of a zip or a folder.

use std::fmt;
use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

use codegenie_types::{Ecosystem, Error};
use url::Url;
use zip::ZipArchive;

pub const DEFAULT_SOURCE: &str = "https://storage.googleapis.com/osv-vulnerabilities/npm/all.zip";

/// The largest record. Real ones stay under 1 MiB.
const MAX_RECORD_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    /// A zip. If `modified_id.csv` and the records lie beside it, as in OSV's export, updates fetch only those.
    Url(Url),
    /// A zip, or a folder of `.json` files at any depth.
    Path(PathBuf),
}

impl From<&str> for Source {
    fn from(text: &str) -> Self {
        match Url::parse(text) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Self::Url(url),
            _ => Self::Path(text.into()),
        }
    }
}

/// Leaves out a URL's credentials and query, which may be secrets.
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Url(url) => write!(f, "{}{}", url.origin().ascii_serialization(), url.path()),
            Self::Path(path) => path.display().fmt(f),
        }
    }
}

impl Source {
    /// The ecosystem whose export it is, if it is in OSV's layout: `…/ECOSYSTEM/all.zip`.
    pub fn export_of(&self) -> Option<Ecosystem> {
        let Self::Url(url) = self else { return None };
        Ecosystem::named(url.path().strip_suffix("/all.zip")?.rsplit('/').next()?)
    }

    /// In OSV's layout, the export of this ecosystem. Any other source is for all of them.
    #[must_use]
    pub fn for_ecosystem(&self, ecosystem: Ecosystem) -> Self {
        match self {
            Self::Url(url) if self.export_of().is_some_and(|own| own != ecosystem) => {
                let mut sibling = url.clone();
                _ = sibling
                    .path_segments_mut()
                    .map(|mut path| _ = path.pop().pop().extend([ecosystem.as_str(), "all.zip"]));
                Self::Url(sibling)
            }
            _ => self.clone(),
        }
    }

    pub(crate) fn unreadable(&self, cause: &dyn std::error::Error) -> Error {
        Error::caused("vuln_index.source_unreadable", format!("could not read advisories from {self}"), cause)
    }
}

pub(crate) enum Records {
    Zip(ZipArchive<BufReader<File>>),
    Files(Vec<PathBuf>),
}

impl Records {
    pub(crate) fn zip(file: File) -> io::Result<Self> {
        Ok(Self::Zip(ZipArchive::new(BufReader::new(file))?))
    }

    pub(crate) fn at(path: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            return Self::zip(File::open(path)?);
        }
        let mut files = Vec::new();
        let mut folders = vec![path.to_owned()];
        while let Some(folder) = folders.pop() {
            for entry in folder.read_dir()? {
                let entry = entry?;
                if entry.file_type()?.is_dir() { &mut folders } else { &mut files }.push(entry.path());
            }
        }
        files.sort();
        Ok(Self::Files(files))
    }

    pub(crate) fn len(&self) -> usize {
        match self {
            Self::Zip(archive) => archive.len(),
            Self::Files(files) => files.len(),
        }
    }

    /// The name and text of one entry. `None` if it is not a `.json` file.
    pub(crate) fn get(&mut self, index: usize) -> io::Result<Option<(String, io::Result<String>)>> {
        Ok(match self {
            Self::Zip(archive) => {
                let entry = archive.by_index(index)?;
                let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
                is_record(name.as_ref()).then(|| (name, read_record(entry)))
            }
            Self::Files(files) => {
                let path = &files[index];
                is_record(path).then(|| (path.display().to_string(), File::open(path).and_then(read_record)))
            }
        })
    }
}

/// macOS puts a `._` twin of each file into a zip.
fn is_record(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("json"))
        && !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"))
}

fn read_record(record: impl Read) -> io::Result<String> {
    let text = io::read_to_string(record.take(MAX_RECORD_BYTES + 1))?;
    if text.len() as u64 > MAX_RECORD_BYTES {
        return Err(io::Error::other(format!("larger than the limit of {} MiB", MAX_RECORD_BYTES >> 20)));
    }
    Ok(text)
}
