//! A repository's `codegenie.yaml`. It is untrusted, so nothing in it can widen the jail or relax a check.

use std::collections::BTreeMap;

use codegenie_types::{Error, Result};
use serde::Deserialize;

pub(crate) const FILE: &str = "codegenie.yaml";
const MAX_BYTES: usize = 256 << 10;

#[derive(Debug, Default, Deserialize)]
pub(crate) struct ProjectConfig {
    pub test_command: Option<String>,
    #[serde(flatten)]
    unknown: BTreeMap<String, serde_yaml::Value>,
}

impl ProjectConfig {
    pub(crate) fn parse(bytes: Option<&[u8]>) -> Result<Self> {
        let bytes = bytes.unwrap_or_default();
        if bytes.len() > MAX_BYTES {
            return Err(Error::new(
                "input.too_large",
                format!("{FILE} is larger than the limit of {} KiB", MAX_BYTES >> 10),
            ));
        }
        let config = serde_yaml::from_slice::<Option<Self>>(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes));
        config
            .map(Option::unwrap_or_default)
            .map_err(|error| Error::new("config.malformed", format!("{FILE}: {error}")))
    }

    pub(crate) fn note(&self) -> Option<String> {
        let keys = self.unknown.keys().cloned().collect::<Vec<_>>().join(", ");
        (!keys.is_empty()).then(|| format!("ignored in {FILE}, as unknown or not a repository's to set: {keys}"))
    }
}
