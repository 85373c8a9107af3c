//! Models. Prompts and replies are stored as evidence, so their serialized forms only grow.

use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use codegenie_types::Result;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::Agent;

/// One model behind one protocol. Dropping a call's future cancels it, and the far side must see that within 500 ms.
#[async_trait]
pub trait InferenceProvider: Send + Sync {
    /// Whether it could answer now, or why not. It sends nothing of a project's.
    async fn health(&self) -> Result<(), String>;

    /// Takes from the card what the server says that the model lacks.
    async fn correct(&self, card: ModelCard) -> ModelCard {
        card
    }

    /// Set for a coding agent, which works by itself and answers no prompt.
    fn agent(&self) -> Option<&dyn Agent> {
        None
    }

    /// It sets no time limit of its own, and so never gives [`InferenceError::TimedOut`].
    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError>;
}

/// The user's models.
#[async_trait]
pub trait ModelRouter: Send + Sync {
    /// Whether any is declared to have all of `capabilities`.
    fn offers(&self, capabilities: &[String]) -> bool;

    /// The healthy models that have all of `capabilities`, the best first. With none, `model.no_eligible_provider`.
    async fn route(&self, capabilities: &[String]) -> Result<Vec<ModelCard>>;

    /// The coding agent with this id, or why there is none.
    fn agent(&self, id: &str) -> Result<&dyn Agent, String>;

    /// Asks the model with this id, and cancels the request after `timeout`.
    async fn ask(&self, id: &str, prompt: &Prompt, timeout: Duration) -> Result<Reply, InferenceError>;
}

/// What the user declared about a model.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct ModelCard {
    pub id: String,
    pub model: Option<String>,
    pub context_tokens: usize,
    /// Each with a score above 0, and up to 1.
    pub capabilities: BTreeMap<String, f64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_agent: bool,
}

impl std::fmt::Display for ModelCard {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.id)?;
        self.model.iter().try_for_each(|model| write!(f, " ({model})"))
    }
}

/// How a stage uses a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ModelStageConfig {
    /// What a model must have, all of it, in order to be asked.
    pub capabilities: Vec<String>,
    /// For one request, with its retries. 300 seconds by default.
    pub timeout: Duration,
    /// The size of one prompt, if the model's context allows that much. 16,000 by default.
    pub token_budget: usize,
    /// The size of one reply, up to a quarter of the model's context. 4,000 by default.
    pub max_reply_tokens: usize,
    /// By default the provider's own, since some models accept no other.
    pub temperature: Option<f64>,
}

impl ModelStageConfig {
    #[doc(hidden)]
    pub fn needing(capability: &str) -> Self {
        Self {
            capabilities: vec![capability.to_owned()],
            timeout: Duration::from_mins(5),
            token_budget: 16_000,
            max_reply_tokens: 4_000,
            temperature: None,
        }
    }

    /// The tokens that a prompt and a reply may have.
    #[doc(hidden)]
    pub fn room(&self, model: &ModelCard) -> (usize, usize) {
        let reply = self.max_reply_tokens.min(model.context_tokens / 4);
        (self.token_budget.min(model.context_tokens - reply), reply)
    }

    /// Says which setting cut a reply off. `stage` is this one's name in `config.yaml`.
    #[doc(hidden)]
    pub fn cut_off(&self, stage: &str, model: &ModelCard) -> String {
        let (_, tokens) = self.room(model);
        let limit = if tokens < self.max_reply_tokens {
            "a quarter of the model's context_tokens".to_owned()
        } else {
            format!("stages.{stage}.max_reply_tokens")
        };
        format!("the reply was cut off at {limit} ({tokens} tokens, with any thinking)")
    }
}

/// Source code runs at three to four bytes a token, so this errs on the high side.
pub fn estimate_tokens(bytes: usize) -> usize {
    bytes.div_ceil(3)
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Prompt {
    pub system: String,
    pub messages: Vec<Message>,
    pub tools: Vec<ToolSpec>,
    pub max_reply_tokens: usize,
    pub temperature: Option<f64>,
}

impl Prompt {
    /// Of all its text, in bytes.
    pub fn size(&self) -> usize {
        let tools = self.tools.iter().map(|it| it.name.len() + it.description.len() + it.parameters.to_string().len());
        self.system.len() + self.messages.iter().map(Message::size).chain(tools).sum::<usize>()
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case")]
pub enum Message {
    User {
        text: String,
    },
    Assistant {
        text: String,
        calls: Vec<ToolCall>,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        verbatim: Option<Verbatim>,
    },
    Tool {
        call_id: String,
        text: String,
        is_error: bool,
    },
}

impl Message {
    /// In bytes, with some for the template around it.
    pub fn size(&self) -> usize {
        const FRAME: usize = 24;
        let call = |it: &ToolCall| FRAME + it.id.len() + it.name.len() + it.arguments.len();
        match self {
            Self::User { text } => FRAME + text.len(),
            Self::Assistant { verbatim: Some(Verbatim { parts, .. }), .. } => {
                FRAME + parts.iter().map(|part| part.to_string().len()).sum::<usize>()
            }
            Self::Assistant { text, calls, .. } => FRAME + text.len() + calls.iter().map(call).sum::<usize>(),
            Self::Tool { call_id, text, .. } => FRAME + call_id.len() + text.len(),
        }
    }
}

/// A reply in its protocol's own form, with the reasoning that the model wants back.
///
/// Servers sign that over all that came before. So it may follow only the very prompt that it answered, and each of its
/// calls needs a result.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verbatim {
    /// The protocol and the model. Any other is sent the text and the calls instead.
    pub origin: String,
    pub parts: Vec<Value>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolSpec {
    pub name: String,
    pub description: String,
    /// A JSON schema.
    pub parameters: Value,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// As the model wrote them, which need not be JSON.
    pub arguments: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Reply {
    pub text: String,
    pub calls: Vec<ToolCall>,
    /// It was cut off, so any part of it may be unfinished.
    pub is_truncated: bool,
    /// Of the prompt and the reply together, if the provider counted.
    pub tokens: Option<usize>,
    /// Only if it holds more than the text and the calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub verbatim: Option<Verbatim>,
}

impl Reply {
    pub fn tokens_with(&self, prompt: &Prompt) -> usize {
        let size = self.text.len() + self.calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        self.tokens.unwrap_or_else(|| estimate_tokens(prompt.size() + size))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum InferenceError {
    /// It is down, turned the request away, or broke off, and retries did not help.
    Unavailable(String),
    PromptTooLong(String),
    TimedOut,
}
