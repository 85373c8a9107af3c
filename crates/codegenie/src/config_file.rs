//! The user's `config.yaml`.

use std::collections::{BTreeMap, HashSet};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use codegenie_forges::Account;
use codegenie_models::Model;
use codegenie_types::{Error, Result};
use serde::Deserialize;

use crate::config::DAY;
use crate::{Config, GivenLimits, ModelStageConfig, PullRequestConfig, Tool};

type Unknown = BTreeMap<String, serde_yaml::Value>;

#[derive(Default, Deserialize)]
#[serde(default)]
struct File {
    advisory_source: Option<String>,
    allow_hosts: Vec<String>,
    allow_registries: Vec<String>,
    approval: Option<String>,
    commit_prefix: Option<String>,
    forges: Vec<Account>,
    pull_requests: Option<PullRequestConfig>,
    min_release_age_days: Option<u32>,
    node_mirror: Option<String>,
    own_packages: Vec<String>,
    limits: GivenLimits,
    stages: Stages,
    models: Option<Vec<Model>>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Stages {
    repair: Option<Repair>,
    gate: Option<Gate>,
    #[serde(flatten)]
    others: BTreeMap<String, Stage>,
}

#[derive(Deserialize)]
struct Stage {
    timeout_seconds: Option<NonZeroU32>,
    max_retries: Option<usize>,
    max_test_runs: Option<usize>,
    #[serde(flatten)]
    unknown: Unknown,
}

#[derive(Default, Deserialize)]
struct Repair {
    max_attempts: Option<NonZeroUsize>,
    max_tokens: Option<NonZeroUsize>,
    keep_last: Option<usize>,
    allowed_tools: Option<Vec<Tool>>,
    #[serde(flatten)]
    model: ModelStage,
}

#[derive(Default, Deserialize)]
struct Gate {
    rolls: Option<u8>,
    depth: Option<usize>,
    #[serde(flatten)]
    model: ModelStage,
}

#[derive(Default, Deserialize)]
struct ModelStage {
    capabilities: Option<Vec<String>>,
    timeout_seconds: Option<NonZeroU32>,
    token_budget: Option<NonZeroUsize>,
    max_reply_tokens: Option<NonZeroUsize>,
    temperature: Option<f64>,
    #[serde(flatten)]
    unknown: Unknown,
}

impl Config {
    /// Lays a file in the form of `config.yaml` over these settings. It is the only way to list models or forges.
    pub fn read(&mut self, file: impl AsRef<Path>) -> Result<()> {
        let shown = file.as_ref().display();
        let malformed = |error: &dyn std::error::Error| Error::caused("config.malformed", &shown, error);
        let text = std::fs::read_to_string(&file).map_err(|error| malformed(&error))?;
        let parsed: Option<File> =
            serde_yaml::from_str(text.trim_start_matches('\u{feff}')).map_err(|error| malformed(&error))?;
        let File {
            advisory_source,
            allow_hosts,
            allow_registries,
            approval,
            commit_prefix,
            forges,
            pull_requests,
            min_release_age_days,
            node_mirror,
            own_packages,
            limits,
            stages,
            models,
            unknown,
        } = parsed.unwrap_or_default();
        let mut ids = HashSet::new();
        if let Some(Model { card, .. }) = models.iter().flatten().find(|model| !ids.insert(&model.card.id)) {
            return Err(Error::lasting("config.malformed", format!("{shown}: two models have the id {:?}", card.id)));
        }

        set(&mut self.approval, approval.map(|mode| mode.parse()).transpose().map_err(|error| malformed(&error))?);
        set(&mut self.advisory_source, advisory_source);
        set(&mut self.host.node_mirror, node_mirror.map(Some));
        self.allow_hosts.extend(parse_all(&allow_hosts).map_err(|error| malformed(&error))?);
        self.allow_registries.extend(parse_all(&allow_registries).map_err(|error| malformed(&error))?);
        self.own_packages.extend(parse_all(&own_packages).map_err(|error| malformed(&error))?);
        set(&mut self.min_release_age, min_release_age_days.map(|days| days * DAY));
        self.set_limits(limits);
        set(&mut self.models, models);
        set(&mut self.commit_prefix, commit_prefix.map(Some));
        set(&mut self.pull_requests, pull_requests);
        self.forges.extend(forges);
        let unknown = unknown.into_keys().chain(self.set_stages(stages).into_iter().map(|key| format!("stages.{key}")));
        self.warnings.extend(unknown.map(|key| format!("{shown}: `{key}` is not a setting, and was ignored")));
        Ok(())
    }

    /// Returns the keys that it does not know.
    fn set_stages(&mut self, Stages { repair, gate, others }: Stages) -> Vec<String> {
        let own = &mut self.stages.repair;
        let repair = repair.unwrap_or_default();
        set(&mut own.max_attempts, repair.max_attempts.map(NonZeroUsize::get));
        set(&mut own.max_tokens, repair.max_tokens.map(NonZeroUsize::get));
        set(&mut own.keep_last, repair.keep_last);
        set(&mut own.allowed_tools, repair.allowed_tools);
        let mut unknown = repair.model.set("repair", &mut own.model);
        let gate = gate.unwrap_or_default();
        set(&mut self.gate.rolls, gate.rolls.map(usize::from));
        set(&mut self.gate.depth, gate.depth);
        unknown.extend(gate.model.set("gate", &mut self.gate.model));
        for (name, given) in others {
            let Some(stage) = self.stages.named(&name) else {
                unknown.push(name);
                continue;
            };
            stage.timeout = given.timeout_seconds.map(seconds);
            set(&mut stage.max_retries, given.max_retries);
            let misplaced = given.max_test_runs.filter(|_| name != "validate").map(|_| "max_test_runs".to_owned());
            set(&mut self.max_test_runs, given.max_test_runs.filter(|_| misplaced.is_none()));
            unknown.extend(given.unknown.into_keys().chain(misplaced).map(|key| format!("{name}.{key}")));
        }
        unknown
    }
}

impl ModelStage {
    /// Returns the keys that it does not know.
    fn set(self, name: &str, stage: &mut ModelStageConfig) -> Vec<String> {
        set(&mut stage.capabilities, self.capabilities);
        set(&mut stage.timeout, self.timeout_seconds.map(seconds));
        set(&mut stage.token_budget, self.token_budget.map(NonZeroUsize::get));
        set(&mut stage.max_reply_tokens, self.max_reply_tokens.map(NonZeroUsize::get));
        stage.temperature = self.temperature.or(stage.temperature);
        self.unknown.into_keys().map(|key| format!("{name}.{key}")).collect()
    }
}

fn parse_all<T: FromStr<Err = Error>>(texts: &[String]) -> Result<Vec<T>> {
    texts.iter().map(|text| text.parse()).collect()
}

fn seconds(count: NonZeroU32) -> Duration {
    Duration::from_secs(count.get().into())
}

fn set<T>(setting: &mut T, value: Option<T>) {
    if let Some(value) = value {
        *setting = value;
    }
}
