//! Gets one reply: from the best model that still answers, within the run's tokens, and on the record.

use std::collections::VecDeque;

use codegenie_ledger::{Event, Question};
use codegenie_ports::{
    InferenceError, ModelCard, ModelRouter, Prompt, RepairConfig, RepairHost, Reply, estimate_tokens,
};
use codegenie_types::{Error, Result};
use serde::{Deserialize, Serialize};

use crate::context::{Layers, Packed, Source, Turn, pack};
use crate::{observe, task, tools};

/// The inner error ends the repair, and the outer one the run.
pub(crate) type Halting<T> = Result<Result<T, Error>>;

pub(crate) struct Dialogue<'a> {
    pub router: &'a dyn ModelRouter,
    pub host: &'a dyn RepairHost,
    pub config: &'a RepairConfig,
    /// The one that is asked, and then those to fall back on.
    pub models: VecDeque<ModelCard>,
    pub turns: Vec<Turn>,
    pub tokens_used: usize,
    /// What the model has shown that it can take, if that is less than was declared.
    pub ceiling: usize,
}

/// The evidence of one request.
#[derive(Serialize, Deserialize)]
struct Exchange {
    model: String,
    prompt: Prompt,
    reply: Result<Reply, InferenceError>,
}

impl Dialogue<'_> {
    /// The reply, and who gave it. `open` is the prompt that the last turn answered, which is continued while it fits.
    pub(crate) async fn ask(
        &mut self,
        task: &str,
        sources: &[Source],
        open: &mut Option<Packed>,
    ) -> Halting<(Reply, String)> {
        let mut last_error = Error::new("model.no_eligible_provider", "no model is left to ask");
        while let Some(card) = self.models.front().filter(|card| !card.is_agent).cloned() {
            let model = card.to_string();
            last_error = match self.build(&card, task, sources, open.take())? {
                Err(error) => error,
                Ok(packed) => match self.exchange(&card, packed.prompt).await? {
                    Exchange { reply: Ok(reply), prompt, .. } => {
                        let tokens = reply.tokens_with(&prompt);
                        self.tokens_used += tokens;
                        self.host.emit(Event::ModelAnswered { model: model.clone(), tokens, cached: 0 })?;
                        // In a resumed run this is the recorded prompt, which may differ from the one that was just built.
                        *open = Some(Packed { prompt, ..packed });
                        return Ok(Ok((reply, model)));
                    }
                    // The estimate was too low, or `context_tokens` too high. This ends when L0 no longer fits.
                    Exchange { reply: Err(InferenceError::PromptTooLong(_)), prompt, .. } => {
                        self.ceiling = estimate_tokens(prompt.size()) * 2 / 3;
                        continue;
                    }
                    Exchange { reply: Err(InferenceError::TimedOut), .. } => {
                        let seconds = self.config.model.timeout.as_secs();
                        self.host.emit(Event::InferenceTimeout { model: model.clone(), seconds })?;
                        Error::new("model.timed_out", format!("{model} took more than {seconds} s"))
                            .with_hint("raise stages.repair.timeout_seconds")
                    }
                    Exchange { reply: Err(InferenceError::Unavailable(detail)), .. } => {
                        let error = Error::new("model.provider_unavailable", format!("{model}: {detail}"));
                        self.host.emit(Event::ProviderUnavailable { model, detail }).map(|()| error)?
                    }
                },
            };
            // One model's calls mean nothing to another. Its edits stay, and show in the source.
            self.models.pop_front();
            (self.turns, self.ceiling) = (Vec::new(), usize::MAX);
        }
        Ok(Err(last_error))
    }

    /// Why the last reply is of no use, if it was cut off.
    pub(crate) fn cut_off(&self, reply: &Reply) -> Option<String> {
        let card = self.models.front().filter(|_| reply.is_truncated)?;
        Some(format!("{}, so none of it was used; keep it shorter", self.config.model.cut_off("repair", card)))
    }

    fn build(&self, card: &ModelCard, task: &str, sources: &[Source], open: Option<Packed>) -> Halting<Packed> {
        let RepairConfig { model: stage, max_tokens, keep_last, allowed_tools, .. } = self.config;
        let (has_tools, (budget, max_reply_tokens)) = (card.capabilities.contains_key("tool_use"), stage.room(card));
        let frame = Prompt {
            system: task::RULES.to_owned(),
            messages: Vec::new(),
            tools: allowed_tools.iter().copied().filter(|_| has_tools).map(tools::spec).collect(),
            max_reply_tokens,
            temperature: stage.temperature,
        };
        let request = task::request(has_tools);
        let left = max_tokens.saturating_sub(self.tokens_used + max_reply_tokens);
        let layers = Layers { frame, task, request: &request, turns: &self.turns, keep_last: *keep_last, sources };
        self.host.emit(Event::ContextBuildStarted)?;
        let room = budget.min(left).min(self.ceiling);
        let continued = open.zip(self.turns.last()).and_then(|(open, turn)| open.continued(turn, room));
        let error = match continued.map_or_else(|| pack(layers, room), Ok) {
            Ok(packed) => {
                let (tokens, sources) = (estimate_tokens(packed.prompt.size()), packed.sources.clone());
                return self
                    .host
                    .emit(Event::ContextBuilt { tokens, turns: packed.turns, sources })
                    .map(|()| Ok(packed));
            }
            Err(large) if large.needed > budget => large.into(),
            Err(large) if large.needed > left => Error::new(
                "repair.budget_spent",
                format!("another request would pass the limit of {max_tokens} tokens"),
            )
            .with_hint("raise stages.repair.max_tokens"),
            Err(_) => Error::new("model.prompt_too_long", format!("{card} finds even the shortest prompt too long")),
        };
        self.host.emit(Event::ContextBuildFailed { error: error.clone(), synthetic: false }).map(|()| Err(error))
    }

    async fn exchange(&self, card: &ModelCard, prompt: Prompt) -> Result<Exchange> {
        let ask = async {
            self.host.progress(&format!("Asking {card} for a repair"));
            let reply = self.router.ask(&card.id, &prompt, self.config.model.timeout).await;
            Exchange { model: card.to_string(), prompt, reply }
        };
        observe(self.host, Question::Exchange, ask).await
    }
}
