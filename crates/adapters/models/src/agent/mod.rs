//! A coding agent of the user's: a program that runs in a jail, and edits the project there.

mod program;
mod recipe;
mod relay;
mod usage;

use async_trait::async_trait;
use codegenie_ports::{
    Agent, InferenceError, InferenceProvider, JailOutcome, JailRun, JailSpec, Prompt, Reply, Shift, Workplace,
};
use codegenie_types::{Result, text};
use reqwest::Client;
use reqwest::header::HeaderMap;

use self::program::Program;
pub(crate) use self::recipe::{AgentKeys, Recipe};
use self::relay::Relay;
use crate::endpoint::{Surroundings, variable};

/// The task goes by a variable, since a jail's own standard input is empty.
const FEED_THE_TASK: &str = r#"task=$CODEGENIE_TASK; unset CODEGENIE_TASK; printf '%s' "$task" | "$@""#;

pub(crate) struct CodingAgent {
    recipe: Recipe,
    program: Program,
    key: Option<String>,
    client: Client,
}

impl CodingAgent {
    pub(crate) fn new(recipe: &Recipe, around: &Surroundings) -> Result<Self, String> {
        let key = recipe.api_key_env.as_ref().map(|name| around.key(name));
        if let Some(path) = recipe.read_only.iter().find(|path| !path.is_absolute() || !path.exists()) {
            return Err(format!(
                "its read_only has {}, which is not the full path of a file or folder",
                path.display()
            ));
        }
        Ok(Self {
            program: Program::find(&recipe.argv, variable(around.env, "PATH").unwrap_or_default())?,
            key: key.transpose()?.map(str::to_owned),
            client: around.client(HeaderMap::new())?,
            recipe: recipe.clone(),
        })
    }

    fn spec(&self, mut spec: JailSpec, task: &str, relay: Option<&Relay>) -> JailSpec {
        let Recipe { env, api_key_env, hosts, read_only, timeout, .. } = &self.recipe;
        let filled =
            |text: &String| relay.map_or_else(|| text.clone(), |relay| text.replace(recipe::BASE_URL, &relay.url()));
        let key = relay.map(|relay| relay.stand_in().to_owned()).or(self.key.clone());
        spec.argv = ["/bin/sh", "-c", FEED_THE_TASK, "agent"].map(str::to_owned).into();
        spec.argv.extend(self.program.argv.iter().map(filled));
        spec.env.extend(env.iter().map(|(name, value)| (name.clone(), filled(value))));
        spec.env.extend(api_key_env.clone().zip(key));
        spec.env.insert("CODEGENIE_TASK".into(), task.to_owned());
        spec.toolchain.read_only.extend(self.program.read_only.iter().chain(read_only).cloned());
        spec.hosts = hosts.iter().cloned().chain(relay.map(Relay::host)).collect();
        JailSpec { timeout: *timeout, ..spec }
    }

    fn fault(&self, outcome: &JailOutcome, output: &str) -> Option<String> {
        let last_words = text::one_line(&text::last_lines(output, 3));
        Some(match outcome {
            JailOutcome::Completed(0) => return None,
            JailOutcome::Completed(status) => format!("it exited with {status}: {last_words}"),
            JailOutcome::TimedOut => {
                format!("it took more than its timeout_seconds, {}", self.recipe.timeout.as_secs())
            }
            JailOutcome::OomKilled => "it ran out of memory; raise --memory-limit".to_owned(),
            JailOutcome::DiskQuotaExceeded => "it filled the jail's disk; raise --disk-limit".to_owned(),
            JailOutcome::NetworkDenied(hosts) => {
                format!(
                    "it failed after it was kept from {}, which its allow_hosts lacks: {last_words}",
                    hosts.join(", ")
                )
            }
        })
    }
}

#[async_trait]
impl InferenceProvider for CodingAgent {
    /// Its program and its key were found when it was made.
    async fn health(&self) -> Result<(), String> {
        Ok(())
    }

    fn agent(&self) -> Option<&dyn Agent> {
        Some(self)
    }

    async fn infer(&self, _: &Prompt) -> Result<Reply, InferenceError> {
        Err(InferenceError::Unavailable("an agent makes repairs, and nothing else".to_owned()))
    }
}

#[async_trait]
impl Agent for CodingAgent {
    async fn work(&self, task: &str, Workplace { volume, spec }: Workplace<'_>, tokens: usize) -> Result<Shift> {
        let relay = match &self.recipe.base_url {
            Some(base_url) => {
                Some(Relay::start(self.client.clone(), base_url.clone(), self.key.clone(), tokens).await?)
            }
            None => None,
        };
        let JailRun { outcome, output } = volume.run(self.spec(spec, task, relay.as_ref())).await?;
        let output = self.without_key(&output);
        Ok(Shift {
            fault: self.fault(&outcome, &output),
            output,
            ..relay.map(|relay| relay.spent()).unwrap_or_default()
        })
    }

    fn without_key(&self, text: &str) -> String {
        crate::endpoint::without_key(text, self.key.as_deref())
    }
}
