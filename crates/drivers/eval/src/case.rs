//! A bench's cases, as they are on disk.

use std::path::{Path, PathBuf};
use std::str::FromStr;

use codegenie::Error;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_yaml::Mapping;

use crate::{Result, repository};

const FILE: &str = "case.yaml";
const MALFORMED: &str = "eval.case_malformed";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum TaskClass {
    VulnRemediation,
    SecurityGate,
}

impl TaskClass {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::VulnRemediation => "vuln-remediation",
            Self::SecurityGate => "security-gate",
        }
    }
}

impl FromStr for TaskClass {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let known = [Self::VulnRemediation, Self::SecurityGate].into_iter();
        known.clone().find(|class| class.as_str().eq_ignore_ascii_case(text)).ok_or_else(|| {
            Error::new(
                "eval.unknown_class",
                format!("it is {}", known.map(Self::as_str).collect::<Vec<_>>().join(" or ")),
            )
        })
    }
}

/// The keys of `case.yaml` that belong to one task class.
pub trait Task: DeserializeOwned {
    /// Why no result could ever meet it.
    fn flaw(&self, folder: &Path) -> Option<&'static str>;
}

pub struct Case<T> {
    pub(crate) name: String,
    pub(crate) folder: PathBuf,
    pub(crate) header: Header,
    pub(crate) task: T,
}

/// The keys that every class has.
#[derive(Deserialize)]
pub(crate) struct Header {
    pub about: String,
    /// From the case's folder.
    pub repo: Option<PathBuf>,
    /// With one, `repo` is a folder in a git repository, and all of that is taken.
    pub revision: Option<String>,
    /// Why it is expected to fail. It still counts against the pass rate.
    pub known_failure: Option<String>,
    #[serde(flatten)]
    rest: Mapping,
}

impl<T: Task> Case<T> {
    pub fn read(folder: &Path) -> Result<Self> {
        let file = folder.join(FILE);
        let malformed = |why: &dyn std::fmt::Display| Error::new(MALFORMED, format!("{}: {why}", file.display()));
        let mut header: Header = read_yaml(MALFORMED, &file)?;
        let rest = serde_yaml::Value::from(std::mem::take(&mut header.rest));
        let task: T = serde_path_to_error::deserialize(rest).map_err(|it| malformed(&it))?;
        let whole = std::path::absolute(folder).map_err(|it| malformed(&it))?;
        let name = whole.file_name().unwrap_or_default().to_string_lossy().into_owned();
        let case = Self { name, folder: folder.to_owned(), header, task };
        let repo = case.repo();
        match (case.task.flaw(folder), &case.header.revision) {
            (Some(flaw), _) => Err(malformed(&flaw)),
            _ if !repo.is_dir() => Err(malformed(&format!("{} is not a folder", repo.display()))),
            (_, Some(revision)) => repository::expect_revision(&repo, revision).map_err(|it| malformed(&it)),
            _ => Ok(()),
        }
        .map(|()| case)
    }

    /// Every folder is a case, so one with a misspelt file cannot drop out unnoticed.
    pub(crate) fn read_all(bench: &Path) -> Result<Vec<Self>> {
        if bench.join(FILE).exists() {
            return Ok(vec![Self::read(bench)?]);
        }
        let none = |why: &dyn std::fmt::Display| {
            Error::new("eval.no_cases", format!("{}: {why}", bench.display()))
                .with_hint("run it in a clone of codegenie, or name a folder of cases with --cases")
        };
        let entries = bench.read_dir().and_then(Iterator::collect::<Result<Vec<_>, _>>).map_err(|it| none(&it))?;
        let visible = entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let mut folders: Vec<_> = visible.map(std::fs::DirEntry::path).filter(|path| path.is_dir()).collect();
        folders.sort();
        if folders.is_empty() {
            return Err(none(&"there is no case in it"));
        }
        folders.iter().map(|folder| Self::read(folder)).collect()
    }

    pub(crate) fn repo(&self) -> PathBuf {
        self.folder.join(self.header.repo.as_deref().unwrap_or("repo".as_ref()))
    }
}

pub(crate) fn read_yaml<T: DeserializeOwned>(error_id: &str, file: &Path) -> Result<T> {
    let text = std::fs::read_to_string(file).map_err(|error| Error::caused(error_id, file.display(), &error))?;
    serde_yaml::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::caused(error_id, file.display(), &error))
}
