//! OpenAI's two APIs. Which one a model takes, and in which words, only its server can say.

mod chat;
mod responses;

use std::sync::{Mutex, PoisonError};

use async_trait::async_trait;
use codegenie_ports::{InferenceError, InferenceProvider, Prompt, Reply};

pub(crate) use self::chat::tool;
use crate::endpoint::Endpoint;

/// From the oldest to the newest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Dialect {
    /// Chat completions with `max_tokens`, the only name of the limit that some servers know.
    Chat,
    /// Chat completions with `max_completion_tokens`.
    NewerChat,
    Responses,
}

impl Dialect {
    /// The one that a server's complaint asks for.
    fn named_in(complaint: &str) -> Option<Self> {
        let names = [("v1/responses", Self::Responses), ("max_completion_tokens", Self::NewerChat)];
        names.into_iter().find_map(|(name, dialect)| complaint.contains(name).then_some(dialect))
    }
}

pub(crate) struct OpenAi {
    endpoint: Endpoint,
    dialect: Mutex<Dialect>,
}

impl OpenAi {
    /// At OpenAI itself every model takes the Responses API, and only there does one keep its reasoning between calls.
    pub(crate) fn new(endpoint: Endpoint, first: Dialect) -> Self {
        let is_openai = endpoint.base_url.domain().is_some_and(|host| host.ends_with(".openai.com"));
        Self { endpoint, dialect: Mutex::new(if is_openai { Dialect::Responses } else { first }) }
    }
}

#[async_trait]
impl InferenceProvider for OpenAi {
    async fn health(&self) -> Result<(), String> {
        self.endpoint.health(self.endpoint.request("models", None)).await
    }

    async fn infer(&self, prompt: &Prompt) -> Result<Reply, InferenceError> {
        let known = || self.dialect.lock().unwrap_or_else(PoisonError::into_inner);
        let mut dialect = *known();
        loop {
            let result = match dialect {
                Dialect::Chat => chat::complete(&self.endpoint, prompt, "max_tokens").await,
                Dialect::NewerChat => chat::complete(&self.endpoint, prompt, "max_completion_tokens").await,
                Dialect::Responses => responses::create(&self.endpoint, prompt).await,
            };
            let Err(InferenceError::Unavailable(why)) = &result else { return result };
            let Some(newer) = Dialect::named_in(why).filter(|named| *named > dialect) else { return result };
            (dialect, *known()) = (newer, newer);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;
    use crate::endpoint::{Address, Surroundings};

    #[test]
    fn only_openai_itself_gets_the_responses_api_at_once() {
        let begins_with_responses = |host: &str| {
            let address =
                Address { base_url: format!("https://{host}/v1").parse().unwrap(), model: "m".into(), key: None };
            let around = Surroundings { env: &BTreeMap::new(), network: codegenie_http::Network::default() };
            let provider = OpenAi::new(Endpoint::new(&address, &around).unwrap(), Dialect::Chat);
            provider.dialect.into_inner().unwrap() == Dialect::Responses
        };
        let hosts = ["api.openai.com", "eu.api.openai.com", "api.openai.com.example", "127.0.0.1"];
        assert_eq!(hosts.map(begins_with_responses), [true, true, false, false]);
    }
}
