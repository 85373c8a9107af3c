//! A repository's `codegenie.yaml`. It is untrusted, so nothing in it can widen the jail or relax a check.

use std::collections::BTreeMap;
use std::num::NonZeroU16;

use codegenie_ports::{SourceTree, ToolIgnore, yaml_documents};
use codegenie_types::{AdvisoryId, Error, Justification, PackageName, Range, RepoPath, Result, Service, ServiceKind};
use jiff::civil::Date;
use serde::Deserialize;

pub(crate) const FILE: &str = "codegenie.yaml";
const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Default, Deserialize)]
pub(crate) struct ProjectConfig {
    pub node: Option<String>,
    pub python: Option<String>,
    pub install_command: Option<String>,
    pub build_command: Option<String>,
    pub test_command: Option<String>,
    pub env: Option<BTreeMap<String, String>>,
    pub env_file: Option<String>,
    pub services: Option<Vec<WantedService>>,
    pub ignore: Option<Vec<Ignore>>,
    /// The security gate reads it.
    #[serde(rename = "gate")]
    _gate: Option<serde::de::IgnoredAny>,
    #[serde(flatten)]
    unknown: BTreeMap<String, serde_json::Value>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WantedService {
    #[serde(deserialize_with = "service_kind")]
    kind: ServiceKind,
    port: Option<NonZeroU16>,
    host: Option<String>,
    user: Option<String>,
    password: Option<String>,
    database: Option<String>,
}

impl From<&WantedService> for Service {
    fn from(wanted: &WantedService) -> Self {
        let mut service = Self::new(wanted.kind);
        service.port = wanted.port.map_or(service.port, NonZeroU16::get);
        (service.host, service.database) = (wanted.host.clone(), wanted.database.clone());
        (service.user, service.password) = (wanted.user.clone(), wanted.password.clone());
        service
    }
}

#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Ignore {
    pub id: AdvisoryId,
    pub package: Option<PackageName>,
    pub reason: String,
    /// With it, the project is said not to be affected.
    pub justification: Option<Justification>,
    /// The last day on which it holds, in UTC. Only another tool's has none.
    #[serde(deserialize_with = "date")]
    pub expires: Option<Date>,
    /// Without it, the finding comes back as soon as its advisory names a fix.
    #[serde(default)]
    pub despite_fix: bool,
}

impl From<&ToolIgnore> for Ignore {
    fn from(ToolIgnore { id, reason }: &ToolIgnore) -> Self {
        Self {
            id: id.clone(),
            package: None,
            reason: reason.clone(),
            justification: None,
            expires: None,
            despite_fix: true,
        }
    }
}

impl ProjectConfig {
    /// Without what says how a project is checked.
    pub(crate) fn without_plan(self) -> Self {
        Self { ignore: self.ignore, ..Self::default() }
    }

    pub(crate) fn path(tree: &dyn SourceTree) -> RepoPath {
        tree.project().child(FILE)
    }

    pub(crate) fn read(tree: &dyn SourceTree) -> Result<Self> {
        let bytes = tree.read(&Self::path(tree))?.unwrap_or_default();
        if bytes.len() > MAX_BYTES {
            return Err(Error::lasting(
                "input.too_large",
                format!("{FILE} is larger than the limit of {} KiB", MAX_BYTES >> 10),
            ));
        }
        let malformed = |why: &dyn std::fmt::Display| Error::lasting("config.malformed", format!("{FILE}: {why}"));
        let documents =
            yaml_documents::<Option<Self>>(&String::from_utf8_lossy(&bytes)).map_err(|why| malformed(&why))?;
        let mut documents = documents.into_iter().flatten();
        let config = documents.next().unwrap_or_default();
        if documents.next().is_some() {
            return Err(malformed(&"it has more than one document"));
        }
        if let Some(node) = config.node.as_ref().filter(|node| Range::npm(node).is_tag()) {
            return Err(malformed(&format!("`node` must be a version or a range, such as 22, and not {node:?}")));
        }
        if let Some(python) = config.python.as_ref().filter(|python| Range::python(python).is_tag()) {
            return Err(malformed(&format!(
                "`python` must be a version or a range, such as \"3.12\", and not {python:?}"
            )));
        }
        match config.ignore.iter().flatten().find(|ignore| ignore.reason.trim().is_empty()) {
            Some(ignore) => Err(malformed(&format!("the ignore of {} needs a reason", ignore.id))),
            None => Ok(config),
        }
    }

    pub(crate) fn note(&self) -> Option<String> {
        let keys = self.unknown.keys().cloned().collect::<Vec<_>>().join(", ");
        (!keys.is_empty()).then(|| format!("ignored in {FILE}, as unknown or not a repository's to set: {keys}"))
    }
}

fn service_kind<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<ServiceKind, D::Error> {
    let name = String::deserialize(deserializer)?;
    let unknown =
        || serde::de::Error::custom(format!("`kind` must be postgres, mysql, redis or mongodb, and not {name:?}"));
    ServiceKind::named(&name).ok_or_else(unknown)
}

fn date<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Date>, D::Error> {
    let text = String::deserialize(deserializer)?;
    text.parse()
        .map(Some)
        .map_err(|_| serde::de::Error::custom(format!("`expires` must be a date such as 2027-06-30, and not {text:?}")))
}
