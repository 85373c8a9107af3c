use std::time::Duration;

use async_trait::async_trait;
use codegenie_ports::{Agent, InferenceError, InferenceProvider, ModelCard, ModelRouter, Prompt, Reply};
use codegenie_types::{Error, Result};
use futures::future::join_all;

const HEALTH_TIMEOUT: Duration = Duration::from_secs(10);

/// A model's provider, or why it has none.
type Provider = Result<Box<dyn InferenceProvider>, String>;

/// In the order of the user's configuration.
pub struct Router(pub Vec<(ModelCard, Provider)>);

#[async_trait]
impl ModelRouter for Router {
    fn offers(&self, capabilities: &[String]) -> bool {
        self.0.iter().any(|(card, _)| score(card, capabilities).is_ok())
    }

    async fn route(&self, capabilities: &[String]) -> Result<Vec<ModelCard>> {
        let verdicts = join_all(self.0.iter().map(|(card, provider)| async move {
            // A model that could not be chosen is not contacted.
            score(card, capabilities)?;
            let provider = provider.as_ref()?;
            let examine = async {
                provider.health().await?;
                let card = provider.correct(card.clone()).await;
                Ok((score(&card, capabilities)?, card))
            };
            let verdict = tokio::time::timeout(HEALTH_TIMEOUT, examine).await;
            verdict.unwrap_or_else(|_| Err("it did not answer its health check".to_owned()))
        }));
        let (mut fit, mut dropped) = (Vec::new(), Vec::new());
        for ((card, _), verdict) in self.0.iter().zip(verdicts.await) {
            match verdict {
                Ok(scored) => fit.push(scored),
                Err(why) => dropped.push(format!("{}: {why}", card.id)),
            }
        }
        if fit.is_empty() {
            let why = if dropped.is_empty() { "none is configured".to_owned() } else { dropped.join("; ") };
            return Err(Error::new("model.no_eligible_provider", format!("no model can be asked ({why})"))
                .with_hint("see --model, or `models` in config.yaml"));
        }
        fit.sort_by(|(a, _), (b, _)| b.total_cmp(a));
        Ok(fit.into_iter().map(|(_, card)| card).collect())
    }

    fn agent(&self, id: &str) -> Result<&dyn Agent, String> {
        self.provider(id)?.agent().ok_or_else(|| "it is no longer an agent".to_owned())
    }

    async fn ask(&self, id: &str, prompt: &Prompt, timeout: Duration) -> Result<Reply, InferenceError> {
        let provider = self.provider(id).map_err(InferenceError::Unavailable)?;
        tokio::time::timeout(timeout, provider.infer(prompt)).await.unwrap_or(Err(InferenceError::TimedOut))
    }
}

impl Router {
    fn provider(&self, id: &str) -> Result<&dyn InferenceProvider, String> {
        let (_, provider) = self.0.iter().find(|(card, _)| card.id == id).ok_or("it is no longer configured")?;
        provider.as_deref().map_err(String::clone)
    }
}

fn score(card: &ModelCard, capabilities: &[String]) -> Result<f64, String> {
    capabilities.iter().map(|name| card.capabilities.get(name).ok_or_else(|| format!("it lacks {name}"))).sum()
}
