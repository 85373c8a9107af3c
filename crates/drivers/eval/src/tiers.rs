//! The tiers, and which class holds which. Only a person changes them, by editing the file.

use std::collections::BTreeMap;
use std::path::Path;

use codegenie::Error;
use serde::Deserialize;

use crate::case::read_yaml;
use crate::{Result, TaskClass};

const MALFORMED: &str = "eval.tiers_malformed";

/// The tier that each class aims at first, and how many of its cases must pass for that or any other.
fn entry_tier(class: TaskClass) -> (&'static str, usize) {
    match class {
        TaskClass::VulnRemediation | TaskClass::SecurityGate => ("bronze", 10),
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TierConfig {
    schema_version: u32,
    thresholds: BTreeMap<String, f64>,
    #[serde(default)]
    min_passed: BTreeMap<String, usize>,
    #[serde(default)]
    current_tiers: BTreeMap<TaskClass, String>,
}

/// The name of a tier that is used, and has no threshold.
#[derive(Debug, PartialEq, Eq)]
pub struct TierConfigInvalid(pub String);

impl From<TierConfigInvalid> for Error {
    fn from(TierConfigInvalid(tier): TierConfigInvalid) -> Self {
        Self::new(
            "eval.tier_config_invalid",
            format!("TierConfigInvalid: the tier {tier:?} is not among the thresholds"),
        )
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Tier<'a> {
    pub name: &'a str,
    pub threshold: f64,
    pub min_passed: usize,
}

impl TierConfig {
    /// Without a file, the one that is built in.
    pub fn load(file: Option<&Path>) -> Result<Self> {
        let built_in = || {
            serde_yaml::from_str(include_str!("../../../../docs/trust-tiers.yaml"))
                .map_err(|it| Error::new(MALFORMED, it))
        };
        let config: Self = file.map_or_else(built_in, |file| read_yaml(MALFORMED, file))?;
        if config.schema_version != 1 {
            let message = format!("the tiers have schema_version {}, and only 1 is known", config.schema_version);
            return Err(Error::new(MALFORMED, message));
        }
        match config.thresholds.iter().find(|(_, threshold)| !(0.0..=1.0).contains(*threshold)) {
            Some((tier, threshold)) => {
                Err(Error::new(MALFORMED, format!("the threshold of {tier} is {threshold}, and not from 0 to 1")))
            }
            None => Ok(config),
        }
    }

    /// The tier that a class holds, and the next one up. At the top they are the same.
    pub(crate) fn standing(&self, class: TaskClass) -> Result<(Option<Tier<'_>>, Tier<'_>), TierConfigInvalid> {
        let (entry, at_least) = entry_tier(class);
        let tier = |name: &str| {
            let (name, threshold) =
                self.thresholds.get_key_value(name).ok_or_else(|| TierConfigInvalid(name.into()))?;
            let min_passed = self.min_passed.get(name).map_or(at_least, |own| at_least.max(*own));
            Ok(Tier { name, threshold: *threshold, min_passed })
        };
        let named = self.current_tiers.values().chain(self.min_passed.keys()).chain(self.thresholds.keys());
        let all = named.map(|name| tier(name)).collect::<Result<Vec<_>, _>>()?;
        let entry = tier(entry)?;
        let Some(current) = self.current_tiers.get(&class).map(|name| tier(name)).transpose()? else {
            return Ok((None, entry));
        };
        let above = all.into_iter().filter(|tier| tier.threshold > current.threshold);
        Ok((Some(current), above.min_by(|a, b| a.threshold.total_cmp(&b.threshold)).unwrap_or(current)))
    }
}
