use std::time::Duration;

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, ModelCard, ModelRouter, Prompt, Reply};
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

    async fn ask(&self, id: &str, prompt: &Prompt, timeout: Duration) -> Result<Reply, InferenceError> {
        let found = self.0.iter().find(|(card, _)| card.id == id);
        let provider = found.map_or(Err("it is no longer configured"), |(_, it)| it.as_ref().map_err(String::as_str));
        let provider = provider.map_err(|why| InferenceError::Unavailable(why.to_owned()))?;
        tokio::time::timeout(timeout, provider.infer(prompt)).await.unwrap_or(Err(InferenceError::TimedOut))
    }
}

fn score(card: &ModelCard, capabilities: &[String]) -> Result<f64, String> {
    capabilities.iter().map(|name| card.capabilities.get(name).ok_or_else(|| format!("it lacks {name}"))).sum()
}
