//! Which models are asked: those of `config.yaml`, or only the one that is named.

use std::sync::Arc;
use std::time::Duration;

use codegenie_models::{Model, Router, Surroundings};
use codegenie_ports::{InferenceProvider, ModelCard, ModelRouter, ModelStageConfig};
use codegenie_types::{Error, Result};

use crate::Config;

impl Config {
    /// Fails if [`model`](Self::model) names no model, or one whose key is missing. It sends nothing. Without this, a run
    /// finds that out only when it needs a repair.
    pub fn require_model(&self) -> Result<()> {
        let Some(name) = &self.model else { return Ok(()) };
        let unusable = |why| Error::lasting("model.no_eligible_provider", format!("{name} cannot be asked: {why}"));
        self.provider(&self.named(name)?).map(drop).map_err(unusable)
    }

    /// A model that is named is taken to have what `stage` asks for.
    pub(crate) fn router(&self, stage: &ModelStageConfig) -> Arc<dyn ModelRouter> {
        let Some(name) = &self.model else {
            return Arc::new(Router(self.models.iter().map(|it| (it.card.clone(), self.provider(it))).collect()));
        };
        let (mut card, provider) = match self.named(name) {
            Ok(model) => (model.card.clone(), self.provider(&model)),
            Err(error) => (ModelCard { id: name.clone(), ..ModelCard::default() }, Err(error.to_string())),
        };
        card.capabilities.extend(stage.capabilities.iter().map(|it| (it.clone(), 1.0)));
        Arc::new(Router(vec![(card, provider)]))
    }

    /// A vendor's model may think at length, so the limits that are at their defaults are raised for one.
    pub(crate) fn fitted(&self, stage: &ModelStageConfig) -> ModelStageConfig {
        fn raise<T: PartialEq>(limit: &mut T, usual: &T, raised: T) {
            if limit == usual {
                *limit = raised;
            }
        }
        let (mut stage, usual) = (stage.clone(), ModelStageConfig::needing(""));
        if self.model.as_ref().is_some_and(|name| self.listed(name).is_none()) {
            raise(&mut stage.token_budget, &usual.token_budget, 64_000);
            raise(&mut stage.max_reply_tokens, &usual.max_reply_tokens, 32_000);
            raise(&mut stage.timeout, &usual.timeout, Duration::from_mins(15));
        }
        stage
    }

    fn listed(&self, id: &str) -> Option<&Model> {
        self.models.iter().find(|model| model.card.id == id)
    }

    fn named(&self, name: &str) -> Result<Model> {
        self.listed(name).cloned().map_or_else(|| Model::of_vendor(name, &self.host.env), Ok)
    }

    fn provider(&self, model: &Model) -> Result<Box<dyn InferenceProvider>, String> {
        model.provider(&Surroundings { env: &self.host.env, network: self.network() })
    }
}
